#include "channels/channel.h"

#include "runtime/base/error.h"
#include "runtime/calls/put_fetch_wait.h"
#include "runtime/values/pattern.h"

#include <rchan/process.h>

#include <sys/param.h>

/* A batch is offered in parts that double, so little is sent that the channel has no room for.
 * The first part is larger by what this thread's last batch stored, as far as that is cheap. */
enum { MIN_PART = 256, CHEAP_BYTES = 64 << 10 };
static _Thread_local size_t last_stored;

rchan_status channel_check(const rchan_channel *channel) {
    if (handle_type(channel) != RCHAN_KIND_CHANNEL)
        return rchan_fail_with(RCHAN_INVALID, "the channel is %s",
                               channel ? "another kind of handle" : "NULL");
    return RCHAN_OK;
}

rchan_status channel_ask(const rchan_channel *channel, struct message draft, int timeout_ms,
                         enum patience patience, struct message **reply) {
    rchan_status status = channel_check(channel);
    return status ? status : proxy_request(reference_of(channel), draft, timeout_ms, patience, reply);
}

static rchan_status create(rchan_channel **out, int owner, size_t capacity, const char *type,
                           bool gets_notices) {
    struct pattern pattern;
    struct reference *reference = NULL;
    RCHAN_AUTO rchan_value *letters = NULL;
    rchan_status status = out ? pattern_of_words(&pattern, type) : fail_null("out");
    if (status || (status = rchan_pack(&letters, pattern.letters)))
        return status;
    struct message draft = {
        .text = QUEUE_KIND, .numbers = {(int64_t)capacity, gets_notices}, .value = letters};
    if (!(status = ask_to_create(&reference, RCHAN_KIND_CHANNEL, owner, draft)))
        *out = (rchan_channel *)reference;
    return status;
}

rchan_status rchan_channel_new(rchan_channel **out, int owner, size_t capacity, const char *type) {
    return create(out, owner, capacity, type, false);
}

rchan_status rchan_notices(rchan_channel **out) {
    return create(out, rchan_myid(), RCHAN_UNBOUNDED, "text,int,text", true);
}

rchan_status rchan_take_outs(rchan_channel *channel, int timeout_ms, const rchan_out *outs,
                             size_t count) {
    struct pattern pattern;
    MESSAGE_AUTO struct message *reply = NULL;
    rchan_status status = pattern_of_outs(&pattern, outs, count);
    if (status)
        return status;
    struct message take = {.code = QUEUE_TAKE, .numbers = {1}, .text = pattern.letters};
    status = channel_ask(channel, take, timeout_ms, TIMEOUT_BY_OWNER, &reply);
    return status ? status : rchan_unpack_outs(reply->value, outs, count);
}

rchan_status rchan_take_many(rchan_channel *channel, rchan_value **out, size_t capacity,
                             int timeout_ms, size_t *moved) {
    if (!moved || (capacity && !out))
        return fail_null(moved ? "out" : "moved");
    MESSAGE_AUTO struct message *reply = NULL;
    struct message take = {.code = QUEUE_TAKE, .numbers = {(int64_t)capacity}};
    rchan_status status = capacity ? channel_ask(channel, take, timeout_ms, TIMEOUT_BY_OWNER, &reply)
                                   : channel_check(channel);
    if (status)
        return status;
    *moved = reply ? reply->value_count : 0;
    for (size_t i = 0; reply && i < reply->value_count; i++) {
        out[i] = reply->values[i];
        reply->values[i] = NULL;
    }
    return RCHAN_OK;
}

static size_t first_part_length(rchan_value *const *values, size_t count) {
    size_t part = MIN_PART;
    for (size_t bytes = 0; part < MIN(count, MIN_PART + last_stored); part++)
        if (values[part]->attachment_count || (bytes += values[part]->size) > CHEAP_BYTES)
            break;
    return part;
}

