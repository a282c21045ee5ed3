/* Copies the columns of Arrow record batches into rows; see table.h. */
#include "loaders/formats/arrow/table.h"

#include "loaders/formats/arrow/attributes.h"
#include "loaders/formats/arrow/fields.h"

#include <algorithm>
#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/io/file.h>
#include <cstring>
#include <fcntl.h>
#include <map>
#include <set>

using arrow::Result;
using arrow::Status;
using arrow::Type;

Status has_nulls(const arrow::Field &field) {
    return Status::TypeError("the column '", field.name(),
                             "' has nulls, which an array cannot hold; ",
                             "fill them or drop their rows, or leave it out with --columns ",
                             "(pandas saves NaN as null)");
}

namespace {

/* A batch is about BATCH_BYTES long, so that it is still in the CPU's cache when it is copied, but
 * it has at least MIN_BATCH_ROWS rows. */
constexpr int64_t BATCH_BYTES = 1 << 20, MIN_BATCH_ROWS = 256, BLOCK_BYTES = 16 << 10;

using Column = std::shared_ptr<arrow::Array>;

/* Calls `visit` with the list column cast to its concrete class. */
template <typename Visit> auto as_list(const arrow::Array &list, Visit visit) {
    if (list.type_id() == Type::FIXED_SIZE_LIST)
        return visit(static_cast<const arrow::FixedSizeListArray &>(list));
    if (list.type_id() == Type::LARGE_LIST)
        return visit(static_cast<const arrow::LargeListArray &>(list));
    return visit(static_cast<const arrow::ListArray &>(list));
}

/* Interleaves the columns into rows. It works through blocks of rows that fit in the CPU's
 * cache. */
template <typename T>
void interleave(const std::vector<Column> &columns, int64_t first, int64_t count, void *to) {
    auto width = static_cast<int64_t>(columns.size());
    int64_t block = width == 1 ? count : std::max<int64_t>(BLOCK_BYTES / sizeof(T) / width, 16);
    for (int64_t row = 0; row < count; row += block) {
        int64_t rows = std::min(block, count - row);
        for (int64_t column = 0; column < width; column++) {
            const arrow::ArrayData &data = *columns[column]->data();
            const uint8_t *from = data.buffers[1]->data() + (data.offset + first + row) * sizeof(T);
            char *into = static_cast<char *>(to) + (row * width + column) * sizeof(T);
            if (width == 1)
                std::memcpy(into, from, rows * sizeof(T));
            for (int64_t i = 0; width > 1 && i < rows; i++)
                std::memcpy(into + i * width * sizeof(T), from + i * sizeof(T), sizeof(T));
        }
    }
}

void interleave_bits(const std::vector<Column> &columns, int64_t first, int64_t count, void *to) {
    auto *into = static_cast<uint8_t *>(to);
    for (int64_t row = first; row < first + count; row++)
        for (const Column &column : columns)
            *into++ = static_cast<const arrow::BooleanArray &>(*column).Value(row);
}

class Table {
  public:
    explicit Table(std::unique_ptr<Batches> source) : batches(std::move(source)) {}

    Status open(const rchan_shard_file &file, const char *name) {
        is_column = name;
        ARROW_ASSIGN_OR_RAISE(
            auto input, arrow::io::ReadableFile::Open(fcntl(file.descriptor, F_DUPFD_CLOEXEC, 0)));
        ARROW_ASSIGN_OR_RAISE(schema, batches->open(input));
        ARROW_ASSIGN_OR_RAISE(fields, choose_fields(*schema, name ? name : file.options->columns));
        std::set<int> distinct(fields.begin(), fields.end());
        selected.assign(distinct.begin(), distinct.end());
        ARROW_ASSIGN_OR_RAISE(chunk_ends, batches->select(selected));
        const arrow::DataType &type = storage_of(*schema->field(fields[0])->type());
        dtype = dtype_of(item_of(type));
        item_bits = item_of(type).bit_width();
        names = names_of(*schema, fields, SIZE_MAX);
        if (type.id() == Type::FIXED_SIZE_LIST)
            length = static_cast<const arrow::FixedSizeListType &>(type).list_size();
        else if (is_list(type))
            return measure_first_list();
        return Status::OK();
    }

