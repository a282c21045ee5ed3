/* Makes an rchan_tensor from memory that has already been allocated. */
#pragma once

#include "loaders/devices/block.h"

#include <rchan/load.h>

/* Makes a tensor for the bytes at `offset` in the block. `fields` supplies the name, the layout,
 * the checksum and the stats. The shape is copied. `owner` is the handle that owns the name and the
 * dtype. The tensor retains the owner and the block, and a DLPack export retains only the block. */
rchan_status tensor_new(const rchan_tensor **out, rchan_tensor fields, const void *owner,
                        const struct block *block, size_t offset);
