#include "runtime/cluster/welcome.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/members.h"
#include "runtime/driver/request.h"
#include "runtime/driver/cancel.h"
#include "runtime/driver/error_log.h"
#include "runtime/driver/member_list.h"

#include <rchan/channel.h>

#include <sys/param.h>

bool await_change(int *patience_ms) {
    if (!*patience_ms)
        return false;
    int64_t start_ms = clock_ms();
    int step_ms = *patience_ms < 0 ? RCHAN_FOREVER : MIN(*patience_ms, 1000);
    if (!cancel_wait(&process.changed, deadline_after(step_ms), true) && cancel_check())
        return false;
    if (*patience_ms > 0)
        *patience_ms -= (int)MIN(clock_ms() - start_ms, step_ms);
    return true;
}

/* *late is one that has yet to join, or 0. */
static rchan_status check_on(const struct recruit *recruits, int count, int *late) {
    struct core *core = &process.core;
    *late = 0;
    if (core->halted)
        return process_report(core->halted, core->halt_reason);
    for (int i = 0; i < count; i++) {
        const struct peer *peer = peer_find(core, recruits[i].id);
        if (peer->state == PEER_GONE)
            return rchan_fail_with(RCHAN_DIED, "%s while it was starting", peer->epitaph);
        if (peer->state != PEER_ALIVE && !*late)
            *late = peer->id;
    }
    return RCHAN_OK;
}

static rchan_status fail_late(int id, int timeout_ms) {
    const struct worker *worker = worker_find(id);
    bool is_unheard = worker && worker->is_remote && !worker->remote.keeper;
    return rchan_fail_with(RCHAN_TIMEOUT, "worker %d on %s had not %s after %g s; %s", id,
                           worker ? worker->host : "its host",
                           is_unheard ? "been heard from" : "called rchan_init", timeout_ms / 1e3,
                           is_unheard ? "if it is only slow, raise --launch-timeout"
                                      : "call it early in main");
}

/* A firewall may let a worker call the master, and yet let nothing in. */
static rchan_status check_reachable(int id, int timeout_ms) {
    char host[sizeof workers->host] = "";
    core_lock(&process.core);
    const struct worker *worker = worker_find(id);
    if (worker && worker->is_remote)
        memcpy(host, worker->host, sizeof host);
    core_unlock(&process.core);
    rchan_status status =
        host[0] ? request_to_process(id, (struct message){MESSAGE_SURVEY}, timeout_ms, NULL) : RCHAN_OK;
    return status ? rchan_fail_with(status,
                                    "worker %d called the master, but did not answer it (%s); any "
                                    "firewall on %s must let in the --ports",
                                    id, rchan_error(), host)
                  : RCHAN_OK;
}

static rchan_status await_ready(const struct recruit *recruits, int count, int timeout_ms) {
    rchan_status status = RCHAN_OK;
    threadpool_block();
    core_lock(&process.core);
    for (int late = 0, patience_ms = timeout_ms;
         !status && !(status = check_on(recruits, count, &late)) && late;)
        if (!await_change(&patience_ms))
            status = cancel_check() ? RCHAN_CANCELLED : fail_late(late, timeout_ms);
    core_unlock(&process.core);
    threadpool_unblock();
    for (int i = 0; !status && i < count; i++)
        status = check_reachable(recruits[i].id, timeout_ms);
    for (int i = 0; !status && i < count; i++)
        if (recruits[i].replay)
            status = rchan_wait(recruits[i].replay, RCHAN_FOREVER);
    return status;
}

rchan_status welcome(struct recruit *recruits, int count, rchan_status started, int timeout_ms) {
    rchan_status status = started ? started : await_ready(recruits, count, timeout_ms);
    int ids[MAX_WORKERS] = {0};
    core_lock(&process.core);
    for (int i = 0; i < count; i++) {
        ids[i] = recruits[i].id;
        rchan_release(recruits[i].replay);
    }
    if (status || (status = check_on(recruits, count, &(int){0}))) { /* one may have died since */
        workers_remove_and_unlock(ids, count, 0);
        return status;
    }
    for (int i = 0; i < count; i++)
        worker_find(ids[i])->ready = true;
    pthread_cond_broadcast(&process.changed);
    core_unlock(&process.core);
    member_list_sync(NEWS_PATIENCE_MS);
    return RCHAN_OK;
}

void welcome_unasked(struct recruit recruit, rchan_status started) {
    if (!welcome(&recruit, 1, started, USUAL_WELCOME_MS) || process.leaving)
        return;
    core_lock(&process.core);
    bool is_replacement = peer_find(&process.core, recruit.id)->is_replacement;
    core_unlock(&process.core);
    rchan_fail("worker %d, a %s, did not start: %s", recruit.id,
               is_replacement ? "replacement" : "newcomer", rchan_error());
    complain(rchan_error());
}
