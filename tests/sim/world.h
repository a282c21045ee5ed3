/* The simulator: a cluster of real protocol cores and real queues, run by one thread on a simulated
 * clock and network. One seed decides everything that happens, so any run can be replayed.
 *
 *   seeds.c     the command line, which runs one seed after another
 *   main.c      one run: random steps with faults, then a clean-up, then the final checks
 *   network.c   the clock, the scheduled events, and the links
 *   faults.c    processes joining, leaving, crashing and being stopped; each core's driver
 *   users.c     what programs do, as the requests that the public calls would send
 *   history.c   the checker, which decides whether the answers to those requests can all be true
 *   journal/    a second program on the same cluster, whose master crashes and is run again
 *
 * A node is one simulated process. Nothing blocks: a step starts a request, and its outcome is
 * handled after the event that completes it. */
#pragma once

#include "channels/queue.h"
#include "runtime/core/members.h"
#include "runtime/core/pipeline.h"
#include "runtime/core/references.h"
#include "runtime/driver/trace.h"
#include "tests/support/random.h"

/* Process ids are below IDS. A node keeps up to HANDLES references and LEASES leases. */
enum { MAX_LIVING = 8, IDS = 14, MAX_OBJECTS = 24, MAX_ITEMS = 4096, MAX_OPERATIONS = 2048 };
enum {
    HANDLES = 4,
    LEASES = 2,
    MAX_BATCH = 3,
    THREADS = 2,
    MAX_BURST = 6,
    MAX_LEASE_PUTS = 3,
    SLOTS = 2
};
enum { FAILURE_TIMEOUT_MS = 2000, MAX_DELAY_MS = 600 };

/* What the checker knows about one object. An object's items refer only to older objects, so there
 * are no cycles, and every object must be freed in the end. */
struct record {
    struct object_id id;

    /* A QUEUE is a channel that is read with takes, and JOBS is one that is read with leases. A
     * FUTURE is written by a put, and a CALL is a future that its call writes. */
    enum record_kind { QUEUE, JOBS, FUTURE, CALL } kind;
    bool is_of_farm;
    bool existed, freed;    /* it has been seen on its owner; it has since disappeared */
    bool closed, bound;     /* a close, or a bind, has succeeded */
    bool may_be_closed;     /* a close or a bind has been sent */
    bool drained;           /* the clean-up has taken all its items */
    bool has_waiting_taker; /* a read still waited after the faults, so the channel was empty */
    int may_be_lost;        /* how many items takers had asked for when they died */
    int set_aside;          /* how many jobs its owner says that it has set aside */
    struct item *value;     /* of a future, once that is known */

    /* The serial number of the last item taken, by taker and putter. Taker 0 stands for anyone. */
    int last_taken[IDS][IDS];

    int failures[IDS][SLOTS]; /* how many leases each taker has returned unfinished */
};

/* An item, a future's value or a call. Its serial number is its index in world.items. The value
 * that is sent for it is a list of that number and, sometimes, a reference. */
struct item {
    struct record *in; /* the object that it was put in, or NULL for a call with no future */
    int from;          /* 0 for a lease's put, which may overtake its process's other puts */
    enum { OFFERED, STORED, REFUSED } state; /* OFFERED until the outcome of its put is known */
    int taker;                               /* the process that has taken it, or 0 */
    bool has_wrong_type;
    struct item *previous; /* in a pipelined stream, unless a flush came between them */

    /* These are used for a job. */
    int holder; /* the process that has a lease on it, or 0 */
    int finishes;
    uint8_t failed_slots[IDS]; /* for each process, a bit for each slot that has failed it */
    int64_t failed_ms;         /* when a slot last did so */
    bool may_be_finished;      /* a death hid whether its lease was finished */

    /* For a lease's put or result: the request that stores it if it finishes the lease. */
    const struct operation *finish;
};

struct lease {
    struct reference *channel; /* NULL if there is no lease */
    int64_t number;
    int slot;
    int granted_at; /* how many operations had been started when the grant arrived */
    int count;      /* a keep lowers it, but leaves the other jobs listed in case it is refused */
    struct item *jobs[MAX_BATCH];
};

/* One call that takes a lease. It makes a new request each time that it has to ask again. */
struct lease_call {
    int slot, retry_delay_ms;
    bool limits_hold;

    /* How often it may still time out and ask again. After that its request just waits, or a lease
     * that is never finished would keep the run from becoming quiet. */
    int rechecks;
};

/* One thread's pipelined puts to one channel. */
struct stream {
    struct stream *next;
    struct pipeline *pipeline; /* a handle, which stays valid after the pipeline has ended */
    struct record *in;
    bool is_flushing;

    /* The items since the last flush, and how many the channel had stored before them. */
    struct item *last;
    int count;
    int64_t stored_before;
};

struct node {
    int id;
    struct core core;
    struct recorder recorder;
    bool started, exited;
    bool declared; /* the master has declared it gone, though it may still be running */
    int64_t stopped_until_ms;
    bool was_stopped;
    bool should_be_declared; /* it is stopped for longer than the failure timeout */
    struct reference *handles[HANDLES];
    struct reference *farm[2]; /* the farm's results and jobs, by record_kind; kept to the end */
    struct lease leases[LEASES];
    struct putter threads[THREADS];
    struct stream *streams;
    int last_call[IDS];    /* the serial number of the last call started, by caller */
    struct message *calls; /* those that have arrived and not finished */
};

