/* A block is one allocation of host or GPU memory that rows are loaded into. It is a counted
 * handle, freed by its last rchan_release. Any thread may call these functions. */
#pragma once

#include "loaders/devices/device.h"

#include <rchan/handle.h>

#include <stdatomic.h>

/* The kinds of host memory that a block can use. A block on a GPU ignores the kind. */
enum block_kind {
    BLOCK_PRIVATE,  /* private pages, which are the fastest to fill */
    BLOCK_SHARED,   /* a segment, which other processes on this host can open and write */
    BLOCK_SENDABLE, /* an rchan_array, which can be sent without a copy */
};

/* The kinds of GPU stream that may have work queued on a block. They are bits. */
enum { BLOCK_DEFAULT_STREAM = 1, BLOCK_OTHER_STREAM = 2 };

struct block {
    struct device device;
    char *data; /* aligned to at least 256 bytes, except in a BLOCK_SENDABLE block */
    size_t size;
    _Atomic size_t loans; /* how many tensors of a tile may still use it; see tile_function.c */
    rchan_array *array;
    rchan_segment *segment;
    /* How `data` is freed: not at all, by pages_free, by the GPU's release, or by its detach. */
    enum { BLOCK_BORROWED, BLOCK_MAPPED, BLOCK_ALLOCATED, BLOCK_ATTACHED } memory;
    /* Where to note the kinds of stream that use the block, if its GPU memory will be reused. It is
     * NULL for memory that will be freed, because freeing waits for the GPU. */
    atomic_uint *streams;
};

/* Allocates a block. The status is RCHAN_NO_MEMORY only if memory has run out, and RCHAN_IO for any
 * other failure of a GPU. */
rchan_status block_new(struct block **out, struct device device, size_t size, enum block_kind kind);

/* block_pack describes a shared or GPU block as a value, and block_open maps it in another process
 * on the same host. A GPU block must outlive every block that was opened from it. */
rchan_status block_pack(rchan_value **out, const struct block *block);
rchan_status block_open(struct block **out, struct device device, const rchan_value *packed);

/* Copies a range of the block into host memory. */
rchan_status block_read(const struct block *block, size_t offset, size_t size, void *to);

/* Copies a range of the block into a new private block, on the host if `to_host` is set and
 * otherwise on the same device. */
rchan_status block_copy(struct block **out, const struct block *block, size_t offset, size_t size,
                        bool to_host);

/* If the block is shared memory, backs a range of it with huge pages, which makes the range faster
 * to fill. Does nothing for other blocks. */
rchan_status block_populate(const struct block *block, size_t offset, size_t size);
