/* The join server is a thread of the master, at the other end of each control connection
 * (control.h). It keeps a `struct agent` for each node agent and each guest, whose life is:
 *
 * 1. Its first report arrives, and it is admitted or rejected. A node agent that a launcher started
 *    is assigned workers that were registered for its command. For any other node agent, and for a
 *    guest, new records are registered.
 * 2. The server sends it the desired state, which is made from the list of workers. That is how a
 *    remote worker is started, and how worker_kill takes effect.
 * 3. Its reports tell of each worker's exit, and the server then declares that worker gone.
 * 4. If it sends nothing for the failure timeout, all its workers are declared gone.
 * 5. Once it has no workers, it is sent an empty desired state and its record is freed.
 *
 * Only the server's thread uses `server` while it runs, and only that thread frees the record of a
 * remote worker. It holds the core's lock whenever it uses the list of workers. The last part of
 * this file, which starts the server, runs on other threads under workers_start_mutex. */
#include "runtime/cluster/remote/join_server.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/headroom.h"
#include "runtime/base/thread.h"
#include "runtime/cluster/remote/commands.h"
#include "runtime/cluster/remote/control.h"
#include "runtime/core/members.h"
#include "runtime/driver/driver.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <utlist.h>

#define DECLARED_DEAD "the master has declared this host's workers dead"

#define EVICTED "the master has evicted this guest"
#define TOO_MANY "it has the limit of 1,000 workers and guests"
#define NO_DESCRIPTORS "it is short of file descriptors; raise its ulimit -n"

/* Silence is counted in ticks and not by the clock, so a suspended master counts only one tick. */
enum { MIN_TICKS_PER_TIMEOUT = 10, LONGEST_TICK_MS = 1000 };

/* The thread reads at most this many reports before it sends anything. */
enum { REPORTS_PER_TURN = 4 * MAX_WORKERS };

/* The most that one guest takes in the master, beyond its control connection: a pidfd, and either
 * two rings or a ZeroMQ socket with two connections. The master admits a guest only while it has
 * SPARE_BYTES more, which is less than the reserve that its channels leave for this. */
enum { GUEST_DESCRIPTORS = 4, GUEST_BYTES = 1 << 20, SPARE_BYTES = 4 << 20 };

struct agent {
    struct agent *prev, *next;
    struct agent_name name;
    int command_id, silent_ticks;
    bool send_is_due;                         /* it must be sent the desired state */
    char reject_reason[EXIT_REASON_CAPACITY]; /* what it is told once it has no workers, or "" */
    int guest_id;                             /* 0 for a node agent */
    int guest_pidfd;                          /* -1 unless it is a guest on this host */
};

static struct {
    struct sockets sockets;
    void *socket; /* NULL unless the server is open */
    pthread_t thread;
    atomic_bool must_stop;
    int kill_event;                /* from workers_open_kill_event */
    int guest_exits;               /* an epoll set of the guests' pidfds */
    struct worker worker_template; /* for external workers */
    struct agent *agents;
    struct agent_report *report;   /* a buffer for the report that is being read */
    struct desired_state *desired; /* a buffer for the desired state that is being sent */
} server;

/* Waiting for a remote worker to be ready, which would block the server's thread. */

static void *run_await_ready(void *pending) {
    worker_await_ready_or_log(*(struct pending_worker *)pending, RCHAN_OK);
    free(pending);
    return NULL;
}

/* It needs the core's lock held. If no thread can be started, the worker is killed. */
static void await_ready_in_background(struct pending_worker pending) {
    struct pending_worker *copy = malloc(sizeof *copy);
    if (copy)
        *copy = pending;
    if (copy && !thread_start(NULL, run_await_ready, copy))
        return;
    free(copy);
    rchan_release(pending.replay);
    worker_kill(worker_find(pending.id));
}

/* Admitting a node agent or a guest. These need the core's lock held. Those that return text return
 * a reject reason, or NULL. */

__attribute__((format(printf, 2, 3))) static void set_reject_reason(struct agent *agent,
                                                                    const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(agent->reject_reason, sizeof agent->reject_reason, format, arguments);
    va_end(arguments);
}

static const char *halt_reason(void) {
    const char *reason = driver_core()->halt_reason;
    return reason ? reason : "rchan has stopped on the master, as it ran out of memory";
}

