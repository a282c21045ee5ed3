/* The driver's life cycle:
 *
 * 1. driver_start opens the link within the host, makes the core and the thread pools, and starts
 *    the service thread. driver_listen may add a link to other hosts later.
 * 2. Messages go out on whichever thread calls core_send, through `drive` below. What a link has no
 *    room for is its backlog, which the service thread sends later.
 * 3. Messages come in on a thread that is polling the link (polling.c), or else on the service
 *    thread. So a process whose own threads are all computing still serves its objects. The service
 *    thread also tells the links and the core the time.
 * 4. The core halts, at driver_stop or after a fatal error. The service thread then ends, and every
 *    later public call fails with the reason for the halt.
 *
 * The core's lock guards the core. link.h describes the link's lock, which both links share, and
 * the lock of each route. A thread that needs several takes them in this order: the link's, a
 * route's, the core's. */
#include "runtime/driver/state.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/identity.h"
#include "runtime/base/thread.h"
#include "runtime/core/failure_detector.h"
#include "runtime/core/members.h"
#include "runtime/core/requests.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/fork.h"
#include "runtime/driver/member_list.h"
#include "runtime/values/store.h"

#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

enum { BACKLOG_RETRY_MS = 1, LONGEST_SLEEP_MS = 1000, SYSTEM_THREADS = 64 };

/* How long driver_stop waits for users' destructors, for the calls that are running, and for idle
 * threads to end. */
enum { STOP_FINALIZERS_MS = 5000, STOP_CALLS_MS = 100, STOP_THREADS_MS = 2000 };

struct driver driver;

static atomic_int own_id = MASTER;

int rchan_myid(void) { return own_id; }
void driver_set_id(int id) { own_id = id; }

bool driver_has_started(void) { return driver.has_started; }
bool driver_has_halted(void) { return driver.core.halted; }
bool driver_is_leaving(void) { return driver.is_leaving; }
void driver_set_leaving(void) { driver.is_leaving = true; }
const struct process_config *driver_config(void) { return &driver.config; }
const struct endpoint *driver_endpoint(void) { return &driver.endpoint; }
struct threadpool *driver_pool(enum driver_pool which) {
    return &driver.pools[which];
}

/* Locking the core. */

struct core *driver_lock(void) {
    core_lock(&driver.core);
    return &driver.core;
}

struct core *driver_core(void) {
    ASSERT_LOCKED(&driver.core);
    return &driver.core;
}

void yield_to_exiting_thread(void) {
    while (driver.other_thread_exits && gettid() == getpid())
        pause();
}

static rchan_status unlock_and_fail(rchan_status status) {
    core_unlock(&driver.core);
    yield_to_exiting_thread();
    return status;
}

/* Returns RCHAN_OK unless the core has halted. */
static rchan_status check_not_halted(void) {
    rchan_status halted = driver.core.halted;
    return halted ? error_set(halted, driver.core.halt_reason) : RCHAN_OK;
}

rchan_status driver_lock_running(struct core **core) {
    if (!driver.has_started)
        return rchan_fail_with(RCHAN_INVALID, "rchan is not running; call rchan_init first");
    TRY(fork_check());
    activity_register();
    *core = driver_lock();
    return driver.core.halted ? unlock_and_fail(check_not_halted()) : RCHAN_OK;
}

rchan_status driver_lock_for(struct core **core, int id) {
    TRY(driver_lock_running(core));
    const struct peer *peer = peer_find(*core, id);
    if (!peer || (peer->state == PEER_UNANNOUNCED && !peer->is_replacement))
        return unlock_and_fail(rchan_fail_with(
            RCHAN_NOT_FOUND, "there is no process %d; rchan_workers lists the workers", id));
    if (peer->state == PEER_GONE)
        return unlock_and_fail(error_set(RCHAN_DIED, peer->exit_reason));
    return RCHAN_OK;
}

bool driver_await_change(int64_t deadline, bool cancellable) {
    return cancel_wait(&driver.changed, deadline, cancellable);
}

void driver_signal_change(void) {
    ASSERT_LOCKED(&driver.core);
    condition_broadcast(&driver.changed);
}

/* Opening links and connecting to peers. The static functions need the link's lock held. */

static rchan_status connect_to(int peer, const rchan_value *packed_endpoint, void **route) {
    struct endpoint endpoint;
    TRY(endpoint_unpack(&endpoint, packed_endpoint));
    bool is_local = endpoint.machine == driver.endpoint.machine;
    struct link *link = is_local ? driver.links.local : driver.links.network;
    if (!link)
        return rchan_fail_with(RCHAN_IO, "process %d is on another host, and there is no link",
                               peer);
    struct route *connected = NULL;
    TRY(link->connect(link, peer, is_local ? endpoint.address : endpoint.network_address,
                      &connected));
    *route = connected;
    return RCHAN_OK;
}

