/* The times that the retry rules of leases (retries.c) and of pmap (worker_table.c) share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

/* A failed item is held for a better taker or worker that is busy. But that one may itself be
 * waiting for the item, so the hold ends. It ends a little sooner for those that have not failed
 * the item, so that they get it first. */
enum { HOLD_MS = 5000, LAST_ATTEMPT_HOLD_MS = 60000, HEAD_START_MS = 500 };

static inline int hold_ms(bool is_last_attempt, bool has_failed_it) {
    int limit_ms = is_last_attempt ? LAST_ATTEMPT_HOLD_MS : HOLD_MS;
    return has_failed_it ? limit_ms : limit_ms - HEAD_START_MS;
}

/* A taker or worker that has been stopped for its many failures may only have met bad items. So now
 * and then it gets one new item as a probe, and the interval doubles with each probe. */
enum { FIRST_PROBE_MS = 1000, LONGEST_PROBE_MS = 60000 };

/* It starts zeroed, and a success zeroes it again. */
struct probe_timer {
    int64_t last_item_ms; /* when it last got a new item */
    int interval_ms;      /* 0 before the first probe */
};

static inline int probe_interval_ms(struct probe_timer timer) {
    return MAX(timer.interval_ms, FIRST_PROBE_MS);
}

static inline int64_t probe_due_ms(struct probe_timer timer) {
    return timer.last_item_ms + probe_interval_ms(timer);
}

static inline void probe_note_new_item(struct probe_timer *timer, int64_t now_ms, bool is_probe) {
    timer->last_item_ms = now_ms;
    if (is_probe)
        timer->interval_ms = MIN(2 * probe_interval_ms(*timer), LONGEST_PROBE_MS);
}