/* Counts the workers on that machine that have this list of variables, and so are of one launch. */
static int count_turns(const char *variables, uint64_t machine) {
    int count = 0;
    for (const struct worker *worker = workers_first(); worker; worker = worker->next)
        count += worker->variables == variables && worker->machine == machine;
    return count;
}

static void assign(struct worker *worker, struct agent *agent, const struct agent_report *report) {
    worker->turn = count_turns(worker->variables, report->machine);
    worker->rank = workers_lowest_free_rank(report->machine);
    worker->machine = report->machine;
    worker->remote.agent = agent;
    snprintf(worker->host, sizeof worker->host, "%.255s", report->host);
}

static const char *assign_launched_workers(struct agent *agent, const struct agent_report *report) {
    int left = report->workers_wanted;
    for (struct worker *worker = workers_first(); worker && left; worker = worker->next) {
        const struct remote *remote = &worker->remote;
        if (remote->command_id == report->command_id && !remote->agent && !remote->kill_requested) {
            assign(worker, agent, report);
            left--;
        }
    }
    return left == report->workers_wanted ? "the master waits for no more workers" : NULL;
}

static const char *register_external_workers(struct agent *agent,
                                             const struct agent_report *report) {
    int count = report->workers_wanted;
    if (count > workers_room())
        return "the master has no room for more workers: " TOO_MANY;
    if (child_check_descriptors(count, 1))
        return "the master has no room for more workers: " NO_DESCRIPTORS;
    for (int i = 0; i < count; i++) {
        struct pending_worker pending = {0};
        if (worker_register(&pending, &server.worker_template))
            return "the master is out of memory";
        assign(worker_find(pending.id), agent, report);
        await_ready_in_background(pending);
    }
    return NULL;
}

#define NO_ROOM "the master has no room for another guest: "

/* The guests that have been admitted and have yet to connect will need their share too. */
static const char *check_room_for_guest(void) {
    int arriving = 1;
    for (const struct worker *worker = workers_first(); worker; worker = worker->next)
        arriving +=
            worker->is_guest && peer_find(driver_core(), worker->id)->state == PEER_UNANNOUNCED;
    if (!workers_room())
        return NO_ROOM TOO_MANY;
    if (child_check_descriptors(1, arriving * GUEST_DESCRIPTORS))
        return NO_ROOM NO_DESCRIPTORS;
    if (!headroom_can_allocate(SPARE_BYTES + (size_t)arriving * GUEST_BYTES))
        return NO_ROOM "it is out of memory";
    return NULL;
}

static const char *register_guest(struct agent *agent, const struct agent_report *report) {
    struct pending_worker pending = {0};
    struct worker guest = {.threads = 1, .is_remote = true, .is_guest = true};
    if (report->machine == driver_endpoint()->machine)
        guest.remote.guest_pid = report->guest_pid;
    const char *reject_reason = check_room_for_guest();
    if (reject_reason)
        return reject_reason;
    if (worker_register(&pending, &guest))
        return rchan_error();
    assign(worker_find(pending.id), agent, report);
    agent->guest_id = pending.id;
    /* A pidfd tells of the guest's exit at once. Without one, only its silence does. */
    if (guest.remote.guest_pid)
        agent->guest_pidfd = pidfd_for(report->guest_pid);
    epoll_ctl(server.guest_exits, EPOLL_CTL_ADD, agent->guest_pidfd,
              &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.ptr = agent}});
    return NULL;
}

static const char *admit(struct agent *agent, const struct agent_report *report) {
    if (report->has_joined) /* it joined before, and its record has been freed since */
        return report->guest_pid ? EVICTED : DECLARED_DEAD;
    if (driver_has_halted())
        return halt_reason();
    if (driver_is_leaving())
        return "the master is shutting down";
    if (report->guest_pid)
        return register_guest(agent, report);
    return report->command_id ? assign_launched_workers(agent, report)
                              : register_external_workers(agent, report);
}

/* Returns the sender's record, which is new if this is its first report. Returns NULL if there is
 * no memory for one. */
