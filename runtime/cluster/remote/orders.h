/* What a keeper and the master's reception say to each other. Both have the same protocol
 * version. A guest says the same, as the keeper of itself.
 *
 * Each message is the whole state of the keeper's workers, so any may be lost. The master sends
 * orders at each tick and when they change; the keeper answers each with a report, and sends one
 * when a worker ends. So nothing piles up for a master that is stopped. */
#pragma once

#include "runtime/cluster/briefing.h"
#include "runtime/base/child_state.h"

struct agent_name {
    struct credentials credentials;
    uint32_t random[4];
};

struct report {
    uint64_t machine;
    char host[256];
    int ticket, wanted; /* workers */
    int guest_pid;      /* or 0 */
    bool has_joined, is_leaving;
    int count;
    struct ward_state {
        int id;
        bool is_stopped, is_computing;
        char fate[EXIT_REASON_CAPACITY]; /* once it has ended */
    } wards[];
};

/* With none, the keeper is dismissed. */
struct orders {
    char reject_reason[EXIT_REASON_CAPACITY]; /* unless that is because its work is done */
    int count;
    struct order {
        struct briefing briefing; /* by ascending id */
        rchan_pin pin;
        bool is_doomed;
    } at[];
};

#define REPORT_SIZE(count) (sizeof(struct report) + (size_t)(count) * sizeof(struct ward_state))
#define DESIRED_SIZE(count) (sizeof(struct orders) + (size_t)(count) * sizeof(struct order))
