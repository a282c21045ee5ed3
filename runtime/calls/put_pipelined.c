/* rchan_put_pipelined and rchan_flush, and the flushes that other calls make first. These are the
 * calls that wait. core/pipeline.h tells the life of a pipeline.
 *
 * A refusal stays in its pipeline, and fails every later put and flush, until the pipeline's own
 * thread calls rchan_flush. There is one exception, so that a producer which stops at RCHAN_CLOSED
 * can still return successfully: see must_give_refusal.
 *
 * The core's lock guards every pipeline and putter. */
#include "runtime/calls/calls.h"

#include "runtime/core/pipeline.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/fork.h"
#include "runtime/driver/trace.h"

#include <inttypes.h>

/* How long a process that is leaving waits for room for its items. */
enum { LAST_PUTS_MS = 2000 };

static _Thread_local struct {
    struct putter putter;
    bool has_put; /* since its last putter_finish; only this thread uses it, so it needs no lock */
} own;

static pthread_key_t at_thread_end; /* its destructor flushes what the thread has put */

/* Waiting. These need the core's lock held, and release it while they wait. */

/* Returns false at the deadline, or once this thread's call is cancelled. */
static bool await_answer(struct pipeline *pipeline, int64_t deadline) {
    struct waiter waiter = {0};
    struct pending_request pending;
    struct pipeline_watcher watcher = {&pending.request};
    waiter_watch(&waiter, &pending, pipeline->channel);
    LL_PREPEND(pipeline->watchers, &watcher);
    bool was_answered = waiter_wait(&waiter, deadline, true);
    if (!was_answered) /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is listed. */
        LL_DELETE(pipeline->watchers, &watcher);
    return was_answered;
}

/* Makes a round trip to the owner, which by then has answered each batch that it has room for. */
static void await_owner(struct core *core, const struct pipeline *pipeline) {
    PRESERVE_ERROR();
    struct message request = pipeline_request(pipeline, OPERATION_HOLDERS);
    request_and_unlock(core, &request, 0, NEVER_WAITS, NULL);
    core_lock(core);
}

static rchan_status fail_unfinished(int64_t items) {
    bool is_cancelled = rchan_cancelled();
    return rchan_fail_with(
        is_cancelled ? RCHAN_CANCELLED : RCHAN_TIMEOUT,
        "the wait %s before the channel had confirmed the last %" PRId64 " pipelined %s",
        is_cancelled ? "was cancelled" : "timed out", items, items == 1 ? "item" : "items");
}

/* Waits until the owner has stored the items put so far, or has refused one and answered for the
 * others. A flush with a timeout of 0 thus succeeds whenever a put with that timeout would have.
 * The caller holds a count on the pipeline. */
static rchan_status await_stored(struct core *core, struct pipeline *pipeline, int64_t deadline) {
    int64_t count = pipeline->put;
    bool has_given_up = false;
    if (pipeline->use)
        pipelines_send(core, pipeline->use);
    while (pipeline->batches && (pipeline->refusal || pipeline->stored < count)) {
        if (has_given_up)
            return fail_unfinished(pipeline->put - pipeline->stored);
        has_given_up = !deadline_remaining_ms(deadline) || !await_answer(pipeline, deadline);
        if (has_given_up)
            await_owner(core, pipeline);
    }
    return RCHAN_OK;
}

/* Returns whether the refusal says that the channel has ended, and not just that it has refused one
 * item. */
static bool channel_has_ended(const struct pipeline *pipeline) {
    rchan_status refusal = pipeline->refusal;
    return refusal == RCHAN_CLOSED || refusal == RCHAN_FAILED || refusal == RCHAN_DIED;
}

