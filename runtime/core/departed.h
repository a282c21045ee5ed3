/* The workers and guests that have left or died, and whose barrier has ended.
 *
 * A shell loop makes one guest for each command, and a program may add and remove workers for as
 * long as it runs. Keeping a `struct peer` for each, and telling every new member of each, would
 * grow without bound. So departed processes are kept as ranges of ids, and only the newest
 * MAX_EXIT_RECORDS keep their exit reasons. A guest that left in order has no exit record, so that
 * a shell loop does not push out the records of those that died. */
#pragma once

#include "runtime/core/members.h"

enum { MAX_EXIT_RECORDS = 1000 };

/* These fields are as in `struct peer`. */
struct exit_record {
    int id, replacement;
    bool has_left;
    const char *exit_reason;
};

/* The result borrows the peer's exit reason. */
static inline struct exit_record peer_exit_record(const struct peer *peer) {
    return (struct exit_record){peer->id, peer->replacement, peer->has_left, peer->exit_reason};
}

/* Returns a temporary record for a departed process, which the next call overwrites. Returns NULL
 * if `id` has not departed. */
struct peer *departed_find(struct core *core, int id);

/* Returns the exit records, oldest first. They are borrowed until the lock is released. */
const struct exit_record *departed_records(struct core *core, size_t *count);

/* Moves each process whose barrier has ended from the table of peers to the departed. */
void departed_collect(struct core *core);

/* The master packs the departed for a new member, which unpacks them. NULL stands for none. */
rchan_value *departed_pack(struct core *core);
void departed_unpack(struct core *core, const rchan_value *packed);

void departed_free(struct core *core);
