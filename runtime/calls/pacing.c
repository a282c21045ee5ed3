/* Callers wait in line, so that calls which are passed on keep their order.
 *
 * Like any call that blocks, the first few let the next one start. That one would most often come
 * to wait here too, and so on for a whole queue. So the later ones keep their place, and stall
 * their process, which in turn slows those who call it. */
#include "runtime/calls/pacing.h"

#include "runtime/base/thread.h"
#include "runtime/core/credit.h"
#include "runtime/driver/cancel.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/driver.h"

#include <rchan/call.h>

#include <utlist.h>

enum { MOST_THAT_MAKE_WAY = 16, PROBE_AGAIN_MS = 100 };

struct waiter {
    struct waiter *prev, *next;
    int callee;
};

/* Under the core's lock. */
static struct waiter *line;
static int making_way;

/* `own` is NULL for a caller that is not in the line. */
static bool must_wait(int id, const struct waiter *own) {
    const struct peer *callee = peer_find(&process.core, id);
    const struct waiter *first = NULL;
    DL_SEARCH_SCALAR(line, first, callee, id);
    return !process.core.halted && callee->state != PEER_GONE &&
           (callee->spent.bytes >= CREDIT_WINDOW_BYTES || first != own);
}

/* What a probe wins may be spent by those ahead in the line, so it is sent again. */
static void wait_in_line(const struct waiter *own, bool stalls) {
    struct core *core = &process.core;
    for (int64_t next_probe = 0; must_wait(own->callee, own);) {
        if (stalls && !deadline_remaining_ms(next_probe)) {
            next_probe = deadline_after(PROBE_AGAIN_MS);
            credit_probe(core, peer_find(core, own->callee));
            core_unlock(core);
            core_lock(core);
        } else if (cancel_wait(&process.changed, stalls ? next_probe : DEADLINE_NEVER, true)) {
            next_probe = 0;
        } else if (rchan_cancelled()) {
            return;
        }
    }
}

rchan_status pacing_lock_for(int id) {
    struct core *core = &process.core;
    rchan_status status = process_lock_for(id);
    struct waiter own = {.callee = id};
    if (status || !must_wait(own.callee, NULL))
        return status;
    bool is_call = threadpool_is_own(&process.calls);
    bool stalls = is_call && making_way == MOST_THAT_MAKE_WAY;
    peer_find(core, id)->stalled_calls += stalls;
    making_way += is_call && !stalls;
    DL_APPEND(line, &own);
    core_unlock(core);
    if (!stalls)
        threadpool_block();
    core_lock(core);
    activity_wait_for_credit(id);
    wait_in_line(&own, stalls);
    activity_wait_for_credit(0);
    if (!stalls)
        threadpool_unblock();
    DL_DELETE(line, &own); /* NOLINT: it is in the list */
    peer_find(core, id)->stalled_calls -= stalls;
    making_way -= is_call && !stalls;
    pthread_cond_broadcast(&process.changed);
    if (!rchan_cancelled() && !core->halted && !peer_is_gone(core, id))
        return RCHAN_OK;
    core_unlock(core);
    return (status = cancel_check()) ? status : process_lock_for(id);
}
