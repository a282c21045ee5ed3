/* Reads one buffer of an Arrow record batch; see ipc_buffer.h. */
#include "loaders/formats/arrow/ipc_buffer.h"

#include "loaders/formats/arrow/errors.h"

static constexpr int64_t WINDOW_BYTES = 64 << 10;

IpcBuffer::IpcBuffer(std::shared_ptr<arrow::io::RandomAccessFile> source,
                     arrow::io::ReadRange range, arrow::Compression::type compression)
    : file(std::move(source)), stored(range), codec(compression) {}

void IpcBuffer::read_stored(int64_t offset, int64_t count, void *to) {
    if (offset < 0 || count > stored.length - offset)
        fail_damaged("a buffer is too short for its array");
    if (must(file->ReadAt(stored.offset + offset, count, to)) != count)
        fail_damaged("it is truncated");
}

/* In a compressed batch a buffer starts with its full size, or with -1 if it was left as it is. */
void IpcBuffer::open() {
    if (size >= 0)
        return;
    if (codec != arrow::Compression::UNCOMPRESSED && stored.length) {
        constexpr int64_t prefix = sizeof size;
        read_stored(0, prefix, &size);
        stored = {stored.offset + prefix, stored.length - prefix};
    }
    is_compressed = size >= 0;
    if (!is_compressed)
        size = stored.length;
}

/* Fills the window with the `count` bytes that follow it. */
void IpcBuffer::decompress_next(int64_t count) {
    if (!window_end) {
        decompressor = must(must(arrow::util::Codec::Create(codec))->MakeDecompressor());
        input_at = input.size();
        consumed = 0;
    }
    for (int64_t done = 0; done < count;) {
        if (input_at == input.size() && consumed < stored.length) {
            input.resize(std::min(WINDOW_BYTES, stored.length - consumed));
            read_stored(consumed, std::ssize(input), input.data());
            consumed += std::ssize(input);
            input_at = 0;
        }
        auto step = must(decompressor->Decompress(static_cast<int64_t>(input.size() - input_at),
                                                  input.data() + input_at, count - done,
                                                  window.get() + done));
        if (!step.bytes_read && !step.bytes_written)
            fail_damaged("a compressed buffer is shorter than it states");
        input_at += step.bytes_read;
        done += step.bytes_written;
    }
    window_start = window_end;
    window_end += count;
    if (window_end == size) {
        decompressor.reset();
        input = std::vector<uint8_t>();
    }
}

void IpcBuffer::move_window(int64_t offset, int64_t at_least) {
    open();
    if (offset < 0 || offset > size - at_least)
        fail_damaged("a buffer is too short for its array");
    bool is_backwards = offset < window_start;
    int64_t capacity = is_backwards ? size : std::min(size, WINDOW_BYTES);
    if (!window || is_backwards)
        window = std::make_unique_for_overwrite<uint8_t[]>(capacity);
    if (!is_compressed) {
        window_start = offset / capacity * capacity;
        window_end = std::min(size, window_start + capacity);
        return read_stored(window_start, window_end - window_start, window.get());
    }
    if (is_backwards)
        window_end = 0;
    while (window_end <= offset)
        decompress_next(std::min(capacity, size - window_end));
}

void IpcBuffer::copy(int64_t offset, int64_t count, char *to) {
    open();
    if (!is_compressed && count >= WINDOW_BYTES)
        return read_stored(offset, count, to);
    for (int64_t done = 0, part = 0; done < count; done += part) {
        std::span<const uint8_t> bytes = from(offset + done, 1);
        part = std::min(std::ssize(bytes), count - done);
        std::memcpy(to + done, bytes.data(), part);
    }
}
