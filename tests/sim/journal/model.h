/* The simulation of the journal. It runs the real channels/journal/changes.c and the real queues,
 * with a simulated store in place of SQLite. Each seed runs one script several times over one
 * store, and each of those runs has a new cluster.
 *
 *   runs.c     starts each run, crashes its master, and checks how the run has ended
 *   store.c    the store and the journal's driver; it checks what each commit leaves in the store
 *   script.c   a pipeline of two stages; it checks each answer against the store
 *
 * An answer is checked when it arrives. The store only ever holds what is committed, so an answer
 * that is sent too early contradicts it, whether or not the master then crashes. */
#pragma once

#include "channels/journal/changes.h"
#include "tests/sim/world.h"

/* The three channels. A job of FIRST has one result in SECOND, and that has one in RESULTS. */
enum stage { FIRST, SECOND, RESULTS, STAGES };

enum { MAX_INPUTS = 12, MAX_ENTRIES = 4096, MAX_ROWS = 512 };

/* What the checker knows about one value, which is its index in model.entries. */
struct entry {
    enum stage stage;
    int given; /* how often it may be added: 1, or an input's number of copies, or 0 once refused */
    int run;
    int from; /* 0 for an input or a lease's put, whose order is not checked */
    bool is_input;
    struct entry *job;   /* the job whose result it is, or NULL */
    struct entry *first; /* in a finish or a put back: the first item of the same request */
    bool is_put_back;

    /* These count its copies in the store. Those that are stored include those set aside. */
    int added, stored, set_aside, results, statements;

    int removals; /* the takes and finishes that were acknowledged */
    int failures; /* how often a taker has returned it or given it up in this run */
};

struct row {
    int64_t id;
    struct entry *entry;
    int attempts; /* 0 unless it is set aside */
    int commit;   /* the number of the commit that added it */
};

extern struct model {
    /* These last for the whole seed. */
    int entry_count, input_count, row_count, commits, run;
    int may_be_lost;                  /* how many results takers had asked for when they died */
    struct entry *inputs[MAX_INPUTS]; /* an entry may be here several times */
    struct row rows[MAX_ROWS];        /* in the order of their ids */
    struct input_hash hashes[MAX_INPUTS];
    int hash_count;

    /* These are set for each run. */
    struct journal journal;
    struct reference *channels[IDS][STAGES]; /* each process's handles */
    struct node *script; /* puts the inputs and closes the channels; it ends only with the master */
    bool is_last_run;    /* it has no fault, and no job fails */
    bool has_ended;      /* the script has been told that RESULTS has ended */
    int deaths;          /* of workers */
    int commits_to_failure; /* it is negative if no commit will fail */

    struct entry entries[MAX_ENTRIES];
} model;

/* Counts over all the seeds, which show that the runs do exercise each thing. */
/* clang-format off */
#define JOURNAL_COUNTS(X)                                                                          \
    X(commits) X(failed_commits) X(failed_requests) X(crashes_with_a_group_open)                   \
    X(crashes_that_lose_a_commit) X(crashes_before_the_replies) X(crashes_between_commits)         \
    X(worker_deaths) X(restored_items) X(restored_set_aside) X(unanswered_finishes)            \
    X(matched_inputs) X(puts) X(pipelined_items) X(items_put_back) X(replies) X(lease_puts)        \
    X(keeps) X(jobs_given_up) X(takes) X(ends) X(timeouts)
/* clang-format on */
#define DECLARE_COUNT(name) uint64_t name;
extern struct counts { JOURNAL_COUNTS(DECLARE_COUNT) } counts;

#define MASTER_NODE (&world.nodes[MASTER])

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name. */
#define EACH_ENTRY(name) \
    for (struct entry *name = model.entries; name < model.entries + model.entry_count; name++)
#define EACH_ROW(name) \
    for (struct row *name = model.rows; name < model.rows + model.row_count; name++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline int serial_of(const struct entry *entry) { return (int)(entry - model.entries); }

/* store.c */

/* Returns a new entry that may be added once. */
struct entry *entry_new(enum stage stage, int from);
rchan_value *entry_pack(const struct entry *entry);
struct entry *entry_of(const rchan_value *value);

/* Makes the run's journal from the store, as rchan_journal_open does. */
void store_open(bool retry_failed);
void store_attach(enum stage stage);

/* Call it when the master has crashed. A group that was being stored may or may not be kept. */
void store_note_crash(void);

/* script.c */

/* Creates the channels, and gives every process its handles. */
void script_set_up(void);
void script_receive_channels(struct node *node, struct message *call);

/* Checks that the channels have just what is in the store. Call it before script_start. */
void script_check_restored(void);

void script_start(void);

/* Checks each completed request, and lets its process go on. */
void script_handle_completions(void);

/* Checks what a process has been told of its pipelined puts. */
void script_check_streams(const struct node *node);

void script_exit(struct node *node);
