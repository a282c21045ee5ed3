/* Opens Arrow IPC as a table, in which a chunk is one record batch.
 *
 * Each read of a batch makes Arrow pass over all its columns, so columns are read together although
 * they are asked for one at a time. A new batch is read with the columns that the last one was
 * asked for. Any other column is read when it is asked for, at first alone, and then with ever more
 * of its neighbours. Only one batch is kept, so the columns must be decoded in one thread. */
#include "loaders/formats/arrow/ipc_array.h"
#include "loaders/formats/arrow/ipc_batches.h"

#include <set>

namespace {

/* After this many reads of one batch, each takes twice as many columns as the one before. */
constexpr int EXACT_READS = 8;

class Ipc : public TableFile {
  public:
    explicit Ipc(std::shared_ptr<arrow::io::RandomAccessFile> input) : batches(std::move(input)) {
        schema = batches.schema;
        for (int64_t length : batches.lengths)
            add_chunk(length);
    }

    /* Later batches are measured only while a length is unknown or zero. Rows with no values are
     * never read, so empty lists must all be checked here. */
    void measure(int column, ListLengths &lengths) override {
        if (lengths.is_known())
            return;
        for (size_t chunk = 0; chunk < chunk_ends.size(); chunk++) {
            IpcArray array(array_of(column, chunk), lengths);
            for (int64_t row = 0; row < batches.lengths[chunk]; row++)
                array.measure(row, 1, chunk_start(chunk) + row);
            if (lengths.is_known() && !lengths.has_empty_level())
                return;
        }
    }

    /* Arrow gives a count of nulls only with the values. */
    bool states_nulls(int) const override { return false; }

    std::unique_ptr<Decoder> decoder(int column, size_t chunk, ListLengths &lengths) override {
        return std::make_unique<IpcArray>(array_of(column, chunk), lengths);
    }

  private:
    std::shared_ptr<arrow::Array> array_of(int column, size_t chunk) {
        std::set<int> wanted;
        if (chunk != current || arrays.empty()) {
            arrays.assign(batches.schema->num_fields(), nullptr);
            wanted.swap(asked);
            current = chunk;
            reads = 0;
        }
        asked.insert(column);
        if (!arrays[column]) {
            wanted.insert(column);
            add_neighbours(wanted, column);
            load({wanted.begin(), wanted.end()});
        }
        return arrays[column];
    }

    /* Adds columns that follow this one and are not yet read. It never adds text. */
    void add_neighbours(std::set<int> &wanted, int column) {
        size_t most = size_t{1} << std::clamp(++reads - EXACT_READS, 0, 31);
        for (size_t step = 1; step < arrays.size() && wanted.size() < most; step++) {
            auto next = static_cast<int>((column + step) % arrays.size());
            const arrow::DataType &leaf = leaf_of(*schema->field(next)->type());
            if (!arrays[next] && !dtype_of(leaf).empty())
                wanted.insert(next);
        }
    }

    void load(const std::vector<int> &columns) {
        auto batch = batches.read(current, columns);
        must(batch->Validate());
        if (batch->num_rows() != batches.lengths[current])
            fail_damaged("its footer and its batches disagree");
        for (int i = 0; i < batch->num_columns(); i++)
            arrays[columns[i]] = batch->column(i);
    }

    IpcBatches batches;

    /* These describe the batch that is being read. A column's array is null until it is read. */
    size_t current = 0;
    arrow::ArrayVector arrays;
    std::set<int> asked;
    int reads = 0;
};

} // namespace

std::unique_ptr<TableFile> open_ipc(std::shared_ptr<arrow::io::RandomAccessFile> file) {
    return std::make_unique<Ipc>(std::move(file));
}
