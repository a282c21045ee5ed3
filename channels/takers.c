#include "channels/takers.h"

#include <sys/param.h>

/* Each rest is twice as long as the one before, up to the limit. */
enum { FIRST_REST_MS = 1000, LONGEST_REST_MS = 60000 };

enum { UNPRUNED_TAKERS = 4096 };

/* Ids and slots are mostly consecutive numbers, which need no mixing. */
static unsigned hash_taker_id(struct taker_id id) {
    return (unsigned)id.process * 31 + (unsigned)id.slot;
}

struct taker *takers_find(const struct takers *takers, struct taker_id id) {
    struct taker *taker = NULL;
    HASH_FIND_BYHASHVALUE(hh, takers->table, &id, sizeof id, hash_taker_id(id), taker);
    return taker;
}

struct taker *takers_get(struct takers *takers, struct taker_id id) {
    struct taker *taker = takers_find(takers, id);
    if (taker)
        return taker;
    taker = malloc(sizeof *taker);
    if (!taker)
        return NULL;
    *taker = (struct taker){.id = id};
    if (!takers->first_ms)
        takers->first_ms = clock_ms();
    HASH_ADD_BYHASHVALUE(hh, takers->table, id, sizeof id, hash_taker_id(id), taker);
    if (taker->hh.tbl) /* uthash leaves it NULL when it runs out of memory */
        return taker;
    free(taker);
    return NULL;
}

static void clear_failures(struct takers *takers, struct taker *taker) {
    takers->rested_since_success -= taker_was_rested(taker);
    takers->notices -= taker->awaits_notice;
    taker->streak = taker->confirmed = taker->rest_ms = taker->rest_end_ms = 0;
    taker->probe = (struct probe_timer){0};
    taker->awaits_notice = false;
}

void takers_remove(struct takers *takers, struct taker *taker) {
    ASSERT(!taker->leases);
    clear_failures(takers, taker);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the table's shape. */
    HASH_DELETE(hh, takers->table, taker);
    taker->is_gone = true;
    taker->presence = PRESENCE_ABSENT;
    if (!taker->failed_items)
        free(taker);
}

void taker_unlist(struct taker *taker) {
    if (!--taker->failed_items && taker->is_gone)
        free(taker);
}

void takers_prune(struct takers *takers) {
    if (HASH_COUNT(takers->table) <= UNPRUNED_TAKERS + 2 * takers->kept)
        return;
    for (struct taker *taker = takers->table, *next = NULL; taker; taker = next) {
        next = taker->hh.next;
        if (!taker->leases && !taker->failed_items)
            takers_remove(takers, taker);
    }
    takers->kept = HASH_COUNT(takers->table);
}

static enum health health_of(const struct taker *taker, int64_t now_ms) {
    if (now_ms < taker->rest_end_ms)
        return HEALTH_RESTED;
    if (taker->streak)
        return taker->successes && !taker_was_rested(taker) ? HEALTH_FAILING : HEALTH_NEVER_GOOD;
    if (taker->successes)
        return HEALTH_GOOD;
    return taker->leases ? HEALTH_FIRST_RUN : HEALTH_UNTRIED;
}

static enum presence presence_of(const struct taker *taker, int64_t now_ms) {
    if (taker->leases || taker->is_waiting)
        return PRESENCE_ACTIVE;
    bool is_expected = now_ms - taker->seen_ms < TAKER_GRACE_MS;
    return is_expected ? PRESENCE_EXPECTED : PRESENCE_ABSENT;
}

void takers_count(struct takers *takers, int64_t now_ms) {
    memset(takers->counts, 0, sizeof takers->counts);
    takers->is_starting = takers->first_ms && now_ms - takers->first_ms < TAKER_GRACE_MS;
    for (struct taker *taker = takers->table; taker; taker = taker->hh.next) {
        taker->health = health_of(taker, now_ms);
        taker->presence = presence_of(taker, now_ms);
        for (int presence = taker->presence; presence < PRESENCE_ABSENT; presence++)
            takers->counts[presence][taker->health]++;
        if (taker->is_waiting)
            taker->seen_ms = now_ms;
        taker->is_waiting = false;
    }
}

void takers_note_success(struct takers *takers, struct taker *taker) {
    taker->successes++;
    if (taker->streak)
        clear_failures(takers, taker);
}

void takers_confirm_failure(struct takers *takers, struct taker *taker) {
    if (taker->is_gone)
        return;
    if (++taker->confirmed == FAILURES_BEFORE_REST) {
        takers->rested_since_success++;
        takers->notices++;
        taker->awaits_notice = true;
    }
    int64_t now_ms = clock_ms();
    if (!taker_was_rested(taker) || now_ms < taker->rest_end_ms)
        return;
    taker->rest_ms = MIN(MAX(2 * taker->rest_ms, FIRST_REST_MS), LONGEST_REST_MS);
    taker->rest_end_ms = now_ms + taker->rest_ms;
}
