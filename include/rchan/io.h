/* File I/O: reading a range of a file into host or GPU memory, on a pool of threads, and counting
 * the path that it took. These calls need no rchan_init. */
#ifndef RCHAN_IO_H
#define RCHAN_IO_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A file that is open for reading. The last release closes it. */
typedef struct rchan_file rchan_file;

/* A read that is under way. Its last release waits for it to end. */
typedef struct rchan_io_future rchan_io_future;

typedef enum rchan_io_mode {
    RCHAN_MODE_DEFAULT,
    RCHAN_MODE_OFF,
    RCHAN_MODE_ON,
    RCHAN_MODE_AUTO, /* for compat_mode and direct_io */
} rchan_io_mode;

/* A field left at zero is taken from RCHAN_ and its name in capitals, or else from KvikIO's
 * variable for it, or else has its default. RCHAN_INVALID for a bad one, wherever it is from. */
typedef struct rchan_io_options {
    /* For GPU memory. AUTO, the default, uses cuFile where that can be direct; ON never uses it;
     * OFF gives RCHAN_UNSUPPORTED where it cannot. */
    rchan_io_mode compat_mode;
    size_t gds_threshold;       /* a smaller read does not use cuFile; default 16 KiB */
    size_t task_size;           /* what one thread reads at a time; default 4 MiB */
    int read_threads;           /* default one per core, up to 16 */
    size_t bounce_buffer_size;  /* the most that one staging buffer holds; default 16 MiB */
    rchan_io_mode direct_io;    /* O_DIRECT; default OFF; AUTO for what the cache cannot keep */
    rchan_io_mode cufile_stats; /* ask cuFile which path it took; default OFF */
} rchan_io_options;

/* The way that bytes took from a file into memory. */
typedef enum rchan_io_path {
    RCHAN_PATH_POSIX_BUFFERED,
    RCHAN_PATH_POSIX_DIRECT,
    RCHAN_PATH_CUFILE_DIRECT,  /* GPUDirect Storage, as cuFile's statistics show */
    RCHAN_PATH_CUFILE_COMPAT,  /* cuFile's own POSIX reads, as they show */
    RCHAN_PATH_CUFILE_UNKNOWN, /* they are off, or show both */
} rchan_io_path;
#define RCHAN_IO_PATHS 5

/* By path. An operation is one task's read from one file, and its bytes are those delivered. */
typedef struct rchan_io_counters {
    uint64_t operations[RCHAN_IO_PATHS];
    uint64_t bytes[RCHAN_IO_PATHS];
} rchan_io_counters;

/* Such as "posix_buffered". It is borrowed. */
const char *rchan_io_path_name(rchan_io_path path);

/* Sets the field of this name from text, written as for its variable: "auto", "on", "8M". */
rchan_status rchan_io_option_parse(rchan_io_options *options, const char *name, const char *text);

/* Opens a regular file for reading. RCHAN_NOT_FOUND, RCHAN_IO. */
rchan_status rchan_file_open(rchan_file **out, const char *path, const rchan_io_options *options);

/* As it was when the file was opened. */
size_t rchan_file_size(const rchan_file *file);

/* Reads all `size` bytes at `offset` into `to`, which may be host memory or any GPU's, and waits.
 * It does not wait for the caller's kernels that use that memory. On failure `to` may be partly
 * written. RCHAN_INVALID if the range is not within the file, RCHAN_IO, RCHAN_UNSUPPORTED. */
rchan_status rchan_file_read(rchan_file *file, void *to, size_t size, size_t offset);

/* Starts the same read, and does not wait. */
rchan_status rchan_file_read_start(rchan_io_future **out, rchan_file *file, void *to, size_t size,
                                   size_t offset);

/* Gives the read's status, as often as it is asked, or RCHAN_TIMEOUT while it goes on. */
rchan_status rchan_io_wait(rchan_io_future *future, int timeout_ms);

/* Of the reads that have ended. */
rchan_io_counters rchan_file_counters(rchan_file *file);

/* Why the first read that did without cuFile or O_DIRECT did so, or "". It is borrowed. */
const char *rchan_file_fallback(rchan_file *file);

#ifdef __cplusplus
}
#endif
#endif
