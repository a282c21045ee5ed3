#include "channels/lease_puts.h"

#include "channels/reserve.h"
#include "channels/support.h"

struct lease_puts {
    rchan_value *const *items;
    const char *channels; /* a `struct object_id` for each item, with no alignment */
    size_t count;
};

/* Returns false if the request's values are not laid out as they must be. */
static bool read_puts(struct lease_puts *puts, const struct message *request) {
    size_t results = request->code == QUEUE_REPLY;
    if (request->value_count == results)
        return true;
    const rchan_value *ids = request->values[request->value_count - 1];
    *puts = (struct lease_puts){request->values + results, rchan_value_bytes(ids),
                                request->value_count - results - 1};
    return puts->channels && rchan_value_length(ids) == puts->count * sizeof(struct object_id);
}

static struct object *channel_of_put(struct core *core, const struct lease_puts *puts, size_t i) {
    struct object_id id;
    memcpy(&id, puts->channels + i * sizeof id, sizeof id);
    return object_find_created(core, id);
}

/* Fails the request, and returns false, if the channel would refuse the item. */
static bool check_put(struct core *core, const struct object *jobs, const struct object *channel,
                      const rchan_value *item, struct message *request) {
    const struct queue *queue = queue_of(channel);
    struct mismatch why;
    rchan_status status = queue ? queue_check_item(queue, item, &why) : RCHAN_OK;
    if (!queue)
        owner_fail(core, request, RCHAN_UNSUPPORTED,
                   "a lease can put only into an ordinary channel, and not into a custom one");
    else if (queue_has_stopped(queue))
        fail_stopped(core, queue, request);
    else if (queue->closed.status && channel != jobs)
        fail_closed(core, request, queue->closed);
    else if (status)
        fail_refused(core, request, status, &why);
    else
        return true;
    return false;
}

static bool push_all(struct core *core, const struct lease_puts *puts) {
    for (size_t i = 0; i < puts->count; i++)
        if (!queue_push(channel_of_put(core, puts, i)->state, puts->items[i], false))
            return false;
    return true;
}

bool lease_puts_store(struct core *core, const struct object *jobs, struct queue *results,
                      struct message *request, void (*on_change)(struct object *channel)) {
    struct lease_puts puts = {0};
    size_t bytes = 0;
    if (!read_puts(&puts, request)) {
        owner_fail(core, request, RCHAN_INVALID, "a lease's puts do not name their channels");
        return false;
    }
    for (size_t i = 0; i < puts.count; i++) {
        struct object *channel = channel_of_put(core, &puts, i);
        if (!check_put(core, jobs, channel, puts.items[i], request))
            return false;
        queue_mark(channel->state);
        bytes += item_bytes(puts.items[i]);
    }
    bool is_stored = (!bytes || reserve_allows(bytes, true)) && push_all(core, &puts) &&
                     (!results || queue_push(results, request->values[0], false));
    for (size_t i = 0; i < puts.count; i++) {
        struct object *channel = channel_of_put(core, &puts, i);
        if (is_stored)
            on_change(channel);
        else
            queue_roll_back(channel->state);
    }
    if (!is_stored)
        fail_out_of_memory(core, request);
    return is_stored;
}
