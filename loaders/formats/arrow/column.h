/* Reads one column of a table as an array. It keeps its place between reads, so reading a chunk in
 * consecutive parts decodes the chunk once. */
#pragma once

#include "loaders/formats/arrow/table_file.h"

#include <rchan/format.h>

#include <algorithm>
#include <optional>

/* The values of a pandas RangeIndex, which a file records only in its metadata. */
struct IndexRange {
    int64_t start, step;
};

class Column {
  public:
    /* Refuses a column that cannot be an array. With a range, the file does not store the column.
     */
    Column(TableFile &table, int column, const rchan_source_options &options,
           std::optional<IndexRange> values);

    const arrow::Field &field() const { return *file.schema->field(index); }
    const number_type &type() const { return output.type(); }
    bool is_list() const { return lengths.depth() > 0; }
    size_t row_bytes() const { return width * type().size; }
    bool is_width_unknown() const { return !width && !file.rows(); }

    /* Returns the row after the chunk that has this row. */
    int64_t chunk_end(int64_t row) const { return *std::ranges::upper_bound(file.chunk_ends, row); }

    /* Refuses the column if the metadata shows a null that nothing replaces. */
    void check_nulls() const;

    /* Sets the dtype and the shape, apart from the number of rows. */
    void describe(rchan_stored_array *out) const;

    /* Reads rows with a tensor's permutation applied. */
    void read(rchan_range rows, char *to);

    void read_as_stored(rchan_range rows, char *to);

  private:
    std::unique_ptr<Decoder> open_decoder();
    void permute(char *row, char *scratch) const;

    TableFile &file;
    int index;
    std::optional<IndexRange> range;
    Output output;
    ListLengths lengths;
    RowShape shape;
    int64_t width = 0; /* the values in a row */
    bool has_refused_null = false;

    std::unique_ptr<Decoder> decoder; /* null once its chunk has been read to the end */
    size_t chunk = 0;
    int64_t next_row = 0;
};
