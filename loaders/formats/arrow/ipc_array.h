/* Walks an Arrow array, with the arrays nested in it. The array must have passed Arrow's Validate,
 * which checks the sizes of its buffers. Offsets and indices are checked here. */
#pragma once

#include "loaders/formats/arrow/table_file.h"

#include <arrow/array.h>

class IpcArray : public Decoder {
  public:
    /* `depth` is how many lists the array is inside. */
    IpcArray(std::shared_ptr<arrow::Array> values, ListLengths &known, size_t depth = 0);

    void read(int64_t first, int64_t count, Output &output) override;

    /* Observes the lengths of the lists in a run of items, which all belong to one row. */
    void measure(int64_t first, int64_t count, int64_t row);

  private:
    std::pair<int64_t, int64_t> items_at(int64_t index) const;
    void read_valid(int64_t first, int64_t count, Output &output);
    void read_nested(int64_t first, int64_t count, Output &output);

    std::shared_ptr<arrow::Array> array; /* never of an extension type */
    ListLengths &lengths;
    size_t level;
    std::unique_ptr<IpcArray> child; /* a list's items or a dictionary's values */
};