static rchan_status open_network_link(const struct network *network) {
    struct link *link = NULL;
    if (driver.links.network || !network->listen[0])
        return RCHAN_OK;
    TRY(link_open_zmq(&link, &driver.link_mutex, &driver.config.credentials, network));
    driver.config.network = *network;
    memcpy(driver.endpoint.network_address, link->address, ADDRESS_CAPACITY);
    driver.links.network = link;
    driver.links.local->interrupt(driver.links.local);
    return RCHAN_OK;
}

rchan_status driver_listen(const struct network *network) {
    mutex_lock(&driver.link_mutex);
    rchan_status status = driver.core.halted ? check_not_halted() : open_network_link(network);
    mutex_unlock(&driver.link_mutex);
    return status;
}

/* Answers MESSAGE_LISTEN with this process's new endpoint. */
static void on_listen(struct message *request) {
    struct network network = {0};
    RCHAN_AUTO rchan_value *endpoint = NULL;
    if (rchan_value_length(request->value) == sizeof network)
        memcpy(&network, rchan_value_bytes(request->value), sizeof network);
    rchan_status status = open_network_link(&network);
    if (!status)
        status = endpoint_pack(&endpoint, &driver.endpoint);
    struct core *core = driver_lock();
    if (status)
        reply_failure(core, request, status, text_copy(rchan_error()));
    else
        reply_value(core, request, endpoint);
    core_send_and_unlock(core);
}

/* Acting on the core's output. */

void driver_halt(rchan_status status) {
    core_halt(driver_lock(), status, rchan_error());
    core_send_and_unlock(&driver.core);
}

void halt_on_link_failure(rchan_status status) {
    if (!status)
        return;
    rchan_fail("rchan has stopped on process %d: %s", driver.core.id, rchan_error());
    driver_halt(status);
}

static void lock_and_signal_change(void) {
    driver_lock();
    driver_signal_change();
    core_unlock(&driver.core);
}

/* Handles the messages that driver_await_change waits for. CREDIT and PROBE only wake the waiters.
 */
static void on_change(struct message *message, void **route) {
    if (message->type == MESSAGE_JOINED)
        halt_on_link_failure(connect_to((int)message->joined.process, message->value, route));
    else if (message->type == MESSAGE_DEAD)
        halt_on_link_failure(links_disconnect(&driver.links, (int)message->dead.process));
    else if (message->type == MESSAGE_FAILURE_REPORT)
        driver.callbacks.on_failure_report(message);
    else if (message->type == MESSAGE_LEAVE)
        driver.is_leaving = true;
    message_free(message);
    lock_and_signal_change();
}

static void act_on(struct message *message, void **route) {
    if (driver.core.halted) {
        message_free(message);
    } else if (message->type == MESSAGE_CALL) {
        driver.callbacks.on_call(message);
    } else if (message->type == MESSAGE_LOG_ERROR) {
        error_log_print(message);
    } else {
        mutex_lock(&driver.link_mutex);
        if (message->type == MESSAGE_LISTEN)
            on_listen(message);
        else
            on_change(message, route);
        mutex_unlock(&driver.link_mutex);
    }
}

/* The service thread must wake to send a new backlog. */
static void note_backlog(enum backlog backlog) {
    enum backlog before = driver.backlog;
    while (backlog > before && !atomic_compare_exchange_weak(&driver.backlog, &before, backlog))
        continue;
    if (backlog > before && !pthread_equal(pthread_self(), driver.service_thread))
        driver.links.local->interrupt(driver.links.local);
}

static void send_on(struct route *route, struct message *messages) {
    enum backlog backlog = BACKLOG_NONE;
    if (driver.core.halted) {
        message_free_all(&messages);
        return;
    }
    if (route_link(route)->has_threads)
        polling_expect(route_link(route));
    halt_on_link_failure(route_send(route, messages, &backlog));
    if (backlog)
        note_backlog(backlog);
}

static void flush_backlog(void) {
    enum backlog backlog = BACKLOG_NONE;
    driver.backlog = BACKLOG_NONE;
    halt_on_link_failure(links_flush(&driver.links, &backlog));
    note_backlog(backlog);
}

/* Wakes the service thread, so that it ends, and every thread that waits for a change. */
static void announce_halt(void) {
    mutex_lock(&driver.link_mutex);
    if (driver.links.local)
        driver.links.local->interrupt(driver.links.local);
    mutex_unlock(&driver.link_mutex);
    lock_and_signal_change();
}

/* Threads that send without a pause can keep the service thread from its tick: it waits for their
 * locks, or is kept sending their output. So whichever thread sends also queues a heartbeat that is
 * overdue. The master does not, because its ticks count silence, and so must follow its reads. */
