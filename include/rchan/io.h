/* File I/O: reading a range of a file into host or GPU memory. Reads run on a pool of threads, and
 * rchan counts which I/O path each one took. These calls do not need rchan_init. */
#ifndef RCHAN_IO_H
#define RCHAN_IO_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A handle to a file that is open for reading. The last release closes the file. */
typedef struct rchan_file rchan_file;

/* A handle to a read that has been started. The last release waits for the read to end. */
typedef struct rchan_io_future rchan_io_future;

/* The setting of an I/O option that can be on or off. */
typedef enum rchan_io_mode {
    RCHAN_MODE_DEFAULT,
    RCHAN_MODE_OFF,
    RCHAN_MODE_ON,
    RCHAN_MODE_AUTO, /* only for compat_mode and direct_io */
} rchan_io_mode;

/* Options for reading. A field that is zero is taken from the environment variable named RCHAN_
 * followed by the field's name in capitals. If that is unset, it is taken from KvikIO's variable
 * for the same option, and otherwise it has its default. A bad value gives RCHAN_INVALID, wherever
 * it came from. */
typedef struct rchan_io_options {
    /* Whether reads into GPU memory avoid cuFile. ON never uses cuFile. AUTO, the default, uses it
     * where it can read directly into the GPU. OFF requires it, and gives RCHAN_UNSUPPORTED where
     * it cannot be used. */
    rchan_io_mode compat_mode;
    size_t gds_threshold;      /* a smaller read does not use cuFile; default 16 KiB */
    size_t task_size;          /* what one thread reads at a time; default 4 MiB */
    int read_threads;          /* default one for each core, from 2 to 16 */
    size_t bounce_buffer_size; /* the most that one staging buffer holds; default 16 MiB */
    rchan_io_mode direct_io;   /* O_DIRECT, default OFF; AUTO uses it for data too large to cache */
    rchan_io_mode cufile_stats; /* ask cuFile which path it took; default OFF */
} rchan_io_options;

/* The path by which bytes travelled from a file into memory. */
typedef enum rchan_io_path {
    RCHAN_PATH_POSIX_BUFFERED,
    RCHAN_PATH_POSIX_DIRECT,
    RCHAN_PATH_CUFILE_DIRECT,  /* GPUDirect Storage, as cuFile's statistics show */
    RCHAN_PATH_CUFILE_COMPAT,  /* cuFile's own POSIX reads, as its statistics show */
    RCHAN_PATH_CUFILE_UNKNOWN, /* cuFile's statistics are off, or show both paths */
} rchan_io_path;
#define RCHAN_IO_PATHS 5

/* Counts of reads, indexed by rchan_io_path. An operation is one task's read from one file, and its
 * bytes are those that it delivered. */
typedef struct rchan_io_counters {
    uint64_t operations[RCHAN_IO_PATHS];
    uint64_t bytes[RCHAN_IO_PATHS];
} rchan_io_counters;

/* Returns the name of a path, such as "posix_buffered". The text is borrowed. */
const char *rchan_io_path_name(rchan_io_path path);

/* Sets the field of `options` that has this name, from text written as for its environment
 * variable, such as "auto", "on" or "8M". Gives RCHAN_NOT_FOUND if there is no such field, and
 * RCHAN_INVALID if the text is not a valid setting. */
rchan_status rchan_io_option_parse(rchan_io_options *options, const char *name, const char *text);

/* Opens a regular file for reading. Gives RCHAN_NOT_FOUND if it does not exist, and RCHAN_IO if it
 * cannot be opened. */
rchan_status rchan_file_open(rchan_file **out, const char *path, const rchan_io_options *options);

/* Returns the file's size in bytes, as it was when the file was opened. */
size_t rchan_file_size(const rchan_file *file);

/* Reads exactly `size` bytes, starting at `offset`, into `to`, and waits until they are there. `to`
 * may be host memory or the memory of any GPU. The read does not wait for the caller's kernels, so
 * none may still be using that memory.
 *
 * Gives RCHAN_INVALID if the range is not within the file, RCHAN_IO if the file or the device
 * fails, and RCHAN_UNSUPPORTED if the options require a path that cannot be used. After a failure,
 * `to` may be partly written. */
rchan_status rchan_file_read(rchan_file *file, void *to, size_t size, size_t offset);

/* Starts a read as rchan_file_read does, and gives a future for it without waiting. `to` must stay
 * valid until the read has ended. */
rchan_status rchan_file_read_start(rchan_io_future **out, rchan_file *file, void *to, size_t size,
                                   size_t offset);

/* Waits for a read to end, and gives its status. Gives RCHAN_TIMEOUT if the read is still running
 * at the timeout. It may be called any number of times. */
rchan_status rchan_io_wait(rchan_io_future *future, int timeout_ms);

/* Returns the counts for the file's reads that have ended. */
rchan_io_counters rchan_file_counters(rchan_file *file);

/* If a read of this file fell back from cuFile or O_DIRECT to another path, returns the reason for
 * the first such read. Otherwise returns "". The text is borrowed from the file. */
const char *rchan_file_fallback(rchan_file *file);

#ifdef __cplusplus
}
#endif
#endif
