/* The list of the shards that rchan_write_shards has put in a folder, so that it never replaces or
 * deletes any other file.
 *
 * It is the text file .rchan-write. The first line is "rchan-write 1", for version 1 of the format.
 * Each other line is a shard's name, size and time of modification in nanoseconds. Once all
 * are written there is a last line, "end". */
#pragma once

#include "loaders/base/file.h"

#define SHARD_NAME "shard_%04d.npy"

struct manifest {
    char *path;
    struct file file;
    size_t size;
};

/* Deletes the listed shards and starts an empty list. It changes nothing if any other file has a
 * shard's name, or if the disk would then not hold `bytes`. Close the manifest whatever this
 * returns. */
rchan_status manifest_restart(struct manifest *manifest, const char *folder, size_t bytes);

/* Lists a shard that is complete, before it gets its name. */
rchan_status manifest_add(struct manifest *manifest, const struct file *shard);

rchan_status manifest_finish(struct manifest *manifest);

/* RCHAN_IO if the folder has a list that was never finished, and so only some of its shards. */
rchan_status manifest_check_whole(const char *folder);

void manifest_close(struct manifest *manifest);
#define MANIFEST_AUTO __attribute__((cleanup(manifest_close)))
