/* Reading the link. Sleeping and being woken cost far more than a message does. So a thread that is
 * about to wait first polls the link itself, for a short while, and handles whatever arrives. While
 * any thread polls, the link does not wake the service thread. The last thread to stop polling
 * turns those wake-ups on again.
 *
 * Polling must not waste a CPU that other threads could use, so it backs off in three ways:
 *
 * - A poller spins only briefly before it yields its CPU. It stops spinning altogether if its
 *   yields show that it shares the CPU and its spins keep finding nothing.
 *   A thread that only waits for work does not spin at all while it shares the CPU.
 * - A thread whose polls often find nothing polls for a shorter time.
 * - If a yield loses the poller a whole time slice, other threads are computing. The whole process
 *   then stops polling for a while, because the scheduler runs a woken thread ahead of those.
 *
 * Two processes that poll for each other can end up taking turns on one CPU while another is idle,
 * which is seven times as slow. A scheduler may leave them so for hundreds of milliseconds. So a
 * thread whose yields keep showing that it shares its CPU moves itself, if it is sure of an idle
 * one.
 *
 * Polling the link to other hosts takes system calls, which would slow a call within this host. So
 * a thread polls that link only if it has used it lately. Otherwise the service thread reads it,
 * which it also does between the spins of its own poll.
 *
 * Several threads may poll at once. Each read is made under the link's lock. */
#include "runtime/driver/state.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    POLL_NS = 200000, /* longer than it takes to wake a peer's service thread and its call thread */
    BRIEF_POLL_NS = 10000,
    SPIN_NS = 2000,   /* the spin before a yield; a peer that is running answers within it */
    SWITCH_NS = 2000, /* a yield that takes longer than this has let another thread run */
    SLICE_NS = 700000 /* a yield that takes longer than this has lost a whole time slice */
};

/* After MAX_MISSES fruitless polls or spins, they are cut short. One is tried in full
 * again each time the count reaches RETRY_EVERY. A back-off lasts at most MAX_BACKOFF_FACTOR times
 * as long as the yield that caused it. */
enum { MAX_MISSES = 4, RETRY_EVERY = 16, MAX_BACKOFF_FACTOR = 64 };

/* This many useful polls in a row clear a thread's count of fruitless ones. */
enum { HITS_TO_CLEAR = 8 };

/* A thread thinks of moving after this many slow yields in a row, or up to twice as many. The
 * number varies, so that two threads which share a CPU do not both move. */
enum { SHARED_YIELDS = 256 };

/* A spinning poller looks at the link this many times for each reading of the clock. */
enum { LOOKS_PER_CLOCK = 16 };

/* For how many polls a thread goes on polling the link to other hosts, after it has used it. */
enum { NETWORK_POLLS = 8 };

static atomic_int pollers, network_pollers; /* the second counts some of the first */
static atomic_uint polls_ended;             /* it may miss some, since only a change matters */
static _Atomic int64_t backoff_until, backoff_factor;

static _Thread_local struct poller {
    volatile bool is_entered;
    bool is_stopping; /* it has left the counts of pollers, and is making its last read */
    bool is_idle;     /* it polls for work, and not for an answer */
    bool shares_cpu;
    enum { PRIORITY_UNKNOWN, PRIORITY_NORMAL, PRIORITY_LOW } priority;
    unsigned poll_misses, spin_misses;
    unsigned poll_hits;     /* since the last miss */
    int yields_until_move;  /* 0 unless it is counting slow yields */
    unsigned network_polls; /* how many are left of NETWORK_POLLS */
    bool polls_network;     /* it counts in `network_pollers` */
} own;

/* Finding thread-local data takes a call. The empty statement keeps the compiler from repeating
 * that call at each use of the pointer. */
static struct poller *own_poller(void) {
    struct poller *poller = &own;
    __asm__("" : "+r"(poller));
    return poller;
}

bool polling_is_entered(void) { return own.is_entered; }

static void join_network_pollers(struct poller *poller) {
    network_pollers += !poller->polls_network;
    poller->polls_network = true;
}

/* The link is told now, because its threads may run before this one can start to poll. If another
 * thread is reading, that is left to this thread's own first read. */
