/* A file that has been opened in its format, and the one array in it that is being looked at.
 * One thread uses a container, which must not move. Errors name the file. */
#pragma once

#include "loaders/base/string_list.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/stored.h"
#include "loaders/io/input.h"

struct container {
    bool lists_all; /* as in rchan_shard_file */
    struct input input;
    struct stamp stamp;
    const struct format *format;
    const rchan_format *table; /* NULL until the format has been asked to open it */
    rchan_shard_file file;
    uint8_t start[64];
    const char *name;
    struct stored_array array;
};

/* Opens the file, but does not yet read it. The container starts zeroed, and borrows its
 * arguments. Close it whatever these return. */
rchan_status container_open(struct container *container, const char *path,
                            const rchan_io_options *settings);

/* With a NULL format, it tells which. */
rchan_status container_enter(struct container *container, const char *format,
                             const rchan_source_options *options);

/* For a format whose arrays have names. */
rchan_status container_list(struct container *container, struct texts *names);

/* Sets container->array. It borrows the name, which is NULL if the format has none. */
rchan_status container_describe(struct container *container, const char *name);

/* In the place of entering and describing, for an array that is known to be plain bytes in this
 * machine's order. It spares the file's header another reading. */
void container_assume_plain(struct container *container, const char *name, size_t offset);

/* Puts the names of the file and its array before the present error. Returns the status. */
rchan_status container_prefix_error(rchan_status status, const struct container *container);

/* Reads `size` bytes from `start` of the array, as it is in C order and this machine's byte order,
 * to the lane's site. They must be whole elements or, unless it is plain C order, whole rows. */
rchan_status container_read(struct container *container, struct read_context *read_context, size_t start,
                            size_t size, char *to);

void container_close(struct container *container);
#define CONTAINER_AUTO __attribute__((cleanup(container_close)))
