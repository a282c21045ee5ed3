/* The public calls that create, take from, close and bind a channel. Each sends a request to the
 * channel's owner, where queue.c or custom.c answers it.
 *
 * rchan_put is in runtime/calls/put_fetch_wait.c, with rchan_fetch, rchan_wait and rchan_isready,
 * because those four also work on futures. */
#include "channels/channel.h"

#include <rchan/journal.h>
#include <rchan/object.h>
#include <rchan/process.h>

#include <sys/param.h>

static rchan_status create(rchan_channel **out, int owner, size_t capacity, const char *type,
                           bool gets_notices) {
    struct pattern pattern;
    RCHAN_AUTO rchan_value *letters = NULL;
    void *channel = NULL;
    if (!out)
        return fail_null("out");
    TRY(channel_type_parse(&pattern, type));
    TRY(rchan_pack(&letters, pattern.letters));
    struct message request = {.text = QUEUE_KIND,
                              .value = letters,
                              QUEUE_FIELDS(.create = {(int64_t)capacity, gets_notices})};
    TRY(proxy_create(&channel, RCHAN_KIND_CHANNEL, owner, request));
    *out = channel;
    return RCHAN_OK;
}

rchan_status rchan_channel_new(rchan_channel **out, int owner, size_t capacity, const char *type) {
    return create(out, owner, capacity, type, false);
}

rchan_status rchan_notices(rchan_channel **out) {
    return create(out, rchan_myid(), RCHAN_UNBOUNDED, "text,int,text", true);
}

rchan_status rchan_set_capacity(rchan_channel *channel, size_t capacity) {
    struct message resize = {.code = QUEUE_CAPACITY, QUEUE_FIELDS(.resize = {(int64_t)capacity})};
    return channel_command(channel, resize);
}

static rchan_status ask_owner(rchan_channel *channel, int operation, int64_t *answer) {
    MESSAGE_AUTO struct message *reply = NULL;
    TRY(channel_request(channel, (struct message){.code = operation}, RCHAN_FOREVER, NEVER_WAITS,
                        &reply));
    *answer = queue_fields_of(reply).answer.number;
    return RCHAN_OK;
}

rchan_status rchan_channel_length(rchan_channel *channel, size_t *out) {
    int64_t length = 0;
    if (!out)
        return fail_null("out");
    TRY(ask_owner(channel, QUEUE_LENGTH, &length));
    *out = (size_t)length;
    return RCHAN_OK;
}

rchan_status rchan_channel_is_closed(rchan_channel *channel, bool *out) {
    int64_t is_closed = 0;
    if (!out)
        return fail_null("out");
    TRY(ask_owner(channel, QUEUE_IS_CLOSED, &is_closed));
    *out = is_closed;
    return RCHAN_OK;
}

/* Checks the handle, and then works as flush_own_puts_to does. */
static rchan_status check_and_flush(rchan_channel *channel, int *timeout_ms) {
    TRY(channel_check(channel));
    return flush_own_puts_to(channel, timeout_ms);
}

/* Taking. */

/* Returns the item, or NULL if the take needs a request. */
static rchan_value *try_own_take(rchan_channel *channel, int timeout_ms, const char *pattern) {
    struct core *core = NULL;
    struct object *object = proxy_lock_own(&core, channel, timeout_ms);
    if (!object)
        return NULL;
    rchan_value *item = queue_try_take(core, object, pattern);
    owner_send_and_unlock(core);
    return item;
}

/* The owner checks the item against the OUTS, so that an item of the wrong type is not lost. */
rchan_status rchan_take_outs(rchan_channel *channel, int timeout_ms, const rchan_out *outs,
                             size_t count) {
    struct pattern pattern;
    MESSAGE_AUTO struct message *reply = NULL;
    TRY(pattern_of_outs(&pattern, outs, count));
    TRY(channel_check(channel));
    RCHAN_AUTO rchan_value *item = try_own_take(channel, timeout_ms, pattern.letters);
    if (item)
        return rchan_unpack_outs(item, outs, count);
    struct message take = {.code = QUEUE_TAKE, .text = pattern.letters, QUEUE_FIELDS(.take = {1})};
    TRY(proxy_request(channel, take, timeout_ms, TIMEOUT_BY_OWNER, &reply));
    return rchan_unpack_outs(reply->value, outs, count);
}

