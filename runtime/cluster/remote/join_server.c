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
enum { FEWEST_TICKS = 10, LONGEST_TICK_MS = 1000, MOST_REPORTS = 4 * MAX_WORKERS };

struct keeper {
    struct keeper *prev, *next;
    struct keeper_name name;
    int ticket, quiet_ticks;
    bool is_due; /* for orders */
    const char *grievance;
    int guest;       /* its id, or 0 */
    int exit_signal; /* of a guest on this host, or -1 */
};

/* Only the thread uses these, while it runs. */
static struct {
    struct sockets sockets;
    void *socket;
    pthread_t thread;
    bool is_open;
    atomic_bool is_closing;
    int exits; /* an epoll set of the exit signals */
    struct worker draft;
    struct keeper *keepers;
    struct report *report;
    struct orders *orders;
} desk;

/* From here on, with the core's lock held. */

static void *run_welcome(void *recruit) {
    welcome_unasked(*(struct recruit *)recruit, RCHAN_OK);
    free(recruit);
    return NULL;
}

static void welcome_aside(struct recruit recruit) {
    pthread_t thread;
    struct recruit *copy = malloc(sizeof *copy);
    if (copy && (*copy = recruit, !thread_start(&thread, run_welcome, copy))) {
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
    worker->rank = workers_free_rank(report->machine);
    worker->machine = report->machine;
    worker->remote.keeper = keeper;
    snprintf(worker->host, sizeof worker->host, "%.255s", report->host);
}

static const char *enlist_newcomers(struct keeper *keeper, const struct report *report) {
    if (report->wanted > workers_room() || spawn_reserve(report->wanted, 1))
        return "the master has no room for more workers";
    for (int i = 0; i < report->wanted; i++) {
        struct recruit recruit = {0};
        if (worker_enlist(&recruit, &desk.draft))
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
        keeper->exit_signal = exit_signal_open(report->guest_pid);
    epoll_ctl(desk.exits, EPOLL_CTL_ADD, keeper->exit_signal,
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
    if (report->has_orders)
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

static struct keeper *keeper_named(const struct keeper_name *name, const struct report *report) {
    struct keeper *keeper = desk.keepers;
    while (keeper && memcmp(keeper->name.random, name->random, sizeof name->random) != 0)
        keeper = keeper->next;
    if (keeper || !(keeper = malloc(sizeof *keeper)))
        return keeper;
    *keeper = (struct keeper){.name = *name, report->ticket, .is_due = true, .exit_signal = -1};
    DL_APPEND(desk.keepers, keeper);
    keeper->grievance = admit(keeper, report);
    return keeper;
}

/* To a keeper that came by itself, SIGTERM is its user's wish. From a launcher it is a loss. */
static void let_go(struct worker *worker) {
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
            let_go(worker);
    for (struct ward_state *ward = report->wards; ward < report->wards + report->count; ward++) {
        struct worker *worker = worker_find(ward->id);
        if (!worker || worker->remote.keeper != keeper)
            continue;
        worker->remote.is_stopped = ward->is_stopped;
        worker->remote.is_computing = ward->is_computing;
        ward->fate[FATE_CAPACITY - 1] = '\0';
        if (ward->fate[0]) {
            keeper->is_due = true;
            end_worker(worker, ward->fate);
        }
    }
}

/* With no keeper, one that has been given up. */
static struct worker *find_worker_of(const struct keeper *keeper, bool only_doomed) {
    struct worker *worker = workers;
    while (worker &&
           (worker->remote.keeper != keeper || (only_doomed && !worker->remote.is_doomed)))
        worker = worker->next;
    return worker;
}

static void lose(struct keeper *keeper, int silence_ms) {
    char fate[FATE_CAPACITY];
    snprintf(fate, sizeof fate, "was cut off for %g s (RCHAN_FAILURE_TIMEOUT)", silence_ms / 1e3);
    keeper->grievance = "the master has declared this host's workers dead";
    for (struct worker *worker = NULL; (worker = find_worker_of(keeper, false));) {
        worker->replace_dead = false;
        worker->verdict[0] = '\0';
        end_worker(worker, fate);
    }
    commands_abandon(keeper->ticket);
}

static int tick_ms(void) {
    int timeout_ms = process.core.failure_timeout_ms;
    return timeout_ms ? MIN(timeout_ms / FEWEST_TICKS, LONGEST_TICK_MS) : LONGEST_TICK_MS;
}

/* With no failure timeout, only a keeper that has a worker to kill must answer. */
static void tick(struct keeper *keeper) {
    int timeout_ms = process.core.failure_timeout_ms;
    int patience_ms = timeout_ms ? timeout_ms : FEWEST_TICKS * LONGEST_TICK_MS;
    keeper->is_due = true;
    if ((timeout_ms || find_worker_of(keeper, true)) &&
        ++keeper->quiet_ticks > patience_ms / tick_ms())
        lose(keeper, patience_ms);
}

/* A child that is being spawned may still share the descriptor, and keep it in the set. */
static void forget(struct keeper *keeper) {
    epoll_ctl(desk.exits, EPOLL_CTL_DEL, keeper->exit_signal, NULL);
    descriptor_close(keeper->exit_signal);
    DL_DELETE(desk.keepers, keeper); /* NOLINT: it is in the list */
    free(keeper);
}

/* A keeper that is dismissed is forgotten. */
static void send_orders(struct keeper *keeper) {
    struct orders *orders = desk.orders;
    orders->count = 0;
    snprintf(orders->grievance, FATE_CAPACITY, "%s", keeper->grievance ? keeper->grievance : "");
    for (const struct worker *worker = workers; worker && orders->count < MAX_WORKERS;
         worker = worker->next)
        if (worker->remote.keeper == keeper)
            orders->at[orders->count++] =
                (struct order){worker_briefing(worker), worker->pin, worker->remote.is_doomed};
    if (socket_send_bytes(desk.socket, &keeper->name, sizeof keeper->name, true))
        socket_send_bytes(desk.socket, orders, ORDERS_SIZE(orders->count), false);
    keeper->is_due = false;
    if (!orders->count)
        forget(keeper);
}

static void attend(bool is_tick, bool any_doomed) {
    for (struct epoll_event exit; epoll_wait(desk.exits, &exit, 1, 0) > 0;)
        end_guest(exit.data.ptr, "ended without leaving");
    for (struct worker *worker = NULL; any_doomed && (worker = find_worker_of(NULL, true));)
        end_worker(worker, worker->remote.fate);
    for (struct keeper *keeper = desk.keepers, *next = NULL; keeper; keeper = next) {
        next = keeper->next;
        if (is_tick)
            tick(keeper);
        if (keeper->guest && any_doomed && find_worker_of(keeper, true))
            end_guest(keeper, "was shut out");
        if (keeper->is_due || (any_doomed && find_worker_of(keeper, true)))
            send_orders(keeper);
    }
}

/* From here on, without the lock. */

static void read_report(zmq_msg_t *sender, zmq_msg_t *content) {
    struct keeper_name name = {0};
    size_t size = zmq_msg_size(content);
    if (zmq_msg_size(sender) == sizeof name)
        memcpy(&name, zmq_msg_data(sender), sizeof name);
    if (!credentials_match(&process.credentials, &name.credentials) || size < REPORT_SIZE(0) ||
        size > REPORT_SIZE(MAX_WORKERS))
        return;
    memcpy(desk.report, zmq_msg_data(content), size);
    if (desk.report->count < 0 || size != REPORT_SIZE(desk.report->count))
        return;
    core_lock(&process.core);
    struct keeper *keeper = keeper_named(&name, desk.report);
    if (keeper)
        take_report(keeper, desk.report);
    core_unlock(&process.core);
}

static void *run_desk(void *unused) {
    zmq_pollitem_t sources[] = {{desk.socket, .events = ZMQ_POLLIN},
                                {.fd = workers_doom_signal, ZMQ_POLLIN},
                                {.fd = desk.exits, ZMQ_POLLIN}};
    zmq_msg_t parts[2];
    zmq_msg_init(&parts[0]);
    zmq_msg_init(&parts[1]);
    for (int64_t next_tick = 0; !desk.is_closing;) {
        zmq_poll(sources, 3, desk.keepers ? deadline_remaining_ms(next_tick) : RCHAN_FOREVER);
        bool any_doomed = !eventfd_read(workers_doom_signal, &(eventfd_t){0});
        for (int i = 0; i < MOST_REPORTS && socket_receive(desk.socket, parts, 2); i++)
            read_report(&parts[0], &parts[1]);
        bool is_tick = !deadline_remaining_ms(next_tick);
        if (is_tick)
            next_tick = deadline_after(tick_ms());
        core_lock(&process.core);
        attend(is_tick, any_doomed);
        core_unlock(&process.core);
    }
    zmq_msg_close(&parts[0]);
    zmq_msg_close(&parts[1]);
    return unused;
}

static void clear_desk(void) {
    socket_close(desk.socket);
    sockets_close(&desk.sockets);
    while (desk.keepers)
        forget(desk.keepers);
    descriptor_close(desk.exits);
    free(desk.report);
    free(desk.orders);
    desk.socket = NULL;
    desk.is_open = false;
}

rchan_status reception_open(int *port, const struct worker *draft) {
    char address[ADDRESS_CAPACITY];
    desk.draft = *draft;
    desk.exits = epoll_create1(EPOLL_CLOEXEC);
    desk.report = malloc(REPORT_SIZE(MAX_WORKERS));
    desk.orders = calloc(1, ORDERS_SIZE(MAX_WORKERS));
    if (workers_doom_signal < 0)
        workers_doom_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    rchan_status status = sockets_open(&desk.sockets, &process.network, process.credentials.secret);
    if (!status && !(status = sockets_listen(&desk.sockets, &desk.socket, address)) &&
        (!desk.report || !desk.orders || workers_doom_signal < 0 || desk.exits < 0 ||
         (errno = thread_start(&desk.thread, run_desk, NULL))))
        status = rchan_fail_with(RCHAN_LIMIT, "cannot wait for other hosts: %s", strerror(errno));
    desk.is_open = !status;
    if (status)
        clear_desk();
    else
        *port = (int)strtol(address + 1, NULL, 10);
    return status;
}

void reception_close(void) {
    if (!desk.is_open)
        return;
    desk.is_closing = true;
    eventfd_write(workers_doom_signal, 1);
    pthread_join(desk.thread, NULL);
    clear_desk();
}