static void queue_overdue_heartbeat(void) {
    if (driver.core.id == MASTER || !driver.core.failure_timeout_ms ||
        clock_coarse_ms() < driver.core.next_tick_ms)
        return;
    struct core *core = driver_lock();
    failure_detector_tick(core, clock_ms(), false);
    core_send_and_unlock(core);
}

/* Removes and returns the messages at the start of the list that go to a peer, if any. */
static struct message *take_outgoing(struct message **output) {
    struct message *outgoing = NULL;
    while (*output && (*output)->to != driver.core.id) {
        struct message *message = *output;
        DL_DELETE(*output, message);
        DL_APPEND(outgoing, message);
    }
    return outgoing;
}

/* The core's `core_driver` callback. driver_stop closes the links only after the core has halted
 * and no thread is in here, so they are safe to use for as long as the core has not halted. */
static void drive(void *context, struct message *output, void **route) {
    (void)context;
    bool is_wake_up = !output;
    if (is_wake_up && !driver.core.halted)
        flush_backlog();
    while (output) {
        struct message *outgoing = take_outgoing(&output);
        if (outgoing && output && output->type == MESSAGE_DEAD) {
            message_free_all(&outgoing); /* they are for the peer that has died */
        } else if (outgoing) {
            send_on(*route, outgoing);
        } else {
            struct message *message = output;
            DL_DELETE(output, message);
            act_on(message, route);
        }
    }
    if (driver.core.halted)
        announce_halt();
    else if (*route || is_wake_up)
        queue_overdue_heartbeat();
}

/* The service thread. */

static int sleep_ms(int64_t next_tick) {
    enum backlog backlog = driver.backlog;
    if (backlog == BACKLOG_NONE)
        return deadline_remaining_ms(next_tick);
    return backlog == BACKLOG_MOVING ? 0 : BACKLOG_RETRY_MS;
}

/* Tells the links and the core the time. It always flushes the links, because a link may have a
 * backlog or may owe a new peer an answer. The result is the deadline of the next tick, and not a
 * delay, because sending what other threads have queued can take longer than a tick. */
static int64_t tick(bool is_behind) {
    int64_t now_ms = clock_ms();
    int unreachable = 0;
    mutex_lock(&driver.link_mutex);
    int for_links_ms = links_tick(&driver.links, now_ms, LONGEST_SLEEP_MS, &unreachable);
    mutex_unlock(&driver.link_mutex);
    struct core *core = driver_lock();
    int for_core_ms = failure_detector_tick(core, now_ms, is_behind);
    if (unreachable)
        failure_detector_note_unreachable(core, unreachable);
    core_wake_driver(core);
    core_send_and_unlock(core);
    stores_expire_spares();
    int delay_ms = for_core_ms < 0 ? for_links_ms : MIN(for_core_ms, for_links_ms);
    return (now_ms + delay_ms) * MILLISECOND_NS;
}

/* While messages keep arriving, the thread polls the link and does not sleep. */
static void *run_service_thread(void *unused) {
    bool is_busy = false;
    stores_keep_spares(true);
    for (int64_t next_tick = 0; !driver.core.halted;) {
        links_wait(&driver.links, is_busy ? 0 : sleep_ms(next_tick));
        bool any_arrived = polling_read();
        next_tick = tick(any_arrived);
        is_busy = (any_arrived || is_busy) && polling_run_for_service();
    }
    stores_keep_spares(false);
    return unused;
}

/* Starting and stopping. */

/* A master that may not make shared memory falls back on ZeroMQ, and then tells all its members to
 * use that. */
static rchan_status open_local_link(struct process_config *config) {
    const struct credentials *own = &config->credentials;
    struct saved_error saved;
    error_save(&saved);
    rchan_status status =
        config->uses_zmq ? RCHAN_OK : link_open_rings(&driver.links.local, &driver.link_mutex, own);
    config->uses_zmq |= status == RCHAN_UNSUPPORTED && own->id == MASTER;
    if (config->uses_zmq)
        status = link_open_zmq(&driver.links.local, &driver.link_mutex, own, NULL);
    return error_restore(&saved, status);
}

static rchan_status start_serving(const struct network *network, const struct endpoint *master) {
    RCHAN_AUTO rchan_value *own_endpoint = NULL;
    RCHAN_AUTO rchan_value *master_endpoint = NULL;
    TRY(trace_open(&driver.core, &driver.config.trace));
    TRY(open_network_link(network));
    TRY(endpoint_pack(&own_endpoint, &driver.endpoint));
    if (master)
        TRY(endpoint_pack(&master_endpoint, master));
    /* The lock keeps the service thread out until the core has listed this process. */
    struct core *core = driver_lock();
    rchan_status status = thread_start_or_fail(&driver.service_thread, run_service_thread, NULL);
    if (!status)
        members_start(core, own_endpoint, master_endpoint);
    driver.has_started = !status;
    core_send_and_unlock(core);
    return status;
}