static struct agent *get_agent(const struct agent_name *name, const struct agent_report *report) {
    for (struct agent *agent = server.agents; agent; agent = agent->next)
        if (!memcmp(agent->name.random, name->random, sizeof name->random))
            return agent;
    struct agent *agent = malloc(sizeof *agent);
    if (!agent)
        return NULL;
    *agent =
        (struct agent){.name = *name, report->command_id, .send_is_due = true, .guest_pidfd = -1};
    DL_APPEND(server.agents, agent);
    const char *reject_reason = admit(agent, report);
    if (reject_reason)
        set_reject_reason(agent, "%s", reject_reason);
    return agent;
}

/* Reports, ticks and desired states. These need the core's lock held. */

/* Declares a remote worker gone, and frees its record. It calls core_send, so other threads may
 * change the list of workers meanwhile. */
static void end_worker(struct worker *worker, const char *exit_reason) {
    struct pending_worker replacement = worker_declare_gone(worker, exit_reason);
    if (replacement.id)
        await_ready_in_background(replacement);
    core_send(driver_core());
    worker_free(worker);
}

/* Declares a guest gone, unless that has been done already. */
static void end_guest(struct agent *agent, const char *exit_reason) {
    struct worker *guest = worker_find(agent->guest_id);
    agent->send_is_due = true;
    if (guest)
        end_worker(guest, exit_reason);
}

static void on_guest_leaving(struct agent *agent) {
    struct worker *guest = worker_find(agent->guest_id);
    if (guest)
        guest->has_left = true;
    end_guest(agent, "has left");
}

/* The master cannot kill a guest, so it tells the guest that it is out, and why. */
static void evict_guest(struct agent *agent) {
    const struct worker *guest = worker_find(agent->guest_id);
    if (!guest)
        return;
    if (driver_has_halted())
        set_reject_reason(agent, "%s", halt_reason());
    else if (guest->kill_reason[0])
        set_reject_reason(agent, EVICTED ", as it %s", guest->kill_reason);
    else
        set_reject_reason(agent, "the cluster has ended, or its master has removed this guest");
    end_guest(agent, "was evicted");
}

/* Ends a worker whose node agent has been signalled to leave. If the user started that node agent,
 * the signal is the user's wish, and the worker is removed. If a launcher did, it is a failure. */
static void on_agent_leaving(struct worker *worker) {
    if (!worker->remote.command_id) {
        worker_ask_to_leave(worker);
    } else if (!worker->remote.kill_requested) {
        snprintf(worker->kill_reason, sizeof worker->kill_reason, "was given up by its launcher");
        worker->replace_dead = false;
        worker_kill(worker);
    }
}

static void on_report(struct agent *agent, struct agent_report *report) {
    agent->silent_ticks = 0;
    if (agent->guest_id && report->is_leaving)
        on_guest_leaving(agent);
    if (report->is_leaving)
        for (struct worker *worker = workers_first(); worker; worker = worker->next)
            if (worker->remote.agent == agent && !worker->asked_to_leave)
                on_agent_leaving(worker);
    for (int i = 0; i < report->count; i++) {
        struct child_status *child = &report->children[i];
        struct worker *worker = worker_find(child->id);
        if (!worker || worker->remote.agent != agent)
            continue;
        worker->remote.is_stopped = child->is_stopped;
        worker->remote.is_computing = child->is_computing;
        child->exit_reason[EXIT_REASON_CAPACITY - 1] = '\0';
        if (child->exit_reason[0]) {
            agent->send_is_due = true;
            end_worker(worker, child->exit_reason);
        }
    }
}

/* Returns one of the node agent's workers that is to be killed, or NULL. If `agent` is NULL, it
 * looks among the workers that have no node agent. */
static struct worker *find_kill_request(const struct agent *agent) {
    struct worker *worker = workers_first();
    while (worker && !(worker->remote.agent == agent && worker->remote.kill_requested))
        worker = worker->next;
    return worker;
}

/* Declares all of a silent node agent's workers gone. They cannot be killed or replaced from here.
 * If the node agent is still running, it kills them itself. */
