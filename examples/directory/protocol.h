/* An MSI directory protocol for one block. Each node is a process that runs a cache, and the home
 * node runs the directory as well. They share nothing but messages.
 *
 * Time is virtual: a message carries the moment at which it arrives. One access is under way at a
 * time, and its clock starts at 0. */
#pragma once

#include <rchan/rchan.h>

enum { NODES = 4, HOME = 1, MESSAGE_NS = 45, MEMORY_NS = 85 };

/* The state of a cache's copy. In the directory, INVALID means that no cache has a copy. */
typedef enum block_state { INVALID = 'I', SHARED = 'S', MODIFIED = 'M' } block_state;

typedef enum message_kind {
    /* Between the nodes and the master, which stands for the processors. These take no time. */
    READ,
    WRITE,
    RESET,
    DONE,

    /* From a cache to the directory. */
    READ_MISS,
    WRITE_MISS,
    ACKNOWLEDGE,
    WRITE_BACK,

    /* From the directory to a cache. */
    INVALIDATE,
    FETCH,
    FETCH_INVALIDATE,
    DATA,
} message_kind;

typedef struct message {
    message_kind kind;
    int node;       /* The cache that sends or receives it. The other end is never a cache. */
    int arrival_ns; /* When it arrives, counted from the start of the access. */
    int value;      /* The block's content, in the kinds of message that carry it. */
} message;

/* A message as the log records it, with the state that its sender had just after sending it. */
typedef struct log_entry {
    message message;
    block_state state;
    unsigned holders; /* If the directory sent it, a bit for each node that has a copy. */
} log_entry;

typedef struct network {
    rchan_channel *caches[NODES];
    /* The directory has two channels. Misses wait in `requests` while it is busy. The answers that
     * a busy directory waits for come in `answers`, so that they cannot queue behind a miss. */
    rchan_channel *requests;
    rchan_channel *answers;
    rchan_channel *log;
} network;

static inline bool is_from_directory(message_kind kind) { return kind >= INVALIDATE; }

const char *message_name(message_kind kind);
rchan_status message_put(rchan_channel *channel, message item);
rchan_status message_take(rchan_channel *channel, message *out);

/* Logs a message, and then delivers it. So the log has every cause before its effects. */
rchan_status network_send(const network *net, log_entry entry);
rchan_status network_take_log(const network *net, log_entry *out);

/* Makes the channels. workers[n] is the id of the process that runs node n. */
rchan_status network_new(network *out, const int *workers);
rchan_status network_pack(rchan_value **out, const network *net);
rchan_status network_unpack(const rchan_value *value, network *out);
rchan_status network_close(const network *net);
void network_release(network *net);

/* The workers' remote functions, which serve until the network is closed. The argument of
 * run_directory is a packed network. Those of run_cache are a packed network and a node number. */
rchan_function run_cache;
rchan_function run_directory;
