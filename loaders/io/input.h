/* An input is a file that is open for reading. Each read of it takes one of three I/O paths:
 * cuFile, POSIX with O_DIRECT, or POSIX through the page cache. Several threads may read one input
 * at once, each with its own read context. */
#pragma once

#include "loaders/base/file.h"
#include "loaders/io/read_context.h"

#include <pthread.h>

struct input {
    struct file file;
    const rchan_io_options *settings;

    pthread_mutex_t lock; /* guards the fields below, which are set up on first use */
    struct file direct;   /* the same file, opened with O_DIRECT */
    bool tried_direct, tried_cufile;
    struct cufile_handle *cufile;
    char cufile_problem[256]; /* once this is set, no new read uses cuFile */
};

/* Opens the file. The input borrows `path` and `settings`. Call input_close even if this fails; it
 * also accepts a zeroed input. */
rchan_status input_open(struct input *input, const char *path, const rchan_io_options *settings);
void input_close(struct input *input);

/* The facts about a read that decide its I/O path. */
struct extent {
    size_t offset;           /* where the array, or the whole range asked for, starts in the file */
    size_t size;             /* the bytes asked for */
    const char *host_reason; /* why the CPU must process the bytes, or NULL */
    bool by_rows;            /* that processing reads the file itself, through the page cache */
    size_t start;            /* where this read starts, counted from `offset` */
};

/* Chooses the path for a read, where RCHAN_PATH_CUFILE_UNKNOWN stands for cuFile. If a preferred
 * path cannot be used, the reason is recorded in the context's counters. Fails with
 * RCHAN_UNSUPPORTED if compat_mode is OFF, which requires cuFile, and cuFile cannot be used. */
rchan_status input_choose(struct input *input, struct read_context *context, struct extent extent,
                          rchan_io_path *path);

/* Chooses between the two POSIX paths only. */
rchan_io_path input_choose_posix(struct input *input, struct read_context *context,
                                 struct extent extent);

/* Returns how many bytes of files the page cache could keep, on a host that has `available` bytes
 * of memory and is about to allocate `held` of them. */
size_t input_cache_budget(size_t available, size_t held);

/* Reads to `to`, which is on the context's device, by the path that input_choose gave. On return,
 * `*path` is the path that was really taken. For a GPU, the bytes may not have arrived until the
 * context is flushed and its copies are awaited. */
rchan_status input_read(struct input *input, struct read_context *context, rchan_io_path *path,
                        char *to, size_t size, size_t offset);

/* Does the same by a POSIX path into host memory, whatever the context's device is. */
rchan_status input_read_host(struct input *input, struct read_context *context, rchan_io_path *path,
                             char *to, size_t size, size_t offset);

/* Counts one finished read of `size` bytes. */
static inline void context_count(struct read_context *context, rchan_io_path path, size_t size) {
    context->counters.by_path.operations[path]++;
    context->counters.by_path.bytes[path] += size;
}
