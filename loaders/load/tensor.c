/* Implements rchan_tensor, which is one array that can outlive its dataset or its epoch, and
 * exports tensors, tiles and datasets through DLPack. */
#include "loaders/load/tensor.h"

#include "loaders/base/support.h"
#include "loaders/formats/stored.h"
#include "loaders/load/dataset.h"
#include "loaders/source/source.h"

#include <dlpack/dlpack.h>

/* A tensor does not retain its dataset, which would keep every other block alive. */
struct tensor {
    rchan_tensor base; /* first, so that a pointer to it is also the handle */
    const void *owner; /* of the name and the dtype */
    const struct block *block;
    int64_t shape[];
};

static const struct block *tensor_block(const rchan_tensor *tensor) {
    return ((const struct tensor *)tensor)->block;
}

static void tensor_destroy(void *handle) {
    const struct tensor *tensor = handle;
    rchan_release(tensor->block);
    rchan_release(tensor->owner);
}

rchan_status tensor_new(const rchan_tensor **out, rchan_tensor fields, const void *owner,
                        const struct block *block, size_t offset) {
    struct tensor *tensor = NULL;
    TRY(rchan_handle_new((void **)&tensor, sizeof *tensor + fields.layout.ndim * sizeof(int64_t),
                         tensor_destroy));
    rchan_retain(owner);
    rchan_retain(block);
    *tensor = (struct tensor){fields, owner, block};
    for (int axis = 0; axis < fields.layout.ndim; axis++)
        tensor->shape[axis] = fields.layout.shape[axis];
    tensor->base.layout.shape = tensor->shape;
    tensor->base.device = block->device.gpu ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU;
    tensor->base.gpu = block->device.index;
    tensor->base.data = block->data + offset;
    *out = &tensor->base;
    return RCHAN_OK;
}

static rchan_status tensor_named(const rchan_tensor **out, const rchan_dataset *dataset,
                                 const char *name) {
    const rchan_source *source = dataset->spec->source;
    const struct named_array *array = source_array_named(source, name);
    if (!array)
        return rchan_fail_with(RCHAN_NOT_FOUND, "no array named \"%s\" was loaded", name);
    struct digest digest = {.sums = sums_empty()};
    if (dataset->array_digests)
        digest = dataset->array_digests[array - source->arrays];
    rchan_tensor fields = {array->name, array->layout, .crc32 = digest.crc32,
                           .stats = digest_stats(&digest)};
    struct region region =
        destination_bytes(dataset->destination, dataset->spec, array->start, array->layout.bytes);
    return tensor_new(out, fields, source, region.block, region.in_block);
}

rchan_status rchan_dataset_tensor(const rchan_tensor **out, const rchan_dataset *dataset,
                                  const char *name) {
    if (!out || !dataset)
        return rchan_fail_with(RCHAN_INVALID, "rchan_dataset_tensor needs an out and a dataset");
    if (!dataset->destination)
        return rchan_fail_with(RCHAN_INVALID, "only a load into RCHAN_INTO_ARRAY has tensors");
    if (dataset->spec->source->is_all_arrays != (name != NULL))
        return rchan_fail_with(RCHAN_INVALID, "%s",
                               name ? "this load is of one array, so the name must be NULL"
                                    : "this load is of all the arrays, so name the one to take");
    if (name)
        return tensor_named(out, dataset, name);
    const rchan_load_report *report = &dataset->report;
    rchan_tensor fields = {"", report->layout, .crc32 = report->crc32, .stats = report->stats};
    return tensor_new(out, fields, dataset->spec->source, dataset->destination->blocks[0], 0);
}

rchan_status rchan_tensor_copy(const rchan_tensor **out, const rchan_tensor *tensor,
                               rchan_device device) {
    if (!out || !tensor || (device != RCHAN_DEVICE_AUTO && device != RCHAN_DEVICE_CPU))
        return rchan_fail_with(RCHAN_INVALID, "rchan_tensor_copy needs an out, a tensor, and "
                                              "RCHAN_DEVICE_AUTO or RCHAN_DEVICE_CPU");
    const struct tensor *original = (const struct tensor *)tensor;
    RCHAN_AUTO struct block *block = NULL;
    TRY(block_copy(&block, original->block, (char *)tensor->data - original->block->data,
                   tensor->layout.bytes, device == RCHAN_DEVICE_CPU));
    return tensor_new(out, *tensor, original->owner, block, 0);
}

