/* A file that is being read, and the choice of path for each read of it. Any number of threads may
 * read one input, each with a lane of its own. */
#pragma once

#include "loaders/base/file.h"
#include "loaders/io/read_context.h"

#include <pthread.h>

struct input {
    struct file file;
    const rchan_io_options *settings;

    pthread_mutex_t lock; /* for the rest, which is set up on first use */
    struct file direct;
    bool tried_direct, tried_cufile;
    struct cufile_handle *cufile;
    char cufile_problem[256]; /* once there is one, the handle is not used again */
};

/* It borrows the path and the settings. Close it whatever this returns; a zeroed one may be too. */
rchan_status input_open(struct input *input, const char *path, const rchan_io_options *settings);
void input_close(struct input *input);

/* What a read is part of. */
struct extent {
    size_t offset, size;
    const char *host_reason; /* why its bytes must pass through the host, or NULL */
    bool by_rows;          /* that work does its own reads, which are buffered */
    size_t start;          /* of this read, counted from the offset */
};

/* Chooses between the two POSIX paths and RCHAN_PATH_CUFILE_UNKNOWN, and notes in the lane why it
 * passes over a better one. RCHAN_UNSUPPORTED if that is cuFile, and compat_mode is OFF. */
rchan_status input_choose(struct input *input, struct read_context *read_context, struct extent extent,
                          rchan_io_path *path);

/* The same choice for a read that cuFile is not to have. */
rchan_io_path input_choose_posix(struct input *input, struct read_context *read_context, struct extent extent);

/* How many bytes of files the page cache could keep, on a host that has this much memory available
 * and is about to use `held` bytes of it. */
size_t input_cache_budget(size_t available, size_t held);

/* Reads to the lane's site by a chosen path. It corrects that to the one taken. */
rchan_status input_read(struct input *input, struct read_context *read_context, rchan_io_path *path, char *to,
                        size_t size, size_t offset);

/* The same into host memory, whatever the site, by a POSIX path. */
rchan_status input_read_host(struct input *input, struct read_context *read_context, rchan_io_path *path, char *to,
                             size_t size, size_t offset);

static inline void context_count(struct read_context *read_context, rchan_io_path path, size_t size) {
    read_context->read_counters.counters.operations[path]++;
    read_context->read_counters.counters.bytes[path] += size;
}
