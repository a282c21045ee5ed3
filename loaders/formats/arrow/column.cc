/* Reads one column of a table as an array; see column.h. */
#include "loaders/formats/arrow/column.h"

#include <algorithm>
#include <cstring>

namespace {

class RangeDecoder : public Decoder {
  public:
    explicit RangeDecoder(IndexRange values) : range(values) {}

    void read(int64_t, int64_t count, Output &output) override {
        for (int64_t i = 0; i < count; i++) {
            uint64_t value = range.start + static_cast<uint64_t>(output.row()) * range.step;
            output.put(&value, 1);
        }
    }

  private:
    IndexRange range;
};

} // namespace

Column::Column(TableFile &table, int column, const rchan_source_options &options,
               std::optional<IndexRange> values)
    : file(table), index(column), range(values), output(field(), options), lengths(field()) {
    if (is_list() && file.rows())
        file.measure(index, lengths);
    lengths.finish(file.rows() > 0);
    width = lengths.values_in(0);
    shape = row_shape_of(field(), lengths);
    has_refused_null = !range && !output.takes_nulls() && width && file.states_nulls(index);
}

void Column::check_nulls() const {
    if (has_refused_null)
        output.refuse_null("");
}

/* For a permutation that is not its own inverse, pyarrow's to_numpy_ndarray does not give the
 * values that Arrow's specification does. It is then unclear which order the writer meant. */
void Column::describe(rchan_stored_array *out) const {
    for (size_t axis = 0; axis < shape.permutation.size(); axis++)
        if (shape.permutation[shape.permutation[axis]] != axis)
            refuse_column(field().name(), "is a tensor whose permutation rotates its axes; ",
                          "save it in C order, or load it flat with --columns");
    out->dtype = type().name;
    out->ndim = 1;
    for (size_t axis : shape.permutation)
        out->shape[out->ndim++] = shape.stored[axis];
}

std::unique_ptr<Decoder> Column::open_decoder() {
    return range ? std::make_unique<RangeDecoder>(*range) : file.decoder(index, chunk, lengths);
}

/* The decoder is held in a local while it works, so that a failure discards it. */
void Column::read_as_stored(rchan_range rows, char *to) {
    const std::vector<int64_t> &ends = file.chunk_ends;
    output.start(to, rows.first, width);
    for (int64_t row = rows.first; width && row < rows.end; row = next_row) {
        std::unique_ptr<Decoder> active = std::move(decoder);
        if (!active || row < next_row || row >= ends[chunk]) {
            active.reset();
            chunk = std::ranges::upper_bound(ends, row) - ends.begin();
            active = open_decoder();
        }
        next_row = std::min(rows.end, ends[chunk]);
        active->read(row - file.chunk_start(chunk), next_row - row, output);
        if (next_row < ends[chunk])
            decoder = std::move(active);
    }
}

void Column::permute(char *row, char *scratch) const {
    size_t ndim = shape.stored.size();
    int64_t strides[RCHAN_MAX_NDIM];
    int64_t position[RCHAN_MAX_NDIM] = {};
    auto stride = static_cast<int64_t>(type().size);
    for (size_t axis = ndim; axis--; stride *= shape.stored[axis])
        strides[axis] = stride;
    std::memcpy(scratch, row, row_bytes());
    for (int64_t i = 0, from = 0; i < width; i++) {
        std::memcpy(row + i * type().size, scratch + from, type().size);
        for (size_t place = ndim; place--;) {
            size_t axis = shape.permutation[place];
            from += strides[axis];
            if (++position[axis] < shape.stored[axis])
                break;
            from -= position[axis] * strides[axis];
            position[axis] = 0;
        }
    }
}

void Column::read(rchan_range rows, char *to) {
    read_as_stored(rows, to);
    if (std::ranges::is_sorted(shape.permutation))
        return;
    std::vector<char> scratch(row_bytes());
    for (int64_t row = 0; row < rows.end - rows.first; row++)
        permute(to + row * row_bytes(), scratch.data());
}
