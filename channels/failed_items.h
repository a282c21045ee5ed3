/* Which takers have failed which items. An item has a history from its first unfinished lease.
 *
 * The queued items that the same takers have failed are in one group, because any taker may get
 * either all of them or none, but for its retry delay. So a take looks at each group, and not at
 * each item. When out of memory, these calls record less, and an item may then go to any taker. The
 * caller does any locking. */
#pragma once

#include "channels/takers.h"

struct item;

struct item_failure {
    struct taker *taker;
    uint64_t successes; /* the taker's at the time */
    int64_t time_ns;
    bool is_first_item; /* of its lease; only that one counts, so that a lease counts once */
};

struct item_history {
    struct item *item;
    struct item_group *group; /* NULL unless the item is queued */
    struct item_history *prev, *next;
    size_t count;
    struct item_failure failures[]; /* the last of each taker, in the order of their addresses */
};

/* A taker's priority for a failed item: the lower tier comes first, and then the better health. */
struct priority {
    enum { TIER_NEW_TO_IT, TIER_FAILED_IT, TIER_RESTED, TIER_RESTED_FAILED_IT, TIER_NOBODY } tier;
    enum health health;
};

struct item_group {
    struct item_history *items; /* oldest first, and never empty */
    size_t count;
    bool is_last_attempt;

    /* retries.c keeps these two. */
    bool needs_record;
    struct priority best[PRESENCE_ABSENT]; /* of the takers with that presence or a better one */

    UT_hash_handle hh;
    uintptr_t key[]; /* is_last_attempt, and then the takers */
};

/* It starts zeroed. */
struct failed_items {
    struct item_group *groups; /* a hash table */
    size_t count;              /* of the items in all the groups */
};

/* Records that the taker has failed the item, which must not be queued. */
void history_add(struct item_history **history, struct item *item, struct taker *taker,
                 bool is_first_item);

/* Returns the taker's last failure of the item, or NULL. */
const struct item_failure *history_find(const struct item_history *history,
                                        const struct taker *taker);

/* Returns when the item last failed. */
int64_t history_last_failure_ns(const struct item_history *history);

/* The item has now been finished, so its failures count towards the rest of their takers. */
void history_confirm_failures(const struct item_history *history, struct takers *takers);

/* Call these when an item that has a history returns to the queue, and when it leaves. */
void failed_items_add(struct failed_items *failed, struct item_history *history,
                      bool is_last_attempt);
void failed_items_remove(struct failed_items *failed, struct item_history *history);

/* Frees a history, and sets it to NULL. */
void failed_items_forget(struct failed_items *failed, struct item_history **history);
