/* Opens a Parquet file, and measures its lists. A chunk is one row group. */
#include "loaders/formats/arrow/parquet_rows.h"

#include <algorithm>
#include <arrow/util/thread_pool.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

namespace {

constexpr int64_t LARGE_GROUP_BYTES = 64 << 20;

/* The first entries of a list column are decoded if the metadata does not give the lengths. They
 * are also decoded if the column is small, since the lengths of a few ragged lists can easily have
 * a whole number as their mean. */
constexpr int64_t SAMPLED_ENTRIES = 2048, SMALL_COLUMN_BYTES = 64 << 10;

/* How much larger a footer is in memory than in its file, and the usual size of a page. */
constexpr size_t PARSED_FOOTER_GROWTH = 8, SAMPLED_PAGE_BYTES = 1 << 20;

/* Returns -1 if the writer did not count them. Empty lists count as nulls. */
int64_t stated_nulls(const parquet::ColumnChunkMetaData &chunk) {
    auto counts = chunk.encoded_statistics();
    return counts && counts->has_null_count ? counts->null_count : -1;
}

/* Recent writers count the entries of each level, which gives the number of lists and items. */
bool observe_histograms(const parquet::ColumnChunkMetaData &chunk, const Definitions &defined,
                        ListLengths &lengths) {
    auto sizes = chunk.size_statistics();
    if (!sizes || sizes->repetition_level_histogram.size() != lengths.depth() + 1 ||
        std::ssize(sizes->definition_level_histogram) != defined.value + 1)
        return false;
    auto below = [](const std::vector<int64_t> &histogram, size_t level) {
        uint64_t total = 0;
        while (level--)
            total += histogram[level];
        return total;
    };
    const auto &repeated = sizes->repetition_level_histogram;
    const auto &definitions = sizes->definition_level_histogram;
    if (below(repeated, repeated.size()) != static_cast<uint64_t>(chunk.num_values()) ||
        below(definitions, definitions.size()) != static_cast<uint64_t>(chunk.num_values()))
        return false;
    for (size_t level = 0; level < lengths.depth(); level++) {
        int16_t item = defined.items[level];
        uint64_t lists = below(repeated, level + 1) - below(definitions, item - 1);
        uint64_t items = below(repeated, level + 2) - below(definitions, item);
        if (definitions[item - 1] && items)
            lengths.refuse_ragged();
        lengths.observe_totals(level, static_cast<int64_t>(lists), static_cast<int64_t>(items));
    }
    return true;
}

class Parquet : public TableFile {
  public:
    explicit Parquet(std::shared_ptr<arrow::io::RandomAccessFile> file) {
        parquet::ReaderProperties pages;
        pages.enable_buffered_stream();
        pages.set_page_checksum_verification(true);
        reader = parquet::ParquetFileReader::Open(std::move(file), pages);
        auto metadata = reader->metadata();
        must(parquet::arrow::SchemaManifest::Make(metadata->schema(),
                                                  metadata->key_value_metadata(),
                                                  parquet::ArrowReaderProperties(), &manifest));
        arrow::FieldVector fields;
        for (const parquet::arrow::SchemaField &column : manifest.schema_fields)
            fields.push_back(column.field);
        schema = arrow::schema(fields, manifest.origin_schema ? manifest.origin_schema->metadata()
                                                              : metadata->key_value_metadata());
        for (int i = 0; i < metadata->num_row_groups(); i++) {
            groups.push_back(metadata->RowGroup(i));
            add_chunk(groups.back()->num_rows());
        }
        has_few_large_chunks = !groups.empty() &&
                               groups[0]->total_byte_size() >= LARGE_GROUP_BYTES &&
                               std::ssize(groups) < arrow::GetCpuThreadPoolCapacity();
        sampled.resize(fields.size());
    }

    void measure(int column, ListLengths &lengths) override {
        Definitions defined = definitions_of(column);
        std::vector<Totals> uncounted;
        int64_t bytes = 0;
        for (const auto &group : groups) {
            auto chunk = group->ColumnChunk(leaf_of_column(column));
            bytes += std::min(chunk->total_uncompressed_size(), SMALL_COLUMN_BYTES);
            if (group->num_rows() && !observe_histograms(*chunk, defined, lengths))
                uncounted.push_back({group->num_rows(), chunk->num_values(), stated_nulls(*chunk)});
        }
        bool is_small = bytes < SMALL_COLUMN_BYTES;
        for (const Totals &totals : uncounted)
            if (!is_small && !totals.nulls && lengths.depth() == 1)
                lengths.observe_totals(0, totals.rows, totals.entries);
        if (is_small || !lengths.is_known() || lengths.has_empty_level())
            sample(column, lengths, is_small);
        if (lengths.is_known() && !lengths.has_empty_level())
            for (const Totals &totals : uncounted)
                check_totals(totals, lengths);
    }

