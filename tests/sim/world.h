/* A cluster of real protocol cores in one thread. One seed decides everything that happens in it.
 *
 *   network.c   the clock, and the links
 *   faults.c    processes: joins, leaves, crashes and stops
 *   users.c     what programs do: the requests that the blocking calls would make
 *   history.c   what they were told, and whether that can be true
 *   main.c      a run: disorder, rest, and the last checks */
#pragma once

#include "channels/queue.h"
#include "runtime/core/members.h"
#include "runtime/core/references.h"
#include "runtime/driver/recorder.h"
#include "tests/support/random.h"

enum { MAX_LIVING = 8, IDS = 14, MAX_OBJECTS = 24, MAX_ITEMS = 4096, MAX_OPERATIONS = 2048 };
enum { HANDLES = 4, LEASES = 2, MAX_BATCH = 3 };
enum { FAILURE_TIMEOUT_MS = 2000, MAX_DELAY_MS = 600 };

/* Items hold only older objects, so there are no cycles. */
struct record {
    struct object_id id;
    enum record_kind { QUEUE, JOBS, FUTURE, CALL } kind;
    bool is_of_farm;
    bool existed, freed;
    bool closed, bound, drained;
    bool has_waiting_taker;
    int may_be_lost;              /* items that plain takers may have died with */
    int set_aside;            /* as its owner says at the end */
    struct item *value;       /* of a future, once that is known */
    int last_taken[IDS][IDS]; /* by taker, or with 0 by any, and putter */
};

/* An item, a future's value or a call. Its serial is its place in the world's. */
struct item {
    struct record *in;
    int from;
    enum { OFFERED, STORED, REFUSED } state;
    int takes;

    /* Of a job. */
    int holder, finishes;
    bool may_be_finished;

    struct item *job; /* that this is a reply to, until it has been counted */
};

struct lease {
    struct reference *channel; /* NULL if there is none */
    int64_t number;
    int count;
    struct item *jobs[MAX_BATCH];
};

struct node {
    int id;
    struct core core;
    struct recorder recorder;
    bool started, exited, declared;
    int64_t stopped_until_ms;
    bool was_stopped, should_be_declared;
    struct reference *handles[HANDLES];
    struct reference *farm[2]; /* a QUEUE and its JOBS, which are kept to the end */
    struct lease leases[LEASES];
    int last_call[IDS]; /* from each caller */
    struct message *calls;
};

struct operation {
    struct request request;
    struct node *node;
    struct record *record;
    struct reference *handle; /* held meanwhile */
    enum message_type type;
    int code, count;
    struct item *items;
    struct lease lease;
    struct operation *other_wait; /* the next of the same select, in a ring */

    bool was_closed;
    int taken_before[IDS];
    bool ended, abandoned;
    struct operation *next_ended;
};

extern struct world {
    uint64_t seed, random, digest;
    bool forwards; /* a process passes on at once what a call brings it, and may then crash */
    bool traced, faults_are_over, master_was_stopped;
    const char *trace_folder; /* or NULL */
    int64_t now_ms, paused_ms;

    struct node nodes[IDS];
    struct record records[MAX_OBJECTS];
    struct item items[MAX_ITEMS];
    struct operation operations[MAX_OPERATIONS];
    int last_id, record_count, last_serial, operation_count;
    struct operation *ended;
} world;

/* Over all the seeds, to show that the runs are not empty. */
extern struct totals {
    uint64_t messages, requests, timeouts, takes, replies, frees, joins, deaths, fenced;
} totals;

static inline int below(int end) { return random_below(&world.random, end); }
static inline bool one_in(int count) { return !below(count); }

static inline bool is_living(const struct node *node) {
    return node->started && !node->exited && !node->declared;
}

static inline bool is_running(const struct node *node) {
    return node->started && !node->exited && node->stopped_until_ms <= world.now_ms;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name. */
#define EACH_NODE(name) \
    for (struct node *name = world.nodes + MASTER; name <= world.nodes + world.last_id; name++)
#define EACH_RECORD(name) \
    for (struct record *name = world.records; name < world.records + world.record_count; name++)
#define EACH_WAITING(name)                                        \
    for (struct operation *name = world.operations;               \
         name < world.operations + world.operation_count; name++) \
        if (!name->ended)
/* NOLINTEND(bugprone-macro-parentheses) */

#define LOCKED(node)                                                          \
    for (struct core *core = (core_lock(&(node)->core), &(node)->core); core; \
         core_unlock(core), core = NULL)

/* Prints the seed, and exits. */
_Noreturn void fail_run(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_run(__VA_ARGS__))

void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A new run's folder in RCHAN_TRACE, or NULL. */
const char *trace_folder_wanted(void);

/* What runs on the processes: the random users of main.c, or a lesson's scene. */
extern const struct program {
    void (*receive_call)(struct node *node, struct message *call);
    void (*conclude)(const struct node *node); /* after each event; NULL if it did no work there */
    void (*exit)(struct node *node);           /* it must drop its handles */
} program;

/* network.c */

/* It waits while its node is stopped, and is dropped if that has exited. */
typedef void event_handler(struct node *node, void *subject);
void schedule(int delay_ms, struct node *node, event_handler *handler, void *subject);

void network_open(void);
void network_close(void);
void network_fix_delay(int from, int to, int delay_ms);
void network_start_clock(struct node *node);
void network_send(struct node *from, struct message *message);

/* Loses the end of what the node has sent, on some links. */
void network_cut(const struct node *from);

/* Until nothing but heartbeats is left to happen. */
void run_until_rest(void);

/* faults.c */

void node_join(struct node *unused);
void node_exit(struct node *node);
void fault_leave(struct node *node);
void fault_crash(struct node *node);
void fault_crash_soon(struct node *node);
void fault_crash_two(struct node *node);
void fault_stop(struct node *node);
void fault_pause_all(struct node *unused);

/* users.c */

void user_set_up_farm(struct node *node);
void user_create(struct node *node);
void user_call(struct node *node);
void user_pass_on(struct node *node);
void user_drop(struct node *node);
void user_put(struct node *node);
void user_take(struct node *node);
void user_read(struct node *node);
void user_select(struct node *node);
void user_close(struct node *node);
void user_bind(struct node *node);

void user_receive_call(struct node *node, struct message *call);
void user_return_leases(struct node *node);
void user_drop_all(struct node *node);

/* A request by an object's owner, which needs no handle. It only tries. */
struct operation *user_try(struct record *record, int code, int count);

void operation_cancel(struct node *node, void *operation);

/* Acts on the requests that have ended. */
void users_handle_completions(void);

/* history.c */

struct record *record_of(const struct reference *reference);
struct item *item_of(const rchan_value *value);
void history_note(const struct operation *operation);

/* After each event there. */
void history_check_lifetimes(const struct node *node);

/* Once every channel that is left has been drained. */
void history_check_losses(void);