    void describe(rchan_stored_array *out) const {
        *out = {.dtype = dtype.c_str(),
                .ndim = is_column && !is_list(*schema->field(fields[0])->type()) ? 1 : 2,
                .shape = {rows(), width()},
                .columns = names.c_str(),
                .encoded = true,
                .chunk_ends = chunk_ends.data(),
                .chunk_count = chunk_ends.size()};
    }

    rchan_status list_attributes(const attribute_taker &taker) const {
        return fields_list_attributes(*schema, selected, taker);
    }

    Status read(rchan_range wanted, char *to) {
        auto copy = item_bits == 1    ? interleave_bits
                    : item_bits == 8  ? interleave<uint8_t>
                    : item_bits == 16 ? interleave<uint16_t>
                    : item_bits == 32 ? interleave<uint32_t>
                                      : interleave<uint64_t>;
        for (int64_t row = wanted.first, end = 0; row < wanted.end; row = end) {
            ARROW_RETURN_NOT_OK(seek_to_row(row));
            end = std::min(wanted.end, batch_rows.end);
            copy(columns, (row - batch_rows.first) * length, (end - row) * length,
                 to + (row - wanted.first) * row_bytes());
        }
        return Status::OK();
    }

  private:
    int64_t rows() const { return chunk_ends.empty() ? 0 : chunk_ends.back(); }
    int64_t width() const { return length * static_cast<int64_t>(fields.size()); }
    int64_t row_bytes() const { return width() * ((item_bits + 7) / 8); }

    /* Sets `length` from the list in row 0. A table with no rows gets the length 0. */
    Status measure_first_list() {
        length = 0;
        if (!rows())
            return Status::OK();
        length = -1;
        Status status = seek_to_row(0);
        chunk = SIZE_MAX; /* restart the chunk later, as it was started with one-row batches */
        batch_rows = {0, 0};
        return status;
    }

    /* Decodes batches until `columns` holds the one that contains this row. */
    Status seek_to_row(int64_t row) {
        size_t wanted =
            std::upper_bound(chunk_ends.begin(), chunk_ends.end(), row) - chunk_ends.begin();
        if (wanted != chunk || row < batch_rows.first) {
            chunk = wanted;
            batch_rows.first = batch_rows.end = chunk ? chunk_ends[chunk - 1] : 0;
            ARROW_RETURN_NOT_OK(batches->start(
                chunk, length < 0 ? 1
                                  : std::max(BATCH_BYTES / std::max<int64_t>(row_bytes(), 1),
                                             MIN_BATCH_ROWS)));
        }
        while (row >= batch_rows.end) {
            columns.clear();
            ARROW_ASSIGN_OR_RAISE(auto batch, batches->next());
            if (!batch || batch->num_rows() > chunk_ends[chunk] - batch_rows.end)
                return Status::IOError(
                    "a chunk does not have the number of rows that the file states");
            batch_rows = {batch_rows.end, batch_rows.end + batch->num_rows()};
            ARROW_RETURN_NOT_OK(take_columns(*batch));
        }
        return Status::OK();
    }

    Status take_columns(const arrow::RecordBatch &batch) {
        ARROW_RETURN_NOT_OK(batch.Validate());
        for (int index : fields) {
            const arrow::Field &field = *schema->field(index);
            auto position =
                std::lower_bound(selected.begin(), selected.end(), index) - selected.begin();
            Column column = batch.column(static_cast<int>(position));
            if (column->type_id() == Type::EXTENSION)
                column = static_cast<const arrow::ExtensionArray &>(*column).storage();
            if (!column->null_count() && is_list(*column->type())) {
                ARROW_ASSIGN_OR_RAISE(column, as_list(*column, [&](const auto &list) {
                                          return items_of(list, field);
                                      }));
            }
            if (column->null_count())
                return has_nulls(field);
            columns.push_back(column);
        }
        return Status::OK();
    }

