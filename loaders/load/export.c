/* Tiles and arrays as DLPack tensors, each of which holds its block. */
#include "loaders/base/support.h"
#include "loaders/formats/stored.h"
#include "loaders/load/dataset.h"
#include "loaders/load/tensor.h"

#include <dlpack/dlpack.h>

/* The numbers are those of DLPack 1.1, as an older header has no names for them. */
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
    rchan_status status = element_parse(&array.element, dtype);
    for (size_t i = 0; !status && i < sizeof codes / sizeof *codes; i++) {
        if (codes[i].kind == array.element.kind && array.element.size <= codes[i].largest) {
            *out = (DLDataType){codes[i].code, 8 * array.element.size, 1};
            return RCHAN_OK;
        }
    }
    return status ? status : rchan_fail_with(RCHAN_TYPE, "DLPack has no type for %s", dtype);
}

static void delete_tensor(DLManagedTensor *tensor) {
    rchan_release(tensor->manager_ctx);
    free(tensor);
}

static rchan_status export(DLManagedTensor **out, const struct block *block, void *data,
                           const rchan_layout *layout) {
    DLDataType type;
    rchan_status status = type_of(&type, layout->dtype);
    struct exported *made = status ? NULL : malloc(sizeof *made);
    if (!made)
        return status ? status : fail_allocation();
    uint64_t stride = 1;
    for (int axis = layout->ndim - 1; axis >= 0; axis--) {
        made->shape[axis] = layout->shape[axis];
        made->strides[axis] = (int64_t)stride;
        stride *= layout->shape[axis];
    }
    DLDevice device = {block->site.gpu ? kDLCUDA : kDLCPU, block->site.device};
    rchan_retain(block);
    made->tensor =
        (DLManagedTensor){{data, device, layout->ndim, type, made->shape, made->strides, 0},
                          (void *)block,
                          delete_tensor};
    *out = &made->tensor;
    return RCHAN_OK;
}

rchan_status rchan_tile_export(DLManagedTensor **out, const rchan_tile *tile) {
    if (!out || !tile)
        return rchan_fail_with(RCHAN_INVALID, "rchan_tile_export needs an out and a tile");
    if (!tile->memory)
        return rchan_fail_with(RCHAN_INVALID, "this tile's memory is only lent to its worker; load "
                                              "into RCHAN_INTO_TILES to export tiles");
    return export(out, tile->memory, tile->data, &tile->layout);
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
