/* Calls on several processes that are waited for together, with every failure reported. */
#pragma once

#include <rchan/parallel.h>

struct branch {
    int id;
    rchan_future *call; /* NULL if it could not be started */
    rchan_status status;
    const char *error;
    rchan_value *result;
};

/* A handle. */
struct fan {
    size_t count;
    struct branch branches[];
};

rchan_status fan_new(struct fan **out, size_t capacity);

/* Adds a call on a process that must be known. A failure to start is kept for fan_finish. */
void fan_out_call(struct fan *fan, int id, const char *function, const rchan_value *args);

/* Waits for them all, and with `fetch` keeps their results. If this thread's call is cancelled
 * meanwhile, so are they. */
rchan_status fan_finish(struct fan *fan, const char *function, bool fetch);