/* Only the kind of stream is noted. A stream's handle may have been destroyed by the time of the
 * release, and the per-thread default stream would then be that of the thread that releases. */
rchan_status rchan_tensor_record_stream(const rchan_tensor *tensor, const void *stream) {
    enum { LEGACY_DEFAULT_STREAM = 1 };
    if (!tensor)
        return fail_null("tensor");
    atomic_uint *streams = tensor_block(tensor)->streams;
    if (streams)
        *streams |=
            (uintptr_t)stream == LEGACY_DEFAULT_STREAM ? BLOCK_DEFAULT_STREAM : BLOCK_OTHER_STREAM;
    return RCHAN_OK;
}

/* DLPack's type code for each kind of element, and the largest size that it allows. The bare
 * numbers are codes from DLPack 1.1, which older headers have no names for. */
static const struct {
    char kind;
    uint8_t code;
    size_t largest;
} codes[] = {
    {'i', kDLInt, 8},      {'u', kDLUInt, 8},        {'f', kDLFloat, 8},
    {'c', kDLComplex, 16}, {BFLOAT16, kDLBfloat, 2}, {'b', 6, 1},
    {E4M3FN, 10, 1},       {E4M3FNUZ, 11, 1},        {E5M2, 12, 1},
    {E5M2FNUZ, 13, 1},     {E8M0FNU, 14, 1},
};

struct exported {
    DLManagedTensor tensor;
    int64_t shape[RCHAN_MAX_NDIM], strides[RCHAN_MAX_NDIM];
};

static rchan_status type_of(DLDataType *out, const char *dtype) {
    STORED_AUTO struct stored_array array = {0};
    TRY(element_parse(&array.element, dtype));
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        if (codes[i].kind == array.element.kind && array.element.size <= codes[i].largest) {
            *out = (DLDataType){codes[i].code, 8 * array.element.size, 1};
            return RCHAN_OK;
        }
    }
    return rchan_fail_with(RCHAN_TYPE, "DLPack has no type for %s", dtype);
}

static void delete_tensor(DLManagedTensor *tensor) {
    rchan_release(tensor->manager_ctx);
    free(tensor);
}

/* Makes a DLPack tensor, which retains the block until its deleter is called. */
static rchan_status export(DLManagedTensor **out, const struct block *block, void *data,
                           const rchan_layout *layout) {
    DLDataType type;
    TRY(type_of(&type, layout->dtype));
    struct exported *made = malloc(sizeof *made);
    if (!made)
        return fail_memory();
    uint64_t stride = 1;
    for (int axis = layout->ndim - 1; axis >= 0; axis--) {
        made->shape[axis] = layout->shape[axis];
        made->strides[axis] = (int64_t)stride;
        stride *= layout->shape[axis];
    }
    DLDevice location = {block->device.gpu ? kDLCUDA : kDLCPU, block->device.index};
    rchan_retain(block);
    made->tensor =
        (DLManagedTensor){{data, location, layout->ndim, type, made->shape, made->strides, 0},
                          (void *)block,
                          delete_tensor};
    *out = &made->tensor;
    return RCHAN_OK;
}

rchan_status rchan_tile_export(DLManagedTensor **out, const rchan_tile *tile) {
    if (!out || !tile)
        return rchan_fail_with(RCHAN_INVALID, "rchan_tile_export needs an out and a tile");
    RCHAN_AUTO const rchan_tensor *tensor = NULL;
    TRY(rchan_tile_tensor(&tensor, tile));
    return rchan_tensor_export(out, tensor);
}

rchan_status rchan_dataset_export(DLManagedTensor **out, const rchan_dataset *dataset) {
    if (!out || !dataset)
        return rchan_fail_with(RCHAN_INVALID, "rchan_dataset_export needs an out and a dataset");
    TRY(dataset_check_one_array(dataset, "rchan_dataset_export"));
    if (!dataset->destination)
        return rchan_fail_with(RCHAN_INVALID,
                               "only a load into RCHAN_INTO_ARRAY is one tensor; "
                               "export tiles with rchan_tile_export, in a tile function");
    return export(out, dataset->destination->blocks[0], dataset->report.data,
                  &dataset->report.layout);
}

rchan_status rchan_tensor_export(DLManagedTensor **out, const rchan_tensor *tensor) {
    if (!out || !tensor)
        return rchan_fail_with(RCHAN_INVALID, "rchan_tensor_export needs an out and a tensor");
    return export(out, tensor_block(tensor), tensor->data, &tensor->layout);
}
