/* Reads record batches of Arrow IPC; see ipc_batches.h.
 *
 * Neither format has an index of the batches' lengths, and Arrow's readers would decompress each
 * batch to find its length. So this code steps from one message's header to the next. */
#include "loaders/formats/arrow/ipc_batches.h"

#include "loaders/formats/arrow/errors.h"
#include "loaders/formats/arrow/fields.h"

#include <algorithm>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

namespace {

using arrow::Result;
using arrow::ipc::Message;
using arrow::ipc::MessageType;

/* Each header is preceded by a four-byte marker of all ones, and by the header's length. */
constexpr int64_t PREFIX_BYTES = 8;

/* A message's body as a file, from which Arrow reads only the buffers that it needs. */
class Body : public arrow::io::RandomAccessFile {
  public:
    Body(arrow::io::RandomAccessFile &whole, arrow::io::ReadRange part)
        : file(whole), range(part) {}

    arrow::Status Close() override { return {}; }
    bool closed() const override { return false; }
    Result<int64_t> GetSize() override { return range.length; }
    Result<int64_t> Tell() const override { return position; }

    arrow::Status Seek(int64_t to) override {
        position = to;
        return {};
    }

    Result<int64_t> Read(int64_t count, void *to) override {
        return file.ReadAt(advance(count), count, to);
    }

    Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override {
        return file.ReadAt(advance(count), count);
    }

  private:
    int64_t advance(int64_t count) {
        if (position < 0 || count < 0 || count > range.length - position)
            fail_damaged("a buffer lies outside its batch");
        position += count;
        return range.offset + position - count;
    }

    arrow::io::RandomAccessFile &file;
    arrow::io::ReadRange range;
    int64_t position = 0;
};

struct ChosenMessages : arrow::ipc::MessageReader {
    Result<std::unique_ptr<Message>> ReadNextMessage() override { return next(); }
    std::function<Result<std::unique_ptr<Message>>()> next;
};

bool has_dictionary(const arrow::DataType &type) {
    const arrow::Field *items = items_of(type);
    return storage_of(type).id() == arrow::Type::DICTIONARY ||
           (items && has_dictionary(*items->type()));
}

} // namespace

IpcBatches::IpcBatches(std::shared_ptr<arrow::io::RandomAccessFile> input)
    : file(std::move(input)), size(must(file->GetSize())) {
    options.use_threads = false;
    if (must(file->ReadAt(0, 6))->ToString() == "ARROW1")
        open_file();
    else
        open_stream();
}

/* Reads a header as a message with an empty body, and moves the offset to the body. Returns null at
 * the end of the stream. */
std::unique_ptr<Message> IpcBatches::read_header(int64_t &offset) const {
    int32_t prefix[2] = {0, 0};
    if (offset == size)
        return nullptr;
    int64_t got = must(file->ReadAt(offset, PREFIX_BYTES, prefix));
    if (got < PREFIX_BYTES || prefix[0] != -1 || prefix[1] < 0 ||
        prefix[1] > size - offset - PREFIX_BYTES)
        fail_damaged(offset ? "it is damaged or truncated"
                            : "it is not a stream of Arrow 0.15 or later",
                     ", at byte ", offset);
    if (!prefix[1])
        return nullptr;
    offset += PREFIX_BYTES + prefix[1];
    auto header = must(Message::Open(must(file->ReadAt(offset - prefix[1], prefix[1])),
                                     std::make_shared<arrow::Buffer>(nullptr, 0)));
    if (header->body_length() < 0 || header->body_length() > size - offset)
        fail_damaged("it is truncated");
    return header;
}

/* Reading a batch with an empty schema yields its length without needing its body. */
void IpcBatches::scan_headers(int64_t offset) {
    for (int64_t body = offset; auto header = read_header(body); body = offset) {
        if (header->type() == MessageType::RECORD_BATCH) {
            auto bare = arrow::ipc::ReadRecordBatch(*header, arrow::schema({}), &memo, options);
            lengths.push_back(must(std::move(bare))->num_rows());
            batch_offsets.push_back(offset);
        } else if (header->type() == MessageType::DICTIONARY_BATCH) {
            dictionary_offsets.push_back(offset);
        } else if (offset > PREFIX_BYTES) {
            fail_damaged("it has a message that is not a batch, at byte ", offset);
        }
        offset = body + header->body_length();
    }
    if (!indexed && offset + PREFIX_BYTES < size)
        fail_damaged("it goes on after its end, at byte ", offset,
                     "; give each stream a file of its own");
}

