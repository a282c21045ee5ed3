/* A worker's life, as the master sees it:
 *
 * 1. Registered. worker_register gives the worker an id, and puts its record on the list.
 * 2. Spawned. worker_spawn starts a local worker, and a thread that waits for its exit. A remote
 *    worker is spawned and watched by its node agent, which reports to remote/join_server.c.
 * 3. Ready. The worker has joined the core's members, and has run its replay. workers_await_ready
 *    waits for that.
 * 4. Told to end. The master asks the worker to leave, or kills it after a failure report. The
 *    worker may also exit or crash at any step.
 * 5. Gone. Once the process has exited, worker_declare_gone announces that to all the members, and
 *    registers a replacement if one is wanted. A worker is never declared gone while it may still
 *    be running, unless the master has lost its node agent.
 * 6. Freed. A local worker's record leaves the list once its last output has been forwarded.
 *
 * A guest has a record too. The join server registers it and declares it gone.
 *
 * The core's lock guards the list. Another thread may free a record whenever that lock is released,
 * so code that waits keeps an id and looks the record up again. The exception is the one thread
 * that will free the record: a local worker's spawning thread and then its watching thread, or the
 * join server's thread for a remote one. workers_start_mutex comes before the core's lock. */
#include "runtime/cluster/workers.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/calls/calls.h"
#include "runtime/cluster/cluster.h"
#include "runtime/core/failure_detector.h"
#include "runtime/core/members.h"
#include "runtime/driver/member_list.h"
#include "runtime/driver/request.h"

#include <rchan/channel.h>

#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <utlist.h>

enum { MAX_FAILED_STARTS = 10, LONGEST_WAIT_MS = 1000 };

pthread_mutex_t workers_start_mutex = PTHREAD_MUTEX_INITIALIZER;

static struct worker *workers;
static int kill_event = -1;

/* The ids that have yet to be given out are those from `next`, and before `end`. */
static struct id_range {
    int next, end;
} public_ids = {MASTER + 1, FIRST_PRIVATE}, private_ids = {FIRST_PRIVATE, FIRST_GUEST},
  guest_ids = {FIRST_GUEST, INT32_MAX};

/* Every replacement so far, oldest first. The core keeps only those of the latest deaths. The
 * ranges of ids bound it to 12 MB. */
struct succession {
    int dead, replacement;
    bool was_ended_by_user; /* the replacement was removed or killed before it was ready */
};
static struct succession *successions;
static size_t succession_count;

/* The list. */

struct worker *workers_first(void) {
    ASSERT_LOCKED(driver_core());
    return workers;
}

struct worker *worker_find(int id) {
    struct worker *worker = NULL;
    DL_SEARCH_SCALAR(workers_first(), worker, id, id);
    return worker;
}

int workers_room(void) {
    int room = MAX_WORKERS;
    for (const struct worker *worker = workers_first(); worker; worker = worker->next)
        room--;
    return room;
}

int workers_lowest_free_rank(uint64_t machine) {
    struct core *core = driver_core();
    bool taken[MAX_WORKERS + 1] = {false};
    for (const struct worker *worker = workers; worker; worker = worker->next)
        if (worker->machine == machine && !worker->is_guest && !peer_is_gone(core, worker->id))
            taken[worker->rank] = true;
    int rank = 0;
    while (taken[rank])
        rank++;
    return rank;
}

/* Registering and spawning. */

rchan_status worker_register(struct pending_worker *out, const struct worker *worker_template) {
    struct core *core = driver_core();
    struct id_range *ids = worker_template->is_private ? &private_ids : &public_ids;
    if (worker_template->is_guest)
        ids = &guest_ids;
    if (ids->next == ids->end)
        return rchan_fail_with(RCHAN_LIMIT, "the cluster has used up its ids");
    int id = ids->next++;
    struct worker *worker = malloc(sizeof *worker);
    if (!worker)
        return fail_memory();
    rchan_status status = is_public(id) ? replay_queue_for(&out->replay, id) : RCHAN_OK;
    struct peer *peer = status ? NULL : peer_get(core, id);
    if (!peer) {
        free(worker);
        return status ? status : fail_memory();
    }
    peer->may_join = true;
    *worker = *worker_template;
    rchan_retain(worker->variables);
    worker->id = out->id = id;
    worker->has_replay = out->replay != NULL;
    DL_APPEND(workers, worker);
    return RCHAN_OK;
}

