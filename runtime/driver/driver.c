#include "runtime/driver/driver.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/members.h"
#include "runtime/core/requests.h"
#include "runtime/core/failure_detector.h"
#include "runtime/base/identity.h"
#include "runtime/driver/error_log.h"
#include "runtime/calls/callee.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/polling.h"
#include "runtime/calls/replay.h"
#include "runtime/cluster/worker_list.h"
#include "runtime/values/store.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    BACKLOG_RETRY_MS = 1,
    LONGEST_SLEEP_MS = 1000,
    CHORES_PATIENCE_MS = 5000,
    ENDING_CALLS_MS = 100,
    ENDING_THREADS_MS = 2000,
    MOST_ERRANDS = 64
};

struct process process;

void halt_on_link_failure(rchan_status status) {
    if (!status)
        return;
    rchan_fail("rchan has stopped on process %d: %s", process.core.id, rchan_error());
    core_lock(&process.core);
    core_halt(&process.core, status, rchan_error());
    core_unlock(&process.core);
}

static rchan_status connect_to(int peer, const rchan_value *packed_card) {
    struct card card;
    rchan_status status = card_unpack(&card, packed_card);
    if (status)
        return status;
    bool is_local = card.machine == process.card.machine;
    struct link *link = is_local ? process.links.local : process.links.network;
    if (!link)
        return rchan_fail_with(RCHAN_IO, "process %d is on another host, and there is no link",
                               peer);
    return link->connect(link, peer, is_local ? card.address : card.network_address);
}

/* With the link's lock held. */
static rchan_status open_network_link(const struct network *network) {
    struct link *link = NULL;
    if (process.links.network || !network->listen[0])
        return RCHAN_OK;
    rchan_status status = link_open_zmq(&link, &process.credentials, network);
    if (status)
        return status;
    process.network = *network;
    memcpy(process.card.network_address, link->address, ADDRESS_CAPACITY);
    process.links.network = link;
    process.links.local->interrupt(process.links.local);
    return RCHAN_OK;
}

rchan_status process_listen(const struct network *network) {
    pthread_mutex_lock(&process.link_mutex);
    rchan_status status = process.core.halted
                              ? process_report(process.core.halted, process.core.halt_reason)
                              : open_network_link(network);
    pthread_mutex_unlock(&process.link_mutex);
    return status;
}

/* The answer is this process's new card. */
static void on_listen(struct message *request) {
    struct network network = {0};
    RCHAN_AUTO rchan_value *card = NULL;
    if (rchan_value_length(request->value) == sizeof network)
        memcpy(&network, rchan_value_bytes(request->value), sizeof network);
    rchan_status status = open_network_link(&network);
    if (!status)
        status = card_pack(&card, &process.card);
    core_lock(&process.core);
    if (status)
        reply_failure(&process.core, request, status, text_copy(rchan_error()));
    else
        reply_value(&process.core, request, card);
    core_unlock(&process.core);
}

static void announce_change(void) {
    pthread_mutex_lock(&process.core.mutex);
    pthread_cond_broadcast(&process.changed);
    pthread_mutex_unlock(&process.core.mutex);
}

static void follow_change(struct message *message) {
    int peer = (int)message->numbers[0];
    if (message->type == MESSAGE_JOINED)
        halt_on_link_failure(connect_to(peer, message->value));
    else if (message->type == MESSAGE_DEAD)
        halt_on_link_failure(links_disconnect(&process.links, peer));
    else if (message->type == MESSAGE_FAILURE_REPORT)
        workers_judge(message);
    else if (message->type == MESSAGE_LEAVE)
        process.leaving = true;
    message_free(message);
    announce_change();
}

static void accept_call(struct message *call) {
    if (!replays_hold(call))
        functions_start_call(call);
}

static void act_on(struct message *message) {
    if (process.core.halted)
        message_free(message);
    else if (message->to != process.core.id)
        links_send(&process.links, message);
    else if (message->type == MESSAGE_CALL)
        accept_call(message);
    else if (message->type == MESSAGE_LOG_ERROR)
        error_log_print(message);
    else if (message->type == MESSAGE_LISTEN)
        on_listen(message);
    else
        follow_change(message);
}

