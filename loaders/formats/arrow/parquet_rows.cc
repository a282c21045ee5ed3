/* Assembles the rows of one Parquet column from its entries; see parquet_rows.h. */
#include "loaders/formats/arrow/parquet_rows.h"

#include <algorithm>
#include <cstring>

/* This many entries stay in the CPU's first or second cache while they are checked and copied. */
static constexpr int64_t BUFFERED_ENTRIES = 4096;

ParquetRows::ParquetRows(ParquetValues values_of_column, Definitions levels, ListLengths &known,
                         rchan_range rows)
    : source(std::move(values_of_column)), defined(std::move(levels)), lengths(known), group(rows),
      row(rows.first) {}

/* Returns whether there are at least `wanted` entries in the buffer after trying to read them. */
bool ParquetRows::buffer(int64_t wanted) {
    if (end - at >= wanted || has_ended)
        return end - at >= wanted;
    size_t size = source.value_bytes();
    int64_t capacity = wanted + (lengths.depth() ? BUFFERED_ENTRIES
                                                 : std::min(BUFFERED_ENTRIES / 4, group.end - row));
    if (capacity >= std::ssize(definitions)) {
        definitions.resize(capacity + 1);
        repetitions.resize(lengths.depth() ? capacity + 1 : 0);
        values.resize(capacity * size);
    }
    std::shift_left(definitions.begin(), definitions.begin() + end, at);
    if (lengths.depth())
        std::shift_left(repetitions.begin(), repetitions.begin() + end, at);
    std::memmove(values.data(), values.data() + value_at * size, (value_end - value_at) * size);
    dropped += at;
    end -= std::exchange(at, 0);
    value_end -= std::exchange(value_at, 0);
    while (end < wanted && !has_ended) {
        auto [entry_count, value_count] =
            source.read(capacity - end, &definitions[end],
                        lengths.depth() ? &repetitions[end] : nullptr, &values[value_end * size]);
        end += entry_count;
        value_end += value_count;
        has_ended = !entry_count;
    }
    if (has_ended && lengths.depth())
        repetitions[end] = 0;
    return end >= wanted;
}

void ParquetRows::require(int64_t wanted) {
    if (!buffer(wanted))
        fail_damaged("a row group has fewer rows than the file states");
}

void ParquetRows::take_values(int64_t count, Output *output) {
    if (count > value_end - value_at)
        fail_damaged("a page has fewer values than its levels state");
    if (output && count)
        output->put(values.data() + value_at * source.value_bytes(), count);
    value_at += count;
    at += count;
}

void ParquetRows::take_plain(int64_t count, Output *output) {
    auto is_value = [&](int16_t level) { return level == defined.value; };
    for (int64_t stop = row + count, run = 0; row < stop; row += run) {
        require(1);
        const int16_t *first = &definitions[at];
        const int16_t *last = first + std::min(stop - row, end - at);
        if (value_end - value_at == end - at) {
            run = last - first;
            take_values(run, output);
        } else if (is_value(*first)) {
            run = std::find_if_not(first, last, is_value) - first;
            take_values(run, output);
        } else {
            run = std::find_if(first, last, is_value) - first;
            at += run;
            if (output)
                output->put_nulls(run);
        }
    }
}

/* Counts the buffered rows, from the next on, that have the right lengths and no null. */
int64_t ParquetRows::count_full_rows(int64_t most, int64_t width) const {
    bool has_nulls = value_end - value_at < end - at;
    int64_t count = 0;
    for (int64_t first = at; count < most && first + width < end + has_ended; first += width) {
        if (std::memcmp(&repetitions[first], full_row.data(), (width + 1) * sizeof(int16_t)) != 0)
            break;
        if (has_nulls && (definitions[first] != defined.value ||
                          std::memcmp(&definitions[first], &definitions[first + 1],
                                      (width - 1) * sizeof(int16_t)) != 0))
            break;
        count++;
    }
    return count;
}

void ParquetRows::take_lists(int64_t count, Output *output) {
    int64_t width = lengths.values_in(0);
    if (full_row.empty()) {
        full_row.resize(width + 1);
        for (size_t level = lengths.depth(); level > 0; level--)
            for (int64_t i = 0, step = lengths.values_in(level); i < width; i += step)
                full_row[i] = static_cast<int16_t>(level);
        full_row[0] = 0;
    }
    for (int64_t stop = row + count; row < stop;) {
        buffer(width + 1);
        int64_t full = count_full_rows(stop - row, width);
        take_values(full * width, output);
        row += full;
        if (!full)
            take_any_row(output);
    }
}

/* Follows a row entry by entry. Nothing more is put once a list has grown too long, and the list is
 * refused when it ends. */
void ParquetRows::take_any_row(Output *output) {
    auto close_lists = [&](size_t from) {
        for (; counts.size() > from; counts.pop_back())
            lengths.observe(counts.size() - 1, counts.back(), row);
    };
    require(1);
    if (repetitions[at])
        fail_damaged("a row group begins inside a list");
    do {
        size_t level = repetitions[at];
        int16_t definition = definitions[at];
        if (level > counts.size() && definition < defined.items[counts.size()] - 1) {
            at++; /* DuckDB gives a null array an entry for each of its items */
            continue;
        }
        if (level > counts.size() || (level && definition < defined.items[level - 1]))
            fail_damaged("the levels of a list are impossible, in row ", row);
        close_lists(level);
        if (level && ++counts.back() > lengths[level - 1])
            output = nullptr;
        for (; level < lengths.depth() && definition >= defined.items[level]; level++)
            counts.push_back(1);
        if (level < lengths.depth() && definition == defined.items[level] - 1)
            lengths.observe(level, 0, row);
        if (definition == defined.value) {
            take_values(1, output);
            continue;
        }
        at++;
        if (output)
            output->put_nulls(lengths.values_in(level));
    } while (buffer(1) && repetitions[at]);
    close_lists(0);
    row++;
}

void ParquetRows::read(int64_t first, int64_t count, Output &output) {
    auto take = lengths.depth() ? &ParquetRows::take_lists : &ParquetRows::take_plain;
    (this->*take)(group.first + first - row, nullptr);
    (this->*take)(count, &output);
    if (row == group.end && buffer(1))
        fail_damaged("a row group has more rows than the file states");
}

bool ParquetRows::measure_row() {
    if (row == group.end)
        return false;
    take_any_row(nullptr);
    return true;
}

bool ParquetRows::rewind() {
    if (dropped)
        return false;
    at = value_at = 0;
    row = group.first;
    return true;
}
