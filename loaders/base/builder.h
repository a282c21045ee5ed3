/* Builds a map or a list value one item at a time. A builder remembers its first failure and
 * ignores later additions, so the caller checks only the status of builder_finish. */
#pragma once

#include <rchan/value.h>

/* A builder starts zeroed. It must be passed to builder_finish or builder_nest, which free it. */
struct builder {
    rchan_status status;
    rchan_entry *entries; /* each entry's item is a packed value that the builder owns */
    size_t count;
    bool is_list;
};

/* Adds a copy of the item. The key is borrowed until the builder is finished; in a list it is
 * NULL. */
#define BUILDER_ADD(builder, key, item) builder_add(builder, key, RCHAN_ITEM(item))
void builder_add(struct builder *builder, const char *key, rchan_item item);

/* Adds the text, or nil if the text is NULL or empty. */
void builder_add_text(struct builder *builder, const char *key, const char *text);

/* Finishes `part`, and adds the resulting value to `whole`. */
void builder_nest(struct builder *whole, const char *key, struct builder *part);

/* Frees the builder, and gives either the value or the builder's first failure. */
rchan_status builder_finish(rchan_value **out, struct builder *builder);
