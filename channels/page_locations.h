/* Finds which memory nodes the pages of a shared array are on. */
#pragma once

#include <rchan/placement.h>

/* For each of the first `nodes` nodes, stores in `bytes` how much of this range of a file is on
 * that node. */
rchan_status pages_locate(int descriptor, size_t offset, size_t size, size_t *bytes, int nodes);
