#include "loaders/devices/block.h"

#include "loaders/base/support.h"

static void block_destroy(void *handle) {
    const struct block *block = handle;
    const struct gpu_driver *gpu = block->site.gpu;
    rchan_release(block->array);
    rchan_release(block->segment);
    PRESERVE_CURRENT_GPU(block->site);
    if (block->memory == BLOCK_MAPPED)
        pages_free(block->data, block->size);
    else if (block->memory != BLOCK_BORROWED && !gpu->use(block->site.device))
        (block->memory == BLOCK_ATTACHED ? gpu->detach : gpu->release)(block->data);
}

static rchan_status block_empty(struct block **out, struct site site) {
    rchan_status status = device_select(site);
    if (!status && !(status = rchan_handle_new((void **)out, sizeof **out, block_destroy)))
        (*out)->site = site;
    return status;
}

static rchan_status allocate_on_gpu(struct block *block) {
    const char *problem = block->site.gpu->allocate((void **)&block->data, MAX(block->size, 1));
    rchan_status status = device_check(block->site, "allocate memory", problem);
    if (status == RCHAN_NO_MEMORY)
        rchan_fail("GPU %d has no room for %zu more bytes: %s", block->site.device, block->size,
                   problem);
    block->memory = status ? BLOCK_BORROWED : BLOCK_ALLOCATED;
    return status;
}

static rchan_status allocate_on_host(struct block *block, enum block_kind kind) {
    if (kind == BLOCK_PRIVATE) {
        block->memory = BLOCK_MAPPED;
        return pages_new(&block->data, block->size);
    }
    if (kind == BLOCK_SHARED) {
        TRY(rchan_segment_new(&block->segment, block->size));
        return rchan_segment_map(block->segment, (void **)&block->data);
    }
    TRY(rchan_array_new(&block->array, "uint8", 1, &(int64_t){(int64_t)block->size}));
    block->data = rchan_array_mutable(block->array);
    return RCHAN_OK;
}

rchan_status block_new(struct block **out, struct site site, size_t size, enum block_kind kind) {
    PRESERVE_CURRENT_GPU(site);
    RCHAN_AUTO struct block *block = NULL;
    TRY(block_empty(&block, site));
    block->size = size;
    TRY(site.gpu ? allocate_on_gpu(block) : allocate_on_host(block, kind));
    return hand_out(out, block);
}

rchan_status block_pack(rchan_value **out, const struct block *block) {
    if (!block->site.gpu)
        return rchan_pack(out, block->segment);
    struct gpu_ipc_handle ticket = {0};
    RCHAN_AUTO rchan_value *bytes = NULL;
    PRESERVE_CURRENT_GPU(block->site);
    rchan_status status = device_select(block->site);
    if (status ||
        (status = device_check(block->site, "share the array",
                             block->site.gpu->share(&ticket, block->data))) ||
        (status = rchan_bytes_new(&bytes, &ticket, sizeof ticket)))
        return status;
    return rchan_pack(out, rchan_myid(), (uintptr_t)block->data, bytes);
}

static rchan_status attach(struct block *block, const rchan_value *packed) {
    int owner = 0;
    uintptr_t address = 0;
    RCHAN_AUTO rchan_value *ticket = NULL;
    rchan_status status = rchan_unpack(packed, &owner, &address, &ticket);
    if (status || owner == rchan_myid()) {
        memcpy(&block->data, &address, sizeof address);
        return status;
    }
    status = device_check(block->site, "open the caller's array",
                        block->site.gpu->attach((void **)&block->data, rchan_value_bytes(ticket)));
    if (!status)
        block->memory = BLOCK_ATTACHED;
    return status;
}

rchan_status block_open(struct block **out, struct site site, const rchan_value *packed) {
    PRESERVE_CURRENT_GPU(site);
    RCHAN_AUTO struct block *block = NULL;
    rchan_status status = block_empty(&block, site);
    if (!status && site.gpu)
        status = attach(block, packed);
    else if (!status && !(status = rchan_unpack(packed, &block->segment)))
        status = rchan_segment_map(block->segment, (void **)&block->data);
    return status ? status : hand_out(out, block);
}

rchan_status block_read(const struct block *block, size_t offset, size_t size, void *to) {
    if (!block->site.gpu) {
        memcpy(to, block->data + offset, size);
        return RCHAN_OK;
    }
    PRESERVE_CURRENT_GPU(block->site);
    rchan_status status = device_select(block->site);
    return status ? status
                  : device_check(block->site, "copy rows back",
                               block->site.gpu->download(to, block->data + offset, size));
}

rchan_status block_copy(struct block **out, const struct block *block, size_t offset, size_t size,
                        bool to_host) {
    struct site site = to_host ? (struct site){0} : block->site;
    RCHAN_AUTO struct block *copy = NULL;
    PRESERVE_CURRENT_GPU(site);
    TRY(block_new(&copy, site, size, BLOCK_PRIVATE));
    TRY(device_select(site));
    TRY(site.gpu ? device_check(site, "copy the array",
                              site.gpu->copy(copy->data, block->data + offset, size))
                 : block_read(block, offset, size, copy->data));
    return hand_out(out, copy);
}

rchan_status block_populate(const struct block *block, size_t offset, size_t size) {
    return block->segment && size ? rchan_segment_populate(block->segment, offset, size) : RCHAN_OK;
}