/* A request that a node has made, and what the checker needs in order to judge its outcome. */
struct operation {
    struct request request;
    struct node *node;
    struct record *record;    /* NULL for a call */
    struct reference *handle; /* held until the outcome has been handled */
    enum message_type type;
    int code;
    int count;                    /* how many items it puts, or asks for */
    struct item *items;           /* the first of those that it puts, or the call */
    struct lease lease;           /* the lease that it finishes */
    struct operation *other_wait; /* the other of a select's two waits */

    /* The channels of a lease's puts are held as `handle` is. Those puts are the first of `items`,
     * and a reply's result is the last. */
    struct reference *put_channels[MAX_LEASE_PUTS];

    /* These are copied from the record when the request starts. */
    bool was_closed;
    int taken_before[IDS];

    /* These are used for a QUEUE_LEASE. */
    struct lease_call call;
    bool is_advised;   /* it follows advice to wait for only a while */
    bool is_due_again; /* that time has passed */

    bool ended, abandoned;
    bool is_hidden; /* a death hid whether it finished its lease */
    struct operation *next_ended;
};

extern struct world {
    uint64_t seed, random;
    uint64_t digest;  /* a hash of every frame that was delivered */
    bool forwards;    /* a node soon passes on each reference that it gets, and may then crash */
    int broken_slots; /* a bit for each slot of each process that fails every job */
    bool traced;      /* each event is printed */
    bool faults_are_over, master_was_stopped;
    const char *trace_folder; /* or NULL */
    int64_t now_ms;
    int64_t paused_ms; /* how far the cores' clocks are ahead, because of fault_pause_all */

    struct node nodes[IDS];
    struct record records[MAX_OBJECTS];
    struct item items[MAX_ITEMS];
    struct operation operations[MAX_OPERATIONS];
    int last_id, record_count, last_serial, operation_count;
    struct operation *ended; /* completed requests whose outcomes have yet to be handled */
} world;

/* Counts over all the seeds, which show that the runs do exercise each thing. */
extern struct totals {
    uint64_t messages, requests, timeouts, takes, replies, frees, joins, deaths, fenced;
    uint64_t pipelined, refusals, lease_puts, refused_finishes, advice, rests;
} totals;

/* Returns a random number from 0 to end - 1. */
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

/* Runs a statement with the node's core locked and named `core`, and then sends what it queued. */
#define LOCKED(node)                                                          \
    for (struct core *core = (core_lock(&(node)->core), &(node)->core); core; \
         core_send_and_unlock(core), core = NULL)

/* Prints the seed and what went wrong, and exits with a failure. */
_Noreturn void fail_run(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_run(__VA_ARGS__))

void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes a folder for a new run under RCHAN_TRACE. Returns NULL if that variable is not set. */
const char *trace_folder_wanted(void);

/* What runs on the nodes: the random steps of main.c, the script of journal/, or a lesson. */
extern const struct program {
    void (*receive_call)(struct node *node, struct message *call);
    void (*after_event)(const struct node *node); /* `node` is NULL if no node did any work */
    void (*exit)(struct node *node);              /* it must release the node's handles */
} program;

/* A program that uses seeds.c defines these. */
void run_seed(void);
void print_totals(void);

/* network.c */

/* Schedules an event on a node, or on none if `node` is NULL. The event is put off while the node
 * is stopped, and is dropped if the node has exited. */
typedef void event_handler(struct node *node, void *subject);
void schedule(int delay_ms, struct node *node, event_handler *handler, void *subject);

void network_open(void);
void network_close(void);
void network_fix_delay(int from, int to, int delay_ms);
void network_start_clock(struct node *node);
void network_send(struct node *from, struct message *message);

/* On some of a node's links, loses the last messages that it has sent, as a crash can. */
void network_cut(const struct node *from);

/* Runs events until only heartbeats and the ticks that send them are left. */
void run_until_quiet(void);

/* faults.c. A fault, like each `user_` step below, is something that main.c picks at random. */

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
void user_put_pipelined(struct node *node);
void user_flush(struct node *node);
void user_end_thread(struct node *node);

/* Passes each stream whose flush or pipeline has ended to the checker. Call it after each event on
 * the node. */
void user_check_streams(struct node *node);

/* Ends every thread, and so every stream. No batch may be unanswered. */
void user_end_streams(struct node *node);

void user_receive_call(struct node *node, struct message *call);
void user_return_leases(struct node *node);

/* Lets each taker that is held back ask again, as often as it could need to once no lease is out.
 */
void user_resume_takers(void);

void user_drop_all(struct node *node);

/* Has an object's owner make a request with a timeout of 0, and runs until that has completed. It
 * needs no handle to the object. */
struct operation *user_try(struct record *record, int code, int count);

void operation_cancel(struct node *node, void *operation);

/* Passes each completed request to the checker, and lets its node act on the outcome. */
void users_handle_completions(void);

/* history.c */

struct record *record_of(const struct reference *reference);
struct item *item_of(const rchan_value *value);

/* Checks a request's outcome against all earlier ones, and records it. */
void history_note(struct operation *operation);

/* Records that a node has returned a lease unfinished. */
void history_note_failure(const struct node *node, const struct lease *lease);

/* Checks the count that a stream reports once all its batches are answered, and records it. */
void history_note_stream(const struct node *node, const struct stream *stream);

/* Checks that no object is freed while it is held. Call it after each event on the node. */
void history_check_lifetimes(const struct node *node);

/* Checks that every stored item came out again. Call it once the channels have been drained. */
void history_check_losses(void);
