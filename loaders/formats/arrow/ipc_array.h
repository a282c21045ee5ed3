/* Decodes one array of an Arrow record batch, with the arrays nested in it. */
#pragma once

#include "loaders/formats/arrow/ipc_buffer.h"
#include "loaders/formats/arrow/table_file.h"

struct IpcArray : Decoder {
    void read(int64_t first, int64_t count, Output &output) override;

    /* Observes the lengths of the lists in a run of items, which all belong to one row. */
    void measure(int64_t first, int64_t count, int64_t row);

    /* Whether the arrays' lengths are just what equal lists would give. */
    bool has_even_totals() const;

    const arrow::DataType *type = nullptr; /* never an extension type */
    ListLengths *lengths = nullptr;
    size_t level = 0; /* how many lists it is inside */
    int64_t length = 0, null_count = 0;

    /* `data` has the values, a list's offsets or a dictionary's indices. Only a list view has
     * `sizes`. */
    IpcBuffer validity, data, sizes;

    /* A list has one child, for its items. A dictionary has one for each batch of its values. */
    std::vector<std::unique_ptr<IpcArray>> children;

  private:
    void check_range(int64_t first, int64_t count) const;
    bool is_valid(int64_t index);
    std::pair<int64_t, int64_t> list_at(int64_t index);
    std::pair<IpcArray *, int64_t> look_up(int64_t index);
    void read_valid(int64_t first, int64_t count, Output &output);
    void read_lists(int64_t first, int64_t count, Output &output);
    void read_numbers(int64_t first, int64_t count, Output &output);
};
