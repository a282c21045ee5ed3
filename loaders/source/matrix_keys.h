/* Lets the `columns` option of a table's one array name Hive partition keys. The format is asked
 * for one of the files' own columns in each key's place, so that the rows have the right width and
 * dtype, and source_read then overwrites that column with the key. */
#pragma once

#include "loaders/source/source.h"

/* It starts zeroed, and stays so if no key is chosen. */
struct matrix_keys {
    char *columns;           /* the option as the user gave it */
    struct string_list keys; /* for each of those columns, its name if it is a key, or else "" */
    struct key_cell *cells;  /* those of the latest shard */
};

/* Finds the keys among the source's columns, and replaces them in its options. */
rchan_status matrix_keys_find(struct matrix_keys *out, rchan_source *source,
                              const struct selection *found);

/* Gives the shard the keys' values in the container's file, in its array's dtype. The shard borrows
 * them until the next call. */
rchan_status matrix_keys_set_cells(struct shard *shard, struct matrix_keys *keys,
                                   const struct container *container,
                                   const struct selection *found);

void matrix_keys_clear(struct matrix_keys *keys);
