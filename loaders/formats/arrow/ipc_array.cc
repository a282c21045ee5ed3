/* Decodes one array of an Arrow record batch; see ipc_array.h. */
#include "loaders/formats/arrow/ipc_array.h"

#include <arrow/type_traits.h>

namespace {

/* Puts the values that `value_at` gives for a run of indexes. */
template <typename Get> void put_each(int64_t first, int64_t count, Output &output, Get value_at) {
    constexpr int64_t most = 512;
    decltype(value_at(0)) run[most];
    for (int64_t done = 0; done < count; done += most) {
        int64_t part = std::min(most, count - done);
        for (int64_t i = 0; i < part; i++)
            run[i] = value_at(first + done + i);
        output.put(run, part);
    }
}

} // namespace

void IpcArray::check_range(int64_t first, int64_t count) const {
    if (first < 0 || count < 0 || count > length - first)
        fail_damaged("an array is shorter than its batch or its lists need");
}

bool IpcArray::is_valid(int64_t index) {
    return null_count < length && (!null_count || validity.bit(index));
}

/* Gives the position of a list's first item, and its length. */
std::pair<int64_t, int64_t> IpcArray::list_at(int64_t index) {
    arrow::Type::type id = type->id();
    if (id == arrow::Type::FIXED_SIZE_LIST) {
        if ((*lengths)[level] && index > children[0]->length / (*lengths)[level])
            fail_damaged("a list lies outside its items");
        return {index * (*lengths)[level], (*lengths)[level]};
    }
    bool is_large = id == arrow::Type::LARGE_LIST || id == arrow::Type::LARGE_LIST_VIEW;
    auto number = [&](IpcBuffer &buffer, int64_t at) {
        int64_t value = is_large ? buffer.at<int64_t>(at) : buffer.at<int32_t>(at);
        if (value < 0 || value > children[0]->length)
            fail_damaged("a list lies outside its items");
        return value;
    };
    int64_t start = number(data, index);
    int64_t size = arrow::is_list_view(id) ? number(sizes, index) : number(data, index + 1) - start;
    children[0]->check_range(start, size);
    return {start, size};
}

/* Gives the batch of a dictionary's values that an index refers to, and the position in it. */
std::pair<IpcArray *, int64_t> IpcArray::look_up(int64_t index) {
    int width = type->byte_width();
    const auto &indices = *static_cast<const arrow::DictionaryType &>(*type).index_type();
    uint64_t key = 0;
    std::memcpy(&key, data.from(index * width, width).data(), width);
    if (arrow::is_unsigned_integer(indices.id()) || !(key >> (8 * width - 1)))
        for (const auto &values : children) {
            if (key < static_cast<uint64_t>(values->length))
                return {values.get(), key};
            key -= values->length;
        }
    fail_damaged("an index lies outside its dictionary");
}

void IpcArray::read(int64_t first, int64_t count, Output &output) {
    check_range(first, count);
    for (int64_t end = first + count, run_end = 0; first < end; first = run_end) {
        bool valid = is_valid(first);
        run_end = null_count ? first + 1 : end;
        while (run_end < end && is_valid(run_end) == valid)
            run_end++;
        if (valid)
            read_valid(first, run_end - first, output);
        else
            output.put_nulls((run_end - first) * lengths->values_in(level));
    }
}

void IpcArray::read_valid(int64_t first, int64_t count, Output &output) {
    if (type->id() == arrow::Type::DICTIONARY) {
        for (int64_t i = first; i < first + count; i++) {
            auto [values, position] = look_up(i);
            values->read(position, 1, output);
        }
    } else if (level < lengths->depth()) {
        read_lists(first, count, output);
    } else if (type->id() == arrow::Type::BOOL) {
        put_each(first, count, output, [&](int64_t i) { return data.bit(i); });
    } else if (type->id() == arrow::Type::DATE32) {
        put_each(first, count, output, [&](int64_t i) { return int64_t{data.at<int32_t>(i)}; });
    } else if (arrow::is_decimal(type->id())) {
        int width = type->byte_width();
        int scale = static_cast<const arrow::DecimalType &>(*type).scale();
        put_each(first, count, output, [&](int64_t i) {
            return decimal_value(data.from(i * width, width).data(), width, false, scale);
        });
    } else {
        read_numbers(first, count, output);
    }
}

/* The items of adjacent lists are read as one run. */
void IpcArray::read_lists(int64_t first, int64_t count, Output &output) {
    int64_t run_start = 0;
    int64_t run_end = 0;
    for (int64_t i = first; i < first + count; i++) {
        auto [start, size] = list_at(i);
        if (start != run_end || size != (*lengths)[level]) {
            children[0]->read(run_start, run_end - run_start, output);
            lengths->observe(level, size, output.row());
            run_start = start;
        }
        run_end = start + size;
    }
    children[0]->read(run_start, run_end - run_start, output);
}

void IpcArray::read_numbers(int64_t first, int64_t count, Output &output) {
    int64_t width = type->byte_width();
    if (char *place = output.claim(count))
        return data.copy(first * width, count * width, place);
    for (int64_t done = 0, part = 0; done < count; done += part) {
        std::span<const uint8_t> bytes = data.from((first + done) * width, width);
        part = std::min(std::ssize(bytes) / width, count - done);
        output.put(bytes.data(), part);
    }
}

void IpcArray::measure(int64_t first, int64_t count, int64_t row) {
    check_range(first, count);
    for (int64_t i = first; level < lengths->depth() && i < first + count; i++) {
        if (!is_valid(i))
            continue;
        if (type->id() == arrow::Type::DICTIONARY) {
            auto [values, position] = look_up(i);
            values->measure(position, 1, row);
        } else {
            auto [start, size] = list_at(i);
            lengths->observe(level, size, row);
            children[0]->measure(start, size, row);
        }
    }
}

/* A null list may have its items or none. */
bool IpcArray::has_even_totals() const {
    if (level == lengths->depth() || type->id() == arrow::Type::DICTIONARY)
        return true;
    __int128_t size = (*lengths)[level];
    int64_t items = children[0]->length;
    return (items == length * size || items == (length - null_count) * size) &&
           children[0]->has_even_totals();
}
