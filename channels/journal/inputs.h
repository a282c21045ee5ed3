/* The inputs that earlier runs put into one channel, as a multiset of hashes. The caller does any
 * locking. */
#pragma once

#include "common/buffer.h"

#include <rchan/value.h>

#include <stdint.h>

/* It has 128 bits, so that two different inputs never have the same in practice. */
struct input_hash {
    uint8_t bytes[16];
};

/* It starts zeroed, and its user frees `entries.bytes`. */
struct input_set {
    struct buffer entries;
};

/* The hash is a part of the journal's format. The value may hold arrays, but no other handles. */
struct input_hash input_hash_of(const rchan_value *value);

/* Returns false when out of memory. Call input_set_sort after the last. */
bool input_set_add(struct input_set *set, struct input_hash hash);
void input_set_sort(struct input_set *set);

/* Removes one copy of the hash, and returns whether there was one. */
bool input_set_remove(struct input_set *set, struct input_hash hash);
