/* The takers of one channel's leases, and the record of each. A taker is one slot of one process.
 * retries.c decides from these records who gets an item. The caller does any locking. */
#pragma once

#include "channels/retry_times.h"
#include "channels/support.h"

/* How long a taker is expected back after its last lease or take. */
enum { TAKER_GRACE_MS = 500 };

/* A taker is rested once others have finished this many of the items that it failed in a row. */
enum { FAILURES_BEFORE_REST = 3 };

/* From the best to the worst. */
enum health {
    HEALTH_GOOD,       /* its last run succeeded */
    HEALTH_FIRST_RUN,  /* it is busy, and no run of it has ended */
    HEALTH_UNTRIED,    /* it is not busy, and no run of it has ended */
    HEALTH_FAILING,    /* its last run failed */
    HEALTH_NEVER_GOOD, /* every run has failed, or it has been rested since its last success */
    HEALTH_RESTED,
    HEALTH_LEVELS,
};

/* A taker is active while it waits or has a lease, and expected for TAKER_GRACE_MS after that. */
enum presence { PRESENCE_ACTIVE, PRESENCE_EXPECTED, PRESENCE_ABSENT };

struct taker_id {
    int process, slot;
};

struct taker {
    struct taker_id id;
    size_t leases;
    size_t failed_items; /* the items that list it, which keep it even once its process has gone */
    bool is_gone;
    int64_t seen_ms;

    /* A success clears all but the first of these. */
    uint64_t successes;
    int64_t streak;    /* how many leases it has failed */
    int64_t confirmed; /* how many of those were of items that another taker then finished */
    int64_t rest_ms, rest_end_ms;
    struct probe_timer probe;
    bool awaits_notice; /* it has yet to be told that it is rested */

    /* These are as of the last takers_count. */
    bool is_waiting; /* the caller sets it, and takers_count clears it */
    enum health health;
    enum presence presence;
    UT_hash_handle hh;
};

/* It starts zeroed. */
struct takers {
    struct taker *table;
    size_t kept;                 /* how many the last pruning left */
    size_t rested_since_success; /* for how many taker_was_rested holds */
    size_t notices;              /* how many await a notice */
    int64_t first_ms;            /* when the first taker came */

    /* For each presence, how many takers of each health have that presence or a better one. */
    size_t counts[PRESENCE_ABSENT][HEALTH_LEVELS];
    bool is_starting; /* the first taker came so lately that more are expected */
};

/* Returns whether it has been rested since its last success. */
static inline bool taker_was_rested(const struct taker *taker) {
    return taker->confirmed >= FAILURES_BEFORE_REST;
}

struct taker *takers_find(const struct takers *takers, struct taker_id id);

/* Works as takers_find does, but adds a taker that is missing. Returns NULL when out of memory. */
struct taker *takers_get(struct takers *takers, struct taker_id id);

/* Removes a taker that has no lease. It is freed as soon as no item lists it. */
void takers_remove(struct takers *takers, struct taker *taker);

/* Removes the idle takers if there are very many, so that ever new slots cannot fill the memory. */
void takers_prune(struct takers *takers);

/* Brings `counts`, `is_starting`, and each taker's health and presence, up to date. */
void takers_count(struct takers *takers, int64_t now_ms);

void takers_note_success(struct takers *takers, struct taker *taker);

/* Records that another taker has finished an item that this one failed since its last success. */
void takers_confirm_failure(struct takers *takers, struct taker *taker);

/* Records that an item no longer lists the taker. */
void taker_unlist(struct taker *taker);
