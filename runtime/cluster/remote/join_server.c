#include "runtime/cluster/remote/join_server.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/links/sockets.h"
#include "runtime/cluster/remote/commands.h"
#include "runtime/cluster/remote/orders.h"
#include "runtime/cluster/welcome.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <utlist.h>

/* Ticks are counted, and not the time, so that a pause of the master is a single one. */
enum { MIN_TICKS_PER_TIMEOUT = 10, LONGEST_TICK_MS = 1000, REPORTS_PER_TURN = 4 * MAX_WORKERS };

struct keeper {
    struct keeper *prev, *next;
    struct agent_name name;
    int ticket, quiet_ticks;
    bool is_due; /* for orders */
    const char *reject_reason;
    int guest;       /* its id, or 0 */
    int guest_pidfd; /* of a guest on this host, or -1 */
};

/* Only the thread uses these, while it runs. */
static struct {
    struct sockets sockets;
    void *socket;
    pthread_t thread;
    bool is_open;
    atomic_bool must_stop;
    int guest_exits; /* an epoll set of the exit signals */
    struct worker draft;
    struct keeper *keepers;
    struct report *report;
    struct orders *orders;
} server;

/* From here on, with the core's lock held. */

static void *run_await_ready(void *recruit) {
    welcome_unasked(*(struct recruit *)recruit, RCHAN_OK);
    free(recruit);
    return NULL;
}

static void welcome_aside(struct recruit recruit) {
    pthread_t thread;
    struct recruit *copy = malloc(sizeof *copy);
    if (copy && (*copy = recruit, !thread_start(&thread, run_await_ready, copy))) {
        pthread_detach(thread);
        return;
    }
    free(copy);
    rchan_release(recruit.replay);
    worker_kill(worker_find(recruit.id));
}

/* It lets go of the lock meanwhile. */
static void end_worker(struct worker *worker, const char *fate) {
    struct recruit successor = {0};
    worker_declare_end(worker, fate, &successor);
    if (successor.id)
        welcome_aside(successor);
    core_unlock(&process.core);
    core_lock(&process.core);
    worker_delist(worker);
}

static void assign(struct worker *worker, struct keeper *keeper, const struct report *report) {
    worker->rank = workers_lowest_free_rank(report->machine);
    worker->machine = report->machine;
    worker->remote.keeper = keeper;
    snprintf(worker->host, sizeof worker->host, "%.255s", report->host);
}

static const char *enlist_newcomers(struct keeper *keeper, const struct report *report) {
    if (report->wanted > workers_room() || spawn_reserve(report->wanted, 1))
        return "the master has no room for more workers";
    for (int i = 0; i < report->wanted; i++) {
        struct recruit recruit = {0};
        if (worker_enlist(&recruit, &server.draft))
            return "the master is out of memory";
        assign(worker_find(recruit.id), keeper, report);
        welcome_aside(recruit);
    }
    return NULL;
}

static const char *enlist_guest(struct keeper *keeper, const struct report *report) {
    struct recruit recruit = {0};
    struct worker draft = {.threads = 1, .is_remote = true, .is_guest = true};
    if (!workers_room() || spawn_reserve(1, 2) || worker_enlist(&recruit, &draft))
        return "the master has no room for another guest: it has 1,000 workers and guests, or is "
               "short of descriptors (ulimit -n) or memory";
    assign(worker_find(recruit.id), keeper, report);
    keeper->guest = recruit.id;
    if (report->machine == process.card.machine)
        keeper->guest_pidfd = pidfd_for(report->guest_pid);
    epoll_ctl(server.guest_exits, EPOLL_CTL_ADD, keeper->guest_pidfd,
              &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.ptr = keeper}});
    return NULL;
}

/* Unless it has ended already. */
static void end_guest(struct keeper *keeper, const char *fate) {
    struct worker *guest = worker_find(keeper->guest);
    keeper->is_due = true;
    if (guest)
        end_worker(guest, fate);
}

/* Gives the keeper's grievance, in case it gets no worker. */
static const char *admit(struct keeper *keeper, const struct report *report) {
    if (report->has_joined)
        return "the master has declared this host's workers dead";
    if (process.leaving)
        return "the master is shutting down";
    if (report->guest_pid)
        return enlist_guest(keeper, report);
    if (!report->ticket)
        return enlist_newcomers(keeper, report);
    int left = report->wanted;
    for (struct worker *worker = workers; worker && left; worker = worker->next) {
        if (worker->remote.ticket == report->ticket && !worker->remote.keeper &&
            !worker->remote.is_doomed) {
            assign(worker, keeper, report);
            left--;
        }
    }
    return left == report->wanted ? "the master waits for no more workers" : NULL;
}

