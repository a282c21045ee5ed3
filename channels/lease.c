/* The taker's side of a lease. The owner's side is in queue.c. */
#include "abi/sized.h"
#include "channels/channel.h"
#include "common/buffer.h"

#include <rchan/lease.h>
#include <rchan/process.h>

#include <stdatomic.h>
#include <sys/param.h>

struct recorded_put {
    rchan_channel *channel;
    rchan_value *item;
};

struct rchan_lease {
    rchan_channel *channel; /* NULL until the owner has granted the lease */
    rchan_value *value;
    int64_t number; /* by which the owner knows it */
    int attempt;
    atomic_bool is_finished;
    struct buffer puts; /* an array of `struct recorded_put` */
};

static size_t count_puts(const rchan_lease *lease) {
    return lease->puts.size / sizeof(struct recorded_put);
}

static struct recorded_put put_at(const rchan_lease *lease, size_t index) {
    return ((const struct recorded_put *)(const void *)lease->puts.bytes)[index];
}

static void drop_puts(rchan_lease *lease) {
    if (!lease->puts.bytes)
        return;
    for (size_t i = 0; i < count_puts(lease); i++) {
        rchan_release(put_at(lease, i).item);
        rchan_release(put_at(lease, i).channel);
    }
    free(lease->puts.bytes);
    lease->puts = (struct buffer){0};
}

/* Releasing an unfinished lease gives its items back. */
static void lease_destroy(void *handle) {
    rchan_lease *lease = handle;
    /* A lease that has no value never reached the caller, so the grant is sent back as it came. */
    struct message give_back = {
        .code = QUEUE_RETURN,
        QUEUE_FIELDS(.grant = {lease->number, lease->value ? 0 : lease->attempt})};
    if (lease->channel && !lease->is_finished)
        proxy_notify(lease->channel, give_back);
    drop_puts(lease);
    rchan_release(lease->value);
    rchan_release(lease->channel);
}

static void announce_rest(const rchan_lease_options *options, int failures) {
    if (options->on_rest) {
        options->on_rest(failures, options->context);
        return;
    }
    int id = rchan_myid();
    char slot[32] = "";
    rchan_process_info process = {.host = "this host"};
    rchan_process_describe(id, &process);
    if (options->slot)
        snprintf(slot, sizeof slot, "slot %d of ", options->slot);
    fprintf(stderr,
            "rchan: %s%s %d on %s failed %d jobs in a row that others then finished, so it gets no "
            "jobs for a while\n",
            slot, is_worker(id) ? "worker" : "process", id, process.host, failures);
}

static rchan_status request_lease(rchan_channel *channel, union queue_fields fields, int timeout_ms,
                                  struct message **reply) {
    if (!timeout_ms)
        fields.take.timing = TAKE_AT_ONCE;
    struct message request = {.code = QUEUE_LEASE, .undo = QUEUE_RETURN, .raw = fields.raw};
    return channel_request(channel, request, timeout_ms, TIMEOUT_BY_OWNER, reply);
}

/* Asks again for as long as *reply is advice and not a grant. The timeouts that the owner advises
 * stand in for the timer that it lacks, so they are not the caller's. When the caller's runs out, a
 * last request with a timeout of 0 gets any item that is kept for a taker that has not come. */
static rchan_status follow_advice(rchan_channel *channel, union queue_fields fields,
                                  int64_t deadline, const rchan_lease_options *options,
                                  struct message **reply) {
    struct saved_error saved;
    error_save(&saved);
    while (!*reply || !queue_fields_of(*reply).grant.number) {
        union queue_fields answer = *reply ? queue_fields_of(*reply) : (union queue_fields){0};
        message_free(*reply);
        *reply = NULL;
        if (answer.advice.failures)
            announce_rest(options, (int)answer.advice.failures);
        int timeout_ms = deadline_remaining_ms(deadline);
        int wait_ms = (int)answer.advice.wait_ms;
        if (wait_ms)
            timeout_ms = timeout_ms < 0 ? wait_ms : MIN(timeout_ms, wait_ms);
        fields.take.timing = wait_ms ? TAKE_ASKS_AGAIN : TAKE_MAY_WAIT;
        rchan_status status = request_lease(channel, fields, timeout_ms, reply);
        if (status && (status != RCHAN_TIMEOUT || !timeout_ms))
            return status;
    }
    return error_restore(&saved, RCHAN_OK);
}