void polling_expect(struct link *link) {
    struct poller *poller = &own;
    bool is_network = link == driver.links.network;
    if (is_network)
        poller->network_polls = NETWORK_POLLS;
    if (!poller->is_entered || poller->is_stopping)
        return;
    if (is_network)
        join_network_pollers(poller);
    if (link->is_polled || !mutex_try_lock(&driver.link_mutex))
        return;
    if (!link->is_polled)
        link->set_polled(link, true);
    mutex_unlock(&driver.link_mutex);
}

/* What one read of the links has found. */
struct batch {
    struct message *arrived;
    rchan_status status;
};

static inline void receive_from(struct link *link, bool is_polled, struct batch *batch) {
    if (link->is_polled != is_polled)
        link->set_polled(link, is_polled);
    batch->status = link->receive(link, &batch->arrived);
}

/* Looks at the links up to `looks` times, until it has a batch, with the link's lock held. */
static struct batch receive(struct poller *poller, bool with_network, int looks) {
    struct batch batch = {0};
    if (driver.core.halted)
        return batch;
    struct link *network = with_network ? driver.links.network : NULL;
    if (network)
        receive_from(network, network_pollers, &batch);
    if (batch.arrived)
        poller->network_polls = NETWORK_POLLS;
    while (!batch.status && looks--) {
        receive_from(driver.links.local, pollers, &batch);
        if (batch.arrived)
            break;
    }
    return batch;
}

/* Gives a batch to the core, and releases the link's lock. It takes the core's lock first, so that
 * batches which different threads read reach the core in order. Returns false for an empty batch.
 */
static bool deliver_and_unlock(struct batch batch) {
    struct core *core = &driver.core;
    if (!batch.arrived && !batch.status) {
        mutex_unlock(&driver.link_mutex);
        return false;
    }
    core_lock(core);
    mutex_unlock(&driver.link_mutex);
    for (struct message *message = batch.arrived, *next = NULL; message; message = next) {
        next = message->next;
        core_receive(core, message);
    }
    core_send_and_unlock(core);
    halt_on_link_failure(batch.status);
    return true;
}

static bool read_once(struct poller *poller, bool with_network) {
    mutex_lock(&driver.link_mutex);
    return deliver_and_unlock(receive(poller, with_network, 1));
}

bool polling_read(void) { return read_once(&own, true); }

void driver_read_arrived(void) {
    enum { MOST_BATCHES = 16 };
    for (int batches = 0; batches < MOST_BATCHES && polling_read(); batches++)
        continue;
}

/* Stops all polling for a while. The back-off doubles if the CPUs were still busy after the last
 * one. */
static void back_off(int64_t now, int64_t lost) {
    if (now < backoff_until)
        return;
    bool is_again = now - lost - backoff_until < 2 * lost;
    backoff_factor = is_again ? MIN(2 * backoff_factor + 1, MAX_BACKOFF_FACTOR) : 0;
    backoff_until = now + MIN(lost, 4L * SLICE_NS) * backoff_factor;
}

static void count_yield(struct poller *poller, int64_t now) {
    if (!poller->shares_cpu || driver.config.uses_zmq || poller->polls_network)
        poller->yields_until_move = 0;
    else if (!poller->yields_until_move)
        poller->yields_until_move = SHARED_YIELDS + (int)(now % SHARED_YIELDS);
    else if (!--poller->yields_until_move)
        thread_move_if_cpu_is_idle();
}

/* Yields the CPU, and returns the new time. A slow yield shows that another thread shares this CPU,
 * and one that loses a whole time slice starts the back-off. But the service thread is not missed
 * if other threads have polled meanwhile. It may have lost its CPU to the very peer that they
 * serve. */
static int64_t yield(struct poller *poller, int64_t before, bool is_service) {
    unsigned polls_before = polls_ended;
    sched_yield();
    int64_t now = clock_ns();
    poller->shares_cpu = now - before > SWITCH_NS;
    count_yield(poller, now);
    if (now - before > SLICE_NS && !(is_service && polls_ended != polls_before)) {
        back_off(now, now - before);
        poller->priority = PRIORITY_UNKNOWN;
    }
    return now;
}

static void count_miss(unsigned *misses) {
    *misses = *misses + 1 < RETRY_EVERY ? *misses + 1 : MAX_MISSES - 1;
}