rchan_status rchan_take_many(rchan_channel *channel, rchan_value **out, size_t capacity,
                             int timeout_ms, size_t *moved) {
    if (!moved || (capacity && !out))
        return fail_null(moved ? "out" : "moved");
    MESSAGE_AUTO struct message *reply = NULL;
    struct message take = {.code = QUEUE_TAKE, QUEUE_FIELDS(.take = {(int64_t)capacity})};
    TRY(channel_check(channel));
    if (capacity)
        TRY(proxy_request(channel, take, timeout_ms, TIMEOUT_BY_OWNER, &reply));
    *moved = reply ? reply->value_count : 0;
    for (size_t i = 0; reply && i < reply->value_count; i++) {
        out[i] = reply->values[i];
        reply->values[i] = NULL;
    }
    return RCHAN_OK;
}

/* Putting a batch. Values for which the channel has no room are sent in vain, so a batch is sent in
 * parts that double in length, until the owner stores less than a whole part. Only the first part
 * may wait. */

enum { MIN_PART = 256, MAX_EXTRA_BYTES = 64 << 10 };

/* How many values this thread's previous batch stored. */
static _Thread_local size_t last_stored;

/* The channel probably has as much room as last time. So the first part is longer by that many
 * values, for as long as they are small and hold no handles. */
static size_t first_part_length(rchan_value *const *values, size_t count) {
    size_t length = MIN_PART;
    for (size_t extra_bytes = 0; length < MIN(count, MIN_PART + last_stored); length++) {
        extra_bytes += values[length]->size;
        if (values[length]->attachment_count || extra_bytes > MAX_EXTRA_BYTES)
            break;
    }
    return length;
}

static rchan_status check_batch(rchan_value *const *values, size_t count) {
    if (count && !values)
        return fail_null("values");
    for (size_t i = 0; i < count; i++)
        if (!has_type(values[i], HANDLE_VALUE))
            return rchan_fail_with(RCHAN_INVALID, "value %zu of the batch is not a value", i);
    return RCHAN_OK;
}

/* The values are inputs unless `left_out` is NULL. */
static rchan_status put_batch(rchan_channel *channel, rchan_value *const *values, size_t count,
                              int timeout_ms, size_t *moved, size_t *left_out) {
    TRY(moved ? check_batch(values, count) : fail_null("moved"));
    struct saved_error saved;
    error_save(&saved);
    rchan_status status = check_and_flush(channel, &timeout_ms);
    size_t stored = 0;
    for (size_t sent = 0; !status && stored == sent && stored < count;) {
        size_t length = stored ? MIN_PART + stored : first_part_length(values, count);
        MESSAGE_AUTO struct message *reply = NULL;
        struct message put = {.code = OPERATION_PUT,
                              .values = (rchan_value **)values + stored,
                              .value_count = MIN(length, count - stored),
                              QUEUE_FIELDS(.inputs = {.are_inputs = left_out != NULL})};
        status = proxy_request(channel, put, stored ? 0 : timeout_ms, TIMEOUT_BY_OWNER, &reply);
        sent += put.value_count;
        stored += status ? 0 : reply->put.stored;
        if (!status && left_out)
            *left_out += queue_fields_of(reply).inputs.left_out;
    }
    last_stored = stored;
    if (status && !stored)
        return status;
    *moved = stored;
    return error_restore(&saved, RCHAN_OK);
}

rchan_status rchan_put_many(rchan_channel *channel, rchan_value *const *values, size_t count,
                            int timeout_ms, size_t *moved) {
    return put_batch(channel, values, count, timeout_ms, moved, NULL);
}

rchan_status rchan_put_inputs(rchan_channel *channel, rchan_value *const *values, size_t count,
                              int timeout_ms, size_t *moved, size_t *added) {
    size_t left_out = 0;
    TRY(put_batch(channel, values, count, timeout_ms, moved, &left_out));
    if (added)
        *added = *moved - left_out;
    return RCHAN_OK;
}