/* The link closes only after the core has halted, and under the link's lock. */
static void drive(void *context, struct message *output) {
    (void)context;
    pthread_mutex_lock(&process.link_mutex);
    for (struct message *next = NULL; output; output = next) {
        next = output->next;
        act_on(output);
    }
    enum backlog before = process.backlog;
    enum backlog backlog = BACKLOG_NONE;
    if (!process.core.halted) {
        polling_tell_links();
        halt_on_link_failure(links_flush(&process.links, &backlog));
    }
    if (backlog != before)
        process.backlog = backlog;
    if (process.links.local && (backlog > before || process.core.halted))
        process.links.local->interrupt(process.links.local);
    pthread_mutex_unlock(&process.link_mutex);
    if (process.core.halted)
        announce_change();
}

static int patience_ms(int until_tick_ms) {
    enum backlog backlog = process.backlog;
    return !backlog ? until_tick_ms : backlog == BACKLOG_MOVING ? 0 : BACKLOG_RETRY_MS;
}

/* It flushes, as a link may owe a newcomer an answer. Gives the time until it is next due. */
static int keep_time(bool is_behind) {
    struct core *core = &process.core;
    int64_t now_ms = clock_ms();
    int unreachable = 0;
    pthread_mutex_lock(&process.link_mutex);
    int for_links_ms = links_tick(&process.links, now_ms, LONGEST_SLEEP_MS, &unreachable);
    pthread_mutex_unlock(&process.link_mutex);
    core_lock(core);
    int for_core_ms = failure_detector_tick(core, now_ms, is_behind);
    if (unreachable)
        failure_detector_note_unreachable(core, unreachable);
    core->driver_wanted = true;
    core_unlock(core);
    stores_expire_spares();
    return for_core_ms < 0 ? for_links_ms : MIN(for_core_ms, for_links_ms);
}

static void *serve(void *unused) {
    bool is_lively = false;
    stores_keep_spares(true);
    for (int until_tick_ms = 0; !process.core.halted;) {
        links_wait(&process.links, is_lively ? 0 : patience_ms(until_tick_ms));
        bool is_behind = polling_read();
        until_tick_ms = keep_time(is_behind);
        is_lively = (is_behind || is_lively) && polling_run_for_service();
    }
    stores_keep_spares(false);
    return unused;
}

static rchan_status introduce_and_serve(const struct card *master) {
    RCHAN_AUTO rchan_value *own_endpoint = NULL;
    RCHAN_AUTO rchan_value *master_endpoint = NULL;
    rchan_status status = card_pack(&own_endpoint, &process.card);
    if (status || (master && (status = card_pack(&master_endpoint, master))))
        return status;
    /* The lock keeps the service thread out until the core knows who it is. */
    core_lock(&process.core);
    int error = thread_start(&process.service, serve, NULL);
    if (!error)
        members_start(&process.core, own_endpoint, master_endpoint);
    process.started = !error;
    core_unlock(&process.core);
    return error ? rchan_fail_with(RCHAN_LIMIT, "cannot start a thread: %s", strerror(error))
                 : RCHAN_OK;
}

/* The master's choice holds for all. */
static rchan_status open_link(const struct role *role) {
    const struct credentials *own = &role->credentials;
    struct saved_error saved;
    error_save(&saved);
    rchan_status status = role->uses_zmq ? RCHAN_OK : link_open_rings(&process.links.local, own);
    process.uses_zmq = role->uses_zmq || (status == RCHAN_UNSUPPORTED && own->id == MASTER);
    return error_restore(&saved, process.uses_zmq ? link_open_zmq(&process.links.local, own, NULL)
                                                  : status);
}

