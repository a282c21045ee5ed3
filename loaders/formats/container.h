/* A container is a file that has been opened through its format, together with the one array in it
 * that is currently selected. The calls come in this order: container_open, container_open_format,
 * optionally container_list, and then container_describe and container_read for each array.
 *
 * Only one thread may use a container, and the struct must not be moved. Errors name the file. */
#pragma once

#include "loaders/base/string_list.h"
#include "loaders/formats/attribute.h"
#include "loaders/formats/convert.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/stored.h"
#include "loaders/io/input.h"

struct container {
    bool lists_all; /* passed on to the format; see rchan_shard_file */
    struct input input;
    struct stamp stamp;
    const struct format *format;
    const rchan_format *table; /* the format's functions; NULL until container_open_format */
    rchan_shard_file file;
    uint8_t start[64];         /* the file's first bytes */
    const char *name;          /* the selected array's name, or NULL */
    struct stored_array array; /* as a read gives it, which is after any astype */

    /* These are set only if `array.is_converted` is. */
    struct stored_array unconverted;
    struct converter converter;
};

/* Opens the file without reading it. The container must start zeroed, apart from `lists_all`, and
 * borrows the arguments. Call container_close even if this or a later call fails. */
rchan_status container_open(struct container *container, const char *path,
                            const rchan_io_options *settings);

/* Has the named format open the file. If `format` is NULL, the format is detected. */
rchan_status container_open_format(struct container *container, const char *format,
                                   const rchan_source_options *options);

/* Appends the names of the file's arrays. The format must have a `list` function. */
rchan_status container_list(struct container *container, struct string_list *names);

/* Selects an array and fills in `container->array`. The name is borrowed, and is NULL for a format
 * whose files hold one unnamed array. The options' astype for that name is applied. */
rchan_status container_describe(struct container *container, const char *name);

/* Gives the taker each attribute of the array that container_describe selected. */
rchan_status container_list_attributes(struct container *container,
                                       const struct attribute_taker *taker);

/* Returns how many bytes follow that array, if it is in a .npy or in a member of an .npz, where
 * nothing should. Returns 0 for any other format. */
size_t container_trailing_bytes(const struct container *container);

/* Returns about how much memory the open file holds, or 0 if its format does not say. */
size_t container_bytes_held(const struct container *container);

/* See plugin_format's is_all_null. */
bool container_is_all_null(const struct container *container);

/* Returns "PATH[ARRAY]" or "PATH", which the caller frees, or NULL if memory has run out. */
char *container_title(const struct container *container);

/* Selects an array that is already known to be plain bytes at `offset`, in this machine's byte
 * order. It replaces container_open_format and container_describe, and so avoids parsing the header
 * again. */
void container_assume_plain(struct container *container, const char *name, size_t offset);

/* If `status` is a failure, puts "PATH[ARRAY]: " or "PATH: " before the error. Returns `status`. */
rchan_status container_prefix_error(rchan_status status, const struct container *container);

/* Reads `size` bytes of the selected array to `to`, which is on the context's device. The bytes
 * arrive converted, in C order and in this machine's byte order, and `start` counts in that layout.
 * The range must be whole elements, or whole rows if the array is encoded or in Fortran order. */
rchan_status container_read(struct container *container, struct read_context *context, size_t start,
                            size_t size, char *to);

void container_close(struct container *container);
#define CONTAINER_AUTO __attribute__((cleanup(container_close)))
