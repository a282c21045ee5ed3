/* Opens Arrow IPC, both the file format (Feather) and the stream format. A chunk is one record
 * batch.
 *
 * Arrow's readers load a whole batch, and pass over every column of it to do so. To read a part of
 * one column, this code finds the column's buffers in the batch's header itself. Arrow verifies the
 * headers and reads the schema. */
#include "loaders/formats/arrow/flatbuffer.h"
#include "loaders/formats/arrow/ipc_array.h"

#include <arrow/buffer.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <map>

namespace {

using arrow::ipc::Message;
using arrow::ipc::MessageType;

/* The positions of fields in the tables of Arrow's Message.fbs, Schema.fbs and File.fbs. */
constexpr int MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1, FIELD_DICTIONARY = 4, FIELD_CHILDREN = 5;
constexpr int BATCH_LENGTH = 0, BATCH_NODES = 1, BATCH_BUFFERS = 2, BATCH_COMPRESSION = 3;
constexpr int BATCH_VARIADIC_COUNTS = 4, COMPRESSION_CODEC = 0;
constexpr int DICTIONARY_ID = 0, DICTIONARY_DATA = 1, DICTIONARY_IS_DELTA = 2;
constexpr int FOOTER_SCHEMA = 1, FOOTER_DICTIONARIES = 2, FOOTER_BATCHES = 3;

struct FieldNode {
    int64_t length, null_count;
};

struct FooterBlock {
    int64_t offset, metadata_length, body_length;
};

/* Each header is preceded by a four-byte marker of all ones, and by the header's length. */
constexpr int64_t PREFIX_BYTES = 8, MAGIC_BYTES = 6;

/* This many rows of a list column are measured even if the batches' totals look right. */
constexpr int64_t SAMPLED_ROWS = 256;

/* No array can be longer, and the positions of its bytes cannot overflow. */
constexpr int64_t MAX_ARRAY_LENGTH = INT64_MAX / 64;

/* Where an array starts among a batch's nodes and buffers. Each view of text or bytes before it
 * also has a number of buffers that only the batch gives. */
struct Position {
    size_t node = 0, buffer = 0, views = 0;
};

struct Batch {
    std::unique_ptr<Message> header;
    FlatTable table;
    int64_t body;
    std::vector<size_t> view_buffers; /* the total of the first n views' */
};

class Ipc : public TableFile {
  public:
    explicit Ipc(std::shared_ptr<arrow::io::RandomAccessFile> input)
        : file(std::move(input)), size(must(file->GetSize())) {
        if (must(file->ReadAt(0, MAGIC_BYTES))->ToString() == "ARROW1")
            open_file();
        else
            open_stream();
        if (!schema->is_native_endian())
            fail_damaged("it is in another byte order");
        Position next;
        for (const auto &field : schema->fields()) {
            positions.push_back(next);
            pass_over(*field->type(), next);
        }
    }

    /* A writer may keep items that no list uses, so uneven totals only call for a closer look. Rows
     * with no values are never read, so empty lists must all be checked here. */
    void measure(int column, ListLengths &lengths) override {
        auto is_settled = [&] { return lengths.is_known() && !lengths.has_empty_level(); };
        int64_t sampled = is_settled() ? 0 : SAMPLED_ROWS;
        for (size_t chunk = 0; chunk < batches.size(); chunk++) {
            auto array = open_column(column, chunk, lengths);
            int64_t first = chunk_start(chunk);
            int64_t row = first;
            for (; row < chunk_ends[chunk] && (row < sampled || !is_settled()); row++)
                array->measure(row - first, 1, row);
            if (!array->has_even_totals())
                for (; row < chunk_ends[chunk]; row++)
                    array->measure(row - first, 1, row);
        }
    }

    bool states_nulls(int column) const override {
        return std::ranges::any_of(batches, [&](const Batch &batch) {
            return node_of(batch, positions[column]).null_count > 0;
        });
    }

    std::unique_ptr<Decoder> decoder(int column, size_t chunk, ListLengths &lengths) override {
        return open_column(column, chunk, lengths);
    }

  private:
    /* Arrow verifies the footer when it opens the file. */
    void open_file() {
        int32_t footer_size = 0;
        int64_t footer_end = size - MAGIC_BYTES - static_cast<int64_t>(sizeof footer_size);
        schema = must(arrow::ipc::RecordBatchFileReader::Open(file))->schema();
        must(file->ReadAt(footer_end, sizeof footer_size, &footer_size));
        schema_bytes = must(file->ReadAt(footer_end - footer_size, footer_size));
        FlatTable footer = FlatTable::root(schema_bytes->data());
        flat_schema = footer.table(FOOTER_SCHEMA);
        for (int blocks : {FOOTER_DICTIONARIES, FOOTER_BATCHES})
            for (size_t i = 0; i < footer.count(blocks); i++) {
                int64_t offset = footer.item<FooterBlock>(blocks, i).offset;
                if (!add_message(offset, /*may_lack_marker=*/true))
                    fail_damaged("it lacks a batch that its footer lists");
            }
    }

