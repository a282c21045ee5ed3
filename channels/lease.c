/* The holder's side of a lease. */
#include "channels/channel.h"
#include "runtime/base/error.h"

#include <rchan/lease.h>

struct rchan_lease {
    rchan_channel *channel; /* NULL until the owner has granted it */
    rchan_value *value;
    int64_t number;
    int attempt;
    atomic_bool finished;
};

static void lease_destroy(void *handle) {
    rchan_lease *lease = handle;
    if (lease->channel && !lease->finished) {
        const struct reference *channel = reference_of(lease->channel);
        core_lock(channel->core);
        core_queue_copy(channel->core, channel->id.owner,
                  (struct message){MESSAGE_OPERATE, .code = QUEUE_RETURN, .object = channel->id,
                                   .numbers = {lease->number}});
        core_unlock(channel->core);
    }
    rchan_release(lease->value);
    rchan_release(lease->channel);
}

static rchan_status list_values(rchan_value **out, const struct message *reply) {
    rchan_item *items = calloc(reply->value_count + 1, sizeof *items);
    if (!items)
        return fail_memory();
    for (size_t i = 0; i < reply->value_count; i++)
        items[i] = RCHAN_ITEM(reply->values[i]);
    rchan_status status = rchan_list_new(out, items, reply->value_count);
    free(items);
    return status;
}

/* With a capacity of 0, its value is the one item and not a list. */
static rchan_status take(rchan_channel *channel, size_t capacity, int timeout_ms,
                         rchan_lease **out) {
    if (!out)
        return fail_null("out");
    RCHAN_AUTO rchan_lease *lease = handle_new(HANDLE_LEASE, sizeof *lease, 0, lease_destroy);
    MESSAGE_AUTO struct message *reply = NULL;
    if (!lease)
        return fail_memory();
    struct message draft = {
        .code = QUEUE_LEASE, .numbers = {(int64_t)capacity}, .undo = QUEUE_RETURN};
    rchan_status status = channel_ask(channel, draft, timeout_ms, TIMEOUT_BY_OWNER, &reply);
    if (status)
        return status;
    lease->channel = handle_share(channel);
    lease->number = reply->numbers[0];
    lease->attempt = (int)reply->numbers[1];
    if (!capacity)
        lease->value = handle_share(reply->value);
    else if ((status = list_values(&lease->value, reply)))
        return status;
    *out = handle_share(lease);
    return RCHAN_OK;
}

rchan_status rchan_lease_take(rchan_channel *channel, int timeout_ms, rchan_lease **out) {
    return take(channel, 0, timeout_ms, out);
}

rchan_status rchan_lease_take_many(rchan_channel *channel, size_t capacity, int timeout_ms,
                                   rchan_lease **out) {
    return capacity ? take(channel, capacity, timeout_ms, out)
                    : rchan_fail_with(RCHAN_INVALID, "a lease needs room for at least one item");
}

static bool has_type(const rchan_lease *lease) { return handle_type(lease) == HANDLE_LEASE; }

const rchan_value *rchan_lease_value(const rchan_lease *lease) {
    return has_type(lease) ? lease->value : NULL;
}

int rchan_lease_attempt(const rchan_lease *lease) { return has_type(lease) ? lease->attempt : 0; }

static rchan_status check_lease(const rchan_lease *lease) {
    if (!has_type(lease))
        return rchan_fail_with(RCHAN_INVALID, "the lease is %s",
                               lease ? "another kind of handle" : "NULL");
    return lease->finished ? rchan_fail_with(RCHAN_INVALID, LEASE_FINISHED) : RCHAN_OK;
}

static rchan_status finish(rchan_lease *lease, const rchan_channel *at, int operation,
                           rchan_value *result) {
    struct object_id jobs = reference_of(lease->channel)->id;
    struct message draft = {.code = operation,
                            .numbers = {lease->number, jobs.creator, (int64_t)jobs.sequence},
                            .value = result};
    rchan_status status =
        channel_ask(at, draft, RCHAN_FOREVER, result ? TIMEOUT_BY_OWNER : NEVER_WAITS, NULL);
    if (!status)
        lease->finished = true;
    return status;
}

rchan_status rchan_lease_done(rchan_lease *lease) {
    rchan_status status = check_lease(lease);
    return status ? status : finish(lease, lease->channel, QUEUE_DONE, NULL);
}

rchan_status rchan_lease_keep(rchan_lease *lease, size_t count) {
    rchan_status status = check_lease(lease);
    if (status)
        return status;
    struct message keep = {.code = QUEUE_KEEP, .numbers = {lease->number, (int64_t)count}};
    if (!(status = channel_ask(lease->channel, keep, RCHAN_FOREVER, NEVER_WAITS, NULL)))
        lease->finished = true;
    return status;
}

rchan_status rchan_lease_reply_items(rchan_lease *lease, rchan_channel *results,
                                     const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_status status = check_lease(lease);
    if (status || (status = channel_check(results)))
        return status;
    int jobs_owner = reference_of(lease->channel)->id.owner;
    int results_owner = reference_of(results)->id.owner;
    if (jobs_owner != results_owner)
        return rchan_fail_with(
            RCHAN_INVALID,
            "the jobs are on process %d and the results on %d; a reply needs one owner for both",
            jobs_owner, results_owner);
    status = rchan_pack_items(&result, items, count);
    return status ? status : finish(lease, results, QUEUE_REPLY, result);
}

rchan_status rchan_lease_limit(rchan_channel *channel, int leases) {
    if (leases < 1)
        return rchan_fail_with(RCHAN_INVALID, "an item needs at least one lease, not %d", leases);
    return channel_ask(channel, (struct message){.code = QUEUE_LEASE_LIMIT, .numbers = {leases}},
                       RCHAN_FOREVER, NEVER_WAITS, NULL);
}

rchan_status rchan_lease_set_aside(rchan_channel *channel, rchan_value **out) {
    MESSAGE_AUTO struct message *reply = NULL;
    rchan_status status = out ? channel_ask(channel, (struct message){.code = QUEUE_SET_ASIDE},
                                            RCHAN_FOREVER, NEVER_WAITS, &reply)
                              : fail_null("out");
    return status ? status : list_values(out, reply);
}

rchan_status rchan_join(rchan_channel *channel, int timeout_ms) {
    return channel_ask(channel, (struct message){.code = QUEUE_JOIN}, timeout_ms, GIVE_UP, NULL);
}
