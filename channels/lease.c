/* The taker's side of a lease. The owner's side is in queue.c. */
#include "channels/channel.h"

#include <rchan/lease.h>

#include <stdatomic.h>

struct rchan_lease {
    rchan_channel *channel; /* NULL until the owner has granted the lease */
    rchan_value *value;
    int64_t number; /* by which the owner knows it */
    int attempt;
    atomic_bool is_finished;
};

/* Releasing an unfinished lease gives its items back. */
static void lease_destroy(void *handle) {
    rchan_lease *lease = handle;
    /* A lease that has no value never reached the caller, so the grant is sent back as it came. */
    struct message give_back = {
        .code = QUEUE_RETURN,
        QUEUE_FIELDS(.grant = {lease->number, lease->value ? 0 : lease->attempt})};
    if (lease->channel && !lease->is_finished)
        proxy_notify(lease->channel, give_back);
    rchan_release(lease->value);
    rchan_release(lease->channel);
}

/* A `max_items` of 0 asks for one item, and makes that item the lease's value. Otherwise the value
 * is a list. The handle is made first, so that a lease that is granted can always be given back. */
static rchan_status take(rchan_channel *channel, size_t max_items, int timeout_ms,
                         rchan_lease **out) {
    RCHAN_AUTO rchan_lease *lease = NULL;
    MESSAGE_AUTO struct message *reply = NULL;
    if (!out)
        return fail_null("out");
    TRY(handle_new_typed((void **)&lease, HANDLE_LEASE, sizeof *lease, lease_destroy));
    struct message request = {
        .code = QUEUE_LEASE, .undo = QUEUE_RETURN, QUEUE_FIELDS(.take = {(int64_t)max_items})};
    TRY(channel_request(channel, request, timeout_ms, TIMEOUT_BY_OWNER, &reply));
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
    return take(channel, 0, timeout_ms, out);
}

rchan_status rchan_lease_take_many(rchan_channel *channel, size_t capacity, int timeout_ms,
                                   rchan_lease **out) {
    if (!capacity)
        return rchan_fail_with(RCHAN_INVALID, "a lease needs room for at least one item");
    return take(channel, capacity, timeout_ms, out);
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

/* Only QUEUE_KEEP reads the count. */
static rchan_status finish(rchan_lease *lease, int operation, size_t count) {
    TRY(check_unfinished(lease));
    TRY(flush_own_puts());
    struct message end = {.code = operation, QUEUE_FIELDS(.keep = {lease->number, (int64_t)count})};
    TRY(channel_command(lease->channel, end));
    lease->is_finished = true;
    return RCHAN_OK;
}

rchan_status rchan_lease_done(rchan_lease *lease) { return finish(lease, QUEUE_DONE, 0); }

rchan_status rchan_lease_keep(rchan_lease *lease, size_t count) {
    return finish(lease, QUEUE_KEEP, count);
}

rchan_status rchan_lease_give_up(rchan_lease *lease) { return finish(lease, QUEUE_GIVE_UP, 0); }

rchan_status rchan_lease_reply_items(rchan_lease *lease, rchan_channel *results,
                                     const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *result = NULL;
    TRY(check_unfinished(lease));
    TRY(channel_check(results));
    struct object_id jobs = proxy_id(lease->channel);
    if (jobs.owner != proxy_id(results).owner)
        return rchan_fail_with(
            RCHAN_INVALID,
            "the jobs are on process %d and the results on %d; a reply needs one owner for both",
            jobs.owner, proxy_id(results).owner);
    TRY(rchan_pack_items(&result, items, count));
    TRY(flush_own_puts());
    struct message put = {
        .code = QUEUE_REPLY,
        .value = result,
        QUEUE_FIELDS(.lease = {lease->number, jobs.creator, (int64_t)jobs.sequence})};
    TRY(proxy_request(results, put, RCHAN_FOREVER, TIMEOUT_BY_OWNER, NULL));
    lease->is_finished = true;
    return RCHAN_OK;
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
