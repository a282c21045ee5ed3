/* Reads several columns of one dtype as a matrix. A list column is flattened in its stored order,
 * and the columns lie side by side. */
#pragma once

#include "loaders/formats/arrow/column.h"

class Matrix {
  public:
    /* A column may be given more than once. A list is refused beside other columns unless
     * `joins_lists` is set. */
    Matrix(std::vector<Column *> chosen, bool joins_lists, bool uses_threads);

    void describe(rchan_stored_array *out) const;
    void read(rchan_range rows, char *to);

  private:
    void decode(rchan_range rows);

    std::vector<Column *> columns;
    std::string names;
    bool is_threaded;
    size_t row_bytes = 0;

    /* A block of rows is decoded column after column into `block`, and then interleaved. A column's
     * part starts at its offset times the number of rows. A block lies within one chunk. */
    std::vector<char> block;
    std::vector<size_t> offsets;
    std::vector<size_t> distinct; /* the positions at which each column first appears */
};