rchan_status rchan_put_back(rchan_channel *channel, rchan_value *const *values, size_t count) {
    TRY(check_batch(values, count));
    struct message put = {
        .code = QUEUE_PUT_BACK, .values = (rchan_value **)values, .value_count = count};
    return count ? channel_command(channel, put) : channel_check(channel);
}

/* Closing and binding. */

static rchan_status close_with(rchan_channel *channel, rchan_status status, const char *error) {
    struct message close = {.code = QUEUE_CLOSE, .text = error, QUEUE_FIELDS(.close = {status})};
    return channel_command(channel, close);
}

/* The channel is closed even if a pipelined item was refused, or its takers would wait for ever.
 * But they must not take a prefix for the whole, so it is closed with that failure. A close with an
 * error does not wait for other threads' items, so that a taker can use it to stop those threads.
 */
static rchan_status flush_and_close(rchan_channel *channel, rchan_status status,
                                    const char *error) {
    TRY(channel_check(channel));
    struct saved_error given;
    snprintf(given.message, sizeof given.message, "%s", error ? error : "");
    rchan_status flushed =
        error ? flush_own_puts_to(channel, &(int){RCHAN_FOREVER}) : flush_all_puts_to(channel);
    if (!flushed)
        return close_with(channel, status, error);
    PRESERVE_ERROR();
    close_with(channel, RCHAN_FAILED, error ? given.message : preserved.message);
    return flushed;
}

rchan_status rchan_close(rchan_channel *channel, const char *error) {
    if (!error)
        return flush_and_close(channel, RCHAN_CLOSED, NULL);
    return flush_and_close(channel, RCHAN_FAILED,
                           *error ? error : "the channel was closed with an error");
}

/* Adds a call's future to a QUEUE_BIND. A future that has been fetched has no owner to wait on: its
 * call has ended, so it is left out, and closes the channel now if it failed. Another thread may
 * fetch the future at any time, so that is tested only after the future has been packed. */
static rchan_status add_call(struct message *bind, rchan_channel *channel, rchan_future *call) {
    RCHAN_AUTO rchan_value *packed = NULL;
    if (!has_type(call, HANDLE_FUTURE_PROXY))
        return rchan_fail_with(RCHAN_INVALID, "a call to bind is not a future");
    TRY(rchan_pack(&packed, call));
    if (rchan_owner(call)) {
        bind->values[bind->value_count++] = retained(packed);
        return RCHAN_OK;
    }
    return rchan_wait(call, 0) ? close_with(channel, RCHAN_FAILED, rchan_error()) : RCHAN_OK;
}

rchan_status rchan_bind(rchan_channel *channel, rchan_future *const *calls, size_t count) {
    if (!count || !calls)
        return rchan_fail_with(RCHAN_INVALID, "there are no calls to bind");
    TRY(check_and_flush(channel, &(int){RCHAN_FOREVER}));
    struct saved_error saved;
    error_save(&saved);
    struct message bind = {.code = QUEUE_BIND,
                           .values = calloc(count, sizeof(rchan_value *)),
                           QUEUE_FIELDS(.bind = {OPERATION_WAIT})};
    rchan_status status = bind.values ? RCHAN_OK : fail_memory();
    for (size_t i = 0; !status && i < count; i++)
        status = add_call(&bind, channel, calls[i]);
    if (!status)
        status = channel_command(channel, bind);
    for (size_t i = 0; i < bind.value_count; i++)
        rchan_release(bind.values[i]);
    free(bind.values);
    return error_restore(&saved, status);
}

rchan_status rchan_close_after(rchan_channel *channel, rchan_channel *source) {
    RCHAN_AUTO rchan_value *packed = NULL;
    TRY(channel_check(source));
    TRY(check_and_flush(channel, &(int){RCHAN_FOREVER}));
    struct object_id ids[] = {proxy_id(channel), proxy_id(source)};
    if (!memcmp(&ids[0], &ids[1], sizeof *ids))
        return rchan_fail_with(RCHAN_INVALID, "a channel cannot close after itself");
    TRY(rchan_pack(&packed, source));
    struct message bind = {
        .code = QUEUE_BIND, .value = packed, QUEUE_FIELDS(.bind = {QUEUE_AWAIT_END})};
    return channel_command(channel, bind);
}
