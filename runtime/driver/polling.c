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
enum { MAX_MISSES = 4, RETRY_EVERY = 16, MAX_BACKOFF_FACTOR = 64 };

static atomic_int pollers;
static _Atomic int64_t backoff_until, backoff_factor;

static _Thread_local struct poller {
    volatile bool is_entered;
    bool shares_cpu;
    enum { PRIORITY_UNKNOWN, ORDINARY, PRIORITY_LOW } rank;
    unsigned poll_misses, spin_misses;
} own;

bool polling_is_entered(void) { return own.is_entered; }

void polling_tell_links(void) {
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
    halt_on_link_failure(status);
    return true;
}

bool polling_read(void) {
    pthread_mutex_lock(&process.link_mutex);
    return read_and_unlock();
}

/* Rests grow while the cores are still taken after each. */
static void rest(int64_t now, int64_t lost) {
    if (now < backoff_until)
        return;
    bool is_again = now - lost - backoff_until < 2 * lost;
    backoff_factor = is_again ? MIN(2 * backoff_factor + 1, MAX_BACKOFF_FACTOR) : 0;
    backoff_until = now + MIN(lost, 4L * SLICE_NS) * backoff_factor;
}

/* Gives the time after it. */
static int64_t yield(struct poller *poller, int64_t before) {
    sched_yield();
    int64_t now = clock_ns();
    poller->shares_cpu = now - before > SWITCH_NS;
    if (now - before > SLICE_NS) {
        rest(now, now - before);
        poller->rank = PRIORITY_UNKNOWN;
    }
    return now;
}

static void count_miss(unsigned *misses) {
    *misses = *misses + 1 < RETRY_EVERY ? *misses + 1 : MAX_MISSES - 1;
}

/* Nothing arrives by ZeroMQ unless its threads get a core. */
static int64_t spin_ns(const struct poller *poller) {
    return process.uses_zmq || process.links.network ||
                   (poller->shares_cpu && poller->spin_misses >= MAX_MISSES)
               ? 0
               : SPIN_NS;
}

static bool is_finished(const atomic_bool *done) {
    return process.core.halted || (done ? *done : pollers > 1 || process.backlog);
}

/* Nobody reads the link while its poller waits for a core, so a thread of low priority is none. */
static bool has_low_priority(struct poller *poller) {
    if (poller->rank == PRIORITY_UNKNOWN)
        poller->rank = getpriority(PRIO_PROCESS, 0) > getpriority(PRIO_PROCESS, getpid()) ||
                               sched_getscheduler(0) == SCHED_IDLE
                           ? PRIORITY_LOW
                           : ORDINARY;
    return poller->rank == PRIORITY_LOW;
}

/* Whether anything came of it. */
static bool poll_briefly(struct poller *poller, const atomic_bool *done) {
    int64_t now = clock_ns();
    int64_t end = now + (poller->poll_misses < MAX_MISSES ? POLL_NS : BRIEF_POLL_NS);
    int64_t next_yield = now + spin_ns(poller);
    bool any = false;
    for (bool has_yielded = false; now < end && now >= backoff_until;) {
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
static bool poll_and_stop(const atomic_bool *done) {
    struct poller *poller = &own;
    struct saved_error saved;
    error_save(&saved);
    bool was_useful =
        is_finished(done) ? done != NULL : !has_low_priority(poller) && poll_briefly(poller, done);
    count_miss(&poller->poll_misses);
    if (was_useful)
        poller->poll_misses = 0;
    if (!--pollers)
        polling_read();
    error_restore(&saved, RCHAN_OK);
    poller->is_entered = false;
    return was_useful;
}

void polling_run(const atomic_bool *done) {
    if (!own.is_entered)
        polling_announce();
    poll_and_stop(done);
}

bool polling_run_for_service(void) {
    if (pollers)
        return false;
    polling_announce();
    return poll_and_stop(NULL);
}