static void on_agent_silent(struct agent *agent, int silence_ms) {
    char reason[EXIT_REASON_CAPACITY];
    snprintf(reason, sizeof reason, "was %s for %g s (RCHAN_FAILURE_TIMEOUT)",
             agent->guest_id ? "silent" : "cut off", silence_ms / 1e3);
    if (agent->guest_id)
        set_reject_reason(agent, EVICTED ", as it %s", reason);
    else
        set_reject_reason(agent, DECLARED_DEAD);
    /* end_worker lets other threads change the list, so each search starts from its head. */
    for (struct worker *worker = NULL;;) {
        DL_SEARCH_SCALAR(workers_first(), worker, remote.agent, agent);
        if (!worker)
            break;
        worker->replace_dead = false;
        worker->kill_reason[0] = '\0';
        end_worker(worker, reason);
    }
    command_end_if_unused(agent->command_id);
}

static int tick_ms(void) {
    int timeout_ms = driver_config()->failure_timeout_ms;
    return timeout_ms ? MIN(timeout_ms / MIN_TICKS_PER_TIMEOUT, LONGEST_TICK_MS) : LONGEST_TICK_MS;
}

/* A guest on this host may be late with its reports only because the host is overloaded. Once it
 * has joined, the core's failure detector watches it, as it does a local worker. */
static bool is_silence_excused(const struct agent *agent) {
    const struct worker *guest = worker_find(agent->guest_id);
    return guest && guest->remote.guest_pid &&
           (peer_find(driver_core(), guest->id)->state == PEER_ALIVE ||
            child_is_computing(guest->remote.guest_pid));
}

/* If there is no failure timeout, silence counts only while the node agent has a worker to kill,
 * because the thread that is removing that worker would otherwise wait for ever. */
static void tick(struct agent *agent) {
    int timeout_ms = driver_config()->failure_timeout_ms;
    int limit_ms = timeout_ms ? timeout_ms : MIN_TICKS_PER_TIMEOUT * LONGEST_TICK_MS;
    agent->send_is_due = true;
    if (!timeout_ms && !find_kill_request(agent))
        return;
    if (++agent->silent_ticks <= limit_ms / tick_ms())
        return;
    if (is_silence_excused(agent))
        agent->silent_ticks = 0;
    else
        on_agent_silent(agent, limit_ms);
}

/* Closing the pidfd would not be enough to take it out of the epoll set, because a child that
 * another thread is spawning may still have a copy of it. */
static void free_agent(struct agent *agent) {
    epoll_ctl(server.guest_exits, EPOLL_CTL_DEL, agent->guest_pidfd, NULL);
    descriptor_close(agent->guest_pidfd);
    DL_DELETE(server.agents, agent); /* NOLINT: it is in the list */
    free(agent);
}

/* Sends the node agent its desired state, and frees its record if that lists no workers. */
static void send_desired_state(struct agent *agent) {
    struct desired_state *desired = server.desired;
    desired->count = 0;
    memcpy(desired->reject_reason, agent->reject_reason, EXIT_REASON_CAPACITY);
    const char *variables = NULL;
    for (const struct worker *worker = workers_first(); worker; worker = worker->next) {
        if (worker->remote.agent != agent || desired->count == MAX_WORKERS)
            continue;
        desired->workers[desired->count++] = (struct desired_worker){
            worker_make_config(worker), worker->pin, worker->turn, worker->remote.kill_requested};
        if (peer_find(driver_core(), worker->id)->state == PEER_UNANNOUNCED)
            variables = worker->variables;
    }
    desired->variables_size = variables_size(variables);
    if (variables)
        memcpy(desired->workers + desired->count, variables, desired->variables_size);
    if (socket_send_bytes(server.socket, &agent->name, sizeof agent->name, true))
        socket_send_bytes(server.socket, desired,
                          DESIRED_SIZE(desired->count) + desired->variables_size, false);
    agent->send_is_due = false;
    if (!desired->count)
        free_agent(agent);
}

/* Acts on guests' exits, on requests to kill and on the tick, and sends whatever is due. */
static void update_agents(bool is_tick, bool any_kills) {
    for (struct epoll_event event; epoll_wait(server.guest_exits, &event, 1, 0) > 0;)
        end_guest(event.data.ptr, "ended without leaving");
    /* A worker with no node agent has no process to kill, so it is declared gone at once. */
    if (any_kills)
        for (struct worker *lost = find_kill_request(NULL); lost; lost = find_kill_request(NULL))
            end_worker(lost, lost->remote.exit_reason);
    for (struct agent *agent = server.agents, *next = NULL; agent; agent = next) {
        next = agent->next;
        if (is_tick)
            tick(agent);
        if (agent->guest_id && (driver_has_halted() || (any_kills && find_kill_request(agent))))
            evict_guest(agent);
        if (agent->send_is_due || (any_kills && find_kill_request(agent)))
            send_desired_state(agent);
    }
}

