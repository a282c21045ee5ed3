/* The inside of an rchan_tensor. */
#pragma once

#include "loaders/devices/block.h"

#include <rchan/load.h>

/* The block that holds its bytes, borrowed from the tensor. */
const struct block *tensor_block(const rchan_tensor *tensor);
