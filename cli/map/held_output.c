/* One file has the held jobs' bytes. The other is an array of struct entry, by job number, with
 * holes for the jobs that are not held. Both are used from their start again whenever no job is
 * held. */
#include "cli/map/held_output.h"

#include "common/try.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 << 10, SMALL_FILE_BYTES = 1 << 20 };

struct entry {
    int64_t number; /* tells this entry from a hole, or from one that is left from before */
    off_t offset;
    size_t output_size, errors_size;
};

static int data_file = -1, index_file = -1;
static off_t data_size;
static int64_t next_number = 1; /* of the job whose turn it is */
static int64_t first_indexed;   /* the number of the index's first entry */
static int64_t held_count;

static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static rchan_status fail_file(void) {
    return rchan_fail_with(RCHAN_IO,
                           "cannot hold output for --keep-order in %s: %s; TMPDIR names the folder",
                           temporary_folder(), strerror(errno));
}

static rchan_status open_temporary(int *file) {
    char path[PATH_MAX];
    if (*file >= 0)
        return RCHAN_OK;
    snprintf(path, sizeof path, "%s/rchan-XXXXXX", temporary_folder());
    *file = mkostemp(path, O_CLOEXEC);
    return *file < 0 || unlink(path) ? fail_file() : RCHAN_OK;
}

static rchan_status write_at(int file, const void *bytes, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(file, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (written < 0)
            return fail_file();
        done += written;
    }
    return RCHAN_OK;
}

static off_t entry_offset(int64_t number) {
    return (number - first_indexed) * (off_t)sizeof(struct entry);
}

static rchan_status hold(int64_t number, struct span output, struct span errors) {
    TRY(open_temporary(&data_file));
    TRY(open_temporary(&index_file));
    if (!held_count) {
        if (data_size > SMALL_FILE_BYTES && ftruncate(data_file, 0))
            return fail_file();
        data_size = 0;
        first_indexed = next_number;
    }
    struct entry entry = {number, data_size, output.size, errors.size};
    TRY(write_at(data_file, output.bytes, output.size, data_size));
    TRY(write_at(data_file, errors.bytes, errors.size, data_size + (off_t)output.size));
    TRY(write_at(index_file, &entry, sizeof entry, entry_offset(number)));
    data_size += (off_t)(output.size + errors.size);
    held_count++;
    return RCHAN_OK;
}

static rchan_status copy_out(int descriptor, off_t offset, size_t size, output_writer *write) {
    char chunk[CHUNK_BYTES];
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(data_file, chunk, MIN(size - done, sizeof chunk), offset + (off_t)done);
        if (got <= 0)
            return fail_file();
        TRY(write(descriptor, (struct span){chunk, got}));
        done += got;
    }
    return RCHAN_OK;
}

/* Writes the held jobs from `next_number` on. At one that is not held, it stops or goes on. */
static rchan_status release_jobs(output_writer *write, bool skips_missing) {
    for (; held_count; next_number++) {
        struct entry entry = {0};
        if (pread(index_file, &entry, sizeof entry, entry_offset(next_number)) < 0)
            return fail_file();
        if (entry.number != next_number && skips_missing)
            continue;
        if (entry.number != next_number)
            break;
        TRY(copy_out(STDOUT_FILENO, entry.offset, entry.output_size, write));
        TRY(copy_out(STDERR_FILENO, entry.offset + (off_t)entry.output_size, entry.errors_size,
                     write));
        held_count--;
        /* This gives the disk back where the file system can, and otherwise does no harm. */
        if (entry.output_size + entry.errors_size > CHUNK_BYTES)
            fallocate(data_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, entry.offset,
                      (off_t)(entry.output_size + entry.errors_size));
    }
    return RCHAN_OK;
}

rchan_status write_in_order(int64_t number, struct span output, struct span errors,
                            output_writer *write) {
    if (number != next_number)
        return hold(number, output, errors);
    TRY(write(STDOUT_FILENO, output));
    TRY(write(STDERR_FILENO, errors));
    next_number++;
    return release_jobs(write, false);
}

rchan_status write_held(output_writer *write) { return release_jobs(write, true); }
