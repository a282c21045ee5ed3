#include "runtime/process/workers.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/members.h"
#include "runtime/process/roster.h"
#include "runtime/process/spawn.h"

#include <errno.h>
#include <sys/wait.h>
#include <utlist.h>

enum {
    MAX_WORKERS = 1000,
    JOIN_PATIENCE_MS = 60000,
    LEAVE_PATIENCE_MS = 3000,
    NEWS_PATIENCE_MS = 2000
};

/* Listed from its start until its last output has been passed on. The core's lock guards these. */
struct worker {
    struct worker *prev, *next;
    int id, rank;
    struct child child; /* with no pid once it is reaped */
    bool asked_to_leave;
};

static struct worker *workers;
static int last_id = MASTER;

static struct worker *find_worker(int id) {
    struct worker *worker = NULL;
    DL_SEARCH_SCALAR(workers, worker, id, id);
    return worker;
}

static void delist(struct worker *worker) {
    core_lock(&process.core);
    DL_DELETE(workers, worker);
    free(worker);
    pthread_cond_broadcast(&process.changed);
    core_unlock(&process.core);
}

static void write_epitaph(char *out, size_t capacity, const struct worker *worker,
                          const siginfo_t *end) {
    char fate[96] = "ended";
    if (worker->asked_to_leave)
        snprintf(fate, sizeof fate, "was removed");
    else if (end->si_code == CLD_EXITED)
        snprintf(fate, sizeof fate, "exited with status %d", end->si_status);
    else if (end->si_code)
        snprintf(fate, sizeof fate, "was killed by signal %d (%s)", end->si_status,
                 strsignal(end->si_status));
    snprintf(out, capacity, "worker %d on %s %s", worker->id, process.card.info.host, fate);
}

/* The child is reaped under the lock, so its pid is never signalled once it could be another's. */
static void *watch(void *argument) {
    struct worker *worker = argument;
    siginfo_t end = {0};
    pid_t pid = worker->child.pid;
    while (waitid(P_PID, pid, &end, WEXITED | WNOWAIT) && errno == EINTR)
        continue;
    char epitaph[512];
    core_lock(&process.core);
    waitpid(pid, NULL, WNOHANG);
    worker->child.pid = 0;
    write_epitaph(epitaph, sizeof epitaph, worker, &end);
    members_declare_gone(&process.core, worker->id, worker->asked_to_leave, epitaph);
    core_unlock(&process.core);
    spawn_finish(&worker->child);
    delist(worker);
    return NULL;
}

static int free_rank(void) {
    bool taken[MAX_WORKERS + 1] = {false};
    for (const struct worker *worker = workers; worker; worker = worker->next)
        taken[worker->rank] |= !peer_is_gone(&process.core, worker->id);
    int rank = 0;
    while (taken[rank])
        rank++;
    return rank;
}

static rchan_status lock_as_master(const char *action) {
    if (rchan_myid() != MASTER)
        return rchan_fail_with(RCHAN_INVALID,
                               "only the master may %s workers, and this is worker %d", action,
                               rchan_myid());
    return process_lock();
}

/* One rchan_addprocs starts its workers at a time, and shutdown waits for it. */
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

static rchan_status start_worker(int *id, int threads) {
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return fail_memory();
    core_lock(&process.core);
    worker->id = ++last_id;
    worker->rank = free_rank();
    struct briefing briefing = {process.credentials, worker->rank, threads, process.card};
    briefing.credentials.id = worker->id;
    core_unlock(&process.core);

    rchan_status status = spawn_worker(&worker->child, &briefing);
    if (status) {
        free(worker);
        return status;
    }
    *id = worker->id;
    core_lock(&process.core);
    DL_APPEND(workers, worker);
    core_unlock(&process.core);
    pthread_t thread;
    int error = thread_start(&thread, watch, worker);
    if (!error) {
        pthread_detach(thread);
        return RCHAN_OK;
    }
    kill(worker->child.pid, SIGKILL);
    watch(worker);
    return rchan_fail_with(RCHAN_LIMIT, "cannot start a thread to watch a worker: %s",
                           strerror(error));
}

/* NULL stands for every worker. The rest of these want the lock held. */
static bool is_among(const struct worker *worker, const int *ids, size_t count) {
    for (size_t i = 0; ids && i < count; i++)
        if (ids[i] == worker->id)
            return true;
    return !ids;
}

static bool await_gone(const int *ids, size_t count, int64_t deadline) {
    for (const struct worker *worker = workers; worker;) {
        if (!is_among(worker, ids, count))
            worker = worker->next;
        else if (condition_wait(&process.changed, &process.core.mutex, deadline))
            worker = workers;
        else
            return false;
    }
    return true;
}

