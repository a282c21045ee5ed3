/* The directory, and the memory beside it. The directory knows which caches have a copy, and sends
 * messages only to those. It finishes each request before it takes the next. */
#include "../example.h"
#include "protocol.h"

typedef struct directory {
    network net;
    block_state state;
    unsigned holders; /* A bit for each node that has a copy. A modified block has only one. */
    int memory;       /* The block's value in memory, which is stale while it is modified. */
    int now_ns;
} directory;

static rchan_status tell_cache(const directory *self, message_kind kind, int node, int value) {
    message item = {kind, node, self->now_ns + MESSAGE_NS, value};
    return network_send(&self->net, (log_entry){item, self->state, self->holders});
}

static void wait_until(directory *self, int time_ns) {
    if (self->now_ns < time_ns)
        self->now_ns = time_ns;
}

/* Sends a message to each cache in the bit set `nodes`, and waits for all their answers. It sends
 * every message before it reads an answer, so many caches take no longer than one. */
static rchan_status ask(directory *self, message_kind kind, unsigned nodes, message *last_answer) {
    int asked = 0;
    for (int node = 0; node < NODES; node++)
        if (nodes & 1U << node) {
            TRY(tell_cache(self, kind, node, 0));
            asked++;
        }
    for (; asked > 0; asked--) {
        TRY(message_take(self->net.answers, last_answer));
        wait_until(self, last_answer->arrival_ns);
    }
    return RCHAN_OK;
}

/* Shared copies must match memory, so a modified block is stored before it is passed on. */
static rchan_status serve_read(directory *self, int reader) {
    if (self->state == MODIFIED) {
        message written = {0};
        TRY(ask(self, FETCH, self->holders, &written));
        self->memory = written.value;
    }
    self->now_ns += MEMORY_NS;
    self->state = SHARED;
    self->holders |= 1U << reader;
    return tell_cache(self, DATA, reader, self->memory);
}

static rchan_status serve_write(directory *self, int writer) {
    message answer = {0};
    int value = self->memory;
    if (self->state == MODIFIED) {
        /* Memory is not updated, because the new writer would make it stale again at once. */
        TRY(ask(self, FETCH_INVALIDATE, self->holders, &answer));
        value = answer.value;
    } else {
        /* Memory is read while the invalidations travel. */
        int read_ns = self->now_ns + MEMORY_NS;
        TRY(ask(self, INVALIDATE, self->holders & ~(1U << writer), &answer));
        wait_until(self, read_ns);
    }
    self->state = MODIFIED;
    self->holders = 1U << writer;
    return tell_cache(self, DATA, writer, value);
}

static rchan_status handle(directory *self, message item) {
    self->now_ns = item.arrival_ns;
    switch (item.kind) {
    case READ_MISS:
        return serve_read(self, item.node);
    case WRITE_MISS:
        return serve_write(self, item.node);
    case RESET:
        *self = (directory){.net = self->net, .state = INVALID};
        return RCHAN_OK;
    default:
        return rchan_fail("'%s' is not a request", message_name(item.kind));
    }
}

rchan_status run_directory(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    directory self = {.state = INVALID};
    rchan_status status = network_unpack(args, &self.net);
    while (status == RCHAN_OK) {
        message item;
        status = message_take(self.net.requests, &item);
        if (status == RCHAN_OK)
            status = handle(&self, item);
    }
    network_release(&self.net);
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}