/* The rest is the same as in the master's own config, whose memory node is RCHAN_ANY_NODE. */
struct worker_config worker_make_config(const struct worker *worker) {
    struct worker_config config = {*driver_config(), *driver_endpoint(), worker->has_replay};
    config.process.rank = worker->rank;
    config.process.threads = worker->threads;
    config.process.machine = worker->machine;
    config.process.credentials.id = worker->id;
    return config;
}

static void *watch_local_worker(void *argument);

rchan_status worker_spawn(int id) {
    struct core *core = driver_lock();
    struct worker *worker = worker_find(id);
    struct worker_config config = worker_make_config(worker);
    worker->has_network_link = config.process.network.listen[0];
    core_unlock(core);
    pid_t pid = 0;
    rchan_status status = driver_is_leaving()
                              ? rchan_fail_with(RCHAN_INVALID, "rchan is shutting down")
                              : child_spawn_worker(&worker->child, &pid, config, worker->pin,
                                                   worker->variables, worker->turn);
    core_lock(core);
    worker->pid = pid;
    if (worker->killed_by_user)
        worker_kill(worker);
    if (status) {
        members_declare_gone(core, id, false, rchan_error(), 0);
        core_send(core);
        worker_free(worker);
    }
    core_unlock(core);
    TRY(status);
    int error = child_watch(watch_local_worker, worker, pid);
    if (!error)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_LIMIT, "cannot start a thread to watch a worker: %s",
                           strerror(error));
}

/* Waiting until workers are ready. */

bool workers_await_change(int *remaining_ms) {
    if (!*remaining_ms)
        return false;
    int64_t start_ms = clock_ms();
    int step_ms = *remaining_ms < 0 ? RCHAN_FOREVER : MIN(*remaining_ms, LONGEST_WAIT_MS);
    if (!driver_await_change(deadline_after(step_ms), true) && cancel_check())
        return false;
    if (*remaining_ms > 0)
        *remaining_ms -= (int)MIN(clock_ms() - start_ms, step_ms);
    return true;
}

/* Fails if the core has halted, or if any of the workers has died. Otherwise it sets *late to the
 * id of one that has yet to join, or to 0. */
static rchan_status check_pending(const struct pending_worker *pending, int count, int *late) {
    struct core *core = driver_core();
    *late = 0;
    if (core->halted)
        return error_set(core->halted, core->halt_reason);
    for (int i = 0; i < count; i++) {
        const struct peer *peer = peer_find(core, pending[i].id);
        if (peer->state == PEER_GONE)
            return rchan_fail_with(RCHAN_DIED, "%s while it was starting", peer->exit_reason);
        if (peer->state != PEER_ALIVE && !*late)
            *late = peer->id;
    }
    return RCHAN_OK;
}

static rchan_status fail_late(int id, int timeout_ms) {
    const struct worker *worker = worker_find(id);
    bool has_no_agent = worker && worker->is_remote && !worker->remote.agent;
    return rchan_fail_with(RCHAN_TIMEOUT, "worker %d on %s had not %s after %g s; %s", id,
                           worker ? worker->host : "its host",
                           has_no_agent ? "been heard from" : "called rchan_init", timeout_ms / 1e3,
                           has_no_agent ? "if it is only slow, raise --launch-timeout"
                                        : "call it early in main");
}

/* It needs the core's lock held. */
static rchan_status await_joined(const struct pending_worker *pending, int count, int timeout_ms) {
    for (int remaining_ms = timeout_ms;;) {
        int late = 0;
        TRY(check_pending(pending, count, &late));
        if (!late)
            return RCHAN_OK;
        if (!workers_await_change(&remaining_ms))
            return cancel_check() ? RCHAN_CANCELLED : fail_late(late, timeout_ms);
    }
}

/* Checks that a remote worker answers a request. Its joining does not prove that, because a
 * firewall on its host may let connections out and none in. */
