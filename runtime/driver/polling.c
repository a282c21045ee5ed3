/* Polling must not waste what others could use. So a poller yields its core, at once if that has
 * lately let another thread run; it polls more briefly while nothing comes of it; and where a
 * yield loses it a whole time slice to threads that compute, the process does not poll for a while,
 * since a sleeper is woken ahead of those. */
#include "runtime/driver/polling.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/driver/driver.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    POLL_NS = 200000, /* it outlasts the waking of a peer's two threads */
    BRIEF_POLL_NS = 10000,
    SPIN_NS = 2000,   /* before a yield; a peer that is running answers within it */
    SWITCH_NS = 2000, /* a yield that takes longer has let another thread run */
    SLICE_NS = 700000 /* and one that takes this long, a thread that computes */
};

/* Polls are brief, and spins stop, after this many misses in a row, but now and then one is tried
 * in full. A rest is at most LONGEST_REST times what a yield lost. */
enum { MOST_MISSES = 4, RETRY_EVERY = 16, LONGEST_REST = 64 };

static atomic_int pollers;
static _Atomic int64_t rest_until, rest_factor;

static _Thread_local struct poller {
    volatile bool is_entered;
    bool shares_core;
    enum { UNRANKED, ORDINARY, HUMBLE } rank;
    unsigned poll_misses, spin_misses;
} own;

bool polling_is_entered(void) { return own.is_entered; }

void polling_tell_link(void) {
    if (pollers)
        links_set_polled(&process.links, true);
}

/* The core's lock is taken before the link's is let go, which keeps the batches in order. */
static bool read_and_unlock(void) {
    struct core *core = &process.core;
    struct message *arrived = NULL;
    rchan_status status = RCHAN_OK;
    if (!core->halted) {
        links_set_polled(&process.links, pollers);
        status = links_receive(&process.links, &arrived);
    }
    if (!arrived && !status) {
        pthread_mutex_unlock(&process.link_mutex);
        return false;
    }
    core_lock(core);
    pthread_mutex_unlock(&process.link_mutex);
    for (struct message *next = NULL; arrived; arrived = next) {
        next = arrived->next;
        core_receive(core, arrived);
    }
    core_unlock(core);
    process_halt_on_failure(status);
    return true;
}

bool polling_read(void) {
    pthread_mutex_lock(&process.link_mutex);
    return read_and_unlock();
}

/* Rests grow while the cores are still taken after each. */
static void rest(int64_t now, int64_t lost) {
    if (now < rest_until)
        return;
    bool is_again = now - lost - rest_until < 2 * lost;
    rest_factor = is_again ? MIN(2 * rest_factor + 1, LONGEST_REST) : 0;
    rest_until = now + MIN(lost, 4L * SLICE_NS) * rest_factor;
}

/* Gives the time after it. */
static int64_t yield(struct poller *poller, int64_t before) {
    sched_yield();
    int64_t now = clock_ns();
    poller->shares_core = now - before > SWITCH_NS;
    if (now - before > SLICE_NS) {
        rest(now, now - before);
        poller->rank = UNRANKED;
    }
    return now;
}

static void count_miss(unsigned *misses) {
    *misses = *misses + 1 < RETRY_EVERY ? *misses + 1 : MOST_MISSES - 1;
}

/* Nothing arrives by ZeroMQ unless its threads get a core. */
static int64_t spin_ns(const struct poller *poller) {
    return process.uses_zmq || process.links.network ||
                   (poller->shares_core && poller->spin_misses >= MOST_MISSES)
               ? 0
               : SPIN_NS;
}

static bool is_finished(const atomic_bool *done) {
    return process.core.halted || (done ? *done : pollers > 1 || process.backlog);
}

/* Nobody reads the link while its poller waits for a core, so a thread of low priority is none. */
static bool is_humble(struct poller *poller) {
    if (poller->rank == UNRANKED)
        poller->rank = getpriority(PRIO_PROCESS, 0) > getpriority(PRIO_PROCESS, getpid()) ||
                               sched_getscheduler(0) == SCHED_IDLE
                           ? HUMBLE
                           : ORDINARY;
    return poller->rank == HUMBLE;
}

/* Whether anything came of it. */
static bool poll_briefly(struct poller *poller, const atomic_bool *done) {
    int64_t now = clock_ns();
    int64_t end = now + (poller->poll_misses < MOST_MISSES ? POLL_NS : BRIEF_POLL_NS);
    int64_t next_yield = now + spin_ns(poller);
    bool any = false;
    for (bool has_yielded = false; now < end && now >= rest_until;) {
        bool arrived = !pthread_mutex_trylock(&process.link_mutex) && read_and_unlock();
        any |= arrived;
        if (arrived && !has_yielded)
            poller->spin_misses = 0;
        if (is_finished(done))
            return done || any;
        now = clock_ns();
        has_yielded = !arrived && now >= next_yield;
        if (has_yielded) {
            count_miss(&poller->spin_misses);
            now = yield(poller, now);
        }
        if (has_yielded || arrived)
            next_yield = now + spin_ns(poller);
    }
    return !done && any;
}

void polling_announce(void) {
    own.is_entered = true;
    pollers++;
}

/* The last to leave has the link wake the service thread again, and looks once more. */
static bool poll_and_leave(const atomic_bool *done) {
    struct poller *poller = &own;
    struct saved_error saved;
    error_save(&saved);
    bool is_fruitful =
        is_finished(done) ? done != NULL : !is_humble(poller) && poll_briefly(poller, done);
    count_miss(&poller->poll_misses);
    if (is_fruitful)
        poller->poll_misses = 0;
    if (!--pollers)
        polling_read();
    error_restore(&saved, RCHAN_OK);
    poller->is_entered = false;
    return is_fruitful;
}

void polling_run(const atomic_bool *done) {
    if (!own.is_entered)
        polling_announce();
    poll_and_leave(done);
}

bool polling_stand_in(void) {
    if (pollers)
        return false;
    polling_announce();
    return poll_and_leave(NULL);
}
