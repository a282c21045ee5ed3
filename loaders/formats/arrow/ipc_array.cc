/* Walks an Arrow array; see ipc_array.h. */
#include "loaders/formats/arrow/ipc_array.h"

#include <arrow/extension_type.h>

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

template <typename Kind> const Kind &as(const std::shared_ptr<arrow::Array> &array) {
    return static_cast<const Kind &>(*array);
}

template <typename List> std::pair<int64_t, int64_t> list_at(const List &list, int64_t index) {
    return {list.value_offset(index), list.value_length(index)};
}

} // namespace

IpcArray::IpcArray(std::shared_ptr<arrow::Array> values, ListLengths &known, size_t depth)
    : array(std::move(values)), lengths(known), level(depth) {
    while (array->type_id() == arrow::Type::EXTENSION)
        array = as<arrow::ExtensionArray>(array).storage();
    const arrow::ArrayData &data = *array->data();
    if (data.dictionary)
        child = std::make_unique<IpcArray>(arrow::MakeArray(data.dictionary), lengths, level);
    else if (level < lengths.depth())
        child =
            std::make_unique<IpcArray>(arrow::MakeArray(data.child_data[0]), lengths, level + 1);
}

/* Gives the position in the child of a list's items or of a dictionary's value, and their count. */
std::pair<int64_t, int64_t> IpcArray::items_at(int64_t index) const {
    auto [start, size] = [&]() -> std::pair<int64_t, int64_t> {
        switch (array->type_id()) {
        case arrow::Type::DICTIONARY:
            return {as<arrow::DictionaryArray>(array).GetValueIndex(index), 1};
        case arrow::Type::LIST:
            return list_at(as<arrow::ListArray>(array), index);
        case arrow::Type::LARGE_LIST:
            return list_at(as<arrow::LargeListArray>(array), index);
        case arrow::Type::LIST_VIEW:
            return list_at(as<arrow::ListViewArray>(array), index);
        case arrow::Type::LARGE_LIST_VIEW:
            return list_at(as<arrow::LargeListViewArray>(array), index);
        default:
            return list_at(as<arrow::FixedSizeListArray>(array), index);
        }
    }();
    if (start < 0 || size < 0 || size > child->array->length() - start)
        fail_damaged("a list or a dictionary's index lies outside its values");
    return {start, size};
}

void IpcArray::read(int64_t first, int64_t count, Output &output) {
    for (int64_t end = first + count, run_end = 0; first < end; first = run_end) {
        bool valid = array->IsValid(first);
        run_end = array->null_count() ? first + 1 : end;
        while (run_end < end && array->IsValid(run_end) == valid)
            run_end++;
        if (valid)
            read_valid(first, run_end - first, output);
        else
            output.put_nulls((run_end - first) * lengths.values_in(level));
    }
}

void IpcArray::read_valid(int64_t first, int64_t count, Output &output) {
    const arrow::DataType &type = *array->type();
    if (child)
        return read_nested(first, count, output);
    if (type.id() == arrow::Type::BOOL)
        return put_each(first, count, output,
                        [&](int64_t i) { return as<arrow::BooleanArray>(array).Value(i); });
    if (type.id() == arrow::Type::DATE32)
        return put_each(first, count, output, [&](int64_t i) -> int64_t {
            return as<arrow::Date32Array>(array).Value(i);
        });
    int width = type.byte_width();
    const auto *bytes = array->data()->GetValues<uint8_t>(1, array->offset() * width);
    if (!arrow::is_decimal(type.id()))
        return output.put(bytes + first * width, count);
    int scale = static_cast<const arrow::DecimalType &>(type).scale();
    put_each(first, count, output,
             [&](int64_t i) { return decimal_value(bytes + i * width, width, false, scale); });
}

/* Adjacent items are read as one run. */
void IpcArray::read_nested(int64_t first, int64_t count, Output &output) {
    int64_t run_start = 0;
    int64_t run_end = 0;
    for (int64_t i = first; i < first + count; i++) {
        auto [start, size] = items_at(i);
        bool is_ragged = child->level > level && size != lengths[level];
        if (start != run_end || is_ragged) {
            child->read(run_start, run_end - run_start, output);
            run_start = start;
        }
        if (is_ragged)
            lengths.observe(level, size, output.row());
        run_end = start + size;
    }
    child->read(run_start, run_end - run_start, output);
}

void IpcArray::measure(int64_t first, int64_t count, int64_t row) {
    for (int64_t i = first; level < lengths.depth() && i < first + count; i++) {
        if (array->IsNull(i))
            continue;
        auto [start, size] = items_at(i);
        if (child->level > level)
            lengths.observe(level, size, row);
        child->measure(start, size, row);
    }
}