static rchan_status check_reachable(int id, int timeout_ms) {
    char host[sizeof workers->host] = "";
    struct core *core = driver_lock();
    const struct worker *worker = worker_find(id);
    if (worker && worker->is_remote)
        memcpy(host, worker->host, sizeof host);
    core_unlock(core);
    if (!host[0])
        return RCHAN_OK;
    rchan_status status =
        request_to_process(id, (struct message){MESSAGE_SURVEY}, timeout_ms, NULL);
    if (!failure_suggests_firewall(status, rchan_error()))
        return status;
    return rchan_fail_with(status,
                           "worker %d called the master, but did not answer it (%s); any firewall "
                           "on %s must let in the --ports",
                           id, rchan_error(), host);
}

static rchan_status await_startup(const struct pending_worker *pending, int count, int timeout_ms) {
    threadpool_block();
    struct core *core = driver_lock();
    rchan_status status = await_joined(pending, count, timeout_ms);
    core_unlock(core);
    threadpool_unblock();
    TRY(status);
    for (int i = 0; i < count; i++)
        TRY(check_reachable(pending[i].id, timeout_ms));
    for (int i = 0; i < count; i++)
        if (pending[i].replay)
            TRY(rchan_wait(pending[i].replay, RCHAN_FOREVER));
    return RCHAN_OK;
}

rchan_status workers_await_ready(struct pending_worker *pending, int count,
                                 rchan_status start_status, int timeout_ms) {
    rchan_status status = start_status ? start_status : await_startup(pending, count, timeout_ms);
    int ids[MAX_WORKERS] = {0};
    struct core *core = driver_lock();
    for (int i = 0; i < count; i++) {
        ids[i] = pending[i].id;
        rchan_release(pending[i].replay);
    }
    /* A worker may have died while the lock was free. */
    if (!status)
        status = check_pending(pending, count, &(int){0});
    if (status) {
        workers_remove_and_unlock(core, ids, count, 0);
        return status;
    }
    for (int i = 0; i < count; i++)
        worker_find(ids[i])->is_ready = true;
    driver_signal_change();
    core_unlock(core);
    member_list_sync(MEMBER_SYNC_MS);
    return RCHAN_OK;
}

/* The worker must be a replacement. */
static struct succession *succession_of(int replacement) {
    ASSERT_LOCKED(driver_core());
    size_t at = succession_count;
    while (at && successions[at - 1].replacement != replacement)
        at--;
    ASSERT(at);
    return &successions[at - 1];
}

static bool was_ended_by_user(struct pending_worker pending) {
    struct core *core = driver_lock();
    bool was_ended = pending.is_replacement && succession_of(pending.id)->was_ended_by_user;
    core_unlock(core);
    return was_ended;
}

void worker_await_ready_or_log(struct pending_worker pending, rchan_status start_status) {
    rchan_status status = workers_await_ready(&pending, 1, start_status, DEFAULT_JOIN_TIMEOUT_MS);
    if (!status || driver_is_leaving() || (status == RCHAN_DIED && was_ended_by_user(pending)))
        return;
    rchan_fail("worker %d, %s, did not start: %s", pending.id,
               pending.is_replacement ? "a replacement" : "launched with RCHAN_JOIN",
               rchan_error());
    error_log_send(rchan_error());
}

/* Removing and killing. */

void worker_ask_to_leave(struct worker *worker) {
    worker->asked_to_leave = true;
    core_queue_copy(driver_core(), worker->id, (struct message){.type = MESSAGE_LEAVE});
}

int workers_open_kill_event(void) {
    if (kill_event < 0)
        kill_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return kill_event;
}

bool worker_kill(struct worker *worker) {
    ASSERT_LOCKED(driver_core());
    if (!worker->is_remote)
        return worker->pid && !kill(worker->pid, SIGKILL);
    worker->remote.kill_requested = true;
    eventfd_write(kill_event, 1);
    return true;
}

/* A NULL `ids` stands for every id. */
static bool is_among(const struct worker *worker, const int *ids, size_t count) {
    for (size_t i = 0; ids && i < count; i++)
        if (ids[i] == worker->id)
            return true;
    return !ids;
}

static bool any_listed(const int *ids, size_t count) {
    for (const struct worker *worker = workers_first(); worker; worker = worker->next)
        if (is_among(worker, ids, count))
            return true;
    return false;
}