static rchan_status hear_refusal(struct pipeline *pipeline) {
    if (!pipeline->refusal)
        return RCHAN_OK;
    bool is_repeated = pipeline->heard == HEARD_BY_PUTTER;
    if (!is_repeated)
        pipeline->heard = pipeline->putter == &own.putter ? HEARD_BY_PUTTER : HEARD_BY_OTHER;
    error_set(pipeline->refusal, pipeline->error);
    return rchan_fail_with(
        pipeline->refusal, "%s%s; %" PRId64 " pipelined %s stored before that",
        is_repeated ? "an earlier refusal stands until its thread flushes the channel: " : "",
        rchan_error(), pipeline->stored, pipeline->stored == 1 ? "item was" : "items were");
}

/* Once a thread has been told that its channel has ended, only a strict flush tells it again. That
 * is rchan_flush, or the finishing of a lease, whose results would otherwise be lost. */
static bool must_give_refusal(const struct pipeline *pipeline, bool is_strict) {
    bool is_own = pipeline->putter == &own.putter;
    bool is_news = pipeline->heard < (is_own ? HEARD_BY_PUTTER : HEARD_BY_OTHER);
    return pipeline->refusal && (is_strict || is_news || !channel_has_ended(pipeline));
}

static rchan_status flush_pipeline(struct core *core, struct pipeline *pipeline, bool is_strict,
                                   int64_t deadline) {
    RCHAN_AUTO const struct pipeline *kept = retained(pipeline);
    TRY(await_stored(core, pipeline, deadline));
    if (!must_give_refusal(kept, is_strict))
        return RCHAN_OK;
    rchan_status status = hear_refusal(pipeline);
    if (pipeline->use)
        references_delete_if_unused(core, pipeline->use);
    return status;
}

/* Which pipelines to flush. A `channel` or a `putter` that is NULL matches any. */
struct selection {
    const struct use *channel;
    const struct putter *putter;
    bool is_strict;
    bool skips_own_channels;
    int64_t after, last; /* next_to_flush keeps the range of their numbers here */
};

/* Pipelines start and end during each wait, so the search starts again after it. It leaves out
 * those that started after the first search, so that busy threads cannot keep a flush from ending.
 */
static struct pipeline *next_to_flush(const struct core *core, struct selection *selection) {
    const struct use *channel = selection->channel;
    if (!selection->last)
        selection->last = core->last_pipeline;
    for (struct pipeline *it = channel ? channel->pipelines : core->pipelines;
         it && it->number <= selection->last; it = channel ? it->sibling : it->next) {
        if (it->number > selection->after &&
            (it->batches || must_give_refusal(it, selection->is_strict)) &&
            !(selection->skips_own_channels && it->channel.owner == core->id) &&
            (!selection->putter || it->putter == selection->putter)) {
            selection->after = it->number;
            return it;
        }
    }
    return NULL;
}

/* Returns the refusal of one of this thread's pipelines that has ended, and forgets it. Unless
 * `channel` is NULL, it must have been a pipeline to that channel. */
static rchan_status hear_ended(const struct use *channel) {
    struct putter before = own.putter;
    if (channel && memcmp(&channel->id, &before.unheard_channel, sizeof channel->id) != 0)
        return RCHAN_OK;
    RCHAN_AUTO const char *error = before.unheard_error;
    own.putter = (struct putter){0};
    return error_set(before.unheard, error);
}

/* Returns the first failure, but goes on after it, so that the other pipelines lose no items. */
static rchan_status flush_each(struct core *core, struct selection selection, int64_t deadline) {
    rchan_status first_failure = RCHAN_OK;
    struct saved_error first_error;
    for (struct pipeline *pipeline = NULL; (pipeline = next_to_flush(core, &selection));) {
        rchan_status status = flush_pipeline(core, pipeline, selection.is_strict, deadline);
        if (status && !first_failure) {
            first_failure = status;
            error_save(&first_error);
        }
    }
    if (first_failure == RCHAN_TIMEOUT || first_failure == RCHAN_CANCELLED)
        return error_set(first_failure, first_error.message);
    rchan_status ended = hear_ended(selection.channel);
    return first_failure ? error_set(first_failure, first_error.message) : ended;
}

/* Putting. */

/* Sends a request of this thread's pipeline, and waits for the reply. A failure counts as a
 * refusal, unless the wait was only cancelled. */
