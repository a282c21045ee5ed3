/* The living processes, as this one knows them. Call these without the core's lock. */
#pragma once

#include <rchan/status.h>

struct roster {
    size_t count;
    int ids[]; /* ascending */
};

/* A counted snapshot. With `spoken_to`, only those that this process has sent something. */
rchan_status roster_take(struct roster **out, bool spoken_to);

/* Waits, for a bounded time, until the others have read all that this process has sent them. */
void roster_flush(int timeout_ms);
