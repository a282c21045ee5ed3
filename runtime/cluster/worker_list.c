#include "runtime/cluster/worker_list.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/members.h"
#include "runtime/driver/member_list.h"

#include <sys/eventfd.h>
#include <utlist.h>

struct worker *workers;
int workers_doom_signal = -1;

rchan_status lock_as_master(const char *action) {
    if (rchan_myid() != MASTER)
        return rchan_fail_with(RCHAN_INVALID, "only the master may %s workers, and this is %s %d",
                               action, is_guest(rchan_myid()) ? "guest" : "worker", rchan_myid());
    return process_lock();
}

void worker_delist(struct worker *worker) {
    DL_DELETE(workers, worker);
    free(worker);
    pthread_cond_broadcast(&process.changed);
}

bool worker_kill(struct worker *worker) {
    if (!worker->is_remote)
        return worker->pid && !kill(worker->pid, SIGKILL);
    worker->remote.is_doomed = true;
    eventfd_write(workers_doom_signal, 1);
    return true;
}

void worker_ask_to_leave(struct worker *worker) {
    worker->asked_to_leave = true;
    core_queue_copy(&process.core, worker->id, (struct message){.type = MESSAGE_LEAVE});
}

struct worker *worker_find(int id) {
    struct worker *worker = NULL;
    DL_SEARCH_SCALAR(workers, worker, id, id);
    return worker;
}

/* One that is starting or leaving sends no heartbeats. One with many more busy threads than cores
 * can be slow to get them out. */
static bool may_be_silent(const struct worker *worker) {
    bool beats =
        peer_find(&process.core, worker->id)->state == PEER_ALIVE && !worker->asked_to_leave;
    if (worker->is_remote)
        return !worker->remote.is_stopped && (!beats || worker->remote.is_computing);
    return !child_is_stopped(worker->pid) && (!beats || child_is_computing(worker->pid));
}

static bool is_condemned(const struct worker *worker) {
    return worker->verdict[0] || !(worker->pid || worker->remote.keeper);
}

/* Of two workers that cannot reach each other, one must go: that which has had this trouble more
 * often, or else the accused. `accuser` is NULL for the master. */
static struct worker *choose_end(struct worker *reported, struct worker *accuser) {
    if (!accuser)
        return reported;
    if (is_condemned(accuser))
        return NULL;
    return ++accuser->quarrels > ++reported->quarrels ? accuser : reported;
}

/* One that is leaving closes its links. */
void workers_judge(const struct message *accusation) {
    core_lock(&process.core);
    struct worker *reported = worker_find((int)accusation->numbers[0]);
    struct worker *guilty = reported && !is_condemned(reported) ? reported : NULL;
    if (guilty && accusation->code == FAILURE_SILENCE && may_be_silent(reported))
        guilty = NULL;
    if (guilty && accusation->code == FAILURE_UNREACHABLE)
        guilty = reported->asked_to_leave || peer_is_gone(&process.core, accusation->from)
                     ? NULL
                     : choose_end(reported, worker_find(accusation->from));
    if (guilty && guilty != reported)
        snprintf(guilty->verdict, sizeof guilty->verdict, "could not reach process %d",
                 reported->id);
    else if (guilty)
        snprintf(guilty->verdict, sizeof guilty->verdict, "%s",
                 accusation->text ? accusation->text : "failed");
    if (guilty)
        worker_kill(guilty);
    core_unlock(&process.core);
}

static bool is_among(const struct worker *worker, const int *ids, size_t count) {
    for (size_t i = 0; ids && i < count; i++)
        if (ids[i] == worker->id)
            return true;
    return !ids;
}

/* Once the core has halted, none will hear that it is to leave. */
static bool await_gone(const int *ids, size_t count, int64_t deadline, bool are_killed) {
    for (const struct worker *worker = workers; worker;) {
        if (!is_among(worker, ids, count))
            worker = worker->next;
        else if ((are_killed || !process.core.halted) &&
                 condition_wait(&process.changed, &process.core.mutex, deadline))
            worker = workers;
        else
            return false;
    }
    return true;
}

int workers_remove_and_unlock(const int *ids, size_t count, int timeout_ms) {
    struct core *core = &process.core;
    for (struct worker *worker = workers; worker; worker = worker->next)
        if (is_among(worker, ids, count))
            worker_ask_to_leave(worker);
    core_unlock(core);
    threadpool_block();
    core_lock(core);
    int killed = 0;
    if (!await_gone(ids, count, deadline_after(timeout_ms), false))
        for (struct worker *worker = workers; worker; worker = worker->next)
            if (is_among(worker, ids, count) && worker_kill(worker))
                killed = worker->id;
    await_gone(ids, count, DEADLINE_NEVER, true);
    core_unlock(core);
    threadpool_unblock();
    return killed;
}

rchan_status rchan_rmprocs(const int *ids, size_t count, int timeout_ms) {
    rchan_status status = count && !ids ? fail_null("ids") : lock_as_master("remove");
    if (status)
        return status;
    for (size_t i = 0; !status && i < count; i++) {
        if (ids[i] == MASTER)
            status =
                rchan_fail_with(RCHAN_INVALID, "process 1 is the master, and cannot be removed");
        else if (!worker_find(ids[i]) && !peer_is_gone(&process.core, ids[i]))
            status = rchan_fail_with(RCHAN_NOT_FOUND, "there is no worker %d", ids[i]);
    }
    if (status || !count) {
        core_unlock(&process.core);
        return status;
    }
    int killed = workers_remove_and_unlock(ids, count, timeout_ms);
    member_list_sync(timeout_ms >= 0 && timeout_ms < NEWS_PATIENCE_MS ? timeout_ms + 1
                                                                  : NEWS_PATIENCE_MS);
    return killed ? rchan_fail_with(RCHAN_TIMEOUT,
                                    "worker %d had not left after %d ms, and was killed", killed,
                                    timeout_ms)
                  : RCHAN_OK;
}
