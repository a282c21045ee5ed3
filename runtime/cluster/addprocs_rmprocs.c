/* rchan_addprocs and rchan_rmprocs, and their uses as the master starts and shuts down.
 *
 * One call of rchan_addprocs is a "launch". It has these steps:
 *
 * 1. The options are completed from the variables, and the launcher is looked up.
 * 2. The join server is opened, if the launch needs other hosts or a cluster file.
 * 3. The workers are registered and started. The "local" launcher spawns them here. The "join"
 *    launcher starts none, and only waits for external workers (see workers.h). Every other
 *    launcher runs commands, through remote/commands.c.
 * 4. The launch waits until all of its workers are ready. If any fails, it removes them all.
 *
 * Steps 2 and 3 hold workers_start_mutex. No wait for workers to become ready holds it, so several
 * launches can wait at once. */
#include "runtime/cluster/cluster.h"

#include "abi/sized.h"
#include "runtime/base/error.h"
#include "runtime/cluster/remote/commands.h"
#include "runtime/cluster/remote/listen.h"
#include "runtime/core/members.h"
#include "runtime/driver/member_list.h"

/* How long workers have to exit at shutdown, before they are killed. */
enum { SHUTDOWN_TIMEOUT_MS = 3000 };

/* How many workers rchan_init starts, or WORKERS_UNSET if it launches nothing. */
static int first_workers;

/* Takes the core's lock, or fails without it. `action` is a verb for the error message. */
static rchan_status lock_as_master(struct core **core, const char *action) {
    if (rchan_myid() != MASTER)
        return rchan_fail_with(RCHAN_INVALID, "only the master may %s workers, and this is %s %d",
                               action, is_guest(rchan_myid()) ? "guest" : "worker", rchan_myid());
    return driver_lock_running(core);
}

/* Adding workers. */

static rchan_status check_room(int count, bool is_local) {
    struct core *core = NULL;
    TRY(lock_as_master(&core, "add"));
    int room = workers_room();
    core_unlock(core);
    if (driver_is_leaving())
        return rchan_fail_with(RCHAN_INVALID, "rchan is shutting down");
    if (count > room)
        return rchan_fail_with(RCHAN_LIMIT, "%d more workers would pass the limit of %d", count,
                               MAX_WORKERS);
    return child_check_descriptors(count, is_local ? 0 : count);
}

static rchan_status start_local_workers(struct launch *launch) {
    struct worker worker = worker_from_options(&launch->plan->options);
    worker.machine = driver_endpoint()->machine;
    memcpy(worker.host, driver_endpoint()->info.host, sizeof worker.host);
    while (launch->pending_count < launch->request.workers) {
        struct pending_worker *pending = &launch->pending[launch->pending_count];
        struct core *core = driver_lock();
        worker.rank = workers_lowest_free_rank(worker.machine);
        rchan_status status = worker_register(pending, &worker);
        core_send_and_unlock(core);
        TRY(status);
        launch->pending_count++;
        TRY(worker_spawn(pending->id));
    }
    return RCHAN_OK;
}

/* Steps 2 and 3 of a launch. */
static rchan_status start_workers(struct launch *launch) {
    const struct launch_plan *plan = launch->plan;
    int count = launch->request.workers;
    bool is_local = plan->launcher == &local_launcher;
    TRY(check_room(count, is_local));
    if (plan->options.cluster || (count && !is_local))
        TRY(listen_start(&launch->cluster_file, plan));
    if (!count || plan->launcher == &join_launcher)
        return RCHAN_OK;
    return is_local ? start_local_workers(launch) : commands_start(launch);
}

/* Counts, up to `most`, the external workers that are ready and that no launch has claimed. With
 * `claim`, it also claims them, so that no later launch counts them again. */
static int count_external_workers(int most, bool claim) {
    int count = 0;
    for (struct worker *worker = workers_first(); worker && count < most; worker = worker->next) {
        struct remote *remote = &worker->remote;
        if (worker->is_remote && worker->is_ready && !remote->command_id && !remote->is_claimed) {
            remote->is_claimed = claim;
            count++;
        }
    }
    return count;
}