static struct keeper *keeper_named(const struct agent_name *name, const struct report *report) {
    struct keeper *keeper = server.keepers;
    while (keeper && memcmp(keeper->name.random, name->random, sizeof name->random) != 0)
        keeper = keeper->next;
    if (keeper || !(keeper = malloc(sizeof *keeper)))
        return keeper;
    *keeper = (struct keeper){.name = *name, report->ticket, .is_due = true, .guest_pidfd = -1};
    DL_APPEND(server.keepers, keeper);
    keeper->reject_reason = admit(keeper, report);
    return keeper;
}

/* To a keeper that came by itself, SIGTERM is its user's wish. From a launcher it is a loss. */
static void close_counted(struct worker *worker) {
    if (!worker->remote.ticket) {
        worker_ask_to_leave(worker);
    } else if (!worker->remote.is_doomed) {
        snprintf(worker->verdict, sizeof worker->verdict, "was given up by its launcher");
        worker->replace_dead = false;
        worker_kill(worker);
    }
}

static void take_report(struct keeper *keeper, struct report *report) {
    keeper->quiet_ticks = 0;
    if (keeper->guest && report->is_leaving)
        end_guest(keeper, "has left");
    for (struct worker *worker = workers; report->is_leaving && worker; worker = worker->next)
        if (worker->remote.keeper == keeper && !worker->asked_to_leave)
            close_counted(worker);
    for (struct ward_state *ward = report->wards; ward < report->wards + report->count; ward++) {
        struct worker *worker = worker_find(ward->id);
        if (!worker || worker->remote.keeper != keeper)
            continue;
        worker->remote.is_stopped = ward->is_stopped;
        worker->remote.is_computing = ward->is_computing;
        ward->fate[EXIT_REASON_CAPACITY - 1] = '\0';
        if (ward->fate[0]) {
            keeper->is_due = true;
            end_worker(worker, ward->fate);
        }
    }
}

/* With no keeper, one that has been given up. */
static struct worker *find_kill_request(const struct keeper *keeper, bool only_doomed) {
    struct worker *worker = workers;
    while (worker &&
           (worker->remote.keeper != keeper || (only_doomed && !worker->remote.is_doomed)))
        worker = worker->next;
    return worker;
}

static void on_agent_silent(struct keeper *keeper, int silence_ms) {
    char fate[EXIT_REASON_CAPACITY];
    snprintf(fate, sizeof fate, "was cut off for %g s (RCHAN_FAILURE_TIMEOUT)", silence_ms / 1e3);
    keeper->reject_reason = "the master has declared this host's workers dead";
    for (struct worker *worker = NULL; (worker = find_kill_request(keeper, false));) {
        worker->replace_dead = false;
        worker->verdict[0] = '\0';
        end_worker(worker, fate);
    }
    command_end_if_unused(keeper->ticket);
}

static int tick_ms(void) {
    int timeout_ms = process.core.failure_timeout_ms;
    return timeout_ms ? MIN(timeout_ms / MIN_TICKS_PER_TIMEOUT, LONGEST_TICK_MS) : LONGEST_TICK_MS;
}

/* With no failure timeout, only a keeper that has a worker to kill must answer. */
static void tick(struct keeper *keeper) {
    int timeout_ms = process.core.failure_timeout_ms;
    int patience_ms = timeout_ms ? timeout_ms : MIN_TICKS_PER_TIMEOUT * LONGEST_TICK_MS;
    keeper->is_due = true;
    if ((timeout_ms || find_kill_request(keeper, true)) &&
        ++keeper->quiet_ticks > patience_ms / tick_ms())
        on_agent_silent(keeper, patience_ms);
}

/* A child that is being spawned may still share the descriptor, and keep it in the set. */
static void forget(struct keeper *keeper) {
    epoll_ctl(server.guest_exits, EPOLL_CTL_DEL, keeper->guest_pidfd, NULL);
    descriptor_close(keeper->guest_pidfd);
    DL_DELETE(server.keepers, keeper); /* NOLINT: it is in the list */
    free(keeper);
}

/* A keeper that is dismissed is forgotten. */
static void send_desired_state(struct keeper *keeper) {
    struct orders *orders = server.orders;
    orders->count = 0;
    snprintf(orders->reject_reason, EXIT_REASON_CAPACITY, "%s", keeper->reject_reason ? keeper->reject_reason : "");
    for (const struct worker *worker = workers; worker && orders->count < MAX_WORKERS;
         worker = worker->next)
        if (worker->remote.keeper == keeper)
            orders->at[orders->count++] =
                (struct order){worker_make_config(worker), worker->pin, worker->remote.is_doomed};
    if (socket_send_bytes(server.socket, &keeper->name, sizeof keeper->name, true))
        socket_send_bytes(server.socket, orders, DESIRED_SIZE(orders->count), false);
    keeper->is_due = false;
    if (!orders->count)
        forget(keeper);
}