    bool states_nulls(int column) const override {
        return manifest.schema_fields[column].is_leaf() &&
               std::ranges::any_of(groups, [&](const auto &group) {
                   return stated_nulls(*group->ColumnChunk(leaf_of_column(column))) > 0;
               });
    }

    std::unique_ptr<Decoder> decoder(int column, size_t chunk, ListLengths &lengths) override {
        std::unique_ptr<ParquetRows> kept = std::move(sampled[column]);
        return kept && !chunk ? std::move(kept) : open_rows(column, chunk, lengths);
    }

    size_t bytes_held() const override {
        size_t bytes = PARSED_FOOTER_GROWTH * reader->metadata()->size();
        for (const auto &rows : sampled)
            bytes += rows ? SAMPLED_PAGE_BYTES : 0;
        return bytes;
    }

  private:
    /* What every writer states about a column in a row group. A null list is one entry. */
    struct Totals {
        int64_t rows, entries, nulls;
    };

    /* Only null lists can explain fewer entries than the full rows would have. */
    static void check_totals(const Totals &totals, const ListLengths &lengths) {
        int64_t width = lengths.values_in(0);
        __int128_t missing = static_cast<__int128_t>(totals.rows) * width - totals.entries;
        if (missing < 0 || (missing && (!totals.nulls || width == 1)) ||
            (missing && lengths.depth() == 1 && missing % (width - 1)))
            lengths.refuse_ragged();
    }

    /* Decodes rows until every level has shown a length. Rows with no values are never read, so
     * empty lists must all be checked here. The first page is kept for the read that may follow. */
    void sample(int column, ListLengths &lengths, bool is_small) {
        auto is_settled = [&] { return lengths.is_known() && !lengths.has_empty_level(); };
        for (size_t chunk = 0; chunk < groups.size() && (is_small || !is_settled()); chunk++) {
            if (!groups[chunk]->num_rows())
                continue;
            auto rows = open_rows(column, chunk, lengths);
            while (rows->measure_row() &&
                   (!is_settled() || 2 * rows->entries_passed() < SAMPLED_ENTRIES)) {
            }
            if (!chunk && is_settled() && rows->rewind())
                sampled[column] = std::move(rows);
        }
    }

    int leaf_of_column(int column) const {
        const parquet::arrow::SchemaField *at = &manifest.schema_fields[column];
        while (!at->is_leaf())
            at = &at->children.at(0);
        return at->column_index;
    }

    Definitions definitions_of(int column) const {
        Definitions defined = {};
        const parquet::arrow::SchemaField *at = &manifest.schema_fields[column];
        for (; !at->is_leaf(); at = &at->children.at(0))
            defined.items.push_back(at->level_info.def_level);
        defined.value = at->level_info.def_level;
        return defined;
    }

    std::unique_ptr<ParquetRows> open_rows(int column, size_t chunk, ListLengths &lengths) {
        int leaf = leaf_of_column(column);
        auto pages = reader->RowGroup(static_cast<int>(chunk))->GetColumnPageReader(leaf);
        /* The column reader would take a page with no entries for the end of the column. */
        pages->set_data_page_filter(
            [](const parquet::DataPageStats &page) { return !page.num_values; });
        auto entries = parquet::ColumnReader::Make(manifest.descr->Column(leaf), std::move(pages));
        Definitions defined = definitions_of(column);
        if (defined.items.size() != lengths.depth() ||
            std::ssize(defined.items) != entries->descr()->max_repetition_level())
            fail_damaged("its two schemas disagree about a column's lists");
        return std::make_unique<ParquetRows>(
            ParquetValues(entries, leaf_of(*schema->field(column)->type())), std::move(defined),
            lengths, rchan_range{chunk_start(chunk), chunk_ends[chunk]});
    }

    std::unique_ptr<parquet::ParquetFileReader> reader;
    parquet::arrow::SchemaManifest manifest;
    std::vector<std::unique_ptr<parquet::RowGroupMetaData>> groups;
    std::vector<std::unique_ptr<ParquetRows>> sampled; /* by column, at the start of chunk 0 */
};

} // namespace

std::unique_ptr<TableFile> open_parquet(std::shared_ptr<arrow::io::RandomAccessFile> file) {
    return std::make_unique<Parquet>(std::move(file));
}
