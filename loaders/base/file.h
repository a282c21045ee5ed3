/* File helpers: reads and writes that transfer every byte, and temporary files that appear under
 * their final name only once they are complete. Every error names the file. */
#pragma once

#include <rchan/status.h>

struct file {
    int descriptor; /* -1 if it is not open */
    const char *path;
};

/* A file's size and modification time. If either differs later, the file has been changed. */
struct stamp {
    int64_t size, modified_ns;
};

/* Opens a regular file, and fails for any other kind without blocking on a pipe. The struct borrows
 * `path`. Call file_close even if this fails. */
rchan_status file_open(struct file *file, const char *path, int flags);
void file_close(struct file *file);
#define FILE_AUTO __attribute__((cleanup(file_close)))

/* Opens the same file again with O_DIRECT. Returns the new descriptor, or -1 with errno set if the
 * file system refuses. */
int file_reopen_direct(const struct file *file);

struct stat;
struct stamp stamp_of(const struct stat *info);
rchan_status file_stamp(const struct file *file, struct stamp *out);

static inline bool stamps_equal(struct stamp a, struct stamp b) {
    return a.size == b.size && a.modified_ns == b.modified_ns;
}

/* Fails with RCHAN_IO, for a read that met the end of the file too early. */
rchan_status fail_shrank(const char *path);

/* These two transfer exactly `size` bytes at `offset`, so several threads may share one file. A
 * read fails with RCHAN_IO if the file ends first. */
rchan_status file_read(const struct file *file, void *to, size_t size, size_t offset);
rchan_status file_write(const struct file *file, const void *from, size_t size, size_t offset);

/* A file that has no name until it is published, so that even a killed process leaves nothing
 * behind. On a file system without O_TMPFILE it has a hidden name instead. */
struct temp_file {
    struct file file;
    char *target;      /* the final path, with symbolic links resolved */
    char *hidden_path; /* a name in the same folder, which is renamed to `target` */
    bool is_named;     /* whether `hidden_path` exists now */
    char alias[48];    /* a path in /proc by which local workers can open the file */
};

/* Creates a temporary file that is to become `path`, and reserves `size` bytes of disk for it. It
 * borrows `path`. Call temp_file_close even if this fails. */
rchan_status temp_file_open(struct temp_file *temp, const char *path, size_t size);

/* Gives the file its final name, atomically replacing any file of that name. */
rchan_status temp_file_publish(struct temp_file *temp);

/* Closes the file, and discards it unless it was published. Does nothing to a zeroed struct. */
void temp_file_close(struct temp_file *temp);
#define TEMP_FILE_AUTO __attribute__((cleanup(temp_file_close)))

/* The kind of file system that a file is on, such as "ext4". An unknown kind is named by its magic
 * number. */
struct filesystem {
    char name[16];
};
struct filesystem filesystem_of(int descriptor);