static void attend(bool is_tick, bool any_kills) {
    for (struct epoll_event exit; epoll_wait(server.guest_exits, &exit, 1, 0) > 0;)
        end_guest(exit.data.ptr, "ended without leaving");
    for (struct worker *worker = NULL; any_kills && (worker = find_kill_request(NULL, true));)
        end_worker(worker, worker->remote.fate);
    for (struct keeper *keeper = server.keepers, *next = NULL; keeper; keeper = next) {
        next = keeper->next;
        if (is_tick)
            tick(keeper);
        if (keeper->guest && any_kills && find_kill_request(keeper, true))
            end_guest(keeper, "was shut out");
        if (keeper->is_due || (any_kills && find_kill_request(keeper, true)))
            send_desired_state(keeper);
    }
}

/* From here on, without the lock. */

static void read_report(zmq_msg_t *sender, zmq_msg_t *content) {
    struct agent_name name = {0};
    size_t size = zmq_msg_size(content);
    if (zmq_msg_size(sender) == sizeof name)
        memcpy(&name, zmq_msg_data(sender), sizeof name);
    if (!credentials_match(&process.credentials, &name.credentials) || size < REPORT_SIZE(0) ||
        size > REPORT_SIZE(MAX_WORKERS))
        return;
    memcpy(server.report, zmq_msg_data(content), size);
    if (server.report->count < 0 || size != REPORT_SIZE(server.report->count))
        return;
    core_lock(&process.core);
    struct keeper *keeper = keeper_named(&name, server.report);
    if (keeper)
        take_report(keeper, server.report);
    core_unlock(&process.core);
}

static void *run_server(void *unused) {
    zmq_pollitem_t sources[] = {{server.socket, .events = ZMQ_POLLIN},
                                {.fd = workers_doom_signal, ZMQ_POLLIN},
                                {.fd = server.guest_exits, ZMQ_POLLIN}};
    zmq_msg_t parts[2];
    zmq_msg_init(&parts[0]);
    zmq_msg_init(&parts[1]);
    for (int64_t next_tick = 0; !server.must_stop;) {
        zmq_poll(sources, 3, server.keepers ? deadline_remaining_ms(next_tick) : RCHAN_FOREVER);
        bool any_kills = !eventfd_read(workers_doom_signal, &(eventfd_t){0});
        for (int i = 0; i < REPORTS_PER_TURN && socket_receive(server.socket, parts, 2); i++)
            read_report(&parts[0], &parts[1]);
        bool is_tick = !deadline_remaining_ms(next_tick);
        if (is_tick)
            next_tick = deadline_after(tick_ms());
        core_lock(&process.core);
        attend(is_tick, any_kills);
        core_unlock(&process.core);
    }
    zmq_msg_close(&parts[0]);
    zmq_msg_close(&parts[1]);
    return unused;
}

static void clear_desk(void) {
    socket_close(server.socket);
    sockets_close(&server.sockets);
    while (server.keepers)
        forget(server.keepers);
    descriptor_close(server.guest_exits);
    free(server.report);
    free(server.orders);
    server.socket = NULL;
    server.is_open = false;
}

rchan_status reception_open(int *port, const struct worker *draft) {
    char address[ADDRESS_CAPACITY];
    server.draft = *draft;
    server.guest_exits = epoll_create1(EPOLL_CLOEXEC);
    server.report = malloc(REPORT_SIZE(MAX_WORKERS));
    server.orders = calloc(1, DESIRED_SIZE(MAX_WORKERS));
    if (workers_doom_signal < 0)
        workers_doom_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    rchan_status status = sockets_open(&server.sockets, &process.network, process.credentials.secret);
    if (!status && !(status = sockets_listen(&server.sockets, &server.socket, address)) &&
        (!server.report || !server.orders || workers_doom_signal < 0 || server.guest_exits < 0 ||
         (errno = thread_start(&server.thread, run_server, NULL))))
        status = rchan_fail_with(RCHAN_LIMIT, "cannot wait for other hosts: %s", strerror(errno));
    server.is_open = !status;
    if (status)
        clear_desk();
    else
        *port = (int)strtol(address + 1, NULL, 10);
    return status;
}

void join_server_close(void) {
    if (!server.is_open)
        return;
    server.must_stop = true;
    eventfd_write(workers_doom_signal, 1);
    pthread_join(server.thread, NULL);
    clear_desk();
}
