/* The rules for a channel whose leases have failed.
 *
 * For each failed item, every taker has a rank. Those that have not failed the item come first, by
 * standing, then those that have, by standing, and then the rested. A taker may have the item if no
 * taker that is active or expected ranks before it, and its own retry delay has passed. Some taker
 * always ranks first, so the takers cannot all wait for each other.
 *
 * Any other item is new. A taker may have a new item unless it is rested and another is not, or it
 * keeps failing and too many of its items still await another's try.
 *
 * An owner has no timer, but these rules change with time. So a taker that is held back gets advice
 * instead of an item, and asks again with a timeout of its own: see lease.c. */
#include "channels/retries.h"

#include <limits.h>
#include <sys/param.h>

/* How many of a failing taker's items may await another's try. After a rest it is just one. */
enum { MAX_AWAITING_ITEMS = 8 };

/* A taker that is held back asks this often, which also keeps it expected. */
enum { RECHECK_MS = TAKER_GRACE_MS / 2 };

enum { RANK_FAILED_IT = STANDING_RESTED, RANK_RESTED = 2 * STANDING_RESTED };

/* A taker with no record counts as a good one, except for the last attempt at an item that a living
 * taker has failed. Otherwise several broken slots that start together could use up every attempt.
 */
static int rank_for(const struct item_group *group, int standing, bool has_failed_it) {
    if (standing == STANDING_RESTED)
        return RANK_RESTED + has_failed_it;
    if (has_failed_it)
        return RANK_FAILED_IT + standing;
    return standing <= STANDING_UNTRIED && !group->needs_record ? STANDING_GOOD : standing;
}

static int best_rank_for(const struct item_group *group, const struct takers *takers,
                         enum presence presence) {
    size_t others[STANDINGS];
    int best = INT_MAX;
    memcpy(others, takers->counts[presence], sizeof others);
    for (size_t i = 0; i < group->items->count; i++) {
        const struct taker *taker = group->items->failures[i].taker;
        if (taker->presence > presence)
            continue;
        others[taker->standing]--;
        best = MIN(best, rank_for(group, taker->standing, true));
    }
    for (int standing = 0; standing < STANDINGS; standing++)
        if (others[standing])
            best = MIN(best, rank_for(group, standing, false));
    return best;
}

static size_t count_living_failers(const struct item_group *group) {
    size_t count = 0;
    for (size_t i = 0; i < group->items->count; i++)
        count += !group->items->failures[i].taker->is_gone;
    return count;
}

/* Just after the first taker has come, more are expected. So if the broken ones happen to start
 * first, an item that two of them have failed keeps its last attempt for a good one. */
static void rank_takers(struct queue *queue) {
    takers_count(&queue->takers, clock_ms());
    for (struct item_group *group = queue->failed.groups; group; group = group->hh.next) {
        size_t failers = count_living_failers(group);
        int *best = group->best_rank;
        group->needs_record = group->is_last_attempt && failers;
        best[PRESENCE_ACTIVE] = best_rank_for(group, &queue->takers, PRESENCE_ACTIVE);
        best[PRESENCE_EXPECTED] = best_rank_for(group, &queue->takers, PRESENCE_EXPECTED);
        if (queue->takers.is_starting && group->is_last_attempt && failers > 1)
            best[PRESENCE_EXPECTED] = MIN(best[PRESENCE_EXPECTED], STANDING_FIRST_RUN);
    }
}

/* What one request may have. */
struct item_choice {
    struct item *item; /* a failed item, or NULL */
    bool may_take_new;
    int64_t wait_ms; /* how soon to ask again, if it may have nothing */
};

/* A take with a timeout of 0 gives way only to active takers, unless the attempt is the last. */
static void consider_item(struct item_choice *choice, const struct item_history *history,
                          const struct taker *taker, union queue_fields fields) {
    const struct item_group *group = history->group;
    const struct item_failure *failure = history_find(history, taker);
    bool is_urgent = fields.take.timing == TAKE_AT_ONCE && !group->is_last_attempt;
    if (rank_for(group, taker->standing, failure) >
        group->best_rank[is_urgent ? PRESENCE_ACTIVE : PRESENCE_EXPECTED])
        return;
    int64_t waited_ms = failure ? (clock_ns() - failure->time_ns) / MILLISECOND_NS : INT64_MAX;
    if (waited_ms >= fields.take.retry_delay_ms)
        choice->item = history->item;
    else
        choice->wait_ms = MIN(choice->wait_ms, fields.take.retry_delay_ms - waited_ms);
}

static bool must_rest(const struct takers *takers, const struct taker *taker) {
    if (taker->standing != STANDING_RESTED)
        return false;
    for (int standing = 0; standing < STANDING_RESTED; standing++)
        if (takers->counts[PRESENCE_EXPECTED][standing])
            return true;
    return false;
}

static bool has_too_many_awaiting(const struct queue *queue, const struct taker *taker) {
    size_t limit = taker->rest_ms ? 1 : MAX_AWAITING_ITEMS;
    if (taker->failures < (int64_t)limit)
        return false;
    size_t awaiting = 0;
    for (const struct item_group *group = queue->failed.groups; group; group = group->hh.next)
        if (group->best_rank[PRESENCE_EXPECTED] < RANK_FAILED_IT &&
            history_find(group->items, taker))
            awaiting += group->count;
    return awaiting >= limit;
}

/* The head of the queue comes first, then the oldest item of any group, and then a new item.
 *
 * At the start, a taker with too many items awaiting gets no failed item either. Otherwise two
 * broken ones could leave only last attempts, on which the others could not safely be tried. */
static struct item_choice choose_item(const struct queue *queue, const struct taker *taker,
                                      const struct message *request) {
    union queue_fields fields = queue_fields_of(request);
    bool has_new = queue->length > queue->failed.count || !queue->length;
    struct item_choice choice = {.wait_ms = RECHECK_MS};
    if (queue->takers.is_starting && has_too_many_awaiting(queue, taker))
        return choice;
    choice.may_take_new =
        has_new && !must_rest(&queue->takers, taker) && !has_too_many_awaiting(queue, taker);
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
    rank_takers(queue);
    for (struct message *request = object->wait_queues[wait_queue], *next = NULL; request;
         request = next) {
        next = request->next;
        struct taker *taker = taker_of(queue, request);
        if (taker && taker->awaits_notice) {
            taker->awaits_notice = false;
            queue->takers.notices--;
            advise(core, object, wait_queue, request, 0, taker->blamed);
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
    const struct taker *taker = taker_of(queue, request);
    if (!taker)
        return false;
    struct item_choice choice = choose_item(queue, taker, request);
    if (choice.item)
        queue_bring_forward(queue, choice.item);
    return choice.item || (choice.may_take_new && queue_bring_new_forward(queue));
}
