/* The channels between the nodes, and the form that a message has in them. */
#include "../example.h"
#include "protocol.h"

#include <string.h>

/* A message's kind is sent as its name, so that `rchan trace` shows the name and not a number. */
static const char *const names[] = {
    [READ] = "read",
    [WRITE] = "write",
    [RESET] = "reset",
    [DONE] = "done",
    [READ_MISS] = "read miss",
    [WRITE_MISS] = "write miss",
    [ACKNOWLEDGE] = "acknowledge",
    [WRITE_BACK] = "write back",
    [INVALIDATE] = "invalidate",
    [FETCH] = "fetch",
    [FETCH_INVALIDATE] = "fetch and invalidate",
    [DATA] = "data",
};

const char *message_name(message_kind kind) { return names[kind]; }

static rchan_status message_pack(rchan_value **out, message item) {
    return rchan_pack(out, names[item.kind], item.node, item.arrival_ns, item.value);
}

static rchan_status message_unpack(const rchan_value *value, message *out) {
    RCHAN_AUTO const char *name = NULL;
    TRY(rchan_unpack(value, &name, &out->node, &out->arrival_ns, &out->value));
    for (out->kind = 0; out->kind < sizeof names / sizeof *names; out->kind++)
        if (strcmp(name, names[out->kind]) == 0)
            return RCHAN_OK;
    return rchan_fail("there is no message called '%s'", name);
}

rchan_status message_put(rchan_channel *channel, message item) {
    RCHAN_AUTO rchan_value *packed = NULL;
    TRY(message_pack(&packed, item));
    return rchan_put(channel, packed);
}

rchan_status message_take(rchan_channel *channel, message *out) {
    RCHAN_AUTO rchan_value *packed = NULL;
    TRY(rchan_take(channel, &packed));
    return message_unpack(packed, out);
}

static rchan_channel *destination(const network *net, message item) {
    if (is_from_directory(item.kind))
        return net->caches[item.node];
    return item.kind == READ_MISS || item.kind == WRITE_MISS ? net->requests : net->answers;
}

rchan_status network_send(const network *net, log_entry entry) {
    RCHAN_AUTO rchan_value *packed = NULL;
    TRY(message_pack(&packed, entry.message));
    TRY(rchan_put(net->log, packed, entry.state, entry.holders));
    if (entry.message.kind == DONE) /* DONE is for the master, which reads it in the log. */
        return RCHAN_OK;
    return rchan_put(destination(net, entry.message), packed);
}

rchan_status network_take_log(const network *net, log_entry *out) {
    RCHAN_AUTO rchan_value *packed = NULL;
    TRY(rchan_take(net->log, &packed, &out->state, &out->holders));
    return message_unpack(packed, &out->message);
}

static rchan_status labelled_channel(rchan_channel **out, int owner, const char *label) {
    TRY(rchan_channel_new(out, owner, RCHAN_UNBOUNDED, NULL));
    return rchan_set_label(*out, label);
}

rchan_status network_new(network *out, const int *workers) {
    for (int node = 0; node < NODES; node++) {
        char label[32];
        snprintf(label, sizeof label, "cache %d", node);
        TRY(labelled_channel(&out->caches[node], workers[node], label));
    }
    TRY(labelled_channel(&out->requests, workers[HOME], "directory requests"));
    TRY(labelled_channel(&out->answers, workers[HOME], "directory answers"));
    return labelled_channel(&out->log, rchan_myid(), "log");
}

rchan_status network_pack(rchan_value **out, const network *net) {
    RCHAN_AUTO rchan_value *caches = NULL;
    rchan_item items[NODES];
    for (int node = 0; node < NODES; node++)
        items[node] = RCHAN_ITEM(net->caches[node]);
    TRY(rchan_list_new(&caches, items, NODES));
    return rchan_pack(out, caches, net->requests, net->answers, net->log);
}

rchan_status network_unpack(const rchan_value *value, network *out) {
    RCHAN_AUTO rchan_value *caches = NULL;
    TRY(rchan_unpack(value, &caches, &out->requests, &out->answers, &out->log));
    for (size_t node = 0; node < NODES; node++)
        TRY(rchan_value_at(caches, node, &out->caches[node]));
    return RCHAN_OK;
}

rchan_status network_close(const network *net) {
    for (int node = 0; node < NODES; node++)
        TRY(rchan_close(net->caches[node], NULL));
    return rchan_close(net->requests, NULL);
}

void network_release(network *net) {
    for (int node = 0; node < NODES; node++)
        rchan_release(net->caches[node]);
    rchan_release(net->requests);
    rchan_release(net->answers);
    rchan_release(net->log);
}