static rchan_status ask_owner(struct core *core, struct pipeline *pipeline, struct message request,
                              enum timeout_policy policy, struct message **reply) {
    rchan_status status = request_and_unlock(core, &request, RCHAN_FOREVER, policy, reply);
    core_lock(core);
    if (!status || status == RCHAN_CANCELLED)
        return status;
    RCHAN_AUTO const char *error = text_copy(rchan_error());
    pipeline_refuse(pipeline, pipeline->sent, status, error);
    return hear_refusal(pipeline);
}

static rchan_status open_pipeline(struct core *core, struct use *channel, struct pipeline **out) {
    MESSAGE_AUTO struct message *reply = NULL;
    bool is_watched = !pthread_setspecific(at_thread_end, &own);
    struct pipeline *pipeline = *out = is_watched ? pipeline_new(core, channel, &own.putter) : NULL;
    if (!pipeline)
        return fail_memory();
    own.has_put = true;
    TRY(ask_owner(core, pipeline, pipeline_request(pipeline, OPERATION_WINDOW), NEVER_WAITS,
                  &reply));
    pipeline->window = reply->put.window;
    return RCHAN_OK;
}

static rchan_status put_and_wait(struct core *core, struct pipeline *pipeline, rchan_value *item) {
    MESSAGE_AUTO struct message *reply = NULL;
    struct message put = pipeline_request(pipeline, OPERATION_PUT);
    put.value = item;
    TRY(ask_owner(core, pipeline, put, TIMEOUT_BY_OWNER, &reply));
    pipeline_count_stored(pipeline, reply);
    return RCHAN_OK;
}

/* A refusal is returned only when every batch has been answered, so that its count is final. */
static rchan_status put(struct core *core, struct use *channel, rchan_value *item) {
    struct pipeline *pipeline = pipeline_find(channel, &own.putter);
    if (!pipeline) {
        TRY(hear_ended(channel));
        TRY(open_pipeline(core, channel, &pipeline));
    }
    while (pipeline->batches && (pipeline->refusal || !pipeline_has_room(pipeline)))
        if (!await_answer(pipeline, DEADLINE_NEVER))
            return cancel_check();
    TRY(hear_refusal(pipeline));
    if (pipeline->window <= 0)
        return put_and_wait(core, pipeline, item);
    if (trace_is_on || !pipeline_put_directly(core, pipeline, item))
        pipeline_put(core, pipeline, item);
    return RCHAN_OK;
}

/* The public calls. */

static rchan_status lock_for_channel(struct core **core, const rchan_channel *channel) {
    TRY(handle_check(channel, RCHAN_KIND_CHANNEL, "the channel"));
    return driver_lock_running(core);
}

static struct use *use_of(const void *channel) { return ((const struct reference *)channel)->use; }

static rchan_status unlock_with(struct core *core, rchan_status status) {
    core_send_and_unlock(core);
    return status;
}

rchan_status rchan_put_pipelined_items(rchan_channel *channel, const rchan_item *items,
                                       size_t count) {
    RCHAN_AUTO rchan_value *item = NULL;
    struct core *core = NULL;
    TRY(rchan_pack_items(&item, items, count));
    cancel_poll();
    TRY(cancel_check());
    TRY(lock_for_channel(&core, channel));
    return unlock_with(core, put(core, use_of(channel), item));
}

static rchan_status flush_and_resume(struct core *core, const struct use *channel,
                                     int64_t deadline) {
    struct pipeline *pipeline = pipeline_find(channel, &own.putter);
    if (pipeline)
        TRY(await_stored(core, pipeline, deadline));
    if (!pipeline || !pipeline->refusal)
        return flush_each(core, (struct selection){.channel = channel, .is_strict = true},
                          deadline);
    rchan_status status = hear_refusal(pipeline);
    pipeline_resume(pipeline);
    return status;
}