/* Some writers pad the start or omit the first prefix, so that the headers cannot be followed. The
 * lengths then come from reading one column, which is of plain numbers if there is one. */
void IpcBatches::open_file() {
    indexed = must(arrow::ipc::RecordBatchFileReader::Open(file, options));
    schema = indexed->schema();
    try {
        scan_headers(PREFIX_BYTES);
    } catch (const std::runtime_error &) {
        /* The lengths that were found before the failure are checked by their count. */
    }
    if (std::ssize(lengths) == indexed->num_record_batches())
        return;
    std::vector<int> columns;
    for (int i = 0; i < schema->num_fields(); i++)
        if (!i || !dtype_of(*schema->field(i)->type()).empty())
            columns = {i};
    lengths.resize(indexed->num_record_batches());
    for (size_t i = 0; i < lengths.size(); i++)
        lengths[i] = read(i, columns)->num_rows();
}

void IpcBatches::open_stream() {
    int64_t offset = 0;
    auto header = read_header(offset);
    if (!header || header->type() != MessageType::SCHEMA)
        fail_damaged("it is neither an Arrow file nor an Arrow stream");
    schema = must(arrow::ipc::ReadSchema(*header, &memo));
    if (!schema->is_native_endian())
        fail_damaged("it is a stream in another byte order");
    scan_headers(offset);
}

/* Only Arrow's stream reader decodes a stream's dictionaries. It is given those before the batch
 * that it has not seen, and then the whole batch. It starts again if it has seen a later one. */
std::shared_ptr<arrow::RecordBatch> IpcBatches::read_with_dictionaries(int64_t offset) {
    size_t needed =
        std::ranges::lower_bound(dictionary_offsets, offset) - dictionary_offsets.begin();
    auto reader = std::move(sequential); /* so that a failure discards it */
    if (!reader || dictionaries_given > needed) {
        auto messages = std::make_unique<ChosenMessages>();
        messages->next = [this]() -> Result<std::unique_ptr<Message>> {
            if (pending.empty())
                return arrow::Status::Invalid("it lacks a dictionary");
            int64_t at = pending.back();
            pending.pop_back();
            ARROW_RETURN_NOT_OK(file->Seek(at));
            return arrow::ipc::ReadMessage(file.get());
        };
        pending = {0};
        dictionaries_given = 0;
        reader = must(arrow::ipc::RecordBatchStreamReader::Open(std::move(messages), options));
    }
    pending = {offset};
    for (size_t i = needed; i > dictionaries_given; i--)
        pending.push_back(dictionary_offsets[i - 1]);
    dictionaries_given = needed;
    auto batch = must(reader->Next());
    if (!batch)
        fail_damaged("it is truncated");
    sequential = std::move(reader);
    return batch;
}

std::shared_ptr<arrow::RecordBatch> IpcBatches::read(size_t batch,
                                                     const std::vector<int> &columns) {
    if (columns != options.included_fields) {
        arrow::ipc::IpcReadOptions changed = options;
        changed.included_fields = columns;
        if (indexed)
            indexed = must(arrow::ipc::RecordBatchFileReader::Open(file, changed));
        sequential.reset();
        options = changed;
    }
    if (indexed)
        return must(indexed->ReadRecordBatch(static_cast<int>(batch)));
    int64_t offset = batch_offsets[batch];
    if (std::ranges::any_of(columns,
                            [&](int i) { return has_dictionary(*schema->field(i)->type()); }))
        return read_with_dictionaries(offset);
    auto header = read_header(offset);
    if (!header)
        fail_damaged("it is truncated");
    Body body(*file, {offset, header->body_length()});
    return must(arrow::ipc::ReadRecordBatch(*header->metadata(), schema, &memo, options, &body));
}