rchan_status process_start(const struct role *role, const struct card *master) {
    const struct credentials *credentials = &role->credentials;
    descriptor_budget_open();
    rchan_status status = open_link(role);
    if (status)
        return status;
    process.credentials = *credentials;
    process.card = (struct card){{getpid(), role->rank, role->node}, role->machine};
    host_name(process.card.info.host, sizeof process.card.info.host);
    memcpy(process.card.address, process.links.local->address, ADDRESS_CAPACITY);
    core_init(&process.core, credentials->id, role->failure_timeout_ms, drive, NULL);
    condition_init(&process.changed);
    mutex_init(&process.link_mutex);
    pool_init(&process.calls, role->threads);
    process.calls.poll = polling_run;
    pool_init(&process.chores, 1);
    pool_init(&process.errands, MOST_ERRANDS);
    process.trace = role->trace;
    if ((status = trace_open(&role->trace)) || (status = open_network_link(&role->network)) ||
        (status = introduce_and_serve(master)))
        links_close(&process.links);
    return status;
}

void driver_stop(void) {
    core_lock(&process.core);
    core_halt(&process.core, RCHAN_INVALID, "rchan has been shut down");
    core_unlock(&process.core);
    pthread_join(process.service, NULL);

    pthread_mutex_lock(&process.link_mutex);
    struct links links = {process.links.local, atomic_exchange(&process.links.network, NULL)};
    process.links.local = NULL;
    pthread_mutex_unlock(&process.link_mutex);
    links_close(&links);

    threadpool_await_quiet(&process.errands, deadline_after(CHORES_PATIENCE_MS));
    threadpool_stop(&process.errands, deadline_after(ENDING_THREADS_MS));
    threadpool_await_quiet(&process.chores, deadline_after(CHORES_PATIENCE_MS));
    threadpool_stop(&process.chores, deadline_after(ENDING_THREADS_MS));
    /* A call that has just given its result needs a moment more before its thread is idle. */
    threadpool_await_quiet(&process.calls, deadline_after(ENDING_CALLS_MS));
    threadpool_stop(&process.calls, deadline_after(ENDING_THREADS_MS));
}

rchan_status process_report(rchan_status status, const char *error) {
    if (!status)
        return RCHAN_OK;
    if (error)
        return rchan_fail_with(status, "%s", error);
    return status == RCHAN_TIMEOUT ? rchan_fail_with(status, "the wait timed out")
                                   : rchan_fail_with(status, "%s", rchan_status_name(status));
}

struct destruction {
    void (*destroy)(void *state);
    void *state;
};

static void run_destruction(void *argument) {
    struct destruction *destruction = argument;
    destruction->destroy(destruction->state);
    free(destruction);
    process.core.destructors_due--;
}

void process_destroy_later(void (*destroy)(void *state), void *state) {
    struct destruction *destruction = destroy ? malloc(sizeof *destruction) : NULL;
    if (!destruction) {
        if (destroy)
            destroy(state);
        return;
    }
    *destruction = (struct destruction){destroy, state};
    process.core.destructors_due++;
    if (!pool_submit(&process.chores, run_destruction, destruction))
        run_destruction(destruction);
}

void process_defer_to_exit(void) {
    while (process.exiting_aside && gettid() == getpid())
        pause();
}

static rchan_status unlock_with(rchan_status status) {
    core_unlock(&process.core);
    process_defer_to_exit();
    return status;
}

rchan_status process_lock(void) {
    if (!process.started)
        return rchan_fail_with(RCHAN_INVALID, "rchan is not running; call rchan_init first");
    activity_register();
    core_lock(&process.core);
    if (process.core.halted)
        return unlock_with(process_report(process.core.halted, process.core.halt_reason));
    return RCHAN_OK;
}

rchan_status process_lock_for(int id) {
    rchan_status status = process_lock();
    if (status)
        return status;
    const struct peer *peer = peer_find(&process.core, id);
    if (!peer || (peer->state == PEER_UNANNOUNCED && !peer->is_replacement))
        return unlock_with(rchan_fail_with(
            RCHAN_NOT_FOUND, "there is no process %d; rchan_workers lists the workers", id));
    return peer->state == PEER_GONE ? unlock_with(process_report(RCHAN_DIED, peer->epitaph))
                                    : RCHAN_OK;
}

rchan_traffic rchan_traffic_so_far(void) {
    rchan_traffic traffic = {0};
    if (!process.started)
        return traffic;
    pthread_mutex_lock(&process.link_mutex);
    links_count(&process.links, &traffic.bytes_sent, &traffic.bytes_received);
    pthread_mutex_unlock(&process.link_mutex);
    return traffic;
}