static rchan_status await_external_workers(int count, const rchan_launch *options) {
    int remaining_ms = options->timeout_ms;
    threadpool_block();
    struct core *core = driver_lock();
    while (count_external_workers(count, false) < count && !driver_is_leaving() && !core->halted)
        if (!workers_await_change(&remaining_ms))
            break;
    int joined = count_external_workers(count, false);
    if (joined == count)
        count_external_workers(count, true);
    core_unlock(core);
    threadpool_unblock();
    if (joined == count)
        return RCHAN_OK;
    TRY(cancel_check());
    if (remaining_ms)
        return rchan_fail_with(RCHAN_INVALID, "rchan has stopped");
    return rchan_fail_with(
        RCHAN_TIMEOUT,
        "%d of %d workers had joined by %s after %g s; --launch-timeout 0 waits for ever", joined,
        count, options->cluster, options->timeout_ms / 1e3);
}

rchan_status rchan_addprocs_sized(int count, const rchan_launch *options, size_t options_size) {
    rchan_launch given;
    LAUNCH_PLAN_AUTO struct launch_plan plan = {0};
    if (sized_read(&given, sizeof given, options, options_size))
        return RCHAN_UNSUPPORTED;
    if (count < 0)
        return rchan_fail_with(RCHAN_INVALID, "the number of workers is negative");
    TRY(launch_plan_make(&plan, &given));
    options = &plan.options;
    struct launch launch = {.request.workers = count, .plan = &plan};
    pthread_mutex_lock(&workers_start_mutex);
    rchan_status status = start_workers(&launch);
    pthread_mutex_unlock(&workers_start_mutex);
    if (!status && plan.launcher == &join_launcher)
        return await_external_workers(count, options);
    if (launch.pending_count)
        status =
            workers_await_ready(launch.pending, launch.pending_count, status, options->timeout_ms);
    return commands_finish_launch(&launch, status);
}

/* Removing workers. */

static rchan_status check_removable(struct core *core, const int *ids, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (ids[i] == MASTER)
            return rchan_fail_with(RCHAN_INVALID, "process 1 is the master, and cannot be removed");
        if (!worker_find(ids[i]) && !peer_is_gone(core, ids[i]))
            return rchan_fail_with(RCHAN_NOT_FOUND, "there is no worker %d", ids[i]);
    }
    return RCHAN_OK;
}

rchan_status rchan_rmprocs(const int *ids, size_t count, int timeout_ms) {
    struct core *core = NULL;
    if (count && !ids)
        return fail_null("ids");
    TRY(lock_as_master(&core, "remove"));
    rchan_status status = check_removable(core, ids, count);
    if (status || !count) {
        core_unlock(core);
        return status;
    }
    int killed = workers_remove_and_unlock(core, ids, count, timeout_ms);
    bool is_short = timeout_ms >= 0 && timeout_ms < MEMBER_SYNC_MS;
    member_list_sync(is_short ? timeout_ms + 1 : MEMBER_SYNC_MS);
    if (killed)
        return rchan_fail_with(RCHAN_TIMEOUT, "worker %d had not left after %d ms, and was killed",
                               killed, timeout_ms);
    return RCHAN_OK;
}

/* The master's start and shutdown. */

rchan_status cluster_read_variables(void) {
    LAUNCH_PLAN_AUTO struct launch_plan plan = {0};
    TRY(options_read_variables(&first_workers));
    TRY(launch_plan_make(&plan, NULL));
    /* A launch of no workers still writes the cluster file. */
    if (first_workers == WORKERS_UNSET && plan.options.cluster)
        first_workers = 0;
    return first_workers == WORKERS_AUTO ? launch_plan_count(&first_workers, &plan) : RCHAN_OK;
}

rchan_status cluster_add_first_workers(void) {
    options_unset_variables();
    return first_workers == WORKERS_UNSET ? RCHAN_OK : rchan_addprocs(first_workers, NULL);
}

void cluster_remove_all(void) {
    /* The mutex waits for a thread that is starting workers. Any later one sees the flag. */
    pthread_mutex_lock(&workers_start_mutex);
    driver_set_leaving();
    pthread_mutex_unlock(&workers_start_mutex);
    workers_remove_and_unlock(driver_lock(), NULL, 0, SHUTDOWN_TIMEOUT_MS);
    commands_end_all();
    listen_stop();
}