rchan_status rchan_flush(rchan_channel *channel, int timeout_ms) {
    struct core *core = NULL;
    TRY(lock_for_channel(&core, channel));
    return unlock_with(core, flush_and_resume(core, use_of(channel), deadline_after(timeout_ms)));
}

rchan_status rchan_pipelined_stored(rchan_channel *channel, uint64_t *out) {
    struct core *core = NULL;
    TRY(out ? lock_for_channel(&core, channel) : fail_null("out"));
    const struct pipeline *pipeline = pipeline_find(use_of(channel), &own.putter);
    *out = pipeline ? pipeline->stored : 0;
    return unlock_with(core, RCHAN_OK);
}

/* The flushes that other calls make. */

static rchan_status lock_and_flush(struct selection selection, int64_t deadline) {
    struct core *core = NULL;
    TRY(driver_lock_running(&core));
    return unlock_with(core, flush_each(core, selection, deadline));
}

rchan_status flush_own_puts_to(const void *target, int *timeout_ms) {
    if (!own.has_put)
        return RCHAN_OK;
    int64_t deadline = deadline_after(*timeout_ms);
    TRY(lock_and_flush((struct selection){use_of(target), &own.putter}, deadline));
    *timeout_ms = deadline_remaining_ms(deadline);
    return RCHAN_OK;
}

rchan_status flush_all_puts_to(const void *channel) {
    return lock_and_flush((struct selection){.channel = use_of(channel)}, DEADLINE_NEVER);
}

rchan_status flush_own_puts(void) {
    if (!own.has_put)
        return RCHAN_OK;
    return lock_and_flush((struct selection){.putter = &own.putter, .is_strict = true},
                          DEADLINE_NEVER);
}

bool has_pipelined_puts(void) { return own.has_put; }

static void finish_and_unlock(struct core *core) {
    own.has_put = false;
    putter_finish(core, &own.putter);
    core_send_and_unlock(core);
}

rchan_status flush_and_finish(void) {
    struct core *core = driver_lock();
    rchan_status status =
        flush_each(core, (struct selection){.putter = &own.putter}, DEADLINE_NEVER);
    finish_and_unlock(core);
    return status;
}

/* A thread that ends can tell nobody of a refusal, so it leaves that for another to hear. */
static void flush_ending_thread(void *unused) {
    (void)unused;
    PRESERVE_ERROR();
    if (!own.has_put)
        return;
    struct core *core = driver_lock();
    struct selection selection = {.putter = &own.putter};
    struct pipeline *pipeline = NULL;
    while (!fork_is_child() && (pipeline = next_to_flush(core, &selection))) {
        RCHAN_AUTO struct pipeline *kept = retained(pipeline);
        await_stored(core, kept, DEADLINE_NEVER);
        if (!channel_has_ended(kept))
            kept->heard = HEARD_BY_NOBODY;
    }
    finish_and_unlock(core);
}

void rchan_pipelined_end(void) {
    if (threadpool_is_own(NULL))
        flush_ending_thread(NULL);
}

__attribute__((constructor)) static void make_key(void) {
    pthread_key_create(&at_thread_end, flush_ending_thread);
}

/* The halt that follows refuses all that is left. Neither a second call nor the release of a
 * channel may report that as a further failure. */
rchan_status flush_before_leaving(bool waits_for_others) {
    static atomic_bool has_flushed;
    if (!driver_has_started() || atomic_exchange(&has_flushed, true))
        return RCHAN_OK;
    struct core *core = driver_lock();
    struct selection remote = {.skips_own_channels = true};
    for (struct pipeline *it = NULL; waits_for_others && (it = next_to_flush(core, &remote));) {
        RCHAN_AUTO struct pipeline *kept = retained(it);
        PRESERVE_ERROR();
        await_stored(core, kept, DEADLINE_NEVER);
    }
    rchan_status status = flush_each(core, (struct selection){0}, deadline_after(LAST_PUTS_MS));
    for (struct pipeline *it = core->pipelines; status && it; it = it->next)
        if (it->batches)
            it->heard = HEARD_BY_OTHER;
    return unlock_with(core, status);
}
