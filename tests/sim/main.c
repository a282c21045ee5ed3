/* What `simulate` does with one seed. A run has three phases:
 *
 * 1. Random steps and faults happen on random nodes. Each run gives the kinds of step its own
 *    weights and leaves some out, because a race that needs a few particular kinds is too rare
 *    among all.
 * 2. The faults stop. The requests that still wait are cancelled, and the channels are drained.
 * 3. Every handle is released. No object, pin, request or barrier may then be left. */
#include "tests/sim/world.h"

#include <inttypes.h>

static const struct {
    void (*take)(struct node *node);
    int weight;
} steps[] = {
    {user_create, 10},        {user_call, 30},      {user_pass_on, 20},   {user_drop, 10},
    {user_put, 50},           {user_take, 50},      {user_read, 10},      {user_select, 5},
    {user_close, 1},          {user_bind, 3},       {node_join, 2},       {fault_leave, 1},
    {fault_crash, 2},         {fault_crash_two, 2}, {fault_stop, 1},      {fault_pause_all, 1},
    {user_put_pipelined, 20}, {user_flush, 5},      {user_end_thread, 2},
};
/* No run leaves out the first ALWAYS_ENABLED kinds, which make the objects and the calls. */
enum { STEP_KINDS = sizeof steps / sizeof *steps, ALWAYS_ENABLED = 2, MAX_STEPS = 300 };

static int weights[STEP_KINDS], total_weight;

static void exit_user(struct node *node) {
    users_handle_completions();
    user_return_leases(node);
    user_end_streams(node);
    user_drop_all(node);
}

static void after_event(const struct node *node) {
    users_handle_completions();
    if (!node)
        return;
    user_check_streams(&world.nodes[node->id]);
    history_check_lifetimes(node);
}

const struct program program = {user_receive_call, after_event, exit_user};

static void take_step(struct node *unused, void *nothing) {
    (void)unused, (void)nothing;
    struct node *node = &world.nodes[MASTER + below(world.last_id)];
    for (int tries = 0; tries < 3 && !is_running(node); tries++)
        node = &world.nodes[MASTER + below(world.last_id)];
    int kind = 0;
    for (int drawn = below(total_weight); drawn >= weights[kind]; kind++)
        drawn -= weights[kind];
    if (!is_running(node) || node->core.halted)
        return;
    steps[kind].take(node);
    after_event(node);
}

static void run_with_faults(void) {
    total_weight = 0;
    for (int kind = 0; kind < STEP_KINDS; kind++) {
        weights[kind] =
            kind >= ALWAYS_ENABLED && one_in(3) ? 0 : steps[kind].weight * (1 + below(3));
        total_weight += weights[kind];
    }
    for (int count = 2 + below(MAX_LIVING - 1); count > 0; count--)
        node_join(NULL);
    if (!one_in(4))
        run_until_quiet();
    world.forwards = one_in(3);
    for (int count = one_in(2) ? IDS / 2 + 1 : 0; count > 0; count--)
        world.broken_slots |= 1 << below(IDS * SLOTS);
    if (!world.forwards && !one_in(3))
        user_set_up_farm(&world.nodes[MASTER]);
    int longest_gap_ms = 2 << below(6);
    int at_ms = 0;
    for (int count = 1 + below(world.forwards ? MAX_STEPS / 10 : MAX_STEPS); count > 0; count--) {
        at_ms += below(longest_gap_ms);
        schedule(at_ms, NULL, take_step, NULL);
    }
    run_until_quiet();
}

/* Cancels the puts and replies that wait for room, and then returns every lease. A taker that
 * still waits after this must have found its channel empty. */
static void end_writing(void) {
    EACH_WAITING (operation)
        if (operation->code == OPERATION_PUT || operation->code == QUEUE_REPLY)
            operation_cancel(operation->node, operation);
    run_until_quiet();
    EACH_NODE (node)
        user_return_leases(node);
    run_until_quiet();
    user_resume_takers();
    run_until_quiet();
}