int workers_remove_and_unlock(struct core *core, const int *ids, size_t count, int timeout_ms) {
    for (struct worker *worker = workers_first(); worker; worker = worker->next)
        if (is_among(worker, ids, count))
            worker_ask_to_leave(worker);
    /* threadpool_block may run a task's `refuse` callback, so the lock must be free. */
    core_send_and_unlock(core);
    threadpool_block();
    core_lock(core);
    /* A halted core sends no LEAVE, so there is then no point in waiting. */
    int64_t deadline = deadline_after(timeout_ms);
    while (any_listed(ids, count) && !core->halted && driver_await_change(deadline, false))
        continue;
    int killed = 0;
    for (struct worker *worker = workers; worker; worker = worker->next)
        if (is_among(worker, ids, count) && worker_kill(worker))
            killed = worker->id;
    while (any_listed(ids, count))
        driver_await_change(DEADLINE_NEVER, false);
    core_unlock(core);
    threadpool_unblock();
    return killed;
}

/* Failure reports, which come from runtime/core/failure_detector.c. */

static bool is_stopped(const struct worker *worker) {
    if (worker->remote.guest_pid)
        return process_is_stopped(worker->remote.guest_pid);
    return worker->is_remote ? worker->remote.is_stopped : child_is_stopped(worker->pid);
}

static bool is_computing(const struct worker *worker) {
    pid_t pid = worker->is_remote ? worker->remote.guest_pid : worker->pid;
    return pid ? child_is_computing(pid) : worker->remote.is_computing;
}

/* Returns whether a worker that is reported as silent must be killed. One that a signal has stopped
 * must be. One that is starting or leaving sends no heartbeats, and one that is computing may be
 * late with them. Any other is checked a second time, because it may only just have stopped
 * computing, with its heartbeat still on the way. */
static bool is_silence_fatal(struct core *core, const struct worker *worker) {
    struct peer *peer = peer_find(core, worker->id);
    if (!failure_detector_is_silent(peer))
        return false;
    if (is_stopped(worker))
        return true;
    if (peer->state != PEER_ALIVE || worker->asked_to_leave || is_computing(worker)) {
        failure_detector_note_alive(peer);
        return false;
    }
    return failure_detector_confirm_silence(peer);
}

/* It cannot be killed if that has been done already, or if it has no process and no node agent. */
static bool can_be_killed(const struct worker *worker) {
    return !worker->kill_reason[0] && (worker->pid || worker->remote.agent);
}

/* Returns the worker to kill because of a report about `subject`, or NULL for none. */
static struct worker *choose_worker_to_kill(struct core *core, const struct message *report,
                                            struct worker *subject) {
    if (!subject || !can_be_killed(subject))
        return NULL;
    if (report->code == FAILURE_SILENCE && !is_silence_fatal(core, subject))
        return NULL;
    if (report->code != FAILURE_UNREACHABLE)
        return subject;
    /* A worker that is leaving closes its links, so it is no failure that it cannot be reached. */
    if (subject->asked_to_leave || peer_is_gone(core, report->from))
        return NULL;
    struct worker *reporter = worker_find(report->from);
    if (!reporter) /* the master made the report */
        return subject;
    if (!can_be_killed(reporter))
        return NULL;
    /* The fault could be at either end. The worker that has been in more such reports is killed. */
    reporter->unreachable_count++;
    subject->unreachable_count++;
    return reporter->unreachable_count > subject->unreachable_count ? reporter : subject;
}

/* Kills the failed worker, so that it can have no further effect. Its death is then declared like
 * any other, once it has exited. */
static void on_failure_report(const struct message *report) {
    struct core *core = driver_lock();
    struct worker *subject = worker_find((int)report->failed.process);
    struct worker *chosen = choose_worker_to_kill(core, report, subject);
    if (chosen) {
        if (chosen == subject)
            snprintf(chosen->kill_reason, sizeof chosen->kill_reason, "%s",
                     report->text ? report->text : "failed");
        else
            snprintf(chosen->kill_reason, sizeof chosen->kill_reason, "could not reach process %d",
                     subject->id);
        worker_kill(chosen);
    }
    core_unlock(core);
}

const struct driver_callbacks cluster_callbacks = {call_start_after_replay, on_failure_report};

/* The exit, and the replacement. */

/* Writes a whole sentence, such as "worker 2 on node1 exited with status 1". If the master itself
 * ended the worker, the sentence gives the master's reason in place of `exit_reason`. */
