/* A row of values that is being filled, in any order, to become a list. It is a handle, which holds
 * those that are not NULL. */
#pragma once

#include <rchan/value.h>

struct row {
    size_t count;
    rchan_value *at[];
};

rchan_status row_new(struct row **out, size_t count);

/* Of those that are not NULL. */
rchan_status list_builder_finish(rchan_value **out, const struct row *row);
