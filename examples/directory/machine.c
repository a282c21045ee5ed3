/* The master's side of the model. All that it knows of the nodes' states comes from the log. */
#include "machine.h"

#include "../example.h"

void machine_start(machine *self) {
    int workers[NODES];
    int missing = NODES + 1 - (int)rchan_procs(NULL, 0); /* `rchan run` may have started some. */
    if (missing > 0)
        check(rchan_addprocs(missing, NULL));
    rchan_workers(workers, NODES);

    RCHAN_AUTO rchan_value *net = NULL;
    check(network_new(&self->net, workers));
    check(network_pack(&net, &self->net));
    for (int node = 0; node < NODES; node++)
        check(rchan_remotecall(&self->calls[node], workers[node], "cache", net, node));
    check(rchan_remotecall(&self->calls[NODES], workers[HOME], "directory", net));
    /* If a node dies, this closes the log, so that the master does not wait on it for ever. */
    check(rchan_bind(self->net.log, self->calls, NODES + 1));
}

void machine_stop(machine *self) {
    check(network_close(&self->net));
    for (int i = 0; i <= NODES; i++) {
        check(rchan_wait(self->calls[i], RCHAN_FOREVER));
        rchan_release(self->calls[i]);
    }
    network_release(&self->net);
}

void machine_reset(machine *self) {
    for (int node = 0; node < NODES; node++) {
        check(message_put(self->net.caches[node], (message){.kind = RESET, .node = node}));
        self->caches[node] = INVALID;
    }
    check(message_put(self->net.requests, (message){.kind = RESET}));
    self->directory = INVALID;
    self->holders = 0;
    self->writes = 0;
}

/* Takes the next entry of the log, and records the state of its sender. */
static message observe(machine *self) {
    log_entry entry = {0};
    check(network_take_log(&self->net, &entry));
    if (is_from_directory(entry.message.kind)) {
        self->directory = entry.state;
        self->holders = entry.holders;
    } else {
        self->caches[entry.message.node] = entry.state;
    }
    return entry.message;
}

static void expect_coherent(const machine *self) {
    int copies = 0;
    for (int node = 0; node < NODES; node++) {
        bool is_holder = self->holders & 1U << node;
        expect(self->caches[node] == (is_holder ? self->directory : INVALID));
        copies += is_holder;
    }
    expect(self->directory != MODIFIED || copies == 1);
}

/* The order of the log varies from run to run, because the processes race. Sorting by virtual time
 * gives the same order in every run. */
static int by_arrival(const void *left, const void *right) {
    const message *a = left;
    const message *b = right;
    return a->arrival_ns != b->arrival_ns ? a->arrival_ns - b->arrival_ns : a->node - b->node;
}

outcome machine_access(machine *self, message_kind kind, int node) {
    message access = {.kind = kind, .node = node, .value = kind == WRITE ? ++self->writes : 0};
    check(message_put(self->net.caches[node], access));

    outcome result = {0};
    message seen = observe(self);
    for (; seen.kind != DONE; seen = observe(self)) {
        expect(result.message_count < MOST_MESSAGES);
        result.messages[result.message_count++] = seen;
    }
    expect(seen.value == self->writes);
    expect_coherent(self);
    result.latency_ns = seen.arrival_ns;
    qsort(result.messages, (size_t)result.message_count, sizeof(message), by_arrival);
    return result;
}