/* Checks that each request that still waits has a reason to, and cancels it. */
static void end_reading(void) {
    EACH_WAITING (operation) {
        struct record *record = operation->record;
        bool reads = operation->code != QUEUE_JOIN;
        REQUIRE(operation->type == MESSAGE_OPERATE &&
                    !(reads && (record->value || record->closed || record->bound)),
                "a request of %d waits for what has happened", operation->node->id);
        record->has_waiting_taker |= reads;
        operation_cancel(operation->node, operation);
    }
    run_until_quiet();
    EACH_WAITING (operation)
        fail_run("a request of %d never completes", operation->node->id);
}

static bool exists(const struct record *record) {
    struct node *owner = &world.nodes[record->id.owner];
    return is_living(owner) && object_find_created(&owner->core, record->id);
}

/* The oldest channel goes first. Draining a channel can free older ones, whose items would then
 * seem to be lost. It can also free that channel, if only pipelined items were keeping it. */
static void drain_channels(void) {
    EACH_RECORD (record) {
        rchan_status status = RCHAN_OK;
        while (!status && record->kind <= JOBS && exists(record))
            status = user_try(record, QUEUE_TAKE, MAX_ITEMS)->request.status;
        if (!status || !exists(record))
            continue;
        REQUIRE(status != RCHAN_TIMEOUT || !(record->closed || record->bound),
                "a channel that should have ended has not");
        REQUIRE(user_try(record, QUEUE_JOIN, 0)->request.status != RCHAN_TIMEOUT,
                "a lease is out, though nobody holds one");
        record->drained = true;
    }
}

static void check_nothing_is_left(struct node *node) {
    struct core *core = &node->core;
    REQUIRE(!core->halted, "%d has halted: %s", node->id, core->halt_reason);
    REQUIRE(!table_count(&core->objects), "an object is left on %d", node->id);
    REQUIRE(!core->pipelines, "a pipeline is left on %d", node->id);
    REQUIRE(!table_count(&core->uses) && !core->pins, "a pin is left on %d", node->id);
    REQUIRE(!table_count(&core->requests), "a request of %d never completes", node->id);
    REQUIRE(core->purged_epoch == world.nodes[MASTER].core.epoch, "%d is left in a barrier",
            node->id);
    EACH_NODE (other) {
        const struct peer *peer = peer_find(core, other->id);
        REQUIRE(peer && peer->state == (is_living(other) ? PEER_ALIVE : PEER_GONE),
                "%d does not know what became of %d", node->id, other->id);
        REQUIRE(!is_living(other) ||
                    peer->spent.bytes == peer_find(&other->core, node->id)->owed.bytes,
                "%d and %d disagree on credit", node->id, other->id);
    }
}

void run_seed(void) {
    world.record_count = world.last_serial = world.operation_count = 0;
    world.trace_folder = world.traced ? trace_folder_wanted() : NULL;
    network_open();
    run_with_faults();

    trace("the faults are over");
    world.faults_are_over = true;
    end_writing();
    end_reading();
    drain_channels();
    EACH_NODE (node)
        user_end_streams(node);
    history_check_losses();
    EACH_NODE (node)
        user_drop_all(node);
    run_until_quiet();
    EACH_NODE (node)
        if (is_living(node))
            check_nothing_is_left(node);

    EACH_NODE (node) {
        node_exit(node);
        core_destroy(&node->core);
    }
    network_close();
}

void print_totals(void) {
    printf("%" PRIu64 " messages, %" PRIu64 " requests, %" PRIu64 " timeouts, %" PRIu64
           " takes, %" PRIu64 " lease replies, %" PRIu64 " frees, %" PRIu64 " joins, %" PRIu64
           " deaths, %" PRIu64 " fenced messages, %" PRIu64 " pipelined items, %" PRIu64
           " refusals of those, %" PRIu64 " lease puts, %" PRIu64 " refused finishes, %" PRIu64
           " takers held back, %" PRIu64 " rests",
           totals.messages, totals.requests, totals.timeouts, totals.takes, totals.replies,
           totals.frees, totals.joins, totals.deaths, totals.fenced, totals.pipelined,
           totals.refusals, totals.lease_puts, totals.refused_finishes, totals.advice,
           totals.rests);
}
