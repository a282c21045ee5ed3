/* The Parquet and Arrow formats. Each column of a table is a named array, and the array with no
 * name is a matrix of the columns that the options choose. An open file keeps every column that has
 * been described, so describing one again costs only a look-up. */
#include "loaders/formats/arrow/attributes.h"
#include "loaders/formats/arrow/matrix.h"
#include "loaders/formats/arrow/pandas.h"

#include <arrow/io/file.h>
#include <arrow/type_traits.h>
#include <fcntl.h>

namespace {

constexpr size_t MAX_NAMES_SHOWN = 30;

class Table {
  public:
    Table(std::unique_ptr<TableFile> opened, const rchan_source_options &given)
        : file(std::move(opened)), options(given), index(*file->schema, file->rows()) {
        for (const auto &[name, range] : index.ranges)
            file->schema =
                must(schema().AddField(schema().num_fields(), arrow::field(name, arrow::int64())));
        columns.resize(schema().num_fields());
    }

    /* An index with no name is listed unless it holds integers, which only number the rows. */
    void list(rchan_name_taker *take, void *names) const {
        std::set<std::string_view> seen;
        for (const auto &field : schema().fields())
            if (!(PandasIndex::is_unnamed(field->name()) &&
                  arrow::is_integer(field->type()->id())) &&
                seen.insert(field->name()).second)
                must(take(field->name().c_str(), names));
        for (const std::string &name : index.lost)
            must(take(name.c_str(), names));
    }

    /* The dtype is set only once the column is known to be an array, because that tells the caller
     * whether a failure is a reason to leave the column out. The file's rows and chunks are set
     * whatever the name is, because a partition key needs them. */
    void describe(const char *name, rchan_stored_array *out) try {
        is_all_null = false;
        out->shape[0] = file->rows();
        out->encoded = true;
        out->chunk_ends = file->chunk_ends.data();
        out->chunk_count = file->chunk_ends.size();
        current = nullptr;
        if (name) {
            int column = find(name);
            is_all_null = schema().field(column)->type()->id() == arrow::Type::NA;
            current = &column_at(column);
            out->columns = current->field().name().c_str();
            current->describe(out);
            current->check_nulls();
        } else {
            if (!matrix)
                choose_matrix();
            matrix->describe(out);
        }
    } catch (const NullLists &) {
        is_all_null = true;
        throw;
    }

    void read(rchan_range rows, char *to) {
        if (current)
            current->read(rows, to);
        else
            matrix->read(rows, to);
    }

    void list_attributes(const attribute_taker &taker) {
        if (!attributes)
            attributes.emplace(schema());
        if (current)
            return list_column_attributes(*current, /*is_flat=*/false, taker);
        for (int column : matrix_columns)
            list_column_attributes(*columns[column], /*is_flat=*/true, taker);
    }

    size_t bytes_held() const { return file->bytes_held(); }

    bool is_all_null = false; /* see plugin_format */

  private:
    const arrow::Schema &schema() const { return *file->schema; }

    /* The dtype and shape of the result do not show a counted time's unit, or where one column of a
     * matrix ends, so shards must agree on those too. */
    void list_column_attributes(const Column &column, bool is_flat, const attribute_taker &taker) {
        auto require = [&](const char *name, const std::string &value) {
            attribute taken = {name, value.c_str(), column.field().name().c_str(), false,
                               COMPARE_STRICTLY};
            must(taker.take(&taken, taker.context));
        };
        const arrow::DataType &leaf = leaf_of(*column.field().type());
        if (column.type().kind == 'i' && dtype_of(leaf).ends_with(']'))
            require(COUNTED_TIME, dtype_of(leaf));
        if (is_flat)
            require("the width", std::to_string(column.row_bytes() / column.type().size));
        must(attributes->list(column.field(), is_flat, taker));
    }

    Column &column_at(int column) {
        if (!columns[column]) {
            auto range = index.ranges.find(schema().field(column)->name());
            columns[column] = std::make_unique<Column>(
                *file, column, options,
                range == index.ranges.end() ? std::nullopt : std::optional(range->second));
        }
        return *columns[column];
    }

    std::vector<int> default_columns() const {
        std::vector<int> chosen;
        for (int i = 0; i < schema().num_fields(); i++)
            if (!index.has(schema().field(i)->name()))
                chosen.push_back(i);
        return chosen;
    }

    std::string names_of(const std::vector<int> &chosen) const {
        std::string names;
        for (size_t i = 0; i < std::min(chosen.size(), MAX_NAMES_SHOWN); i++)
            names += (i ? "," : "") + schema().field(chosen[i])->name();
        return chosen.size() > MAX_NAMES_SHOWN ? names + ",..." : names;
    }

