/* Memory for rows, at any site. A block is a handle. Any thread may call these. */
#pragma once

#include "loaders/devices/device.h"

#include <rchan/handle.h>

/* What a block on the host is made of. A block on a GPU can serve in all three ways. */
enum block_kind {
    BLOCK_PRIVATE,  /* this process's own pages, which are the fastest to fill */
    BLOCK_SHARED,   /* a segment, which other processes on this host can open and write */
    BLOCK_SENDABLE, /* an array, which can be sent as a value with no copy */
};

struct block {
    struct site site;
    char *data; /* unless the block is BLOCK_SENDABLE, aligned to 256 bytes or more */
    size_t size;
    rchan_array *array;
    rchan_segment *segment;
    enum { BLOCK_BORROWED, BLOCK_MAPPED, BLOCK_ALLOCATED, BLOCK_ATTACHED } memory;
};

/* RCHAN_NO_MEMORY only if there is no room for it. */
rchan_status block_new(struct block **out, struct site site, size_t size, enum block_kind kind);

/* For another process on this host to write a shared block. A GPU's must outlive what is opened. */
rchan_status block_pack(rchan_value **out, const struct block *block);
rchan_status block_open(struct block **out, struct site site, const rchan_value *packed);

/* Copies to host memory. */
rchan_status block_read(const struct block *block, size_t offset, size_t size, void *to);

/* Makes a private block of some of this one's bytes, at the same site or on the host. */
rchan_status block_copy(struct block **out, const struct block *block, size_t offset, size_t size,
                        bool to_host);

/* Readies a range that is about to be filled. */
rchan_status block_populate(const struct block *block, size_t offset, size_t size);
