/* Reads Parquet. A chunk is one row group, which is decoded one batch at a time. */
#include "loaders/formats/arrow/table.h"

#include <arrow/util/thread_pool.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

namespace {

/* A file with only a few large row groups gives too few tiles to keep the cores busy, so Arrow's
 * own threads decode its columns in parallel. The batches are then THREADED_BATCHES times longer,
 * to repay the cost of waking those threads. */
constexpr int64_t LARGE_GROUP_BYTES = 64 << 20, THREADED_BATCHES = 16;

class Parquet : public Batches {
  public:
    arrow::Result<std::shared_ptr<arrow::Schema>>
    open(std::shared_ptr<arrow::io::RandomAccessFile> file) override {
        parquet::ReaderProperties pages;
        pages.enable_buffered_stream();
        pages.set_page_checksum_verification(true);
        parquet::ArrowReaderProperties batches(/*use_threads=*/false);
        batches.set_pre_buffer(false);
        parquet::arrow::FileReaderBuilder builder;
        ARROW_RETURN_NOT_OK(builder.Open(std::move(file), pages));
        ARROW_ASSIGN_OR_RAISE(reader, builder.properties(batches)->Build());
        std::shared_ptr<arrow::Schema> schema;
        ARROW_RETURN_NOT_OK(reader->GetSchema(&schema));
        return schema;
    }

    arrow::Result<std::vector<int64_t>> select(const std::vector<int> &fields) override {
        auto metadata = reader->parquet_reader()->metadata();
        const auto &all = reader->manifest().schema_fields;
        for (int index : fields)
            leaves.push_back(
                (all[index].is_leaf() ? all[index] : all[index].children[0]).column_index);
        std::vector<int64_t> ends;
        for (int i = 0; i < metadata->num_row_groups(); i++) {
            auto group = metadata->RowGroup(i);
            ends.push_back((i ? ends.back() : 0) + group->num_rows());
            for (int index : fields)
                if (all[index].is_leaf() &&
                    states_nulls(*group->ColumnChunk(all[index].column_index)))
                    return has_nulls(*all[index].field);
        }
        shares_columns = fields.size() > 1 &&
                         std::ssize(ends) < arrow::GetCpuThreadPoolCapacity() && !ends.empty() &&
                         metadata->RowGroup(0)->total_byte_size() >= LARGE_GROUP_BYTES;
        return ends;
    }

    arrow::Status start(size_t chunk, int64_t batch_rows) override {
        reader->set_use_threads(shares_columns);
        reader->set_batch_size(shares_columns ? THREADED_BATCHES * batch_rows : batch_rows);
        return reader->GetRecordBatchReader({static_cast<int>(chunk)}, leaves).Value(&stream);
    }

    arrow::Result<std::shared_ptr<arrow::RecordBatch>> next() override { return stream->Next(); }

  private:
    /* Most writers store a count of nulls, so a column with nulls can be refused before any row is
     * read. */
    static bool states_nulls(const parquet::ColumnChunkMetaData &column) {
        auto counts = column.encoded_statistics();
        return counts && counts->has_null_count && counts->null_count > 0;
    }

    std::unique_ptr<parquet::arrow::FileReader> reader;
    std::vector<int> leaves;
    bool shares_columns = false;
    std::unique_ptr<arrow::RecordBatchReader> stream;
};

} // namespace

extern "C" const plugin_format rchan_parquet_format = table_format<Parquet>();
