/* Any bytes as a shard in the format FORMAT or, for "raw", as its sidecar. They are either refused
 * with a reason, or can be read. */
#include "loaders/io/settings.h"
#include "loaders/source/source.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <sys/param.h>

static void save(const char *path, const void *data, size_t size) {
    remove(path); /* ext4 would write a truncated one out at once */
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(data, 1, size, file) == size && !fclose(file));
}

static void read_start(const rchan_source *source) {
    static char rows[1 << 16];
    struct source_reader reader = {0};
    rchan_io_options settings;
    size_t grain = source_granularity(source);
    REQUIRE(!settings_resolve(&settings, NULL, 1));
    rchan_status status = source_read(&reader, source, &settings, 0,
                                      MIN(source->layout.bytes, sizeof rows) / grain * grain, rows);
    REQUIRE(!status || source->any_encoded);
    source_reader_clear(&reader);
}

/* It reads to the end of a chunk, as a task does. */
static void read_all_arrays(const char *path) {
    static char bytes[1 << 16];
    RCHAN_AUTO rchan_source *source = NULL;
    if (rchan_source_open_all(&source, &path, 1, &(rchan_source_options){FORMAT}, NULL, 0) ||
        !source->layout.bytes)
        return;
    size_t size = source_chunk_of(source, (int64_t)MIN(source->layout.bytes, 4096) - 1).end;
    struct source_reader reader = {0};
    rchan_io_options settings;
    REQUIRE(!settings_resolve(&settings, NULL, 1));
    if (size <= sizeof bytes)
        REQUIRE(!source_read(&reader, source, &settings, 0, size, bytes) || source->any_encoded);
    source_reader_clear(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = FORMAT ".shard";
    bool is_raw = !strcmp(FORMAT, "raw");
    save(is_raw ? FORMAT ".json" : path, data, size);
    if (is_raw)
        save(path, (char[96]){0}, 96);
    RCHAN_AUTO rchan_source *source = NULL;
    rchan_source_options options = {FORMAT, is_raw || !strcmp(FORMAT, "npy") ? NULL : "*"};
    if (rchan_source_open_with(&source, &path, 1, &options))
        REQUIRE(strstr(rchan_error(), path) || strstr(rchan_error(), "too large") ||
                strstr(rchan_error(), "2^63"));
    else
        read_start(source);
    read_all_arrays(path);
    return 0;
}