/* One useful poll does not clear the misses. Sparse requests that come in pairs would otherwise
 * cost a whole fruitless poll after each pair. */
static void count_poll(struct poller *poller, bool was_useful) {
    if (!was_useful) {
        count_miss(&poller->poll_misses);
        poller->poll_hits = 0;
    } else if (poller->poll_misses && ++poller->poll_hits >= HITS_TO_CLEAR) {
        poller->poll_misses = 0;
    }
}

/* There is no spinning with ZeroMQ, because nothing arrives until its own threads get a CPU. */
static int64_t spin_ns(const struct poller *poller) {
    bool uses_zmq = driver.config.uses_zmq || poller->polls_network;
    bool expects_nothing = poller->is_idle || poller->spin_misses >= MAX_MISSES;
    return uses_zmq || (poller->shares_cpu && expects_nothing) ? 0 : SPIN_NS;
}

/* `done` is NULL for the service thread. */
static bool is_finished(const atomic_bool *done) {
    return driver.core.halted || (done ? *done : pollers > 1 || driver.backlog);
}

/* A thread of low priority does not poll, because nobody would read the link while that thread was
 * waiting for a CPU. */
static bool has_low_priority(struct poller *poller) {
    if (poller->priority == PRIORITY_UNKNOWN) {
        bool is_low = getpriority(PRIO_PROCESS, 0) > getpriority(PRIO_PROCESS, getpid()) ||
                      sched_getscheduler(0) == SCHED_IDLE;
        poller->priority = is_low ? PRIORITY_LOW : PRIORITY_NORMAL;
    }
    return poller->priority == PRIORITY_LOW;
}

/* Returns whether the poll was worth it: *done was set or, for the service thread, anything
 * arrived. */
static bool poll_briefly(struct poller *poller, const atomic_bool *done) {
    int64_t now = clock_ns();
    int64_t end = now + (poller->poll_misses < MAX_MISSES ? POLL_NS : BRIEF_POLL_NS);
    int64_t next_yield = now + spin_ns(poller);
    bool any = false;
    for (bool has_yielded = false; now < end && now >= backoff_until;) {
        int looks = now < next_yield ? LOOKS_PER_CLOCK : 1;
        bool with_network = poller->polls_network || (!done && looks == 1);
        bool arrived = mutex_try_lock(&driver.link_mutex) &&
                       deliver_and_unlock(receive(poller, with_network, looks));
        any |= arrived;
        if (arrived && !has_yielded)
            poller->spin_misses = 0;
        if (is_finished(done))
            return done || any;
        now = clock_ns();
        has_yielded = !arrived && now >= next_yield;
        if (has_yielded) {
            count_miss(&poller->spin_misses);
            now = yield(poller, now, !done);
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

/* The last poller to stop reads once more. That read turns the wake-ups on again, and finds any
 * message that arrived while they were off. */
static bool poll_and_stop(struct poller *poller, const atomic_bool *done, bool is_idle) {
    poller->is_idle = is_idle;
    struct saved_error ignored;
    ignored.message[0] = '\0';
    struct saved_error *outer_error = error_divert(&ignored);
    if (poller->network_polls) {
        poller->network_polls--;
        join_network_pollers(poller);
    }
    bool was_useful =
        is_finished(done) ? done != NULL : !has_low_priority(poller) && poll_briefly(poller, done);
    count_poll(poller, was_useful);
    bool is_last_on_network = poller->polls_network && !--network_pollers;
    poller->polls_network = false;
    poller->is_stopping = true;
    atomic_store_explicit(&polls_ended, polls_ended + 1, memory_order_relaxed);
    if (!--pollers || is_last_on_network)
        read_once(poller, is_last_on_network);
    poller->is_stopping = false;
    poller->is_entered = false;
    error_divert(outer_error);
    return was_useful;
}

void polling_run(const atomic_bool *done) {
    struct poller *poller = own_poller();
    if (!poller->is_entered)
        polling_announce();
    poll_and_stop(poller, done, false);
}

void polling_run_for_pool(const atomic_bool *has_task) {
    polling_announce();
    poll_and_stop(own_poller(), has_task, true);
}

bool polling_run_for_service(void) {
    if (pollers)
        return false;
    polling_announce();
    return poll_and_stop(own_poller(), NULL, true);
}
