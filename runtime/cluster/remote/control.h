/* The connection of a keeper or a guest to the master's reception. One thread at a time uses it. */
#pragma once

#include "runtime/cluster/remote/cluster_file.h"
#include "runtime/links/sockets.h"
#include "runtime/cluster/remote/orders.h"

enum { CONTROL_TICK_MS = 250, FIRST_CONTACT_MS = 10000 };

/* It starts zeroed, but for the invitation. */
struct line {
    struct invitation invitation;
    struct network network;
    struct sockets sockets;
    void *socket;
    struct report *report;
    struct orders *orders;
    int wake; /* an eventfd */
    bool report_is_due;
    int cut_ms; /* counted in ticks, so that a pause is a single one */
};

/* RCHAN_NOT_FOUND if nothing listens there. */
rchan_status line_open(struct line *line);

/* After line_open, whatever that returned. */
void control_close(struct line *line);

/* Waits for orders, for `wake`, for room for a report that is due, or for the descriptor `other`,
 * which may be -1. It gives whether that is readable. */
bool line_wait(struct line *line, int other, int timeout_ms);

/* Reads the next orders, if any have come, and makes a report due. */
rchan_status control_receive(struct line *line, bool *has_come);

void line_send_report(struct line *line);

/* Fails once there has been no master for `patience_ms`, or with 0 for as long as is usual. A
 * master that is only stopped stays connected, and is waited for. */
rchan_status line_tick(struct line *line, int patience_ms);
