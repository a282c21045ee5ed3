#include "runtime/cluster/remote/guest.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/driver/request.h"
#include "runtime/driver/cancel.h"
#include "runtime/cluster/remote/control.h"
#include "runtime/driver/member_list.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* A master that shuts down lets a guest finish what it had nearly done. */
enum { GRACE_TICKS = 2, GOODBYE_MS = 2000 };

static struct line line;
static pthread_t control_thread;
static int master_pidfd = -1;
static atomic_int own_id;
static atomic_bool is_leaving;

int guest_id(void) { return own_id; }

/* Fails once the master is gone or has dismissed this guest. */
static rchan_status exchange(int64_t *next_tick) {
    bool master_has_ended = line_wait(&line, master_pidfd, deadline_remaining_ms(*next_tick));
    bool has_come = false;
    rchan_status status = RCHAN_OK;
    if (master_has_ended)
        return rchan_fail("the cluster has ended, with its master on %s", line.invitation.host);
    while (!(status = control_receive(&line, &has_come)) && has_come) {
        if (!line.orders->count && !own_id)
            return rchan_fail_with(RCHAN_LIMIT, "%.159s", line.orders->reject_reason);
        if (!line.orders->count)
            return rchan_fail("the master has shut this guest out, as it was stopped or cut off "
                              "for longer than RCHAN_FAILURE_TIMEOUT");
    }
    if (!status && !deadline_remaining_ms(*next_tick)) {
        *next_tick = deadline_after(CONTROL_TICK_MS);
        status = line_tick(&line, 0);
    }
    if (!status && line.report_is_due)
        line_send_report(&line);
    return status;
}

static void report_leaving(void) {
    int64_t deadline = deadline_after(GOODBYE_MS);
    line.report->is_leaving = line.report_is_due = true;
    for (int64_t next_tick = 0; !exchange(&next_tick) && deadline_remaining_ms(deadline);)
        continue;
}

static void halt(void) {
    if (process.leaving)
        rchan_fail("the cluster has ended, or its master has removed this guest");
    core_lock(&process.core);
    core_halt(&process.core, RCHAN_DIED, rchan_error());
    core_unlock(&process.core);
}

static void *attend(void *unused) {
    int64_t next_tick = 0;
    rchan_status status = RCHAN_OK;
    for (int ticks_left = GRACE_TICKS; !status && ticks_left && !is_leaving;) {
        int64_t tick = next_tick;
        status = exchange(&next_tick);
        ticks_left -= tick != next_tick && (process.leaving || process.core.halted);
    }
    halt();
    if (!status)
        report_leaving();
    return unused;
}

static rchan_status call_master(const char *cluster_file) {
    rchan_status status = line_open(&line);
    if (status)
        return rchan_fail_with(status, "no cluster answers to %s: %s", cluster_file, rchan_error());
    line.report->guest_pid = getpid();
    for (int64_t next_tick = 0; !status && !line.report->has_joined;) {
        cancel_poll();
        if (!(status = cancel_check()))
            status = exchange(&next_tick);
    }
    return status;
}

static rchan_status start(void) {
    const struct briefing briefing = line.orders->at[0].briefing;
    own_id = briefing.role.credentials.id;
    rchan_status status = process_start(&briefing.role, &briefing.master);
    if (status) {
        struct saved_error saved;
        error_save(&saved);
        report_leaving();
        error_restore(&saved, RCHAN_OK);
        own_id = 0;
        return status;
    }
    if (briefing.master.machine == briefing.role.machine)
        master_pidfd = pidfd_for(briefing.master.info.pid);
    int error = thread_start(&control_thread, attend, NULL);
    if (!error)
        return RCHAN_OK;
    driver_stop();
    return rchan_fail_with(RCHAN_LIMIT, "cannot start a thread: %s", strerror(error));
}

/* The answer comes after the list of members. A firewall may let the question out, and nothing in.
 */
static rchan_status await_welcome(void) {
    struct saved_error saved;
    rchan_status status =
        request_to_process(MASTER, (struct message){MESSAGE_SURVEY}, FIRST_CONTACT_MS, NULL);
    if (!status)
        return RCHAN_OK;
    if (!process.leaving)
        rchan_fail(
            "the master on %s did not answer (%s); any firewall here must let in its --ports",
            line.invitation.host, rchan_error());
    error_save(&saved);
    guest_leave();
    error_restore(&saved, RCHAN_OK);
    return status;
}

rchan_status guest_arrive(const char *cluster_file) {
    if (access(cluster_file, F_OK))
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no cluster file %s", cluster_file);
    descriptor_budget_open();
    rchan_status status = cluster_file_read(&line.invitation, cluster_file);
    if (status)
        return status;
    if (line.invitation.protocol != PROTOCOL_VERSION)
        return rchan_fail_with(RCHAN_UNSUPPORTED,
                               "the master of %s speaks protocol %d, and this rchan %d; use one "
                               "release for both",
                               cluster_file, line.invitation.protocol, PROTOCOL_VERSION);
    if (!(status = call_master(cluster_file)) && !(status = start()))
        return await_welcome();
    control_close(&line);
    return status;
}

void guest_leave(void) {
    if (!line.socket)
        return;
    member_list_sync(GOODBYE_MS);
    driver_stop();
    is_leaving = true;
    eventfd_write(line.wake, 1);
    pthread_join(control_thread, NULL);
    descriptor_close(master_pidfd);
    control_close(&line);
}
