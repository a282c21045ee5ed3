/* The living processes, as this one knows them. Call these without the core's lock. */
#pragma once

#include <rchan/value.h>

struct roster {
    size_t count;
    int ids[]; /* ascending */
};

enum roster_scope {
    ROSTER_ALIVE,
    ROSTER_SPOKEN_TO,       /* only those that this process has sent something */
    ROSTER_WITH_SUCCESSORS, /* no guests, but replacements that are on their way */
};

/* A counted snapshot. */
rchan_status roster_take(struct roster **out, enum roster_scope scope);

/* For others to hear of a join or a removal. */
enum { NEWS_PATIENCE_MS = 2000 };

/* Waits, for a bounded time, until the others have read all that this process has sent them. */
void roster_flush(int timeout_ms);

/* Stores up to `capacity` of a list of ids, and how many there are. NULL is an empty list. */
rchan_status roster_unpack(const rchan_value *list, int *ids, size_t capacity, size_t *count);
