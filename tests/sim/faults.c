/* How simulated processes start and end, and the driver that each one's core calls.
 *
 * A real master kills a silent worker before it declares that worker dead. The simulated master
 * does not, so the worker runs on for a while, and only the fence keeps its messages out. */
#include "tests/sim/world.h"

#include <utlist.h>

enum { SHORT_STOP_MS = MAX_DELAY_MS, LONG_STOP_MS = 2 * FAILURE_TIMEOUT_MS };

static struct node *const master = &world.nodes[MASTER];

static void declare(struct node *node, bool left) {
    if (node->declared)
        return;
    trace("%d is declared gone", node->id);
    node->declared = true;
    totals.deaths++;
    LOCKED (master)
        members_declare_gone(core, node->id, left, "it is gone", 0);
}

static void notice_crash(struct node *unused, void *node) { (void)unused, declare(node, false); }
static void notice_leave(struct node *unused, void *node) { (void)unused, declare(node, true); }

void node_exit(struct node *node) {
    if (node->exited)
        return;
    trace("%d exits", node->id);
    node->exited = true;
    LOCKED (node)
        core_halt(core, RCHAN_INVALID, "it has exited");
    program.exit(node);
    message_free_all(&node->calls);
}

void fault_crash(struct node *node) {
    if (node == master)
        return;
    node_exit(node);
    network_cut(node);
    schedule(below(one_in(4) ? 200 : 5), master, notice_crash, node);
}

static void crash_later(struct node *node, void *unused) { (void)unused, fault_crash(node); }

void fault_crash_soon(struct node *node) { schedule(below(10), node, crash_later, NULL); }

/* The second crash is timed so that it often falls within the barrier of the first. */
void fault_crash_two(struct node *node) {
    fault_crash(node);
    schedule(below(1 << below(10)), &world.nodes[MASTER + below(world.last_id)], crash_later, NULL);
}

static void leave(struct node *node, void *unused) {
    (void)unused;
    node_exit(node);
    schedule(below(5), master, notice_leave, node);
}

void fault_leave(struct node *node) {
    if (node != master && is_running(master))
        LOCKED (master)
            core_queue_copy(core, node->id, (struct message){.type = MESSAGE_LEAVE});
}

static void wake_up(struct node *node, void *unused) {
    REQUIRE(!node->should_be_declared || node->declared || world.master_was_stopped,
            "%d was silent for twice the timeout, and is not declared dead", node->id);
    if (node->should_be_declared)
        schedule(below(MAX_DELAY_MS), node, crash_later, unused);
}

/* Stops a node for a while, as SIGSTOP does. A long stop must get a worker declared dead, and a
 * short one must not. */
void fault_stop(struct node *node) {
    if (node->was_stopped)
        return;
    bool is_long = one_in(2);
    int stop_ms = is_long ? LONG_STOP_MS : below(SHORT_STOP_MS);
    trace("%d is stopped for %d ms", node->id, stop_ms);
    node->was_stopped = true;
    node->stopped_until_ms = world.now_ms + stop_ms;
    node->should_be_declared = is_long && node != master;
    world.master_was_stopped |= node == master;
    schedule(stop_ms, node, wake_up, NULL);
}

/* Moves every core's clock forward at once, as when a whole job is suspended and resumed. No
 * process may be declared dead for that. */
void fault_pause_all(struct node *unused) {
    (void)unused;
    trace("all are paused");
    world.paused_ms += below(100 * FAILURE_TIMEOUT_MS);
}

static void on_failure_report(struct node *unused, void *reported) {
    struct node *node = reported;
    REQUIRE(node->exited || node->should_be_declared,
            "%d is reported as failed, though it is healthy", node->id);
    notice_crash(unused, node);
}

static void drive(void *context, struct message *output, void **route) {
    (void)route;
    struct node *node = context;
    for (struct message *message = output; message; message = output) {
        output = message->next;
        if (message->to != node->id) {
            network_send(node, message);
        } else if (message->type == MESSAGE_CALL) {
            program.receive_call(node, message);
        } else {
            if (message->type == MESSAGE_LEAVE)
                schedule(below(20), node, leave, NULL);
            if (message->type == MESSAGE_FAILURE_REPORT)
                schedule(0, node, on_failure_report, &world.nodes[message->failed.process]);
            message_free(message);
        }
    }
}

static int64_t now_us(void) { return world.now_ms * 1000; }

void node_join(struct node *unused) {
    (void)unused;
    RCHAN_AUTO rchan_value *endpoint = NULL;
    int living = 0;
    EACH_NODE (other)
        living += is_living(other);
    if (living == MAX_LIVING || world.last_id + 1 == IDS)
        return;
    struct node *node = &world.nodes[++world.last_id];
    *node = (struct node){world.last_id, .started = true};
    trace("%d starts", node->id);
    totals.joins++;
    REQUIRE(!rchan_pack(&endpoint), "no memory");
    core_init(&node->core, node->id, FAILURE_TIMEOUT_MS, drive, node);
    REQUIRE(!world.trace_folder ||
                !recorder_open(&node->recorder, &node->core, world.trace_folder, now_us),
            "%s", rchan_error());
    LOCKED (master)
        peer_get(core, node->id)->may_join = true;
    LOCKED (node)
        members_start(core, endpoint, endpoint);
    network_start_clock(node);
}
