/* The four nodes as the master sees them. The master starts one access at a time, and reads in the
 * log what the nodes did. It has no part in the protocol. */
#pragma once

#include "protocol.h"

/* The access that takes the most messages is a write that invalidates every other copy. */
enum { MOST_MESSAGES = 2 * NODES };

typedef struct machine {
    network net;
    rchan_future *calls[NODES + 1]; /* One call runs each cache, and the last the directory. */
    block_state caches[NODES];
    block_state directory;
    unsigned holders;
    int writes; /* Each write stores this count in the block, so that a stale read would show. */
} machine;

typedef struct outcome {
    message messages[MOST_MESSAGES]; /* These are in order of arrival. */
    int message_count;
    int latency_ns;
} outcome;

/* Starts a worker for each node. */
void machine_start(machine *self);
void machine_stop(machine *self);

/* Empties every cache. */
void machine_reset(machine *self);

/* Makes a node do a READ or a WRITE, and waits until the access is done. Exits if the caches are
 * then not coherent. */
outcome machine_access(machine *self, message_kind kind, int node);
