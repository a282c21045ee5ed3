/* Reads columns of text from a Parquet file; see texts.h. */
#include "loaders/formats/arrow/texts.h"

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

namespace {

/* Gives null unless the file has such a column, with at most one text in each row. */
std::shared_ptr<parquet::ByteArrayReader> open_text_column(parquet::RowGroupReader &group,
                                                           const char *name) {
    const parquet::SchemaDescriptor &schema = *group.metadata()->schema();
    int index = schema.ColumnIndex(name);
    if (index < 0 || schema.Column(index)->physical_type() != parquet::Type::BYTE_ARRAY ||
        schema.Column(index)->max_repetition_level())
        return nullptr;
    return std::static_pointer_cast<parquet::ByteArrayReader>(group.Column(index));
}

/* Reads the column's next row into `text`. Gives that text, or null if the row has none. */
const char *next_text(parquet::ByteArrayReader &column, std::string &text) {
    int16_t level = 0;
    int64_t values = 0;
    parquet::ByteArray value;
    if (!column.ReadBatch(1, &level, nullptr, &value, &values))
        throw parquet::ParquetException("a column has too few rows");
    if (!values)
        return nullptr;
    text = std::string_view(value);
    return text.c_str();
}

rchan_status read_texts(const char *path, const char *const *names, size_t count,
                        rchan_status (*take)(const char *const *, void *), void *context) try {
    auto file = parquet::ParquetFileReader::OpenFile(path);
    std::vector<std::string> storage(count);
    std::vector<const char *> texts(count);
    for (int index = 0; index < file->metadata()->num_row_groups(); index++) {
        auto group = file->RowGroup(index);
        std::vector<std::shared_ptr<parquet::ByteArrayReader>> columns(count);
        for (size_t i = 0; i < count; i++)
            columns[i] = open_text_column(*group, names[i]);
        for (int64_t row = 0; row < group->metadata()->num_rows(); row++) {
            for (size_t i = 0; i < count; i++)
                texts[i] = columns[i] ? next_text(*columns[i], storage[i]) : nullptr;
            if (rchan_status status = take(texts.data(), context))
                return status;
        }
    }
    return RCHAN_OK;
} catch (const std::exception &error) {
    return rchan_fail_with(RCHAN_IO, "%s", error.what());
}

} // namespace

extern "C" const text_reader rchan_parquet_texts = {read_texts};