/* The server's thread. From here on, each function takes the core's lock if it needs it. */

/* A report is ignored if it lacks the cluster's credentials, or has the wrong size. */
static void read_report(zmq_msg_t *sender, zmq_msg_t *content) {
    struct agent_name name = {0};
    size_t size = zmq_msg_size(content);
    if (zmq_msg_size(sender) == sizeof name)
        memcpy(&name, zmq_msg_data(sender), sizeof name);
    if (!credentials_match(&driver_config()->credentials, &name.credentials) ||
        size < REPORT_SIZE(0) || size > REPORT_SIZE(MAX_WORKERS))
        return;
    memcpy(server.report, zmq_msg_data(content), size);
    if (server.report->count < 0 || size != REPORT_SIZE(server.report->count))
        return;
    struct core *core = driver_lock();
    struct agent *agent = get_agent(&name, server.report);
    if (agent)
        on_report(agent, server.report);
    core_send_and_unlock(core);
}

static void *run_server(void *unused) {
    zmq_pollitem_t sources[] = {{server.socket, .events = ZMQ_POLLIN},
                                {.fd = server.kill_event, ZMQ_POLLIN},
                                {.fd = server.guest_exits, ZMQ_POLLIN}};
    zmq_msg_t parts[2];
    zmq_msg_init(&parts[0]);
    zmq_msg_init(&parts[1]);
    for (int64_t next_tick = 0; !server.must_stop;) {
        zmq_poll(sources, 3, server.agents ? deadline_remaining_ms(next_tick) : RCHAN_FOREVER);
        bool any_kills = !eventfd_read(server.kill_event, &(eventfd_t){0});
        for (int i = 0; i < REPORTS_PER_TURN && socket_receive(server.socket, parts, 2); i++)
            read_report(&parts[0], &parts[1]);
        bool is_tick = !deadline_remaining_ms(next_tick);
        if (is_tick)
            next_tick = deadline_after(tick_ms());
        struct core *core = driver_lock();
        update_agents(is_tick, any_kills);
        core_send_and_unlock(core);
    }
    zmq_msg_close(&parts[0]);
    zmq_msg_close(&parts[1]);
    return unused;
}

/* Starting and stopping. */

/* If it fails, the caller must call free_server. */
static rchan_status start_server(int *port, const rchan_launch *options) {
    const struct process_config *config = driver_config();
    char address[ADDRESS_CAPACITY];
    server.worker_template =
        (struct worker){.threads = options->threads, .pin = options->pin, .is_remote = true};
    server.guest_exits = epoll_create1(EPOLL_CLOEXEC);
    server.report = malloc(REPORT_SIZE(MAX_WORKERS));
    server.desired = calloc(1, DESIRED_SIZE(MAX_WORKERS) + MAX_VARIABLES_BYTES);
    server.kill_event = workers_open_kill_event();
    TRY(sockets_open(&server.sockets, &config->network, config->credentials.secret));
    TRY(sockets_listen(&server.sockets, &server.socket, address));
    if (!server.report || !server.desired || server.kill_event < 0 || server.guest_exits < 0)
        return rchan_fail_with(RCHAN_LIMIT, "cannot wait for other hosts: %s", strerror(errno));
    TRY(thread_start_or_fail(&server.thread, run_server, NULL));
    *port = (int)strtol(address + 1, NULL, 10); /* the address is ":PORT" */
    return RCHAN_OK;
}

static void free_server(void) {
    socket_close(server.socket);
    sockets_close(&server.sockets);
    while (server.agents)
        free_agent(server.agents);
    descriptor_close(server.guest_exits);
    free(server.report);
    free(server.desired);
    server.socket = NULL;
}

rchan_status join_server_start(int *port, const rchan_launch *options) {
    rchan_status status = server.socket ? RCHAN_OK : start_server(port, options);
    if (status)
        free_server();
    return status;
}

void join_server_stop(void) {
    if (!server.socket)
        return;
    server.must_stop = true;
    eventfd_write(server.kill_event, 1);
    pthread_join(server.thread, NULL);
    free_server();
}
