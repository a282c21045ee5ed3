/* Each process that runs jobs has a thread in the master, which waits for its call to return.
 * `state.mutex` guards the rest of `state`. */
#include "cli/map/dispatch.h"

#include "cli/launch.h"
#include "cli/map/thread.h"
#include "cli/map/worker.h"
#include "cli/signals.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_WORKERS = 1000 };

static const struct sweep *sweep;

static struct dispatch_options {
    bool runs_here;       /* the master has slots of its own */
    bool can_be_joined;   /* it has a cluster file, so it waits for others when its workers die */
    bool all_have_joined; /* no launcher has started any of its workers */
    bool tasks_are_slots; /* the user chose the number of workers, to run one job each */
} options;

static struct {
    pthread_mutex_t mutex;
    int first_ids[MAX_WORKERS]; /* the workers that were there at the start */
    size_t first_count;
    size_t working; /* how many processes have yet to stop early */
    bool has_failed;
    struct saved_error failure;
} state = {PTHREAD_MUTEX_INITIALIZER};

static atomic_bool has_lost_worker;

struct member {
    int id;
    struct worker_share share;
    char host[sizeof((rchan_process_info){0}).host];
};

static bool variable_is(const char *name, const char *value) {
    const char *actual = getenv(name);
    return actual && !strcmp(actual, value);
}

/* The variables are read once the flags are in them, because the user may have set either. */
void dispatch_configure(const struct arguments *arguments, int workers_flag) {
    unsetenv("RCHAN_CLUSTER");
    export_launch_flags(arguments, workers_flag + 1);
    bool waits_for_others = variable_is("RCHAN_LAUNCHER", "join");
    if (arguments->values[workers_flag] || (launch_is_asked_for() && !waits_for_others))
        export_workers(arguments, workers_flag);
    bool has_tasks =
        variable_is("RCHAN_LAUNCHER", "srun") || variable_is("RCHAN_LAUNCHER", "mpirun");
    options = (struct dispatch_options){.runs_here = !launch_is_asked_for(),
                                        .can_be_joined = getenv("RCHAN_CLUSTER"),
                                        .all_have_joined = waits_for_others,
                                        .tasks_are_slots = getenv("RCHAN_WORKERS") &&
                                                           !variable_is("RCHAN_WORKERS", "auto")};
    options.tasks_are_slots |= has_tasks && getenv("SLURM_NTASKS");
    /* runs_prepare has blocked SIGCONT for the sake of this process's jobs. A master that starts
     * launchers or workers instead unblocks it, because they would inherit the mask. */
    block_sigcont(options.runs_here);
    if (waits_for_others && !options.can_be_joined)
        usage_error(arguments->command, "--launcher join needs --cluster FILE");
}

const char *dispatch_failure(void) {
    pthread_mutex_lock(&state.mutex);
    const char *failure = state.has_failed ? state.failure.message : NULL;
    pthread_mutex_unlock(&state.mutex);
    return failure;
}

bool dispatch_has_lost_worker(void) { return has_lost_worker; }

/* A process has stopped early, for the reason in this thread's error. A mistake such as a missing
 * program ends the sweep if it stops the last process, even if others could join. */
static void note_early_stop(bool may_be_replaced) {
    struct saved_error error;
    error_save(&error);
    pthread_mutex_lock(&state.mutex);
    bool is_last = !--state.working;
    bool ends_sweep = is_last && !may_be_replaced && !state.has_failed;
    if (ends_sweep) {
        state.failure = error;
        state.has_failed = true;
    }
    pthread_mutex_unlock(&state.mutex);
    if (ends_sweep) {
        rchan_close(sweep->results, error.message);
        return;
    }
    rchan_fail("%s; %s", error.message,
               is_last ? "the remaining jobs wait for `rchan map --join`" : "the others go on");
    rchan_put(sweep->results, rchan_error());
}

