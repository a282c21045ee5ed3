/* Writes a column's decoded values into an array. It applies astype, and replaces nulls. */
#pragma once

#include "loaders/formats/convert.h"

#include <arrow/type.h>

class Output {
  public:
    /* Refuses a column whose values cannot be the elements of an array. */
    Output(const arrow::Field &field, const rchan_source_options &options);

    const number_type &type() const { return converter.to; }

    bool takes_nulls() const { return null_problem.empty(); }

    /* `where` continues the words "has a null". */
    [[noreturn]] void refuse_null(const std::string &where) const;

    /* Directs the following values to `to`, as rows of `width` values from this row of the file. */
    void start(char *to, int64_t row, int64_t width);

    /* The row of the file that the next value belongs to. */
    int64_t row() const { return first_row + written / row_values; }

    /* The values have NumPy's type for the column's, so a boolean is a byte and a date has 64 bits.
     * A decimal is a double. */
    void put(const void *values, int64_t count);

    void put_nulls(int64_t count);

  private:
    void choose_null(const rchan_source_options &options, const char *fill);

    std::string name;
    struct converter converter = {};
    char null_value[NUMBER_MAX_BYTES] = {};
    std::string null_problem; /* why there is no null_value */

    char *destination = nullptr;
    int64_t first_row = 0, row_values = 1, written = 0;
};

/* Returns the value of a decimal, given the two's complement bytes of its digits. */
double decimal_value(const uint8_t *bytes, size_t size, bool is_big_endian, int scale);
