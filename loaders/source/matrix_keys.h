/* Lets the `columns` option of a table's one array name Hive partition keys. The format is asked
 * for one of the files' own columns in each key's place, so that the rows have the right width and
 * dtype, and source_read then overwrites that column with the key. */
#pragma once

#include "loaders/source/source.h"

struct chosen_key {
    size_t column;
    const char *dtype;
};

/* It starts zeroed. */
struct matrix_keys {
    char *columns;            /* the option as the user gave it, or NULL if it names no key */
    struct string_list names; /* the columns in that option */
    struct chosen_key *chosen;
    struct key_cell *cells; /* the keys' values in the latest shard */
    size_t count;
};

/* Finds the keys among the source's columns, and replaces them in its options. */
rchan_status matrix_keys_find(struct matrix_keys *out, rchan_source *source,
                              const struct selection *found);

/* Gives the shard the keys' values in the container's file, in its array's dtype. The shard borrows
 * them until the next call. */
rchan_status matrix_keys_set_cells(struct shard *shard, struct matrix_keys *keys,
                                   struct container *container);

void matrix_keys_clear(struct matrix_keys *keys);
