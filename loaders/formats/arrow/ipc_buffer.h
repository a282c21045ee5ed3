/* Reads one buffer of an Arrow record batch, through a window of bounded size. A compressed buffer
 * is decompressed once if it is read forwards. Reading it backwards loads it whole. */
#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/util/compression.h>
#include <cstring>
#include <span>

class IpcBuffer {
  public:
    IpcBuffer() = default;

    /* `range` is where the buffer is in the file. Nothing is read until it is needed. */
    IpcBuffer(std::shared_ptr<arrow::io::RandomAccessFile> source, arrow::io::ReadRange range,
              arrow::Compression::type compression);

    /* Returns the bytes from `offset` to the end of the window. A window's size is a large power of
     * two, so it never ends inside a value. */
    std::span<const uint8_t> from(int64_t offset, int64_t at_least) {
        if (offset < window_start || offset > window_end - at_least)
            move_window(offset, at_least);
        return {window.get() + (offset - window_start), window.get() + (window_end - window_start)};
    }

    template <typename T> T at(int64_t index) {
        T value;
        constexpr int64_t bytes = sizeof value;
        std::memcpy(&value, from(index * bytes, bytes).data(), bytes);
        return value;
    }

    bool bit(int64_t index) { return at<uint8_t>(index / 8) >> index % 8 & 1; }

    /* Copies bytes. A long run of an uncompressed buffer bypasses the window. */
    void copy(int64_t offset, int64_t count, char *to);

  private:
    void open();
    void read_stored(int64_t offset, int64_t count, void *to);
    void decompress_next(int64_t count);
    void move_window(int64_t offset, int64_t at_least);

    std::shared_ptr<arrow::io::RandomAccessFile> file;
    arrow::io::ReadRange stored = {0, 0};
    arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
    int64_t size = -1; /* after decompression; -1 before open */

    std::unique_ptr<uint8_t[]> window;
    int64_t window_start = 0, window_end = 0;

    bool is_compressed = false;
    std::shared_ptr<arrow::util::Decompressor> decompressor; /* null at the start and the end */
    int64_t consumed = 0; /* the compressed bytes that have been read */
    std::vector<uint8_t> input;
    size_t input_at = 0;
};
