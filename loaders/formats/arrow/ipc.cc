/* Reads Arrow IPC, both the file format (Feather) and the stream format. A chunk is one record
 * batch.
 *
 * Neither format has an index of the batches' lengths, and Arrow's readers would decompress each
 * batch to find its length. So this code steps from one message header to the next, and skips the
 * bodies. */
#include "loaders/formats/arrow/table.h"

#include <arrow/buffer.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <utility>

namespace {

using arrow::Result;
using arrow::Status;
using arrow::ipc::Message;
using arrow::ipc::MessageType;

/* Each header is preceded by a four-byte marker of all ones, and by the header's length. */
constexpr int64_t PREFIX_BYTES = 8;

class Ipc : public Batches {
  public:
    Result<std::shared_ptr<arrow::Schema>>
    open(std::shared_ptr<arrow::io::RandomAccessFile> input) override {
        file = std::move(input);
        options.use_threads = false;
        ARROW_ASSIGN_OR_RAISE(size, file->GetSize());
        ARROW_ASSIGN_OR_RAISE(auto magic, file->ReadAt(0, 6));
        if (magic->ToString() == "ARROW1") {
            ARROW_ASSIGN_OR_RAISE(indexed, arrow::ipc::RecordBatchFileReader::Open(file, options));
            return schema = indexed->schema();
        }
        ARROW_ASSIGN_OR_RAISE(auto header, header_at(0));
        if (!header || header->type() != MessageType::SCHEMA)
            return Status::Invalid("it is neither an Arrow file nor an Arrow stream");
        ARROW_ASSIGN_OR_RAISE(schema, arrow::ipc::ReadSchema(*header, &dictionaries));
        if (!schema->is_native_endian())
            return Status::Invalid("it is a stream in another byte order");
        return schema;
    }

    Result<std::vector<int64_t>> select(const std::vector<int> &fields) override {
        options.included_fields = fields;
        if (!indexed)
            return scan_headers(0);
        ARROW_ASSIGN_OR_RAISE(indexed, arrow::ipc::RecordBatchFileReader::Open(file, options));
        auto ends = scan_headers(PREFIX_BYTES);
        if (ends.ok() && std::ssize(*ends) == indexed->num_record_batches())
            return ends;
        return read_for_lengths();
    }

    Status start(size_t chunk, int64_t) override {
        pending = static_cast<int>(chunk);
        return Status::OK();
    }

    Result<std::shared_ptr<arrow::RecordBatch>> next() override {
        int chunk = std::exchange(pending, -1);
        if (chunk < 0)
            return nullptr;
        if (indexed)
            return indexed->ReadRecordBatch(chunk);
        ARROW_ASSIGN_OR_RAISE(auto header, header_at(offsets[chunk]));
        if (!header)
            return nullptr;
        ARROW_ASSIGN_OR_RAISE(auto whole, Message::ReadFrom(body_of(offsets[chunk], *header),
                                                            header->metadata(), file.get()));
        return arrow::ipc::ReadRecordBatch(*whole, schema, &dictionaries, options);
    }

  private:
    /* Reads the header at `offset` as a message with an empty body. Gives null at the end of the
     * stream. */
    Result<std::unique_ptr<Message>> header_at(int64_t offset) {
        int32_t prefix[2] = {0, 0};
        if (offset == size)
            return nullptr;
        ARROW_ASSIGN_OR_RAISE(int64_t got, file->ReadAt(offset, PREFIX_BYTES, prefix));
        if (got < PREFIX_BYTES || prefix[0] != -1 || prefix[1] < 0 ||
            prefix[1] > size - offset - PREFIX_BYTES)
            return Status::Invalid(offset ? "it is damaged or truncated"
                                          : "it is not a stream of Arrow 0.15 or later",
                                   ", at byte ", offset);
        if (!prefix[1])
            return nullptr;
        ARROW_ASSIGN_OR_RAISE(auto metadata, file->ReadAt(offset + PREFIX_BYTES, prefix[1]));
        return Message::Open(metadata, std::make_shared<arrow::Buffer>(nullptr, 0));
    }

    static int64_t body_of(int64_t offset, const Message &header) {
        return offset + PREFIX_BYTES + header.metadata()->size();
    }

    /* Gives the row after each batch, and records the batches' offsets. Reading a batch with an
     * empty schema yields its length without needing its body. */
    Result<std::vector<int64_t>> scan_headers(int64_t offset) {
        std::vector<int64_t> ends;
        auto bare = arrow::ipc::IpcReadOptions::Defaults();
        bare.use_threads = false;
        for (;;) {
            ARROW_ASSIGN_OR_RAISE(auto header, header_at(offset));
            if (!header && !indexed && offset + PREFIX_BYTES < size)
                return Status::Invalid("it goes on after its end, at byte ", offset,
                                       "; give each stream a file of its own");
            if (!header)
                return ends;
            if (header->body_length() < 0 ||
                header->body_length() > size - body_of(offset, *header))
                return Status::Invalid("it is truncated");
            if (header->type() == MessageType::RECORD_BATCH) {
                ARROW_ASSIGN_OR_RAISE(
                    auto empty,
                    arrow::ipc::ReadRecordBatch(*header, arrow::schema({}), &dictionaries, bare));
                ends.push_back((ends.empty() ? 0 : ends.back()) + empty->num_rows());
                offsets.push_back(offset);
            } else if (header->type() != MessageType::DICTIONARY_BATCH && offset > PREFIX_BYTES) {
                return Status::Invalid("it has a message that is not a batch, at byte ", offset);
            }
            offset = body_of(offset, *header) + header->body_length();
        }
    }

    /* Finds the lengths by reading every batch. This is the fallback for files that scan_headers
     * cannot follow, since some writers pad the start or omit the first prefix. */
    Result<std::vector<int64_t>> read_for_lengths() {
        std::vector<int64_t> ends;
        for (int i = 0; i < indexed->num_record_batches(); i++) {
            ARROW_ASSIGN_OR_RAISE(auto batch, indexed->ReadRecordBatch(i));
            ends.push_back((i ? ends.back() : 0) + batch->num_rows());
        }
        return ends;
    }

    std::shared_ptr<arrow::io::RandomAccessFile> file;
    int64_t size = 0;
    arrow::ipc::IpcReadOptions options = arrow::ipc::IpcReadOptions::Defaults();
    arrow::ipc::DictionaryMemo dictionaries;
    std::shared_ptr<arrow::Schema> schema;
    std::shared_ptr<arrow::ipc::RecordBatchFileReader> indexed; /* null for a stream */
    std::vector<int64_t> offsets; /* where each batch of a stream starts */
    int pending = -1;
};

} // namespace

extern "C" const plugin_format rchan_ipc_format = table_format<Ipc>();
