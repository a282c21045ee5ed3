/* The rules for a channel whose leases have failed.
 *
 * For each failed item, every taker has a priority. Those that have not failed the item come first,
 * by health, then those that have, by health, and then the rested. A taker may have the item if no
 * taker that is active or expected comes before it, and its own retry delay has passed. Some taker
 * always comes first, but its job may be waiting for the item. So a take with `limits_hold` may
 * also have an item whose hold has ended: see retry_times.h.
 *
 * Any other item is new. A taker may have a new item unless it is rested and another is not, or it
 * keeps failing and too many of its items still await another's try. In the second case it still
 * gets a probe now and then.
 *
 * An owner has no timer, but these rules change with time. So a taker that is held back gets advice
 * instead of an item, and asks again with a timeout of its own: see lease.c. */
#include "channels/retries.h"

#include <sys/param.h>

/* How many of a failing taker's items may await another's try. After a rest it is just one. */
enum { MAX_AWAITING_ITEMS = 8 };

/* A taker that is held back asks this often, which also keeps it expected. */
enum { RECHECK_MS = TAKER_GRACE_MS / 2 };

static bool comes_before(struct priority a, struct priority b) {
    return a.tier == b.tier ? a.health < b.health : a.tier < b.tier;
}

static struct priority first_of(struct priority a, struct priority b) {
    return comes_before(a, b) ? a : b;
}

/* A taker with no record counts as a good one, except for the last attempt at an item that a living
 * taker has failed. Otherwise several broken slots that start together could use up every attempt.
 */
static struct priority priority_for(const struct item_group *group, enum health health,
                                    bool has_failed_it) {
    if (health == HEALTH_RESTED)
        return (struct priority){has_failed_it ? TIER_RESTED_FAILED_IT : TIER_RESTED, health};
    if (has_failed_it)
        return (struct priority){TIER_FAILED_IT, health};
    bool has_record = health != HEALTH_FIRST_RUN && health != HEALTH_UNTRIED;
    return (struct priority){TIER_NEW_TO_IT,
                             has_record || group->needs_record ? health : HEALTH_GOOD};
}

static struct priority best_priority_for(const struct item_group *group,
                                         const struct takers *takers, enum presence presence) {
    size_t others[HEALTH_LEVELS];
    struct priority best = {TIER_NOBODY};
    memcpy(others, takers->counts[presence], sizeof others);
    for (size_t i = 0; i < group->items->count; i++) {
        const struct taker *taker = group->items->failures[i].taker;
        if (taker->presence > presence)
            continue;
        others[taker->health]--;
        best = first_of(best, priority_for(group, taker->health, true));
    }
    for (enum health health = HEALTH_GOOD; health < HEALTH_LEVELS; health++)
        if (others[health])
            best = first_of(best, priority_for(group, health, false));
    return best;
}

static bool has_living_failer(const struct item_group *group) {
    for (size_t i = 0; i < group->items->count; i++)
        if (!group->items->failures[i].taker->is_gone)
            return true;
    return false;
}

/* Just after the first taker has come, more are expected. So if a broken one happens to start
 * first, the items that it fails keep their last attempts for a good one. */
static void update_priorities(struct queue *queue) {
    const struct priority newcomer = {TIER_NEW_TO_IT, HEALTH_FIRST_RUN};
    takers_count(&queue->takers, clock_ms());
    for (struct item_group *group = queue->failed.groups; group; group = group->hh.next) {
        struct priority *best = group->best;
        group->needs_record = group->is_last_attempt && has_living_failer(group);
        best[PRESENCE_ACTIVE] = best_priority_for(group, &queue->takers, PRESENCE_ACTIVE);
        best[PRESENCE_EXPECTED] = best_priority_for(group, &queue->takers, PRESENCE_EXPECTED);
        if (queue->takers.is_starting && group->needs_record)
            best[PRESENCE_EXPECTED] = first_of(best[PRESENCE_EXPECTED], newcomer);
    }
}

/* Returns which takers a take gives way to. One that cannot wait does not count on a taker that is
 * only expected, as it would leave items behind if that taker never came. */
static enum presence presence_that_counts(union queue_fields fields) {
    return fields.take.timing == TAKE_AT_ONCE ? PRESENCE_ACTIVE : PRESENCE_EXPECTED;
}

/* What one request may have. */
struct item_choice {
    struct item *item; /* a failed item, or NULL */
    bool may_take_new;
    bool is_probe;   /* it may have a new item only as a probe */
    int64_t wait_ms; /* how soon to ask again, if it may have nothing */
};

static int64_t elapsed_ms(int64_t since_ns) { return (clock_ns() - since_ns) / MILLISECOND_NS; }

static void consider_item(struct item_choice *choice, const struct item_history *history,
                          const struct taker *taker, union queue_fields fields) {
    const struct item_group *group = history->group;
    const struct item_failure *failure = history_find(history, taker);
    int64_t wait_ms = failure ? fields.take.retry_delay_ms - elapsed_ms(failure->time_ns) : 0;
    if (comes_before(group->best[presence_that_counts(fields)],
                     priority_for(group, taker->health, failure))) {
        if (!fields.take.limits_hold || taker_was_rested(taker))
            return;
        int64_t held_ms = elapsed_ms(history_last_failure_ns(history));
        wait_ms = MAX(wait_ms, hold_ms(group->is_last_attempt, failure) - held_ms);
    }
    if (wait_ms <= 0)
        choice->item = history->item;
    else
        choice->wait_ms = MIN(choice->wait_ms, wait_ms);
}

