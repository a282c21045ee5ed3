/* Presents an Arrow table as a two-dimensional array. N numeric columns of one type become rows x
 * N, and one column of equally long lists becomes rows x length. Parquet and Arrow IPC each supply
 * only the record batches, by implementing Batches. */
#pragma once

#include "loaders/formats/attribute.h"

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

/* The source of a file's record batches. The file is divided into chunks, and each chunk yields one
 * or more batches. */
class Batches {
  public:
    virtual ~Batches() = default;

    virtual arrow::Result<std::shared_ptr<arrow::Schema>>
    open(std::shared_ptr<arrow::io::RandomAccessFile> file) = 0;

    /* Restricts the batches to these fields, which are in ascending order. Gives the row number at
     * which each chunk ends. */
    virtual arrow::Result<std::vector<int64_t>> select(const std::vector<int> &fields) = 0;

    /* Moves to the start of a chunk. `batch_rows` is a hint, which a format may ignore. */
    virtual arrow::Status start(size_t chunk, int64_t batch_rows) = 0;

    /* Gives the chunk's next batch, or null at the end of the chunk. */
    virtual arrow::Result<std::shared_ptr<arrow::RecordBatch>> next() = 0;
};

/* The error for a column that has nulls. Like every TypeError, it reaches the user unchanged, with
 * the status RCHAN_TYPE. */
arrow::Status has_nulls(const arrow::Field &field);

/* These implement plugin_format for any kind of Batches. */
rchan_status table_open(rchan_shard_file *file, std::unique_ptr<Batches> (*make)());
void table_close(rchan_shard_file *file);
rchan_status table_list(rchan_shard_file *file, rchan_name_taker *take, void *names);
rchan_status table_describe(rchan_shard_file *file, const char *name, rchan_stored_array *out);
rchan_status table_read(rchan_shard_file *file, rchan_range rows, void *to);
rchan_status table_list_attributes(rchan_shard_file *file, const attribute_taker *taker);

template <typename Kind> rchan_status table_open_as(rchan_shard_file *file) {
    return table_open(file, []() -> std::unique_ptr<Batches> { return std::make_unique<Kind>(); });
}

template <typename Kind> constexpr plugin_format table_format() {
    return {{.open = table_open_as<Kind>,
             .close = table_close,
             .list = table_list,
             .describe = table_describe,
             .read = table_read},
            table_list_attributes};
}
