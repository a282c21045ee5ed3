/* One node's cache. It knows the state of its own copy, and nothing of the others. */
#include "../example.h"
#include "protocol.h"

typedef struct cache {
    network net;
    int node;
    block_state state;
    int value;
    message access; /* The read or write that is in progress. */
} cache;

static rchan_status tell_home(const cache *self, message_kind kind, int now_ns) {
    message item = {kind, self->node, now_ns + MESSAGE_NS, kind == WRITE_BACK ? self->value : 0};
    return network_send(&self->net, (log_entry){.message = item, .state = self->state});
}

static rchan_status finish_access(cache *self, int now_ns) {
    if (self->access.kind == WRITE)
        self->value = self->access.value;
    message done = {DONE, self->node, now_ns, self->value};
    return network_send(&self->net, (log_entry){.message = done, .state = self->state});
}

static rchan_status handle(cache *self, message item) {
    int now_ns = item.arrival_ns;
    switch (item.kind) {
    case READ:
        self->access = item;
        return self->state == INVALID ? tell_home(self, READ_MISS, now_ns)
                                      : finish_access(self, now_ns);
    case WRITE:
        self->access = item;
        return self->state == MODIFIED ? finish_access(self, now_ns)
                                       : tell_home(self, WRITE_MISS, now_ns);
    case DATA:
        self->state = self->access.kind == WRITE ? MODIFIED : SHARED;
        self->value = item.value;
        return finish_access(self, now_ns);
    case INVALIDATE:
        self->state = INVALID;
        return tell_home(self, ACKNOWLEDGE, now_ns);
    case FETCH:
        self->state = SHARED;
        return tell_home(self, WRITE_BACK, now_ns);
    case FETCH_INVALIDATE:
        self->state = INVALID;
        return tell_home(self, WRITE_BACK, now_ns);
    case RESET:
        self->state = INVALID;
        return RCHAN_OK;
    default:
        return rchan_fail("'%s' is not for a cache", message_name(item.kind));
    }
}

rchan_status run_cache(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_value *packed = NULL;
    cache self = {.state = INVALID};
    TRY(rchan_unpack(args, &packed, &self.node));
    rchan_status status = network_unpack(packed, &self.net);
    while (status == RCHAN_OK) {
        message item;
        status = message_take(self.net.caches[self.node], &item);
        if (status == RCHAN_OK)
            status = handle(&self, item);
    }
    network_release(&self.net);
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}