static void describe_exit(char *out, size_t capacity, const struct worker *worker,
                          const struct peer *peer, const char *exit_reason) {
    struct endpoint endpoint;
    bool has_endpoint = peer->endpoint && !endpoint_unpack(&endpoint, peer->endpoint);
    const char *outcome = "";
    if (worker->asked_to_leave) {
        exit_reason = "was removed";
    } else if (worker->kill_reason[0]) {
        exit_reason = worker->kill_reason;
        outcome = worker->is_guest ? ", and was evicted" : ", and was killed";
    }
    snprintf(out, capacity, "%s %d on %s %s%s", worker->is_guest ? "guest" : "worker", worker->id,
             has_endpoint ? endpoint.info.host : worker->host, exit_reason, outcome);
}

/* A replacement can be given a fatal job the moment that it joins, before it is marked as ready. So
 * one that dies early is replaced in its turn, but only MAX_FAILED_STARTS times in a row. */
static void register_replacement(struct pending_worker *out, const struct worker *dead) {
    struct worker worker = {
        .rank = dead->rank,
        .threads = dead->threads,
        .pin = dead->pin,
        .replace_dead = true,
        .is_private = dead->is_private,
        .variables = dead->variables,
        .turn = dead->turn,
        .machine = dead->machine,
        .is_remote = dead->is_remote,
        .remote = {dead->remote.command_id, dead->remote.agent},
        .failed_starts = dead->is_ready ? 0 : dead->failed_starts + 1,
    };
    memcpy(worker.host, dead->host, sizeof worker.host);
    if (!dead->replace_dead || driver_is_leaving() || worker.failed_starts >= MAX_FAILED_STARTS)
        return;
    struct succession *longer = reallocarray(successions, succession_count + 1, sizeof *longer);
    if (!longer)
        return;
    successions = longer;
    out->is_replacement = !worker_register(out, &worker);
    if (out->is_replacement)
        successions[succession_count++] = (struct succession){dead->id, out->id};
}

int workers_find_replacement(int id) {
    for (size_t at = succession_count; at-- > 0;)
        if (successions[at].dead == id)
            return successions[at].replacement;
    const struct peer *peer = peer_find(driver_core(), id);
    return peer ? peer->replacement : 0;
}

struct pending_worker worker_declare_gone(struct worker *worker, const char *exit_reason) {
    struct core *core = driver_core();
    const struct peer *peer = peer_find(core, worker->id);
    struct pending_worker replacement = {0};
    char text[640];
    describe_exit(text, sizeof text, worker, peer, exit_reason);
    bool is_by_user = worker->asked_to_leave || worker->killed_by_user;
    /* A death before the worker is ready is reported by the thread that is waiting for it. */
    if (worker->is_ready && !is_by_user)
        core_queue_copy(core, MASTER, (struct message){MESSAGE_LOG_ERROR, .text = text});
    if (peer->is_replacement && !worker->is_ready)
        succession_of(worker->id)->was_ended_by_user = is_by_user;
    if ((worker->is_ready || peer->is_replacement) && !worker->asked_to_leave)
        register_replacement(&replacement, worker);
    members_declare_gone(core, worker->id, worker->asked_to_leave || worker->has_left, text,
                         replacement.id);
    return replacement;
}

void worker_free(struct worker *worker) {
    ASSERT_LOCKED(driver_core());
    DL_DELETE(workers, worker);
    rchan_release(worker->variables);
    free(worker);
    driver_signal_change();
}

/* Each local worker has a thread that runs this. The child is reaped under the core's lock, which
 * worker_kill also holds, so no signal is ever sent to a pid that another process could have. */
static void *watch_local_worker(void *argument) {
    struct worker *worker = argument;
    char exit_reason[EXIT_REASON_CAPACITY];
    child_await_exit(worker->pid, exit_reason);
    driver_read_arrived(); /* the death would fence off what the worker sent just before it */
    struct core *core = driver_lock();
    waitpid(worker->pid, NULL, WNOHANG);
    worker->pid = 0;
    struct pending_worker replacement = worker_declare_gone(worker, exit_reason);
    core_send_and_unlock(core);
    child_finish(&worker->child);
    core_lock(core);
    worker_free(worker);
    core_unlock(core);
    if (replacement.id) {
        pthread_mutex_lock(&workers_start_mutex);
        rchan_status status = worker_spawn(replacement.id);
        pthread_mutex_unlock(&workers_start_mutex);
        worker_await_ready_or_log(replacement, status);
    }
    return NULL;
}