rchan_status driver_start(const struct process_config *config, const struct endpoint *master,
                          struct driver_callbacks callbacks) {
    descriptor_budget_open();
    driver.config = *config;
    driver.callbacks = callbacks;
    TRY(open_local_link(&driver.config));
    driver.endpoint = (struct endpoint){{getpid(), config->rank, config->node}, config->machine};
    host_name(driver.endpoint.info.host, sizeof driver.endpoint.info.host);
    memcpy(driver.endpoint.address, driver.links.local->address, ADDRESS_CAPACITY);
    core_init(&driver.core, config->credentials.id, config->failure_timeout_ms, drive, NULL);
    fork_install_handlers();
    threadpool_init(&driver.pools[CALL_POOL], config->threads);
    driver.pools[CALL_POOL].poll = polling_run_for_pool;
    driver.pools[CALL_POOL].main_is_free = config->uses_main_thread;
    threadpool_init(&driver.pools[FINALIZER_POOL], 1);
    threadpool_init(&driver.pools[SYSTEM_POOL], SYSTEM_THREADS);
    rchan_status status = start_serving(&config->network, master);
    if (status)
        links_close(&driver.links);
    return status;
}

rchan_status driver_await_leave(void) {
    struct core *core = driver_lock();
    while (!driver.is_leaving && !core->halted)
        driver_await_change(DEADLINE_NEVER, false);
    rchan_status status = check_not_halted();
    core_unlock(core);
    if (status)
        pthread_join(driver.service_thread, NULL);
    return status;
}

/* A forked child inherits exit handlers, but not rchan's threads. And a signal handler that calls
 * exit may have interrupted this thread while it held a lock. */
bool driver_begin_exit(void) {
    if (getpid() != driver.endpoint.info.pid || core_is_entered() || polling_is_entered())
        return false;
    driver.other_thread_exits = gettid() != getpid();
    return true;
}

static void stop_pool(enum driver_pool which, int timeout_ms) {
    threadpool_await_quiet(&driver.pools[which], deadline_after(timeout_ms));
    threadpool_stop(&driver.pools[which], deadline_after(STOP_THREADS_MS));
}

/* A sender waits for no peer, and a halted core gives it nothing more to send. */
static void await_senders(void) {
    struct core *core = driver_lock();
    while (core->senders)
        driver_await_change(deadline_after(1), false);
    core_unlock(core);
}

void driver_stop(void) {
    core_halt(driver_lock(), RCHAN_INVALID, "rchan has been shut down");
    core_send_and_unlock(&driver.core);
    pthread_join(driver.service_thread, NULL);
    await_senders();

    mutex_lock(&driver.link_mutex);
    struct links links = {driver.links.local, atomic_exchange(&driver.links.network, NULL)};
    driver.links.local = NULL;
    mutex_unlock(&driver.link_mutex);
    links_close(&links);

    stop_pool(SYSTEM_POOL, STOP_FINALIZERS_MS);
    stop_pool(FINALIZER_POOL, STOP_FINALIZERS_MS);
    /* A call that has just given its result needs a moment more before its thread is idle. */
    stop_pool(CALL_POOL, STOP_CALLS_MS);
}

/* Users' destructors, and statistics. */

struct finalizer {
    void (*destroy)(void *state);
    void *state;
};

static void run_finalizer(void *argument) {
    struct finalizer *finalizer = argument;
    finalizer->destroy(finalizer->state);
    free(finalizer);
    driver.core.destructors_due--;
}

void driver_finalize_later(void (*destroy)(void *state), void *state) {
    if (!destroy)
        return;
    struct finalizer *finalizer = malloc(sizeof *finalizer);
    if (!finalizer) {
        destroy(state);
        return;
    }
    *finalizer = (struct finalizer){destroy, state};
    driver.core.destructors_due++;
    if (!threadpool_submit(&driver.pools[FINALIZER_POOL], run_finalizer, NULL, finalizer))
        run_finalizer(finalizer);
}

rchan_traffic rchan_traffic_so_far(void) {
    rchan_traffic traffic = {0};
    if (!driver.has_started)
        return traffic;
    mutex_lock(&driver.link_mutex);
    const struct link *links[] = {driver.links.local, driver.links.network};
    for (int i = 0; i < 2 && links[i]; i++) {
        traffic.bytes_sent += links[i]->bytes_sent;
        traffic.bytes_received += links[i]->bytes_received;
    }
    mutex_unlock(&driver.link_mutex);
    return traffic;
}