static void *run_here(void *unused) {
    (void)unused;
    rchan_status status = worker_run((struct worker_share){0, 1}, NULL).status;
    if (status && !runs_are_stopping())
        note_early_stop(false);
    return NULL;
}

static void *run_on_worker(void *argument) {
    struct member member = *(struct member *)argument;
    RCHAN_AUTO const char *reason = NULL;
    free(argument);
    rchan_status status =
        rchan_remotecall_fetch(&reason, member.id, WORK_FUNCTION, member.share.rank,
                               member.share.sharers, member.share.has_one_slot);
    if (status == RCHAN_DIED)
        has_lost_worker = true;
    if (status || *reason) {
        if (status == RCHAN_DIED) /* The library has said how. */
            rchan_fail("worker %d on %s is gone", member.id, member.host);
        else
            rchan_fail("on %s: %s", member.host, status ? rchan_error() : reason);
        note_early_stop(options.can_be_joined && (status || !state.first_count));
    }
    return NULL;
}

/* The workers of one host have one slot each, and share its GPUs. */
static struct worker_share share_of(int id, const char *host) {
    struct worker_share share = {0};
    int ids[MAX_WORKERS];
    size_t count = rchan_workers(ids, MAX_WORKERS);
    for (size_t i = 0; i < count && i < MAX_WORKERS; i++) {
        rchan_process_info other;
        bool is_beside = !rchan_process_describe(ids[i], &other) && !strcmp(other.host, host);
        share.sharers += is_beside || ids[i] == id;
        share.rank += is_beside && ids[i] < id;
    }
    share.sharers += !share.sharers;
    share.has_one_slot = share.sharers > 1 || options.tasks_are_slots;
    return share;
}

/* More may yet join on the same host, so such a worker has one slot. It counts as one of as many
 * sharers as there can be GPUs, which leaves it the one GPU that its rank chooses. */
static struct worker_share share_of_joined(int rank) {
    return (struct worker_share){rank, MAX_GPUS, .has_one_slot = true};
}

/* The caller has counted the worker in `state.working`. */
static void start_worker(int id, bool has_joined) {
    rchan_process_info info = {0};
    rchan_process_describe(id, &info); /* If the worker is gone, the call says so. */
    struct member *member = malloc(sizeof *member);
    if (member) {
        *member =
            (struct member){id, has_joined ? share_of_joined(info.rank) : share_of(id, info.host)};
        memcpy(member->host, info.host, sizeof info.host);
    }
    if (member ? start_thread(run_on_worker, member) : fail_memory()) {
        free(member);
        note_early_stop(false);
    }
}

static void *start_joining_workers(void *notices) {
    for (;;) {
        RCHAN_AUTO const char *event = NULL;
        RCHAN_AUTO const char *sentence = NULL;
        int id = 0;
        if (rchan_take(notices, &event, &id, &sentence))
            return NULL;
        bool is_new = !strcmp(event, "joined");
        for (size_t i = 0; i < state.first_count; i++)
            is_new &= state.first_ids[i] != id;
        pthread_mutex_lock(&state.mutex);
        state.working += is_new;
        pthread_mutex_unlock(&state.mutex);
        if (is_new)
            start_worker(id, true);
    }
}

rchan_status dispatch_start(const struct sweep *its_sweep) {
    static rchan_channel *notices;
    sweep = its_sweep;
    if (options.can_be_joined)
        TRY(rchan_notices(&notices));
    state.first_count = rchan_workers(state.first_ids, MAX_WORKERS);
    if (state.first_ids[0] == rchan_myid())
        state.first_count = 0;
    options.runs_here |= !state.first_count && !options.can_be_joined;
    state.working = state.first_count + options.runs_here;
    for (size_t i = 0; i < state.first_count; i++)
        start_worker(state.first_ids[i], options.all_have_joined);
    if (options.runs_here)
        TRY(start_thread(run_here, NULL));
    return notices ? start_thread(start_joining_workers, notices) : RCHAN_OK;
}
