/* Memory for messages and small values. Each thread keeps a few freed blocks of each size for its
 * next allocations, which takes a fifth of the instructions of malloc and free. Any thread may free
 * a block. */
#pragma once

enum block_size { SMALL_BLOCK, MESSAGE_BLOCK, BLOCK_SIZES };
enum { SMALL_BLOCK_BYTES = 88, MESSAGE_BLOCK_BYTES = 152 };

/* Returns uninitialized memory, or NULL when out of memory. */
void *free_list_take(enum block_size size);
void free_list_give(enum block_size size, void *block);
