#include "runtime/cluster/launch.h"

#include "abi/sized.h"
#include "runtime/cluster/launchers/engines.h"
#include "runtime/driver/cancel.h"
#include "runtime/cluster/remote/commands.h"
#include "runtime/cluster/remote/doors.h"
#include "runtime/cluster/welcome.h"

enum { LEAVE_PATIENCE_MS = 3000 };

static int first_workers;

static rchan_status check_room(int count, bool is_here) {
    rchan_status status = lock_as_master("add");
    if (status)
        return status;
    int room = workers_room();
    core_unlock(&process.core);
    if (process.leaving)
        return rchan_fail_with(RCHAN_INVALID, "rchan is shutting down");
    if (count > room)
        return rchan_fail_with(RCHAN_LIMIT, "%d more workers would pass the limit of %d", count,
                               MAX_WORKERS);
    return spawn_reserve(count, is_here ? 0 : count);
}

static rchan_status start_here(struct mission *mission) {
    struct worker draft = mission->draft;
    draft.machine = process.card.machine;
    memcpy(draft.host, process.card.info.host, sizeof draft.host);
    rchan_status status = RCHAN_OK;
    while (!status && mission->enlisted < mission->request.workers) {
        core_lock(&process.core);
        draft.rank = workers_lowest_free_rank(draft.machine);
        status = worker_enlist(&mission->recruits[mission->enlisted], &draft);
        core_unlock(&process.core);
        if (!status)
            status = worker_spawn(mission->recruits[mission->enlisted++].id);
    }
    return status;
}

/* Of those that came by themselves, and that no launch has counted. With `takes`, this one does. */
static int count_newcomers(int most, bool takes) {
    int count = 0;
    for (struct worker *worker = workers; worker && count < most; worker = worker->next) {
        struct remote *remote = &worker->remote;
        if (worker->is_remote && worker->ready && !remote->ticket && !remote->is_awaited) {
            remote->is_awaited = takes;
            count++;
        }
    }
    return count;
}

static rchan_status await_newcomers(int count, const rchan_launch *options) {
    int patience_ms = options->timeout_ms;
    threadpool_block();
    core_lock(&process.core);
    while (count_newcomers(count, false) < count && !process.leaving && !process.core.halted &&
           await_change(&patience_ms))
        continue;
    int come = count_newcomers(count, count_newcomers(count, false) == count);
    core_unlock(&process.core);
    threadpool_unblock();
    if (come == count)
        return RCHAN_OK;
    if (cancel_check())
        return RCHAN_CANCELLED;
    return patience_ms ? rchan_fail_with(RCHAN_INVALID, "rchan has stopped")
                       : rchan_fail_with(RCHAN_TIMEOUT,
                                         "%d of %d workers had joined by %s after %g s; "
                                         "--launch-timeout 0 waits for ever",
                                         come, count, options->cluster, options->timeout_ms / 1e3);
}

rchan_status rchan_addprocs_sized(int count, const rchan_launch *options, size_t options_size) {
    rchan_launch known;
    if (sized_read(&known, sizeof known, options, options_size))
        return RCHAN_UNSUPPORTED;
    options = &known;
    LAUNCH_PLAN_AUTO struct launch_plan plan = {0};
    if (count < 0)
        return rchan_fail_with(RCHAN_INVALID, "the number of workers is negative");
    rchan_status status = options_settle(&plan, options);
    if (status)
        return status;
    options = &plan.options;
    struct mission mission = {.request.workers = count,
                              .plan = &plan,
                              .draft = {.threads = options->threads,
                                        .pin = options->pin,
                                        .replace_dead = options->replace_dead}};
    bool is_here = plan.launcher == &local_launcher;
    pthread_mutex_lock(&workers_starting);
    if (!(status = check_room(count, is_here)) && (options->cluster || (count && !is_here)))
        status = doors_open(&plan);
    if (!status && count && plan.launcher != &join_launcher)
        status = is_here ? start_here(&mission) : commands_start(&mission);
    pthread_mutex_unlock(&workers_starting);
    if (!status && plan.launcher == &join_launcher)
        return await_newcomers(count, options);
    if (mission.enlisted)
        status = welcome(mission.recruits, mission.enlisted, status, options->timeout_ms);
    return commands_conclude(&mission, status);
}

rchan_status launch_prepare(void) {
    LAUNCH_PLAN_AUTO struct launch_plan plan = {0};
    rchan_status status = options_read_variables(&first_workers);
    if (status || (status = options_settle(&plan, NULL)))
        return status;
    if (first_workers == WORKERS_UNSET && plan.options.cluster)
        first_workers = 0;
    return first_workers == WORKERS_AUTO ? options_count_workers(&first_workers, &plan) : RCHAN_OK;
}

rchan_status launch_first(void) {
    options_unset_variables();
    return first_workers == WORKERS_UNSET ? RCHAN_OK : rchan_addprocs(first_workers, NULL);
}

void launch_end_all(void) {
    pthread_mutex_lock(&workers_starting);
    process.leaving = true;
    pthread_mutex_unlock(&workers_starting);
    core_lock(&process.core);
    workers_remove_and_unlock(NULL, 0, LEAVE_PATIENCE_MS);
    commands_end_all();
    doors_close();
}
