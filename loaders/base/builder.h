/* A map or a list that is put together item by item. It keeps the first failure for the end. */
#pragma once

#include <rchan/value.h>

/* It starts zeroed, and must be finished or nested. */
struct record {
    rchan_status status;
    rchan_entry *entries; /* each holds a value */
    size_t count;
    bool is_list;
};

/* The item is copied and the key is borrowed. In a list the key is NULL. */
#define BUILDER_ADD(record, key, item) builder_add(record, key, RCHAN_ITEM(item))
void builder_add(struct record *record, const char *key, rchan_item item);

/* Adds nil for a text that is NULL or empty. */
void builder_add_text(struct record *record, const char *key, const char *text);

/* Finishes `part` as an item of `whole`. */
void builder_nest(struct record *whole, const char *key, struct record *part);

rchan_status builder_finish(rchan_value **out, struct record *record);
