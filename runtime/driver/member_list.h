/* The living processes, as this one knows them. Call these without the core's lock. */
#pragma once

#include <rchan/value.h>

struct member_list {
    size_t count;
    int ids[]; /* ascending */
};

enum member_scope {
    MEMBERS_ALIVE,
    MEMBERS_CONTACTED,       /* only those that this process has sent something */
    MEMBERS_FOR_WORK, /* no guests, but replacements that are on their way */
};

/* A counted snapshot. */
rchan_status member_list_get(struct member_list **out, enum member_scope scope);

/* For others to hear of a join or a removal. */
enum { NEWS_PATIENCE_MS = 2000 };

/* Waits, for a bounded time, until the others have read all that this process has sent them. */
void member_list_sync(int timeout_ms);

/* Stores up to `capacity` of a list of ids, and how many there are. NULL is an empty list. */
rchan_status roster_unpack(const rchan_value *list, int *ids, size_t capacity, size_t *count);