    int find(const std::string &name) const {
        if (int column = schema().GetFieldIndex(name); column >= 0)
            return column;
        if (!schema().GetAllFieldIndices(name).empty())
            refuse_column(name, "has the same name as another; rename one of them");
        if (index.lost.contains(name))
            refuse_column(name, "is a pandas RangeIndex of other rows than this file's, so its ",
                          "values are unknown; write the table with index=True");
        throw Failure(RCHAN_NOT_FOUND, joined("it has no column named '", name,
                                              "'; its columns are ", names_of(default_columns())));
    }

    std::vector<int> named_columns(const char *text) const {
        if (int whole = schema().GetFieldIndex(text); whole >= 0) /* a name may contain a comma */
            return {whole};
        std::vector<int> chosen;
        std::istringstream names(text);
        for (std::string name; std::getline(names, name, ',');)
            chosen.push_back(find(name));
        return chosen;
    }

    bool is_numeric(int column) const {
        return !dtype_of(leaf_of(*schema().field(column)->type())).empty();
    }

    /* If the column does not hold numbers, the error names those that do. */
    Column &matrix_column(int column) try {
        return column_at(column);
    } catch (const Failure &failure) {
        std::vector<int> numeric = default_columns();
        std::erase_if(numeric, [&](int other) { return !is_numeric(other); });
        if (is_numeric(column) || numeric.empty())
            throw;
        throw Failure(failure.status, joined(failure.what(), ", or choose with --columns from ",
                                             names_of(numeric)));
    }

    void choose_matrix() {
        std::vector<Column *> chosen;
        bool has_astype = false;
        for (int column : options.columns ? named_columns(options.columns) : default_columns()) {
            chosen.push_back(&matrix_column(column));
            matrix_columns.insert(column);
            has_astype |= !!conversion_for(&options, chosen.back()->field().name().c_str()).astype;
        }
        matrix.emplace(std::move(chosen), has_astype, file->has_few_large_chunks);
    }

    std::unique_ptr<TableFile> file;
    const rchan_source_options &options;
    PandasIndex index;
    std::vector<std::unique_ptr<Column>> columns; /* null until described */
    std::optional<Matrix> matrix;
    std::set<int> matrix_columns;
    std::optional<Attributes> attributes;
    Column *current = nullptr; /* null for the matrix */
};

/* Runs a step, and turns an exception into a status. */
template <typename Step> rchan_status guarded(Step step) {
    try {
        step();
        return RCHAN_OK;
    } catch (const Failure &failure) {
        return rchan_fail_with(failure.status, "%s", failure.what());
    } catch (const std::exception &error) {
        bool is_wide =
            std::string_view(error.what()).starts_with("Integers with more than 64 bits");
        return rchan_fail_with(RCHAN_IO, "Arrow cannot read it: %s%s", error.what(),
                               is_wide ? "; write it again without its Int128 columns, or cast them"
                                       : "");
    }
}

Table *table_of(const rchan_shard_file *file) { return static_cast<Table *>(file->state); }

template <auto open> rchan_status table_open(rchan_shard_file *file) {
    return guarded([&] {
        int descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
        file->state =
            new Table(open(must(arrow::io::ReadableFile::Open(descriptor))), *file->options);
    });
}

void table_close(rchan_shard_file *file) { delete table_of(file); }

rchan_status table_list(rchan_shard_file *file, rchan_name_taker *take, void *names) {
    return guarded([&] { table_of(file)->list(take, names); });
}

rchan_status table_describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    return guarded([&] { table_of(file)->describe(name, out); });
}

rchan_status table_read(rchan_shard_file *file, rchan_range rows, void *to) {
    return guarded([&] { table_of(file)->read(rows, static_cast<char *>(to)); });
}

rchan_status table_list_attributes(rchan_shard_file *file, const attribute_taker *taker) {
    return guarded([&] { table_of(file)->list_attributes(*taker); });
}

size_t table_bytes_held(const rchan_shard_file *file) { return table_of(file)->bytes_held(); }

bool table_is_all_null(const rchan_shard_file *file) { return table_of(file)->is_all_null; }

template <auto open> constexpr plugin_format table_format() {
    return {{.open = table_open<open>,
             .close = table_close,
             .list = table_list,
             .describe = table_describe,
             .read = table_read},
            table_list_attributes,
            table_bytes_held,
            table_is_all_null};
}

} // namespace

extern "C" const plugin_format rchan_parquet_format = table_format<open_parquet>();
extern "C" const plugin_format rchan_ipc_format = table_format<open_ipc>();
