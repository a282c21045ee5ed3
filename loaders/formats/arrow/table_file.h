/* What Parquet and Arrow IPC each supply: a file's schema, and a decoder for each column of each
 * chunk of rows. A column is known by its index in the schema. */
#pragma once

#include "loaders/formats/arrow/errors.h"
#include "loaders/formats/arrow/fields.h"
#include "loaders/formats/arrow/output.h"

#include <arrow/io/interfaces.h>

/* Decodes one column of one chunk. If the file has few large chunks, different columns may be
 * decoded in different threads at once. */
class Decoder {
  public:
    virtual ~Decoder() = default;

    /* Puts these rows of the chunk. Each call starts at or after the end of the one before. */
    virtual void read(int64_t first, int64_t count, Output &output) = 0;
};

class TableFile {
  public:
    virtual ~TableFile() = default;

    /* Finds the lengths of a column's lists, from the metadata or the first rows. It refuses
     * the column if those show that it is ragged. */
    virtual void measure(int column, ListLengths &lengths) = 0;

    /* Whether the metadata shows that the column has a null. */
    virtual bool states_nulls(int column) const = 0;

    /* The decoder keeps the reference to `lengths`, and checks every list against it. */
    virtual std::unique_ptr<Decoder> decoder(int column, size_t chunk, ListLengths &lengths) = 0;

    /* Returns about how much memory the open file holds, apart from its decoders. */
    virtual size_t bytes_held() const = 0;

    int64_t chunk_start(size_t chunk) const { return chunk ? chunk_ends[chunk - 1] : 0; }
    int64_t rows() const { return chunk_start(chunk_ends.size()); }

    std::shared_ptr<arrow::Schema> schema;
    std::vector<int64_t> chunk_ends;   /* the row after each chunk */
    bool has_few_large_chunks = false; /* there are too few to keep the cores busy */

  protected:
    void add_chunk(int64_t count) {
        if (count < 0 || count > INT64_MAX - rows())
            fail_damaged("it states an impossible number of rows");
        chunk_ends.push_back(rows() + count);
    }
};

std::unique_ptr<TableFile> open_parquet(std::shared_ptr<arrow::io::RandomAccessFile> file);
std::unique_ptr<TableFile> open_ipc(std::shared_ptr<arrow::io::RandomAccessFile> file);
