#include "loaders/load/tensor.h"

#include "loaders/base/support.h"
#include "loaders/load/dataset.h"
#include "loaders/source/source.h"

/* It holds the source, which has its name and dtype, but not the dataset, which has every block. */
struct tensor {
    rchan_tensor shown; /* first, so that a pointer to it is the handle */
    const rchan_source *source;
    const struct block *block;
    int64_t shape[];
};

const struct block *tensor_block(const rchan_tensor *tensor) {
    return ((const struct tensor *)tensor)->block;
}

static void tensor_destroy(void *handle) {
    const struct tensor *tensor = handle;
    rchan_release(tensor->block);
    rchan_release(tensor->source);
}

/* `model` gives the name, the layout and the digests. */
static rchan_status tensor_new(const rchan_tensor **out, rchan_tensor model,
                               const rchan_source *source, const struct block *block,
                               size_t offset) {
    struct tensor *tensor = NULL;
    TRY(rchan_handle_new((void **)&tensor, sizeof *tensor + model.layout.ndim * sizeof(int64_t),
                         tensor_destroy));
    rchan_retain(source);
    rchan_retain(block);
    *tensor = (struct tensor){model, source, block};
    for (int axis = 0; axis < model.layout.ndim; axis++)
        tensor->shape[axis] = model.layout.shape[axis];
    tensor->shown.layout.shape = tensor->shape;
    tensor->shown.device = block->site.gpu ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU;
    tensor->shown.gpu = block->site.device;
    tensor->shown.data = block->data + offset;
    *out = &tensor->shown;
    return RCHAN_OK;
}

static rchan_status tensor_named(const rchan_tensor **out, const rchan_dataset *dataset,
                                 const char *name) {
    const rchan_source *source = dataset->job->source;
    const struct named_array *array = source_array_named(source, name);
    if (!array)
        return rchan_fail_with(RCHAN_NOT_FOUND, "no array named \"%s\" was loaded", name);
    struct digest digest = {.sums = sums_empty()};
    if (dataset->array_digests)
        digest = dataset->array_digests[array - source->arrays];
    rchan_tensor model = {array->name, array->layout, .crc32 = digest.crc32,
                          .stats = digest_stats(&digest)};
    struct span span =
        destination_bytes(dataset->destination, dataset->job, array->start, array->layout.bytes);
    return tensor_new(out, model, source, span.block, span.in_block);
}

rchan_status rchan_dataset_tensor(const rchan_tensor **out, const rchan_dataset *dataset,
                                  const char *name) {
    if (!out || !dataset)
        return rchan_fail_with(RCHAN_INVALID, "rchan_dataset_tensor needs an out and a dataset");
    if (!dataset->destination)
        return rchan_fail_with(RCHAN_INVALID, "only a load into RCHAN_INTO_ARRAY has tensors");
    if (dataset->job->source->is_all_arrays != (name != NULL))
        return rchan_fail_with(RCHAN_INVALID, "%s",
                               name ? "this load is of one array, so the name must be NULL"
                                    : "this load is of all the arrays, so name the one to take");
    if (name)
        return tensor_named(out, dataset, name);
    const rchan_load_report *report = &dataset->report;
    rchan_tensor model = {"", report->layout, .crc32 = report->crc32, .stats = report->stats};
    return tensor_new(out, model, dataset->job->source, dataset->destination->blocks[0], 0);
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
    return tensor_new(out, *tensor, original->source, block, 0);
}