/* A `max_items` of 0 asks for one item, and makes that item the lease's value. Otherwise the value
 * is a list. `options` is NULL for the calls that have none. The handle is made first, so that a
 * lease that is granted can always be given back. */
static rchan_status take(rchan_channel *channel, size_t max_items, int timeout_ms,
                         const rchan_lease_options *options, rchan_lease **out) {
    RCHAN_AUTO rchan_lease *lease = NULL;
    MESSAGE_AUTO struct message *reply = NULL;
    if (!out)
        return fail_null("out");
    TRY(handle_new_typed((void **)&lease, HANDLE_LEASE, sizeof *lease, lease_destroy));
    rchan_lease_options taker = options ? *options : (rchan_lease_options){0};
    union queue_fields fields = {.take = {.max_items = (int64_t)max_items,
                                          .slot = taker.slot,
                                          .retry_delay_ms = taker.retry_delay_ms,
                                          .timing = TAKE_MAY_WAIT,
                                          .limits_hold = !options}};
    int64_t deadline = timeout_ms ? deadline_after(timeout_ms) : 0;
    TRY(request_lease(channel, fields, timeout_ms, &reply));
    if (!queue_fields_of(reply).grant.number)
        TRY(follow_advice(channel, fields, deadline, &taker, &reply));
    lease->channel = retained(channel);
    lease->number = queue_fields_of(reply).grant.number;
    lease->attempt = (int)queue_fields_of(reply).grant.attempt;
    if (max_items)
        TRY(list_of_values(&lease->value, reply->values, reply->value_count));
    else
        lease->value = retained(reply->value);
    *out = retained(lease);
    return RCHAN_OK;
}

rchan_status rchan_lease_take(rchan_channel *channel, int timeout_ms, rchan_lease **out) {
    return take(channel, 0, timeout_ms, NULL, out);
}

rchan_status rchan_lease_take_with_sized(rchan_channel *channel, int timeout_ms,
                                         const rchan_lease_options *options, rchan_lease **out,
                                         size_t options_size) {
    rchan_lease_options own;
    TRY(sized_read(&own, sizeof own, options, options_size));
    if (own.slot < 0 || own.retry_delay_ms < 0)
        return rchan_fail_with(RCHAN_INVALID, "a lease's slot and retry delay cannot be negative");
    return take(channel, 0, timeout_ms, &own, out);
}

rchan_status rchan_lease_take_many(rchan_channel *channel, size_t capacity, int timeout_ms,
                                   rchan_lease **out) {
    if (!capacity)
        return rchan_fail_with(RCHAN_INVALID, "a lease needs room for at least one item");
    return take(channel, capacity, timeout_ms, NULL, out);
}

const rchan_value *rchan_lease_value(const rchan_lease *lease) {
    return has_type(lease, HANDLE_LEASE) ? lease->value : NULL;
}

int rchan_lease_attempt(const rchan_lease *lease) {
    return has_type(lease, HANDLE_LEASE) ? lease->attempt : 0;
}

static rchan_status check_unfinished(const rchan_lease *lease) {
    TRY(handle_check(lease, HANDLE_LEASE, "the lease"));
    return lease->is_finished ? rchan_fail_with(RCHAN_INVALID, LEASE_FINISHED) : RCHAN_OK;
}

/* `items` and `call` are words for the error message. */
static rchan_status check_same_owner(const rchan_lease *lease, const rchan_channel *channel,
                                     const char *items, const char *call) {
    TRY(check_unfinished(lease));
    TRY(channel_check(channel));
    int owner = proxy_id(lease->channel).owner;
    if (owner == proxy_id(channel).owner)
        return RCHAN_OK;
    return rchan_fail_with(
        RCHAN_INVALID, "the jobs are on process %d and the %s on %d; %s needs one owner for both",
        owner, items, proxy_id(channel).owner, call);
}

rchan_status rchan_lease_put_items(rchan_lease *lease, rchan_channel *channel,
                                   const rchan_item *items, size_t count) {
    struct recorded_put put = {channel};
    TRY(check_same_owner(lease, channel, "put's channel", "a lease's put"));
    if (!buffer_reserve(&lease->puts, sizeof put))
        return fail_memory();
    TRY(rchan_pack_items(&put.item, items, count));
    rchan_retain(channel);
    memcpy(lease->puts.bytes + lease->puts.size, &put, sizeof put);
    lease->puts.size += sizeof put;
    return RCHAN_OK;
}

