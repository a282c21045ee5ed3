/* A read context holds what one thread needs in order to read: its target device, its buffers, and
 * its counters of the I/O paths taken. Only one thread uses a context at a time, so it has no lock.
 *
 * Bytes on their way to a GPU are gathered in a pinned slot (see staging.h). The slot is sent when
 * the next bytes do not fit in it, or do not belong directly after it on the GPU. */
#pragma once

#include "loaders/io/staging.h"

/* O_DIRECT and GPUDirect Storage need offsets, sizes and addresses to be multiples of this. */
enum { DIRECT_ALIGNMENT = 4096 };

enum { FALLBACK_BYTES = 512 };

struct read_counters {
    rchan_io_counters by_path;
    char fallback[FALLBACK_BYTES]; /* the first reason for taking a slower path, or "" */
};

void io_counters_add(rchan_io_counters *whole, const rchan_io_counters *part);

/* Adds `part` to `whole`, and resets `part` to zero. */
void read_counters_move(struct read_counters *whole, struct read_counters *part);

/* A host buffer that is reused from one read to the next, and is aligned for O_DIRECT. */
struct scratch {
    char *data;
    size_t size;
};

/* Makes the buffer at least `size` bytes long. Its content is lost if it has to grow. */
rchan_status scratch_reserve(struct scratch *scratch, size_t size);

/* A zeroed context reads into host memory. To read into a GPU, set the first four fields and call
 * device_select. */
struct read_context {
    struct device device;
    struct staging *staging; /* borrowed from whoever set up the context */
    size_t slot_bytes;
    struct copy_group *copies; /* the group that this context's copies are added to */

    bool cache_is_full; /* the page cache could not keep the bytes being read; see input.c */
    struct read_counters counters;

    struct slot *slot; /* the slot being filled, or NULL */
    char *to;          /* the GPU address that the slot will be copied to */
    size_t gathered;   /* the bytes in the slot so far */

    struct scratch blocks; /* for O_DIRECT reads that are not aligned */
    struct scratch rows;   /* for bytes that the CPU decodes or rearranges */
};

/* Gives a host buffer in which to put `size` bytes that belong at `to`. On the host, the buffer is
 * `to` itself. For a GPU it is part of a slot, and the bytes arrive once the context has been
 * flushed and its copies awaited. Fill the buffer before using the context again. */
rchan_status context_reserve(struct read_context *context, char *to, size_t size, char **buffer);

/* The largest size that context_reserve accepts. */
static inline size_t context_max_reserve(const struct read_context *context) {
    return context->device.gpu ? context->slot_bytes : SIZE_MAX;
}

/* Copies any number of bytes from host memory to `to`, in as many reservations as that takes. */
rchan_status context_write(struct read_context *context, char *to, const char *from, size_t size);

/* Starts copying the current slot to the GPU. Call it after reading, even if the read failed,
 * because it also gives the slot back. */
rchan_status context_flush(struct read_context *context);

/* Frees the context's buffers. The context must have been flushed. */
void context_clear(struct read_context *context);
