/* Reads chosen columns of any record batch of Arrow IPC through Arrow's readers, from both the file
 * format (Feather) and the stream format. */
#pragma once

#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>

class IpcBatches {
  public:
    explicit IpcBatches(std::shared_ptr<arrow::io::RandomAccessFile> input);

    /* The columns must be in ascending order. */
    std::shared_ptr<arrow::RecordBatch> read(size_t batch, const std::vector<int> &columns);

    bool has_dictionaries() const {
        return arrow::ipc::DictionaryFieldMapper(*schema).num_fields() > 0;
    }

    std::shared_ptr<arrow::Schema> schema;
    std::vector<int64_t> lengths; /* the rows in each batch */

  private:
    std::unique_ptr<arrow::ipc::Message> read_header(int64_t &offset) const;
    void scan_headers(int64_t offset);
    void open_file();
    void open_stream();
    std::shared_ptr<arrow::RecordBatch> read_with_dictionaries(int64_t offset);

    std::shared_ptr<arrow::io::RandomAccessFile> file;
    int64_t size;
    arrow::ipc::IpcReadOptions options;
    std::shared_ptr<arrow::ipc::RecordBatchFileReader> indexed; /* null for a stream */

    /* The rest serves only a stream. */
    std::vector<int64_t> batch_offsets, dictionary_offsets;
    arrow::ipc::DictionaryMemo memo; /* holds no dictionary's values */
    std::shared_ptr<arrow::ipc::RecordBatchStreamReader> sequential;
    size_t dictionaries_given = 0; /* to `sequential` */
    std::vector<int64_t> pending;  /* the offsets of the messages that it gets next, last first */
};