    template <typename List> Result<Column> items_of(const List &list, const arrow::Field &field) {
        for (int64_t i = 0; i < list.length(); i++) {
            length = length < 0 ? list.value_length(i) : length;
            if (list.value_length(i) != length)
                return Status::TypeError("the column '", field.name(), "' has ",
                                         list.value_length(i), " items in row ",
                                         batch_rows.first + i, ", but ", length,
                                         " in row 0; pad its lists to one length");
        }
        return list.values()->SliceSafe(list.length() ? list.value_offset(0) : 0,
                                        list.length() * length);
    }

    std::unique_ptr<Batches> batches;
    std::shared_ptr<arrow::Schema> schema;
    /* the columns in the array's order, and in a batch's order */
    std::vector<int> fields, selected;
    std::vector<int64_t> chunk_ends;
    std::string dtype, names;
    bool is_column = false;
    int item_bits = 0;
    int64_t length = 1; /* the items in each list; -1 while it is being measured */

    size_t chunk = SIZE_MAX;
    rchan_range batch_rows = {0, 0};
    std::vector<Column> columns; /* the current batch, whose rows are `batch_rows` */
};

/* Runs a step, and converts Arrow's status or a C++ exception into an rchan_status. */
template <typename Step> rchan_status guarded(Step step) {
    try {
        Status status = step();
        if (status.ok())
            return RCHAN_OK;
        if (status.IsTypeError() || status.IsKeyError())
            return rchan_fail_with(status.IsKeyError() ? RCHAN_NOT_FOUND : RCHAN_TYPE, "%s",
                                   status.message().c_str());
        return rchan_fail_with(RCHAN_IO, "Arrow cannot read it: %s", status.message().c_str());
    } catch (const std::exception &error) {
        return rchan_fail_with(RCHAN_IO, "Arrow cannot read it: %s", error.what());
    }
}

/* The arrays of an open file that have been described, by name. */
struct OpenTables {
    std::unique_ptr<Batches> (*make)();
    std::map<std::optional<std::string>, std::unique_ptr<Table>> described;
    Table *current = nullptr;
};

OpenTables *tables_of(const rchan_shard_file *file) {
    return static_cast<OpenTables *>(file->state);
}

Table *table_of(const rchan_shard_file *file) { return tables_of(file)->current; }

} // namespace

rchan_status table_open(rchan_shard_file *file, std::unique_ptr<Batches> (*make)()) {
    return guarded([&] {
        file->state = new OpenTables{make};
        return Status::OK();
    });
}

void table_close(rchan_shard_file *file) { delete tables_of(file); }

rchan_status table_list(rchan_shard_file *file, rchan_name_taker *take, void *names) {
    rchan_status taken = RCHAN_OK;
    rchan_status thrown = guarded([&]() -> Status {
        ARROW_ASSIGN_OR_RAISE(
            auto input, arrow::io::ReadableFile::Open(fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0)));
        ARROW_ASSIGN_OR_RAISE(auto schema, tables_of(file)->make()->open(input));
        for (const auto &field : schema->fields())
            if (!taken && !field->name().starts_with("__index_level_"))
                taken = take(field->name().c_str(), names);
        return Status::OK();
    });
    return thrown ? thrown : taken;
}

rchan_status table_describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    return guarded([&] {
        OpenTables &tables = *tables_of(file);
        auto &table = tables.described[name ? std::optional<std::string>(name) : std::nullopt];
        if (!table) {
            auto opened = std::make_unique<Table>(tables.make());
            ARROW_RETURN_NOT_OK(opened->open(*file, name));
            table = std::move(opened);
        }
        tables.current = table.get();
        table->describe(out);
        return Status::OK();
    });
}

rchan_status table_list_attributes(rchan_shard_file *file, const attribute_taker *taker) {
    rchan_status listed = RCHAN_OK;
    rchan_status thrown = guarded([&] {
        listed = table_of(file)->list_attributes(*taker);
        return Status::OK();
    });
    return thrown ? thrown : listed;
}

rchan_status table_read(rchan_shard_file *file, rchan_range rows, void *to) {
    return guarded([&] { return table_of(file)->read(rows, static_cast<char *>(to)); });
}
