/* Collects values, in any order. A builder is a handle: releasing it releases the values in it. The
 * caller does any locking. */
#pragma once

#include "channels/support.h"

struct list_builder {
    size_t count;
    rchan_value *at[]; /* NULL until the caller stores a value, which the builder then owns */
};

static inline void list_builder_destroy(void *handle) {
    struct list_builder *builder = handle;
    for (size_t i = 0; i < builder->count; i++)
        rchan_release(builder->at[i]);
}

static inline rchan_status list_builder_new(struct list_builder **out, size_t count) {
    size_t size = sizeof **out + count * sizeof(rchan_value *);
    TRY(rchan_handle_new((void **)out, size, list_builder_destroy));
    (*out)->count = count;
    return RCHAN_OK;
}
