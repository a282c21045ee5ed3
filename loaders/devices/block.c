/* Allocates, shares and copies blocks of host or GPU memory; see block.h. */
#include "loaders/devices/block.h"

#include "loaders/base/support.h"

static void block_destroy(void *handle) {
    const struct block *block = handle;
    const struct gpu_driver *gpu = block->device.gpu;
    rchan_release(block->array);
    rchan_release(block->segment);
    PRESERVE_CURRENT_GPU(block->device);
    if (block->memory == BLOCK_MAPPED)
        pages_free(block->data, block->size);
    else if (block->memory != BLOCK_BORROWED && !gpu->use(block->device.index))
        (block->memory == BLOCK_ATTACHED ? gpu->detach : gpu->release)(block->data);
}

static rchan_status block_empty(struct block **out, struct device device) {
    TRY(device_select(device));
    TRY(rchan_handle_new((void **)out, sizeof **out, block_destroy));
    (*out)->device = device;
    return RCHAN_OK;
}

static rchan_status allocate_on_gpu(struct block *block) {
    const char *problem = block->device.gpu->allocate((void **)&block->data, MAX(block->size, 1));
    rchan_status status = device_check(block->device, "allocate memory", problem);
    if (status == RCHAN_NO_MEMORY)
        rchan_fail("GPU %d has no room for %zu more bytes: %s", block->device.index, block->size,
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

rchan_status block_new(struct block **out, struct device device, size_t size,
                       enum block_kind kind) {
    PRESERVE_CURRENT_GPU(device);
    RCHAN_AUTO struct block *block = NULL;
    TRY(block_empty(&block, device));
    block->size = size;
    TRY(device.gpu ? allocate_on_gpu(block) : allocate_on_host(block, kind));
    return retain_into(out, block);
}

rchan_status block_pack(rchan_value **out, const struct block *block) {
    if (!block->device.gpu)
        return rchan_pack(out, block->segment);
    struct gpu_ipc_handle ipc_handle = {0};
    RCHAN_AUTO rchan_value *bytes = NULL;
    PRESERVE_CURRENT_GPU(block->device);
    TRY(device_select(block->device));
    TRY(device_check(block->device, "share the array",
                     block->device.gpu->share(&ipc_handle, block->data)));
    TRY(rchan_bytes_new(&bytes, &ipc_handle, sizeof ipc_handle));
    return rchan_pack(out, rchan_myid(), (uintptr_t)block->data, bytes);
}

/* Opens a packed GPU block. CUDA does not let a process attach to its own allocation, so the
 * process that allocated it uses the address directly. */
static rchan_status attach(struct block *block, const rchan_value *packed) {
    int owner = 0;
    uintptr_t address = 0;
    RCHAN_AUTO rchan_value *ipc_handle = NULL;
    TRY(rchan_unpack(packed, &owner, &address, &ipc_handle));
    if (owner == rchan_myid()) {
        memcpy(&block->data, &address, sizeof address);
        return RCHAN_OK;
    }
    TRY(device_check(
        block->device, "open the caller's array",
        block->device.gpu->attach((void **)&block->data, rchan_value_bytes(ipc_handle))));
    block->memory = BLOCK_ATTACHED;
    return RCHAN_OK;
}

rchan_status block_open(struct block **out, struct device device, const rchan_value *packed) {
    PRESERVE_CURRENT_GPU(device);
    RCHAN_AUTO struct block *block = NULL;
    TRY(block_empty(&block, device));
    if (device.gpu) {
        TRY(attach(block, packed));
    } else {
        TRY(rchan_unpack(packed, &block->segment));
        TRY(rchan_segment_map(block->segment, (void **)&block->data));
    }
    return retain_into(out, block);
}

rchan_status block_read(const struct block *block, size_t offset, size_t size, void *to) {
    if (!block->device.gpu) {
        memcpy(to, block->data + offset, size);
        return RCHAN_OK;
    }
    PRESERVE_CURRENT_GPU(block->device);
    TRY(device_select(block->device));
    return device_check(block->device, "copy rows back",
                        block->device.gpu->download(to, block->data + offset, size));
}

rchan_status block_copy(struct block **out, const struct block *block, size_t offset, size_t size,
                        bool to_host) {
    struct device device = to_host ? (struct device){0} : block->device;
    RCHAN_AUTO struct block *copy = NULL;
    PRESERVE_CURRENT_GPU(device);
    TRY(block_new(&copy, device, size, BLOCK_PRIVATE));
    TRY(device_select(device));
    TRY(device.gpu ? device_check(device, "copy the array",
                                  device.gpu->copy(copy->data, block->data + offset, size))
                   : block_read(block, offset, size, copy->data));
    return retain_into(out, copy);
}

rchan_status block_populate(const struct block *block, size_t offset, size_t size) {
    return block->segment && size ? rchan_segment_populate(block->segment, offset, size) : RCHAN_OK;
}