/* Sends a request with the lease's puts after its own value, as queue.h describes. */
static rchan_status request_with_puts(const rchan_lease *lease, const rchan_channel *channel,
                                      struct message request, enum timeout_policy policy) {
    size_t count = count_puts(lease);
    RCHAN_AUTO rchan_value **values = NULL;
    RCHAN_AUTO struct object_id *ids = NULL;
    RCHAN_AUTO rchan_value *packed_ids = NULL;
    TRY(rchan_handle_new((void **)&values, (count + 2) * sizeof(rchan_value *), NULL));
    TRY(rchan_handle_new((void **)&ids, count * sizeof *ids, NULL));
    if (request.value)
        values[request.value_count++] = request.value;
    for (size_t i = 0; i < count; i++) {
        values[request.value_count++] = put_at(lease, i).item;
        ids[i] = proxy_id(put_at(lease, i).channel);
    }
    TRY(rchan_bytes_new(&packed_ids, ids, count * sizeof *ids));
    values[request.value_count++] = packed_ids;
    request.values = values;
    request.value = NULL;
    return proxy_request(channel, request, RCHAN_FOREVER, policy, NULL);
}

static rchan_status send_finish(rchan_lease *lease, const rchan_channel *channel,
                                const struct message *request, bool stores_puts) {
    enum timeout_policy policy = request->code == QUEUE_REPLY ? TIMEOUT_BY_OWNER : NEVER_WAITS;
    TRY(flush_own_puts());
    if (stores_puts && count_puts(lease))
        TRY(request_with_puts(lease, channel, *request, policy));
    else
        TRY(proxy_request(channel, *request, RCHAN_FOREVER, policy, NULL));
    lease->is_finished = true;
    drop_puts(lease);
    return RCHAN_OK;
}

/* `count` is how many items are finished. The owner reads it only in QUEUE_KEEP. */
static rchan_status finish(rchan_lease *lease, int operation, size_t count) {
    TRY(check_unfinished(lease));
    struct message end = {.code = operation, QUEUE_FIELDS(.keep = {lease->number, (int64_t)count})};
    return send_finish(lease, lease->channel, &end, count > 0);
}

rchan_status rchan_lease_done(rchan_lease *lease) { return finish(lease, QUEUE_DONE, SIZE_MAX); }

rchan_status rchan_lease_keep(rchan_lease *lease, size_t count) {
    return finish(lease, QUEUE_KEEP, count);
}

rchan_status rchan_lease_give_up(rchan_lease *lease) { return finish(lease, QUEUE_GIVE_UP, 0); }

rchan_status rchan_lease_reply_items(rchan_lease *lease, rchan_channel *results,
                                     const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *result = NULL;
    TRY(check_same_owner(lease, results, "results", "a reply"));
    TRY(rchan_pack_items(&result, items, count));
    struct object_id jobs = proxy_id(lease->channel);
    struct message put = {
        .code = QUEUE_REPLY,
        .value = result,
        QUEUE_FIELDS(.lease = {lease->number, jobs.creator, (int64_t)jobs.sequence})};
    return send_finish(lease, results, &put, true);
}

rchan_status rchan_lease_limit(rchan_channel *channel, int leases) {
    if (leases < 1)
        return rchan_fail_with(RCHAN_INVALID, "an item needs at least one lease, not %d", leases);
    struct message limit = {.code = QUEUE_LEASE_LIMIT, QUEUE_FIELDS(.lease_limit = {leases})};
    return channel_command(channel, limit);
}

rchan_status rchan_lease_set_aside(rchan_channel *channel, rchan_value **out) {
    MESSAGE_AUTO struct message *reply = NULL;
    if (!out)
        return fail_null("out");
    TRY(channel_request(channel, (struct message){.code = QUEUE_SET_ASIDE}, RCHAN_FOREVER,
                        NEVER_WAITS, &reply));
    return list_of_values(out, reply->values, reply->value_count);
}

rchan_status rchan_join(rchan_channel *channel, int timeout_ms) {
    return channel_request(channel, (struct message){.code = QUEUE_JOIN}, timeout_ms,
                           TIMEOUT_BY_CALLER, NULL);
}
