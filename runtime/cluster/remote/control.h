/* The control connection, from a node agent to the master's join server: its messages, and the node
 * agent's end of it. A guest has one too, and acts as the node agent of itself.
 *
 * The join server sends the desired state, which lists the workers that the node agent should have.
 * It does so at each of its ticks, and when a worker must be started, killed or forgotten. The node
 * agent answers each with a report, and also sends one when a worker exits. Apart from that, it
 * sends only to repeat its first report, so little piles up for a master that is stopped.
 *
 * Each message holds the whole state, so any one may be lost. The structs travel as raw bytes,
 * which is safe because both ends have checked that they have the same PROTOCOL_VERSION. */
#pragma once

#include "runtime/base/child_state.h"
#include "runtime/cluster/child.h"
#include "runtime/cluster/remote/cluster_file.h"
#include "runtime/links/sockets.h"

/* The messages. */

/* The routing id of a node agent's socket, which the join server receives with each report. */
struct agent_name {
    struct credentials credentials;
    uint32_t random[4]; /* tells this node agent from the others */
};

struct agent_report {
    uint64_t machine;
    char host[256];
    int command_id;     /* of the launcher's command that started the node agent, or 0 */
    int workers_wanted; /* how many workers it offers to start */
    int guest_pid;      /* 0 unless the sender is a guest */
    bool has_joined;    /* it has received a desired state */
    bool is_leaving;    /* the node agent got a signal to end, or the guest is leaving */
    int count;
    struct child_status {
        int id;
        bool is_stopped, is_computing;
        char exit_reason[EXIT_REASON_CAPACITY]; /* "" until it has exited */
    } children[];
};

/* A desired state with no workers tells the node agent to exit, or the guest that it is out.
 *
 * All of a node agent's workers come from one launch. While any of them has yet to join, that
 * launch's packed variables follow the last worker. */
struct desired_state {
    char reject_reason[EXIT_REASON_CAPACITY]; /* then says why; "" if its work is simply done */
    int count;
    uint32_t variables_size;
    struct desired_worker {
        struct worker_config config;
        rchan_pin pin;
        int turn;
        bool kill_requested;
    } workers[]; /* in ascending order of id */
};

#define REPORT_SIZE(count) \
    (sizeof(struct agent_report) + (size_t)(count) * sizeof(struct child_status))
#define DESIRED_SIZE(count) \
    (sizeof(struct desired_state) + (size_t)(count) * sizeof(struct desired_worker))

/* Returns the packed variables, or NULL if it has none. */
static inline const char *desired_variables(const struct desired_state *desired) {
    return desired->variables_size ? (const char *)(desired->workers + desired->count) : NULL;
}

/* The node agent's end. Only one thread at a time may use it, except to signal `wake_event`. */

enum { CONTROL_TICK_MS = 250, FIRST_CONTACT_MS = 10000 };

/* Start with it zeroed, and fill in `cluster_file` before control_open. */
struct control {
    struct cluster_file cluster_file;
    struct network network;
    struct sockets sockets;
    void *socket;
    struct agent_report *report;   /* the next to send */
    struct desired_state *desired; /* the last that control_receive read, which moves it */
    int wake_event;                /* an eventfd that ends control_wait and makes a report due */
    bool report_is_due;
    int disconnected_ms; /* counted in ticks, so that a suspended process counts only one */
};

/* Connects to the join server. Fails with RCHAN_NOT_FOUND if nothing listens at its addresses. Call
 * control_close afterwards, even if it fails. */
rchan_status control_open(struct control *control);
void control_close(struct control *control);

/* Waits for a desired state, for `wake_event`, for room to send a report that is due, or for the
 * descriptor `other`, which may be -1. Returns whether `other` is readable. */
bool control_wait(struct control *control, int other, int timeout_ms);

/* Reads the next desired state, if one has arrived, and then makes a report due. */
rchan_status control_receive(struct control *control, bool *has_arrived);

/* Sends `report` without blocking. If the socket has no room, the report stays due. */
void control_send_report(struct control *control);

/* Call it every CONTROL_TICK_MS. It fails once there has been no connection for `limit_ms`. A limit
 * of 0 means the failure timeout, or FIRST_CONTACT_MS if there is none or the master has yet to
 * answer. A master that is stopped after it has answered stays connected, and so is waited for. */
rchan_status control_tick(struct control *control, int limit_ms);