    /* A stream has no index, so this steps from one header to the next. */
    void open_stream() {
        int64_t offset = 0;
        auto header = read_header(offset, false);
        if (!header || header->type() != MessageType::SCHEMA)
            fail_damaged("it is neither an Arrow file nor an Arrow stream");
        arrow::ipc::DictionaryMemo unused;
        schema = must(arrow::ipc::ReadSchema(*header, &unused));
        schema_bytes = header->metadata();
        flat_schema = FlatTable::root(schema_bytes->data()).table(MESSAGE_HEADER);
        while (add_message(offset, false)) {
        }
        if (offset + PREFIX_BYTES < size)
            fail_damaged("it goes on after its end, at byte ", offset,
                         "; give each stream a file of its own");
    }

    /* Reads a header as a message with an empty body, and moves the offset past it. Returns null at
     * the end of the stream. Files from before Arrow 0.15 lack the marker. */
    std::unique_ptr<Message> read_header(int64_t &offset, bool may_lack_marker) {
        int32_t prefix[2] = {0, 0};
        if (offset == size)
            return nullptr;
        int64_t got = must(file->ReadAt(offset, PREFIX_BYTES, prefix));
        bool has_marker = prefix[0] == -1;
        int32_t length = prefix[has_marker];
        int64_t start = offset + (has_marker ? PREFIX_BYTES : PREFIX_BYTES / 2);
        if (got < PREFIX_BYTES || !(has_marker || may_lack_marker) || length < 0 ||
            length > size - start)
            fail_damaged(offset ? "it is damaged or truncated"
                                : "it is not a stream of Arrow 0.15 or later",
                         ", at byte ", offset);
        if (!length)
            return nullptr;
        offset = start + length;
        return must(Message::Open(must(file->ReadAt(start, length)),
                                  std::make_shared<arrow::Buffer>(nullptr, 0)));
    }

    /* Records a batch of rows or of a dictionary, and moves the offset past it. Returns false at
     * the end of the stream. */
    bool add_message(int64_t &offset, bool may_lack_marker) {
        int64_t start = offset;
        auto header = read_header(offset, may_lack_marker);
        if (!header)
            return false;
        int64_t body = offset;
        if (header->body_length() < 0 || header->body_length() > size - body)
            fail_damaged("it is truncated");
        offset += header->body_length();
        FlatTable table = FlatTable::root(header->metadata()->data()).table(MESSAGE_HEADER);
        if (header->type() == MessageType::RECORD_BATCH) {
            add_chunk(table.number<int64_t>(BATCH_LENGTH));
            batches.push_back(make_batch(std::move(header), table, body));
        } else if (header->type() == MessageType::DICTIONARY_BATCH) {
            dictionaries[table.number<int64_t>(DICTIONARY_ID)].push_back(
                {make_batch(std::move(header), table.table(DICTIONARY_DATA), body), batches.size(),
                 table.number<uint8_t>(DICTIONARY_IS_DELTA) != 0});
        } else {
            fail_damaged("it has a message that is not a batch, at byte ", start);
        }
        return true;
    }

    static Batch make_batch(std::unique_ptr<Message> header, FlatTable table, int64_t body) {
        std::vector<size_t> totals = {0};
        for (size_t i = 0; i < table.count(BATCH_VARIADIC_COUNTS); i++)
            totals.push_back(totals.back() + table.item<int64_t>(BATCH_VARIADIC_COUNTS, i));
        return {std::move(header), table, body, std::move(totals)};
    }

    /* Moves the position past an array of this type. Some types have no validity buffer, although
     * Arrow's layout of them has a place for one. A union had one before version 5. */
    void pass_over(const arrow::DataType &any, Position &position) const {
        const arrow::DataType &type = storage_of(any);
        arrow::DataTypeLayout layout = type.layout();
        bool is_old = !batches.empty() &&
                      batches[0].header->metadata_version() < arrow::ipc::MetadataVersion::V5;
        bool lacks_validity = layout.buffers[0].kind == arrow::DataTypeLayout::ALWAYS_NULL &&
                              !(is_old && arrow::is_union(type.id()));
        position.node++;
        position.buffer += layout.buffers.size() - lacks_validity;
        position.views += layout.variadic_spec.has_value();
        for (const auto &child : type.fields())
            pass_over(*child->type(), position);
    }

    static FieldNode node_of(const Batch &batch, Position position) {
        if (position.node >= batch.table.count(BATCH_NODES) ||
            position.views >= batch.view_buffers.size())
            fail_damaged("a batch has fewer arrays than the schema");
        auto node = batch.table.item<FieldNode>(BATCH_NODES, position.node);
        if (node.length > MAX_ARRAY_LENGTH || node.null_count < 0 || node.null_count > node.length)
            fail_damaged("an array has an impossible length");
        return node;
    }