/* Lets go of the lock. Returns the id of one that had to be killed, or 0. */
static int remove_and_unlock(const int *ids, size_t count, int timeout_ms) {
    struct core *core = &process.core;
    for (struct worker *worker = workers; worker; worker = worker->next) {
        if (is_among(worker, ids, count) && worker->child.pid) {
            worker->asked_to_leave = true;
            core_tell(core, worker->id, (struct message){.type = MESSAGE_LEAVE});
        }
    }
    core_unlock(core);
    pool_block();
    core_lock(core);
    int killed = 0;
    if (!await_gone(ids, count, deadline_after(core->halted ? 0 : timeout_ms)))
        for (const struct worker *worker = workers; worker; worker = worker->next)
            if (is_among(worker, ids, count) && worker->child.pid &&
                !kill(worker->child.pid, SIGKILL))
                killed = worker->id;
    await_gone(ids, count, DEADLINE_NEVER);
    core_unlock(core);
    pool_unblock();
    return killed;
}

static rchan_status await_joined(int id, int64_t deadline) {
    struct core *core = &process.core;
    for (;;) {
        const struct peer *peer = peer_find(core, id);
        if (core->halted)
            return process_report(core->halted, core->halt_reason);
        if (peer && peer->state == PEER_ALIVE)
            return RCHAN_OK;
        if (peer && peer->state == PEER_GONE)
            return rchan_fail_with(RCHAN_DIED, "%s while it was starting", peer->epitaph);
        if (!condition_wait(&process.changed, &core->mutex, deadline))
            return rchan_fail_with(
                RCHAN_TIMEOUT,
                "worker %d had not called rchan_init after %d s; call it early in main", id,
                JOIN_PATIENCE_MS / 1000);
    }
}

static rchan_status check_room(int count) {
    rchan_status status = lock_as_master("add");
    if (status)
        return status;
    int present = 0;
    for (const struct worker *worker = workers; worker; worker = worker->next)
        present++;
    core_unlock(&process.core);
    if (process.leaving)
        return rchan_fail_with(RCHAN_INVALID, "rchan is shutting down");
    if (count > MAX_WORKERS - present)
        return rchan_fail_with(RCHAN_LIMIT, "%d more workers would pass the limit of %d", count,
                               MAX_WORKERS);
    return spawn_reserve(count);
}

rchan_status rchan_addprocs(int count, const rchan_launch *options) {
    int threads = options && options->threads ? options->threads : 1;
    if (count < 0 || threads < 0)
        return rchan_fail_with(RCHAN_INVALID, "the number of %s is negative",
                               count < 0 ? "workers" : "threads");
    int ids[MAX_WORKERS] = {0};
    pthread_mutex_lock(&starting);
    rchan_status status = check_room(count);
    bool allowed = !status;
    for (int i = 0; !status && i < count; i++)
        status = start_worker(&ids[i], threads);
    pthread_mutex_unlock(&starting);
    if (!allowed)
        return status;

    int64_t deadline = deadline_after(JOIN_PATIENCE_MS);
    pool_block();
    core_lock(&process.core);
    for (int i = 0; !status && i < count; i++)
        status = await_joined(ids[i], deadline);
    pool_unblock();
    if (status) {
        remove_and_unlock(ids, count, 0);
        return status;
    }
    core_unlock(&process.core);
    roster_flush(NEWS_PATIENCE_MS);
    return RCHAN_OK;
}

rchan_status rchan_rmprocs(const int *ids, size_t count, int timeout_ms) {
    rchan_status status = count && !ids ? fail_null("ids") : lock_as_master("remove");
    if (status)
        return status;
    for (size_t i = 0; !status && i < count; i++) {
        if (ids[i] == MASTER)
            status =
                rchan_fail_with(RCHAN_INVALID, "process 1 is the master, and cannot be removed");
        else if (!find_worker(ids[i]) && !peer_is_gone(&process.core, ids[i]))
            status = rchan_fail_with(RCHAN_NOT_FOUND, "there is no worker %d", ids[i]);
    }
    if (status || !count) {
        core_unlock(&process.core);
        return status;
    }
    int killed = remove_and_unlock(ids, count, timeout_ms);
    roster_flush(NEWS_PATIENCE_MS);
    return killed ? rchan_fail_with(RCHAN_TIMEOUT,
                                    "worker %d had not left after %d ms, and was killed", killed,
                                    timeout_ms)
                  : RCHAN_OK;
}

void workers_end_all(void) {
    pthread_mutex_lock(&starting);
    process.leaving = true;
    pthread_mutex_unlock(&starting);
    core_lock(&process.core);
    remove_and_unlock(NULL, 0, LEAVE_PATIENCE_MS);
}