static bool must_rest(const struct takers *takers, const struct taker *taker,
                      enum presence presence) {
    if (taker->health != HEALTH_RESTED)
        return false;
    for (enum health health = HEALTH_GOOD; health < HEALTH_RESTED; health++)
        if (takers->counts[presence][health])
            return true;
    return false;
}

static bool has_too_many_awaiting(const struct queue *queue, const struct taker *taker,
                                  enum presence presence) {
    size_t limit = taker_was_rested(taker) ? 1 : MAX_AWAITING_ITEMS;
    if (taker->streak < (int64_t)limit)
        return false;
    size_t awaiting = 0;
    for (const struct item_group *group = queue->failed.groups; group; group = group->hh.next)
        if (group->best[presence].tier == TIER_NEW_TO_IT && history_find(group->items, taker))
            awaiting += group->count;
    return awaiting >= limit;
}

/* Returns whether a last attempt is kept for a taker that may yet start, though only this one has
 * failed the item and no other is active to try it. */
static bool has_failed_alone(const struct queue *queue, const struct taker *taker) {
    for (const struct item_group *group = queue->failed.groups; group; group = group->hh.next)
        if (group->is_last_attempt && group->best[PRESENCE_ACTIVE].tier != TIER_NEW_TO_IT &&
            group->items->count == 1 && history_find(group->items, taker))
            return true;
    return false;
}

/* The head of the queue comes first, then the oldest item of any group, and then a new item. Time
 * alone only adds to what a taker may have, so retries_bring_forward can repeat the choice.
 *
 * At the start, a taker with too many items awaiting gets no failed item either. Otherwise two
 * broken ones could leave only last attempts, on which the others could not safely be tried. A
 * taker that has failed alone also waits, so that it gets the items in order if no other comes. */
static struct item_choice choose_item(const struct queue *queue, const struct taker *taker,
                                      const struct message *request) {
    union queue_fields fields = queue_fields_of(request);
    enum presence presence = presence_that_counts(fields);
    bool has_new = queue->length > queue->failed.count || !queue->length;
    bool is_stopped = has_too_many_awaiting(queue, taker, presence);
    struct item_choice choice = {.wait_ms = RECHECK_MS};
    if (queue->takers.is_starting &&
        (is_stopped || (presence == PRESENCE_EXPECTED && has_failed_alone(queue, taker))))
        return choice;
    choice.is_probe = is_stopped && clock_ms() >= probe_due_ms(taker->probe);
    choice.may_take_new =
        has_new && !must_rest(&queue->takers, taker, presence) && (!is_stopped || choice.is_probe);
    if (queue->returned && is_failed(queue->returned))
        consider_item(&choice, queue->returned->history, taker, fields);
    else if (choice.may_take_new)
        return choice;
    for (const struct item_group *group = queue->failed.groups; group && !choice.item;
         group = group->hh.next)
        consider_item(&choice, group->items, taker, fields);
    return choice;
}

static void advise(struct core *core, struct object *object, int wait_queue,
                   struct message *request, int64_t wait_ms, int64_t failures) {
    object_unpark(object, wait_queue, request);
    request->raw = (union queue_fields){.advice = {0, wait_ms, failures}}.raw;
    reply_value(core, request, NULL);
}

/* Returns NULL for a plain take, and when out of memory. No rule applies then. */
static struct taker *taker_of(struct queue *queue, const struct message *request) {
    return request->code == QUEUE_LEASE ? queue_get_taker(queue, request) : NULL;
}

struct message *retries_next_taker(struct core *core, struct object *object, int wait_queue,
                                   bool has_next) {
    struct queue *queue = object->state;
    if (!has_next && !queue->takers.notices)
        return NULL;
    takers_prune(&queue->takers);
    for (struct message *request = object->wait_queues[wait_queue]; request;
         request = request->next) {
        struct taker *taker = taker_of(queue, request);
        if (taker)
            taker->is_waiting = true;
    }
    update_priorities(queue);
    for (struct message *request = object->wait_queues[wait_queue], *next = NULL; request;
         request = next) {
        next = request->next;
        struct taker *taker = taker_of(queue, request);
        if (taker && taker->awaits_notice) {
            taker->awaits_notice = false;
            queue->takers.notices--;
            advise(core, object, wait_queue, request, 0, taker->confirmed);
        } else if (has_next) {
            if (!taker)
                return request;
            struct item_choice choice = choose_item(queue, taker, request);
            if (choice.item || choice.may_take_new)
                return request;
            if (queue_fields_of(request).take.timing == TAKE_MAY_WAIT)
                advise(core, object, wait_queue, request, choice.wait_ms, 0);
        }
    }
    return NULL;
}

bool retries_bring_forward(struct queue *queue, const struct message *request) {
    struct taker *taker = taker_of(queue, request);
    if (!taker)
        return false;
    struct item_choice choice = choose_item(queue, taker, request);
    if (choice.item)
        queue_bring_forward(queue, choice.item);
    else if (choice.may_take_new)
        probe_note_new_item(&taker->probe, clock_ms(), choice.is_probe);
    return choice.item || (choice.may_take_new && queue_bring_new_forward(queue));
}