rchan_status rchan_put_many(rchan_channel *channel, rchan_value *const *values, size_t count,
                            int timeout_ms, size_t *moved) {
    if (!moved || (count && !values))
        return fail_null(moved ? "values" : "moved");
    for (size_t i = 0; i < count; i++)
        if (handle_type(values[i]) != HANDLE_VALUE)
            return rchan_fail_with(RCHAN_INVALID, "value %zu of the batch is not a value", i);
    struct saved_error saved;
    error_save(&saved);
    rchan_status status = channel_check(channel);
    size_t stored = 0;
    for (size_t published = 0; !status && stored == published && stored < count;) {
        size_t part = stored ? MIN_PART + stored : first_part_length(values, count);
        part = MIN(part, count - stored);
        MESSAGE_AUTO struct message *reply = NULL;
        struct message put = {
            .code = OPERATION_PUT, .values = (rchan_value **)values + stored, .value_count = part};
        status = channel_ask(channel, put, stored ? 0 : timeout_ms, TIMEOUT_BY_OWNER, &reply);
        published += part;
        stored += status ? 0 : reply->numbers[0];
    }
    last_stored = stored;
    if (status && !stored)
        return status;
    *moved = stored;
    return error_restore(&saved, RCHAN_OK);
}

static rchan_status close_with(rchan_channel *channel, rchan_status status, const char *error) {
    struct message close = {.code = QUEUE_CLOSE, .numbers = {status}, .text = error};
    return channel_ask(channel, close, RCHAN_FOREVER, NEVER_WAITS, NULL);
}

rchan_status rchan_close(rchan_channel *channel, const char *error) {
    return close_with(channel, error ? RCHAN_FAILED : RCHAN_CLOSED,
                      error && !*error ? "the channel was closed with an error" : error);
}

/* A future that has been fetched has ended already, and only its failure is news to the channel. */
static rchan_status add_call(struct message *bind, rchan_channel *channel, rchan_future *call) {
    STATE_AUTO struct future_state state = {0};
    if (handle_type(call) != HANDLE_FUTURE_PROXY)
        return rchan_fail_with(RCHAN_INVALID, "a call to bind is not a future");
    rchan_status status = proxy_read(&state, call);
    if (status || !state.reference)
        return state.status ? close_with(channel, RCHAN_FAILED, state.error) : status;
    return future_state_pack(&bind->values[bind->value_count++], &state);
}

rchan_status rchan_bind(rchan_channel *channel, rchan_future *const *calls, size_t count) {
    if (!count || !calls)
        return rchan_fail_with(RCHAN_INVALID, "there are no calls to bind");
    struct message bind = {.code = QUEUE_BIND,
                           .numbers = {OPERATION_WAIT},
                           .values = calloc(count, sizeof(rchan_value *))};
    rchan_status status = bind.values ? RCHAN_OK : fail_memory();
    for (size_t i = 0; !status && i < count; i++)
        status = add_call(&bind, channel, calls[i]);
    if (!status)
        status = channel_ask(channel, bind, RCHAN_FOREVER, NEVER_WAITS, NULL);
    message_reset(&bind, 0);
    return status;
}

rchan_status rchan_close_after(rchan_channel *channel, rchan_channel *source) {
    RCHAN_AUTO rchan_value *packed = NULL;
    rchan_status status = channel_check(source);
    if (status || (status = channel_check(channel)) || (status = rchan_pack(&packed, source)))
        return status;
    if (!memcmp(&reference_of(channel)->id, &reference_of(source)->id, sizeof(struct object_id)))
        return rchan_fail_with(RCHAN_INVALID, "a channel cannot close after itself");
    struct message bind = {.code = QUEUE_BIND, .numbers = {QUEUE_AWAIT_END}, .value = packed};
    return channel_ask(channel, bind, RCHAN_FOREVER, NEVER_WAITS, NULL);
}

rchan_status rchan_set_capacity(rchan_channel *channel, size_t capacity) {
    struct message set = {.code = QUEUE_CAPACITY, .numbers = {(int64_t)capacity}};
    return channel_ask(channel, set, RCHAN_FOREVER, NEVER_WAITS, NULL);
}
