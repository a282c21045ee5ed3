/* Assembles the rows of one Parquet column in one row group from its entries.
 *
 * An entry's repetition level r says that it begins a row (0), or the next item of a list at level
 * r - 1. Its definition level says how many of the nested lists have an item there, and whether the
 * value is null. All full rows have the same repetition levels, so most rows need only a memcmp. */
#pragma once

#include "loaders/formats/arrow/parquet_values.h"
#include "loaders/formats/arrow/table_file.h"

#include <rchan/format.h>

/* The definition levels of a column. */
struct Definitions {
    /* From items[level] on, an entry is inside a list of that level. One less means that the list
     * is empty, and anything lower that it is null. */
    std::vector<int16_t> items;
    int16_t value;
};

class ParquetRows : public Decoder {
  public:
    /* `rows` are those of the row group, as numbered in the file. */
    ParquetRows(ParquetValues values_of_column, Definitions levels, ListLengths &known,
                rchan_range rows);

    void read(int64_t first, int64_t count, Output &output) override;

    /* Observes the lengths of the lists in the next row. Returns false if there is none. */
    bool measure_row();

    int64_t entries_passed() const { return dropped + at; }

    /* Returns to the first row, which is possible only if that is still in the buffer. */
    bool rewind();

  private:
    bool buffer(int64_t wanted);
    void require(int64_t wanted);
    void take_values(int64_t count, Output *output);
    void take_plain(int64_t count, Output *output);
    int64_t count_full_rows(int64_t most, int64_t width) const;
    void take_lists(int64_t count, Output *output);
    void take_any_row(Output *output);

    ParquetValues source;
    Definitions defined;
    ListLengths &lengths;
    rchan_range group;
    int64_t row; /* the next one, as numbered in the file */

    /* The buffered entries are [at, end), and their values [value_at, value_end). The repetition
     * level at `end` is 0 once the source has ended. */
    std::vector<int16_t> definitions, repetitions;
    std::vector<char> values;
    int64_t at = 0, end = 0, value_at = 0, value_end = 0, dropped = 0;
    bool has_ended = false;

    std::vector<int16_t> full_row; /* its repetition levels, and the 0 that follows them */
    std::vector<int64_t> counts;   /* of the items so far in each list that is open */
};