    /* Arrow 0.17 named the codec in the message's metadata. */
    static arrow::Compression::type codec_of(const Batch &batch) {
        if (FlatTable compression = batch.table.table(BATCH_COMPRESSION))
            return compression.number<uint8_t>(COMPRESSION_CODEC) ? arrow::Compression::ZSTD
                                                                  : arrow::Compression::LZ4_FRAME;
        std::string name =
            metadata_value(batch.header->custom_metadata().get(), "ARROW:experimental_compression");
        return name.empty()                       ? arrow::Compression::UNCOMPRESSED
               : name == "zstd" || name == "ZSTD" ? arrow::Compression::ZSTD
                                                  : arrow::Compression::LZ4_FRAME;
    }

    IpcBuffer next_buffer(const Batch &batch, Position &position) const {
        size_t index = position.buffer++ + batch.view_buffers[position.views];
        if (index >= batch.table.count(BATCH_BUFFERS))
            fail_damaged("a batch has fewer buffers than the schema needs");
        auto range = batch.table.item<arrow::io::ReadRange>(BATCH_BUFFERS, index);
        if (range.offset < 0 || range.length < 0 ||
            range.length > batch.header->body_length() - range.offset)
            fail_damaged("a buffer lies outside its batch");
        return {file, {batch.body + range.offset, range.length}, codec_of(batch)};
    }

    /* What is needed to open an array, apart from where it is. */
    struct Nesting {
        const arrow::DataType &type;
        FlatTable field;
        size_t level, chunk;
        ListLengths &lengths;
    };

    std::unique_ptr<IpcArray> open_array(const Batch &batch, Position position,
                                         const Nesting &nesting) const {
        auto array = std::make_unique<IpcArray>();
        const arrow::DataType &type = storage_of(nesting.type);
        FieldNode node = node_of(batch, position);
        array->type = &type;
        array->lengths = &nesting.lengths;
        array->level = nesting.level;
        array->length = array->null_count = node.length;
        if (type.id() == arrow::Type::NA)
            return array;
        array->null_count = node.null_count;
        array->validity = next_buffer(batch, position);
        if (type.id() != arrow::Type::FIXED_SIZE_LIST)
            array->data = next_buffer(batch, position);
        if (arrow::is_list_view(type.id()))
            array->sizes = next_buffer(batch, position);
        position.node++;
        if (type.id() == arrow::Type::DICTIONARY)
            open_dictionary(*array, nesting);
        else if (const arrow::Field *items = items_of(type))
            array->children.push_back(
                open_array(batch, position,
                           {*items->type(), nesting.field.table(FIELD_CHILDREN, 0),
                            nesting.level + 1, nesting.chunk, nesting.lengths}));
        return array;
    }

    /* A dictionary's values are its last whole batch before the chunk, and the deltas since. */
    void open_dictionary(IpcArray &array, const Nesting &nesting) const {
        auto found =
            dictionaries.find(nesting.field.table(FIELD_DICTIONARY).number<int64_t>(DICTIONARY_ID));
        if (found == dictionaries.end())
            return;
        const std::vector<DictionaryPart> &parts = found->second;
        auto end = std::ranges::upper_bound(parts, nesting.chunk, {}, &DictionaryPart::first_chunk);
        auto part = end;
        while (part != parts.begin() && (--part)->is_delta) {
        }
        const auto &values = *static_cast<const arrow::DictionaryType &>(*array.type).value_type();
        for (; part != end; ++part)
            array.children.push_back(
                open_array(part->batch, {},
                           {values, nesting.field, nesting.level, nesting.chunk, nesting.lengths}));
    }

    std::unique_ptr<IpcArray> open_column(int column, size_t chunk, ListLengths &lengths) const {
        return open_array(batches[chunk], positions[column],
                          {*schema->field(column)->type(), flat_schema.table(SCHEMA_FIELDS, column),
                           0, chunk, lengths});
    }

    struct DictionaryPart {
        Batch batch;
        size_t first_chunk; /* the first that may use it */
        bool is_delta;
    };

    std::shared_ptr<arrow::io::RandomAccessFile> file;
    int64_t size;
    std::shared_ptr<arrow::Buffer> schema_bytes;
    FlatTable flat_schema = FlatTable::root(nullptr); /* has the dictionaries' ids */
    std::vector<Position> positions;                  /* by column */
    std::vector<Batch> batches;
    std::map<int64_t, std::vector<DictionaryPart>> dictionaries;
};

} // namespace

std::unique_ptr<TableFile> open_ipc(std::shared_ptr<arrow::io::RandomAccessFile> file) {
    return std::make_unique<Ipc>(std::move(file));
}
