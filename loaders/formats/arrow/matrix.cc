/* Reads several columns as a matrix; see matrix.h. */
#include "loaders/formats/arrow/matrix.h"

#include <algorithm>
#include <arrow/util/parallel.h>
#include <cstring>
#include <unordered_map>

namespace {

/* A block stays in the CPU's second cache, and a strip of the result in its first. Threads get
 * longer blocks, to repay the cost of waking them. */
constexpr int64_t BLOCK_BYTES = 256 << 10, THREADED_BLOCK_BYTES = 16 << 20, STRIP_BYTES = 16 << 10;
constexpr int64_t MIN_BLOCK_ROWS = 64, MIN_STRIP_ROWS = 16;

inline void spread_each(char *to, size_t stride, const char *from, size_t size, int64_t rows) {
    for (int64_t row = 0; row < rows; row++)
        std::memcpy(to + row * stride, from + row * size, size);
}

/* A size that the compiler knows makes each copy one instruction. */
void spread(char *to, size_t stride, const char *from, size_t size, int64_t rows) {
    switch (size) {
    case 1:
        return spread_each(to, stride, from, 1, rows);
    case 2:
        return spread_each(to, stride, from, 2, rows);
    case 4:
        return spread_each(to, stride, from, 4, rows);
    case 8:
        return spread_each(to, stride, from, 8, rows);
    default:
        return spread_each(to, stride, from, size, rows);
    }
}

} // namespace

Matrix::Matrix(std::vector<Column *> chosen, bool joins_lists, bool uses_threads)
    : columns(std::move(chosen)), is_threaded(uses_threads) {
    if (columns.empty())
        throw Failure(RCHAN_TYPE, "it has no columns to load");
    const Column &first = *columns[0];
    std::unordered_map<const Column *, size_t> offset_of;
    for (const Column *column : columns) {
        const std::string &name = column->field().name();
        if (column->is_list() && columns.size() > 1 && !joins_lists)
            refuse_column(name, "is a list; load it alone with --columns ", name,
                          ", or join it to the others with --astype");
        if (std::strcmp(column->type().name, first.type().name) != 0)
            refuse_column(name, "is ", column->type().name, ", but '", first.field().name(),
                          "' is ", first.type().name, "; choose columns of one type with ",
                          "--columns, or convert them with --astype",
                          std::strchr("mM", column->type().kind) ||
                                  std::strchr("mM", first.type().kind)
                              ? ", which can make a time no other number than int64"
                              : "");
        column->check_nulls();
        auto [place, is_new] = offset_of.emplace(column, row_bytes);
        if (is_new)
            distinct.push_back(offsets.size());
        names += (offsets.empty() ? "" : ",") + name;
        offsets.push_back(place->second);
        row_bytes += column->row_bytes();
    }
}

void Matrix::describe(rchan_stored_array *out) const {
    const number_type &type = columns[0]->type();
    out->dtype = type.name;
    out->ndim = 2;
    out->columns = names.c_str();
    out->shape[1] = static_cast<int64_t>(row_bytes / type.size);
    for (const Column *column : columns)
        if (column->is_width_unknown())
            out->shape[1] = 0;
}

void Matrix::decode(rchan_range rows) {
    size_t count = rows.end - rows.first;
    block.resize(std::max(block.size(), count * row_bytes));
    std::vector<std::exception_ptr> failures(distinct.size());
    auto decode_column = [&](int i) {
        try {
            columns[distinct[i]]->read_as_stored(rows, block.data() + offsets[distinct[i]] * count);
        } catch (const std::exception &) {
            failures[i] = std::current_exception();
        }
        return arrow::Status::OK();
    };
    must(arrow::internal::OptionalParallelFor(is_threaded, static_cast<int>(distinct.size()),
                                              decode_column));
    for (const std::exception_ptr &failure : failures)
        if (failure)
            std::rethrow_exception(failure);
}

void Matrix::read(rchan_range rows, char *to) {
    if (columns.size() == 1)
        return columns[0]->read_as_stored(rows, to);
    auto stride = static_cast<int64_t>(row_bytes);
    int64_t block_rows =
        std::max((is_threaded ? THREADED_BLOCK_BYTES : BLOCK_BYTES) / stride, MIN_BLOCK_ROWS);
    int64_t strip_rows = std::max(STRIP_BYTES / stride, MIN_STRIP_ROWS);
    for (int64_t first = rows.first, count = 0; first < rows.end; first += count) {
        count = std::min({block_rows, rows.end - first, columns[0]->chunk_end(first) - first});
        decode({first, first + count});
        for (int64_t row = 0; row < count; row += strip_rows) {
            char *place = to + (first - rows.first + row) * stride;
            for (size_t i = 0; i < columns.size(); i++) {
                size_t size = columns[i]->row_bytes();
                spread(place, stride, block.data() + offsets[i] * count + row * size, size,
                       std::min(strip_rows, count - row));
                place += size;
            }
        }
    }
}
