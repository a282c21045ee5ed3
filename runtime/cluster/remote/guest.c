/* A guest is a process that joins a running cluster by itself, such as `rchan put`. Its life:
 *
 * 1. guest_join waits for its turn (join_slot.h), and opens a control connection (control.h) to the
 *    join server, as a node agent would. The first desired state holds the guest's own config.
 * 2. The guest starts its driver with that config, and checks that the master answers a request.
 * 3. The control thread keeps sending reports. It halts the core if the master ends, removes the
 *    guest, or evicts it. The master cannot kill a guest, so it evicts one that has failed.
 * 4. guest_leave stops the driver, and has the control thread report that the guest is leaving.
 *
 * This file has no lock. The control connection belongs to the control thread while that runs, and
 * otherwise to the caller of guest_join or guest_leave. */
#include "runtime/cluster/cluster.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/cluster/remote/control.h"
#include "runtime/cluster/remote/join_slot.h"
#include "runtime/core/failure_detector.h"
#include "runtime/driver/member_list.h"
#include "runtime/driver/request.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* After the master has asked the guest to leave, the guest has this many ticks in which to finish
 * what it had nearly done. */
enum { GRACE_TICKS = 2 };

enum { LEAVE_MS = 2000 };

static struct control control;
static pthread_t control_thread;
static int master_pidfd = -1; /* -1 unless the master is on this host */
static atomic_bool is_leaving;

/* Waits until the next tick at most, and then receives and sends whatever is due. Fails once the
 * master is gone, or has sent an empty desired state. */
static rchan_status exchange(int64_t *next_tick) {
    if (control_wait(&control, master_pidfd, deadline_remaining_ms(*next_tick)))
        return rchan_fail("the cluster has ended, with its master on %s",
                          control.cluster_file.host);
    for (bool has_arrived = true; has_arrived;) {
        TRY(control_receive(&control, &has_arrived));
        if (!has_arrived || control.desired->count)
            continue;
        bool was_admitted = is_guest(rchan_myid());
        return rchan_fail_with(was_admitted ? RCHAN_FAILED : RCHAN_LIMIT, "%.159s",
                               control.desired->reject_reason);
    }
    if (!deadline_remaining_ms(*next_tick)) {
        *next_tick = deadline_after(CONTROL_TICK_MS);
        TRY(control_tick(&control, 0));
    }
    if (control.report_is_due)
        control_send_report(&control);
    return RCHAN_OK;
}

/* The master acknowledges this report with an empty desired state, which makes `exchange` fail. So
 * this function may overwrite the thread's error. */
static void report_leaving(void) {
    int64_t deadline = deadline_after(LEAVE_MS);
    control.report->is_leaving = control.report_is_due = true;
    for (int64_t next_tick = 0; !exchange(&next_tick) && deadline_remaining_ms(deadline);)
        continue;
}

static void *run_control_thread(void *unused) {
    int64_t next_tick = 0;
    rchan_status status = RCHAN_OK;
    for (int ticks_left = GRACE_TICKS; !status && ticks_left && !is_leaving;) {
        int64_t this_tick = next_tick;
        status = exchange(&next_tick);
        if (next_tick != this_tick && (driver_is_leaving() || driver_has_halted()))
            ticks_left--;
    }
    if (driver_is_leaving())
        rchan_fail("the cluster has ended, or its master has removed this guest");
    driver_halt(RCHAN_DIED);
    if (!status)
        report_leaving();
    return unused;
}

/* Waits for the first desired state. */
static rchan_status request_config(const char *path) {
    rchan_status status = control_open(&control);
    if (status == RCHAN_NOT_FOUND)
        return rchan_fail_with(status, "no cluster answers to %s: %s", path, rchan_error());
    TRY(status);
    control.report->guest_pid = getpid();
    for (int64_t next_tick = 0; !control.report->has_joined;) {
        cancel_poll();
        TRY(cancel_check());
        TRY(exchange(&next_tick));
    }
    return RCHAN_OK;
}

static rchan_status start_driver_and_thread(void) {
    const struct worker_config config = control.desired->workers[0].config;
    driver_set_id(config.process.credentials.id);
    rchan_status status = driver_start(&config.process, &config.master, cluster_callbacks);
    if (status) {
        PRESERVE_ERROR();
        report_leaving();
        driver_set_id(MASTER);
        return status;
    }
    if (config.master.machine == config.process.machine)
        master_pidfd = pidfd_for(config.master.info.pid);
    status = thread_start_or_fail(&control_thread, run_control_thread, NULL);
    if (status)
        driver_stop();
    return status;
}

/* Sends the master a request, and leaves if there is no answer, as when a firewall here lets no
 * connection in. The answer follows the list of members, so the guest then knows them all. A master
 * on this host can only be slow, so the wait for it ends only if the master does. */
static rchan_status await_master(void) {
    bool is_local = rchan_process_is_local(MASTER);
    rchan_status status = request_to_process(MASTER, (struct message){MESSAGE_SURVEY},
                                             is_local ? RCHAN_FOREVER : FIRST_CONTACT_MS, NULL);
    if (!status)
        return RCHAN_OK;
    if (failure_suggests_firewall(status, rchan_error()))
        rchan_fail(
            "the master on %s did not answer (%s); any firewall here must let in its --ports",
            control.cluster_file.host, rchan_error());
    PRESERVE_ERROR();
    guest_leave();
    return status;
}

static rchan_status join(const char *path) {
    rchan_status status = request_config(path);
    if (!status)
        status = start_driver_and_thread();
    if (!status)
        return await_master();
    control_close(&control);
    return status;
}

rchan_status guest_join(const char *path) {
    if (access(path, F_OK))
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no cluster file %s", path);
    descriptor_budget_open();
    TRY(cluster_file_read(&control.cluster_file, path));
    if (control.cluster_file.protocol != PROTOCOL_VERSION)
        return rchan_fail_with(
            RCHAN_UNSUPPORTED,
            "the master of %s speaks protocol %d, and this rchan %d; use one release for both",
            path, control.cluster_file.protocol, PROTOCOL_VERSION);
    int slot = -1;
    TRY(join_slot_take(&slot, &control.cluster_file));
    rchan_status status = join(path);
    descriptor_close(slot);
    return status;
}

void guest_leave(void) {
    if (!control.socket)
        return;
    member_list_sync(LEAVE_MS);
    driver_stop();
    is_leaving = true;
    eventfd_write(control.wake_event, 1);
    pthread_join(control_thread, NULL);
    descriptor_close(master_pidfd);
    control_close(&control);
}
