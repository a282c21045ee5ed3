/* The memory of batches, on the host or on a GPU. Each array of each batch has a buffer of its own,
 * so keeping a batch's labels does not keep its features. A buffer is used again once its tensor
 * has been released, and once the GPU has finished the work that was queued on it. */
#pragma once

#include "loaders/devices/device.h"
#include "loaders/table/table.h"

#include <rchan/load.h>

/* It is a counted handle. Releasing it frees the buffers that no tensor holds, and each of the
 * others is then freed with its tensor. */
struct batch_buffers;

/* `rows` is the most rows in a batch. `spare` is how many unused buffers to keep for each array. */
rchan_status batch_buffers_new(struct batch_buffers **out, const rchan_table *table,
                               struct device device, int64_t rows, size_t spare);

/* Gives an unfilled tensor for `rows` rows of one array. It allocates if no buffer is free, so it
 * never waits for a batch to be released. One thread calls it, after device_select, and any thread
 * may release the tensor. */
rchan_status batch_buffers_take(const rchan_tensor **out, struct batch_buffers *buffers,
                                size_t array, int64_t rows);
