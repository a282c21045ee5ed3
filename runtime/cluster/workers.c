#include "runtime/cluster/workers.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/members.h"
#include "runtime/calls/everywhere.h"
#include "runtime/cluster/welcome.h"

#include <sys/wait.h>
#include <utlist.h>

enum { MAX_FALSE_STARTS = 10 };

static int last_worker = MASTER, last_guest = FIRST_GUEST - 1;

pthread_mutex_t workers_starting = PTHREAD_MUTEX_INITIALIZER;

rchan_status worker_enlist(struct recruit *out, const struct worker *draft) {
    if (draft->is_guest ? last_guest == INT32_MAX - 1 : is_guest(last_worker + 1))
        return rchan_fail_with(RCHAN_LIMIT, "the cluster has used up its ids");
    struct worker *worker = malloc(sizeof *worker);
    int id = draft->is_guest ? ++last_guest : ++last_worker;
    rchan_status status = !worker           ? fail_memory()
                          : draft->is_guest ? RCHAN_OK
                                            : replays_send(&out->replay, id);
    if (status || !peer_get(&process.core, id)) {
        free(worker);
        return status ? status : fail_memory();
    }
    peer_find(&process.core, id)->may_join = true;
    *worker = *draft;
    worker->id = out->id = id;
    worker->has_replay = out->replay;
    DL_APPEND(workers, worker);
    return RCHAN_OK;
}

int workers_lowest_free_rank(uint64_t machine) {
    bool taken[MAX_WORKERS + 1] = {false};
    for (const struct worker *worker = workers; worker; worker = worker->next)
        taken[worker->rank] |= worker->machine == machine && !worker->is_guest &&
                               !peer_is_gone(&process.core, worker->id);
    int rank = 0;
    while (taken[rank])
        rank++;
    return rank;
}

int workers_room(void) {
    int room = MAX_WORKERS;
    for (const struct worker *worker = workers; worker; worker = worker->next)
        room--;
    return room;
}

struct briefing worker_make_config(const struct worker *worker) {
    struct briefing briefing = {{process.credentials, worker->rank, RCHAN_ANY_NODE, worker->threads,
                                 process.core.failure_timeout_ms, process.uses_zmq, worker->machine,
                                 process.network, process.trace},
                                process.card,
                                worker->has_replay};
    briefing.role.credentials.id = worker->id;
    return briefing;
}

static void write_epitaph(char *out, size_t capacity, const struct worker *worker,
                          const char *fate) {
    const struct peer *peer = peer_find(&process.core, worker->id);
    struct card card;
    bool has_card = peer && peer->card && !card_unpack(&card, peer->card);
    bool was_judged = worker->verdict[0] && !worker->asked_to_leave;
    snprintf(out, capacity, "%s %d on %s %s%s", worker->is_guest ? "guest" : "worker", worker->id,
             has_card ? card.info.host : worker->host,
             worker->asked_to_leave ? "was removed"
             : was_judged           ? worker->verdict
                                    : fate,
             !was_judged        ? ""
             : worker->is_guest ? ", and was shut out"
                                : ", and was killed");
}

/* A successor can be given a fatal job the moment that it joins, so an early death is forgiven, but
 * not for ever. */
static void enlist_successor(struct recruit *out, const struct worker *dead) {
    struct worker draft = {
        .rank = dead->rank,
        .threads = dead->threads,
        .pin = dead->pin,
        .replace_dead = true,
        .machine = dead->machine,
        .is_remote = dead->is_remote,
        .remote = {dead->remote.ticket, dead->remote.keeper},
        .false_starts = dead->ready ? 0 : dead->false_starts + 1,
    };
    memcpy(draft.host, dead->host, sizeof draft.host);
    if (dead->replace_dead && !process.leaving && draft.false_starts < MAX_FALSE_STARTS)
        worker_enlist(out, &draft);
}

void worker_declare_end(struct worker *worker, const char *fate, struct recruit *successor) {
    char epitaph[640];
    write_epitaph(epitaph, sizeof epitaph, worker, fate);
    const struct peer *peer = peer_find(&process.core, worker->id);
    if (worker->ready && !worker->asked_to_leave)
        core_queue_copy(&process.core, MASTER, (struct message){MESSAGE_LOG_ERROR, .text = epitaph});
    if ((worker->ready || peer->is_replacement) && !worker->asked_to_leave)
        enlist_successor(successor, worker);
    members_declare_gone(&process.core, worker->id, worker->asked_to_leave, epitaph, successor->id);
}

static void delist(struct worker *worker) {
    core_lock(&process.core);
    worker_delist(worker);
    core_unlock(&process.core);
}

/* The child is reaped under the lock, so its pid is never signalled once it could be another's. */
static void *watch(void *argument) {
    struct worker *worker = argument;
    char fate[EXIT_REASON_CAPACITY];
    struct recruit successor = {0};
    child_await_exit(worker->pid, fate);
    core_lock(&process.core);
    waitpid(worker->pid, NULL, WNOHANG);
    worker->pid = 0;
    worker_declare_end(worker, fate, &successor);
    core_unlock(&process.core);
    spawn_finish(&worker->child);
    delist(worker);
    if (successor.id) {
        pthread_mutex_lock(&workers_starting);
        rchan_status status = worker_spawn(successor.id);
        pthread_mutex_unlock(&workers_starting);
        welcome_unasked(successor, status);
    }
    return NULL;
}

rchan_status worker_spawn(int id) {
    core_lock(&process.core);
    struct worker *worker = worker_find(id);
    struct briefing briefing = worker_make_config(worker);
    worker->listens = process.network.listen[0];
    core_unlock(&process.core);
    pid_t pid = 0;
    rchan_status status = process.leaving
                              ? rchan_fail_with(RCHAN_INVALID, "rchan is shutting down")
                              : child_spawn_worker(&worker->child, &pid, briefing, worker->pin);
    core_lock(&process.core);
    worker->pid = pid;
    if (status)
        members_declare_gone(&process.core, id, false, rchan_error(), 0);
    core_unlock(&process.core);
    if (status) {
        delist(worker);
        return status;
    }
    pthread_t thread;
    int error = thread_start(&thread, watch, worker);
    if (!error) {
        pthread_detach(thread);
        return RCHAN_OK;
    }
    kill(pid, SIGKILL);
    watch(worker);
    return rchan_fail_with(RCHAN_LIMIT, "cannot start a thread to watch a worker: %s",
                           strerror(error));
}
