/* Whole reads and writes, and files that appear whole or not at all. Errors name the file. */
#pragma once

#include <rchan/status.h>

struct file {
    int descriptor; /* -1 if it is not open */
    const char *path;
};

/* What tells that a file has been changed. */
struct stamp {
    int64_t size, modified_ns;
};

/* Opens a regular file, and never waits for a pipe's writer. It borrows `path`. */
rchan_status file_open(struct file *file, const char *path, int flags);
void file_close(struct file *file);
#define FILE_AUTO __attribute__((cleanup(file_close)))

/* Another descriptor for the same file, with O_DIRECT; -1, with errno, if it takes none. */
int file_reopen_direct(const struct file *file);

rchan_status file_stamp(const struct file *file, struct stamp *out);

static inline bool stamps_equal(struct stamp a, struct stamp b) {
    return a.size == b.size && a.modified_ns == b.modified_ns;
}

rchan_status fail_shrank(const char *path);

/* RCHAN_IO if the file ends first. Any number of threads may use one file. */
rchan_status file_read(const struct file *file, void *to, size_t size, size_t offset);
rchan_status file_write(const struct file *file, const void *from, size_t size, size_t offset);

/* A file that has no name until it is published, so that even a kill leaves nothing behind.
 * On a file system without O_TMPFILE it has a hidden name instead. */
struct draft {
    struct file file;
    char *target;   /* the path, with links followed */
    char *hidden_path;   /* a name beside the target, on the way to it */
    bool is_named;  /* by `hidden` */
    char alias[48]; /* a path by which this user's processes on this host can open the draft */
};

/* Reserves the space. It borrows `path`. Close the draft whatever this returns. */
rchan_status temp_file_open(struct draft *draft, const char *path, size_t size);
rchan_status temp_file_publish(struct draft *draft);

/* A zeroed draft may be closed. */
void temp_file_close(struct draft *draft);
#define TEMP_FILE_AUTO __attribute__((cleanup(temp_file_close)))
