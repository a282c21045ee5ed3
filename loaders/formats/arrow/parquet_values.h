/* Reads the entries of one Parquet column in one row group. An entry has a repetition level and a
 * definition level, and has a value only if its definition level is the highest. */
#pragma once

#include <arrow/type.h>
#include <parquet/column_reader.h>

class ParquetValues {
  public:
    /* `leaf` is the type that the column's values have in Arrow. */
    ParquetValues(std::shared_ptr<parquet::ColumnReader> column, const arrow::DataType &leaf);

    /* The size of a value, which is as Output takes it. */
    size_t value_bytes() const { return size; }

    /* Reads up to `most` entries, and gives how many it read and how many of them have values. It
     * reads none only at the end. A kind of level that the column lacks is not written. `values`
     * must have room for `most` values. */
    std::pair<int64_t, int64_t> read(int64_t most, int16_t *definitions, int16_t *repetitions,
                                     char *values);

  private:
    struct Request;
    template <typename Physical> void read_as_stored(Request &request);
    template <typename Physical, typename Convert> void read_as(Request &request, Convert convert);
    void read_integers(Request &request);

    std::shared_ptr<parquet::ColumnReader> reader;
    const arrow::DataType &type;
    size_t size;
    int scale = 0; /* of a decimal */
    std::vector<char> stored;
};
