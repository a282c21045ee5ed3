/* Opens Arrow IPC as a table, in which a chunk is one record batch.
 *
 * Each read of a batch makes Arrow pass over all its columns. So although columns are asked for one
 * at a time, one is read with the next few that are in use, until the read repays that cost. It
 * takes no more, because other threads may be reading the rest of the batch through their own open
 * files. Only one batch is kept, so an open file's columns must be decoded in one thread. */
#include "loaders/formats/arrow/ipc_array.h"
#include "loaders/formats/arrow/ipc_batches.h"

#include <algorithm>
#include <arrow/util/byte_size.h>
#include <cmath>

namespace {

/* A read stops taking columns at this size, which grows with the number of columns in the file. */
constexpr double READ_BYTES = 256 << 10, READ_BYTES_PER_COLUMN = 2 << 10;

/* Once this many columns have been read for the first time, others of their types are expected. */
constexpr int EXACT_READS = 8;

class Ipc : public TableFile {
  public:
    explicit Ipc(std::shared_ptr<arrow::io::RandomAccessFile> input) : batches(std::move(input)) {
        schema = batches.schema;
        for (int64_t length : batches.lengths)
            add_chunk(length);
        row_bytes.resize(schema->num_fields());
        read_bytes = batches.has_dictionaries()
                         ? HUGE_VAL /* Arrow reads them again whenever the chosen columns change */
                         : READ_BYTES + READ_BYTES_PER_COLUMN * schema->num_fields();
    }

    /* Later batches are measured only while a length is unknown or zero. Rows with no values are
     * never read, so empty lists must all be checked here. */
    void measure(int column, ListLengths &lengths) override {
        if (lengths.is_known())
            return;
        for (size_t chunk = 0; chunk < chunk_ends.size(); chunk++) {
            IpcArray array(array_of(column, chunk, 1), lengths);
            for (int64_t row = 0; row < batches.lengths[chunk]; row++)
                array.measure(row, 1, chunk_start(chunk) + row);
            if (lengths.is_known() && !lengths.has_empty_level())
                return;
        }
    }

    /* Arrow gives a count of nulls only with the values. */
    bool states_nulls(int) const override { return false; }

    std::unique_ptr<Decoder> decoder(int column, size_t chunk, ListLengths &lengths) override {
        int width = std::max(leaf_of(*schema->field(column)->type()).byte_width(), 1);
        double bytes = static_cast<double>(lengths.values_in(0)) * width;
        auto array = array_of(column, chunk, bytes);
        row_bytes[column] = bytes;
        return std::make_unique<IpcArray>(std::move(array), lengths);
    }

    size_t bytes_held() const override {
        size_t bytes = 0;
        for (const auto &array : arrays)
            bytes += array ? arrow::util::TotalBufferSize(*array) : 0;
        return bytes;
    }

  private:
    /* `bytes` is the size of one of the column's rows, or a guess at it. */
    std::shared_ptr<arrow::Array> array_of(int column, size_t chunk, double bytes) {
        if (chunk != current || arrays.empty())
            arrays.assign(row_bytes.size(), nullptr);
        current = chunk;
        if (!arrays[column])
            load(with_neighbours(column, bytes));
        return arrays[column];
    }

    std::vector<int> with_neighbours(int column, double bytes) {
        bool expects_more = row_bytes[column] == 0 && ++first_reads > EXACT_READS;
        const arrow::DataType &type = *schema->field(column)->type();
        double room = read_bytes / static_cast<double>(batches.lengths[current] + 1) - bytes;
        std::vector<int> columns = {column};
        for (size_t step = 1; step < arrays.size() && room > 0; step++) {
            auto next = static_cast<int>((column + step) % arrays.size());
            double size = row_bytes[next];
            if (size == 0 && expects_more && type.Equals(schema->field(next)->type()))
                size = bytes;
            if (arrays[next] || size == 0)
                continue;
            room -= size;
            if (room > 0)
                columns.push_back(next);
        }
        std::ranges::sort(columns);
        return columns;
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
    double read_bytes;
    std::vector<double> row_bytes; /* by column; 0 until the column is in use */
    int first_reads = 0;

    size_t current = 0;        /* the batch that is being read */
    arrow::ArrayVector arrays; /* its columns, each null until it is read */
};

} // namespace

std::unique_ptr<TableFile> open_ipc(std::shared_ptr<arrow::io::RandomAccessFile> file) {
    return std::make_unique<Ipc>(std::move(file));
}
