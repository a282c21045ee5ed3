/* rchan_wait_any. It sends each future's owner an OPERATION_WAIT, sleeps until one is answered, and
 * cancels the others.
 *
 * A loop that drains n futures must not send n messages for each of them. Two things prevent that.
 * Every answer is remembered in its future's handle, so later calls need no message for that
 * future. And among many futures, those that follow the last one given are asked first, because
 * calls tend to end in the order in which they were made. The rest are asked only after a pause,
 * which is about as long as asking them would take. */
#include "runtime/calls/calls.h"

#include "runtime/driver/driver.h"

#include <sys/param.h>

enum {
    ASKED_FIRST = 64,
    WAITS_PER_MS = 256, /* roughly how many can be sent, cancelled and answered in that time */
    /* An owner always gets this long to answer. Otherwise a timeout of 0 could never find a remote
     * future ready. */
    SHORTEST_SEARCH_MS = 500,
};

struct future_wait {
    struct pending_request pending;
    rchan_future *future;
    struct object_id id;
};

struct search {
    rchan_future *const *futures;
    size_t count, start;
    size_t remaining; /* the entries that are not NULL */
    size_t visited;   /* the entries, from `start` on, that have been asked or skipped */

    struct waiter waiter;
    struct future_wait *waits;
    size_t asked, answered;
    bool has_found, lacks_memory;
};

/* Each search of a thread starts where its last one ended, so that no entry is starved. */
static _Thread_local size_t next_start;

static size_t index_at(const struct search *search, size_t step) {
    size_t index = search->start + step;
    return index < search->count ? index : index - search->count;
}

/* Looks for a future that is known to be ready. If there is none, it leaves *which alone, and has
 * counted the remaining entries. */
static rchan_status find_known(struct search *search, size_t *which) {
    search->remaining = 0;
    for (size_t step = 0; step < search->count; step++) {
        size_t index = index_at(search, step);
        const rchan_future *future = search->futures[index];
        if (!future)
            continue;
        if (handle_type(future) != HANDLE_FUTURE_PROXY)
            return rchan_fail_with(RCHAN_INVALID, "entry %zu is not a future", index);
        if (future_proxy_is_known_ready(future)) {
            search->has_found = true;
            next_start += step + 1;
            *which = index;
            return RCHAN_OK;
        }
        search->remaining++;
    }
    return RCHAN_OK;
}

/* Asks further owners, until `total` have been asked. Call it without the core's lock, which it
 * returns held. */
static struct core *ask_and_lock(struct search *search, size_t total) {
    size_t first = search->asked;
    while (search->asked < total && search->visited < search->count) {
        rchan_future *future = search->futures[index_at(search, search->visited++)];
        if (!future)
            continue;
        STATE_AUTO struct future_state state = future_proxy_read(future);
        if (state.reference) {
            search->waits[search->asked++] =
                (struct future_wait){.future = future, .id = state.reference->id};
        } else { /* Another thread has just fetched it. */
            future_proxy_mark_ready(future);
            search->has_found = true;
        }
    }
    struct core *core = driver_lock();
    for (struct future_wait *wait = search->waits + first; wait < search->waits + search->asked;
         wait++)
        waiter_start_request(&search->waiter, &wait->pending,
                             &(struct message){MESSAGE_OPERATE, .code = OPERATION_WAIT,
                                               .object = wait->id, .to = wait->id.owner});
    return core;
}

/* A request that failed makes its future ready too, because a fetch would fail in the same way. */
static void note_answer(struct search *search, const struct future_wait *wait) {
    search->answered++;
    if (wait->pending.request.status == RCHAN_NO_MEMORY) {
        search->lacks_memory = true;
    } else if (wait->pending.request.status != RCHAN_TIMEOUT) {
        future_proxy_mark_ready(wait->future);
        search->has_found = true;
    }
}

/* With the core's lock held: waits for an answer, and notes all that have come. Returns false if
 * none came. */
static bool await_answers(struct search *search, int64_t deadline, bool cancellable) {
    struct pending_request *first = waiter_wait(&search->waiter, deadline, cancellable);
    if (!first)
        return false;
    note_answer(search, (struct future_wait *)first);
    for (struct pending_request *more = search->waiter.answered; more; more = more->next)
        note_answer(search, (struct future_wait *)more);
    search->waiter.answered = NULL;
    search->waiter.has_answer = false;
    return true;
}

static bool is_over(const struct search *search) {
    return search->has_found || search->lacks_memory || rchan_cancelled();
}

/* With the core's lock held: cancels the waits, and collects the answers that are on their way. It
 * waits `grace_ms` for a first ready future. Further ones only save later calls from asking again,
 * so it waits for those about as long as asking took. */
static void collect_answers(struct search *search, int grace_ms, bool cancellable) {
    int worthwhile_ms = (int)(search->asked / WAITS_PER_MS);
    if (search->has_found ? !worthwhile_ms : !grace_ms)
        return;
    for (size_t i = 0; i < search->asked; i++)
        request_cancel(driver_core(), &search->waits[i].pending.request);
    int64_t grace = deadline_after(grace_ms);
    int64_t worthwhile = deadline_after(worthwhile_ms);
    while (search->answered < search->asked &&
           await_answers(search, search->has_found ? worthwhile : grace, cancellable))
        continue;
}

static void ask_owners(struct search *search, int timeout_ms) {
    int64_t deadline = deadline_after(timeout_ms);
    int pause_ms = timeout_ms ? (int)(search->remaining / WAITS_PER_MS) : 0;
    struct core *core = ask_and_lock(search, pause_ms ? ASKED_FIRST : search->remaining);
    if (pause_ms && !search->has_found)
        await_answers(search, MIN(deadline, deadline_after(pause_ms)), true);
    if (pause_ms && !is_over(search)) {
        core_unlock(core);
        core = ask_and_lock(search, search->remaining);
    }
    if (timeout_ms && !is_over(search))
        await_answers(search, deadline, true);
    collect_answers(search, timeout_ms < 0 ? 0 : MAX(SHORTEST_SEARCH_MS - timeout_ms, 0),
                    timeout_ms);
    for (size_t i = 0; i < search->asked; i++) {
        request_abandon(core, &search->waits[i].pending.request);
        request_clear(&search->waits[i].pending.request);
    }
    core_send_and_unlock(core);
}

rchan_status rchan_wait_any(rchan_future *const *futures, size_t count, int timeout_ms,
                            size_t *which) {
    if (!which || (count && !futures))
        return fail_null(which ? "the array of futures" : "which");
    if (timeout_ms) {
        cancel_poll();
        TRY(cancel_check());
    }
    struct search search = {futures, count, .start = count ? next_start % count : 0};
    TRY(find_known(&search, which));
    if (search.has_found)
        return RCHAN_OK;
    if (!search.remaining)
        return rchan_fail_with(RCHAN_CLOSED, "no future is left to wait for");

    struct core *core = NULL;
    TRY(driver_lock_running(&core));
    core_unlock(core);
    search.waits = reallocarray(NULL, search.remaining, sizeof *search.waits);
    if (!search.waits)
        return fail_memory();
    ask_owners(&search, timeout_ms);
    free(search.waits);
    if (search.has_found)
        return find_known(&search, which);
    if (search.lacks_memory)
        return fail_memory();
    if (timeout_ms)
        TRY(cancel_check());
    return rchan_fail_with(RCHAN_TIMEOUT, "the wait timed out");
}
