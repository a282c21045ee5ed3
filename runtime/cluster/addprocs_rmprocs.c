/* The public calls that add, remove and kill workers, and their uses as the master starts and shuts
 * down.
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
#include "common/clock.h"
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
    struct worker worker = worker_from_plan(launch->plan);
    worker.machine = driver_endpoint()->machine;
    memcpy(worker.host, driver_endpoint()->info.host, sizeof worker.host);
    while (launch->pending_count < launch->request.workers) {
        struct pending_worker *pending = &launch->pending[launch->pending_count];
        struct core *core = driver_lock();
        worker.rank = workers_lowest_free_rank(worker.machine);
        worker.turn = launch->pending_count;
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

/* Counts, up to `most`, the external workers that are ready and that no launch has claimed. If
 * `claimed` is not NULL, it also claims them, so that no later launch counts them again, and lists
 * them there. */
static int count_external_workers(int most, struct pending_worker *claimed) {
    int count = 0;
    for (struct worker *worker = workers_first(); worker && count < most; worker = worker->next) {
        struct remote *remote = &worker->remote;
        if (worker->is_remote && worker->is_ready && !remote->command_id && !remote->is_claimed) {
            remote->is_claimed = claimed != NULL;
            if (claimed)
                claimed[count].id = worker->id;
            count++;
        }
    }
    return count;
}

static rchan_status await_external_workers(struct launch *launch) {
    const rchan_launch *options = &launch->plan->options;
    int count = launch->request.workers;
    int remaining_ms = options->timeout_ms;
    threadpool_block();
    struct core *core = driver_lock();
    while (count_external_workers(count, NULL) < count && !driver_is_leaving() && !core->halted)
        if (!workers_await_change(&remaining_ms))
            break;
    int joined = count_external_workers(count, NULL);
    if (joined == count)
        launch->pending_count = count_external_workers(count, launch->pending);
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

static void write_added(struct writer *writer, const void *subject) {
    const struct launch *launch = subject;
    write_list_start(writer, launch->pending_count);
    for (int i = 0; i < launch->pending_count; i++)
        write_integer(writer, launch->pending[i].id);
}

static rchan_status list_added(rchan_value **out, const struct launch *launch) {
    return launch->plan->options.added ? value_build(out, write_added, launch) : RCHAN_OK;
}

/* Step 4 of a launch. The list is made first, so that no worker is added if that fails. */
static rchan_status await_workers(rchan_value **added, struct launch *launch, rchan_status status) {
    if (!status && launch->plan->launcher == &join_launcher) {
        TRY(await_external_workers(launch));
        return list_added(added, launch);
    }
    if (!status)
        status = list_added(added, launch);
    if (launch->pending_count)
        status = workers_await_ready(launch->pending, launch->pending_count, status,
                                     launch->plan->options.timeout_ms);
    return commands_finish_launch(launch, status);
}

rchan_status rchan_addprocs_sized(int count, const rchan_launch *options, size_t options_size) {
    rchan_launch given;
    LAUNCH_PLAN_AUTO struct launch_plan plan = {0};
    if (sized_read(&given, sizeof given, options, options_size))
        return RCHAN_UNSUPPORTED;
    if (count < 0 && count != RCHAN_WORKERS_AUTO)
        return rchan_fail_with(RCHAN_INVALID, "the number of workers is negative");
    TRY(launch_plan_make(&plan, &given));
    if (count == RCHAN_WORKERS_AUTO)
        TRY(launch_plan_count(&count, &plan));
    struct launch launch = {.request.workers = count, .plan = &plan};
    pthread_mutex_lock(&workers_start_mutex);
    rchan_status status = start_workers(&launch);
    pthread_mutex_unlock(&workers_start_mutex);
    RCHAN_AUTO rchan_value *added = NULL;
    TRY(await_workers(&added, &launch, status));
    if (given.added)
        *given.added = retained(added);
    return RCHAN_OK;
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

/* Killing a worker. */

/* A worker that is being removed or killed already keeps that exit reason. One that has yet to be
 * spawned is killed by worker_spawn. */
static void kill_for_user(struct worker *worker, const char *reason) {
    if (!worker->kill_reason[0])
        snprintf(worker->kill_reason, sizeof worker->kill_reason, "%s", reason);
    worker->killed_by_user = true;
    worker_kill(worker);
}

rchan_status rchan_kill(int id, const char *reason) {
    struct core *core = NULL;
    if (!reason || !*reason)
        return rchan_fail_with(RCHAN_INVALID, "give a reason for killing worker %d", id);
    if (!is_worker(id))
        return rchan_fail_with(RCHAN_INVALID, "process %d is not a worker, and cannot be killed",
                               id);
    TRY(lock_as_master(&core, "kill"));
    rchan_status status = check_removable(core, &id, 1);
    if (!status && !peer_is_gone(core, id))
        kill_for_user(worker_find(id), reason);
    core_unlock(core);
    TRY(status);
    threadpool_block();
    core_lock(core);
    while (!peer_is_gone(core, id) && !core->halted)
        driver_await_change(DEADLINE_NEVER, false);
    status = peer_is_gone(core, id) ? RCHAN_OK : error_set(core->halted, core->halt_reason);
    core_unlock(core);
    threadpool_unblock();
    return status;
}

int rchan_replacement(int id) {
    PRESERVE_ERROR();
    struct core *core = NULL;
    if (driver_lock_running(&core))
        return 0;
    int replacement = workers_find_replacement(id);
    core_unlock(core);
    return replacement;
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
