/* What `simulate_journal` does with one seed. It runs the script several times over one store. The
 * master of most runs crashes after a random number of events, and in some a commit fails. The last
 * run has no fault, and must leave the store empty, with one result for each job. */
#include "tests/sim/journal/model.h"

#include <inttypes.h>

enum { MAX_RUNS = 6, MAX_PROCESSES = 4 };

struct model model;
struct counts counts;

static int events_to_crash; /* it is negative if the master will not crash */

static void exit_later(struct node *node, void *unused) { (void)unused, node_exit(node); }

/* The workers run on for a while, and get some of the replies that are on their way. */
static void crash_master(struct node *master, void *unused) {
    store_note_crash();
    node_exit(master);
    network_cut(master);
    EACH_NODE (node)
        schedule(below(1 << below(9)), node, exit_later, unused);
}

static void crash_worker(struct node *node, void *unused) {
    (void)unused;
    if (node == MASTER_NODE || node == model.script || MASTER_NODE->exited)
        return;
    model.deaths++;
    counts.worker_deaths++;
    fault_crash(node);
}

static void after_event(const struct node *node) {
    script_handle_completions();
    if (node)
        script_check_streams(node);
    if (node == MASTER_NODE && events_to_crash-- == 0)
        schedule(below(2), MASTER_NODE, crash_master, NULL);
}

const struct program program = {script_receive_channels, after_event, script_exit};

/* A later run gives the same inputs, sometimes in another order and sometimes with more. */
static void choose_inputs(void) {
    int more = !model.run || one_in(4) ? 1 + below(MAX_INPUTS) : 0;
    for (; more > 0 && model.input_count < MAX_INPUTS; more--) {
        struct entry *input = NULL;
        if (model.input_count && one_in(3)) {
            input = model.inputs[below(model.input_count)];
            input->given++;
        } else {
            input = entry_new(FIRST, 0);
            input->is_input = true;
        }
        model.inputs[model.input_count++] = input;
    }
    for (int i = one_in(4) ? model.input_count - 1 : 0; i > 0; i--) {
        int other = below(i + 1);
        struct entry *input = model.inputs[other];
        model.inputs[other] = model.inputs[i];
        model.inputs[i] = input;
    }
}

static void start_cluster(void) {
    events_to_crash = model.commits_to_failure = -1;
    model.has_ended = false;
    model.deaths = world.last_id = 0;
    EACH_ENTRY(entry)
    entry->failures = 0;
    network_open();
    store_open(model.is_last_run || one_in(4));
    for (int count = 1 + below(MAX_PROCESSES); count > 0; count--)
        node_join(NULL);
    run_until_quiet();
    model.script = &world.nodes[MASTER + below(world.last_id)];
    script_set_up();
    script_check_restored();
}

static void plan_faults(void) {
    if (one_in(4))
        model.commits_to_failure = below(2 << below(5));
    if (!one_in(model.commits_to_failure < 0 ? 8 : 2))
        events_to_crash = below(16 << below(5));
    EACH_NODE (node)
        if (one_in(3))
            schedule(below(8 << below(8)), node, crash_worker, NULL);
}

/* A run whose master lives ends by itself, even if its journal has stopped. */
static void check_run_has_ended(void) {
    EACH_NODE (node) {
        REQUIRE(node->exited || !node->core.halted, "%d has halted: %s", node->id,
                node->core.halt_reason);
        REQUIRE(!table_count(&node->core.requests), "a request of %d never completes", node->id);
    }
    REQUIRE(model.has_ended || model.journal.failure, "the script never ends");
}

static void run_once(void) {
    trace("run %d starts", model.run + 1);
    choose_inputs();
    start_cluster();
    if (!model.is_last_run)
        plan_faults();
    script_start();
    run_until_quiet();
    if (!MASTER_NODE->exited)
        check_run_has_ended();
    EACH_NODE (node)
        node_exit(node);
    journal_free(&model.journal);
    EACH_NODE (node)
        core_destroy(&node->core);
    network_close();
}

/* With nothing stored, the check after each commit means that each job has exactly one result. */
static void check_nothing_is_left(void) {
    int lost = 0;
    EACH_ENTRY(entry) {
        REQUIRE(!entry->stored, "item %d is left", serial_of(entry));
        REQUIRE(!entry->is_input || entry->added == entry->given,
                "input %d is added less often than it was given", serial_of(entry));
        lost += entry->stage == RESULTS ? entry->added - entry->removals : 0;
    }
    REQUIRE(lost <= model.may_be_lost, "a result is lost, though its taker lived");
}

void run_seed(void) {
    memset(&model, 0, offsetof(struct model, entries));
    for (int runs = 2 + below(MAX_RUNS - 1); model.run < runs; model.run++) {
        model.is_last_run = model.run == runs - 1;
        run_once();
    }
    check_nothing_is_left();
}

void print_totals(void) {
    printf("%" PRIu64 " messages", totals.messages);
#define PRINT_COUNT(name) printf(", %" PRIu64 " " #name, counts.name);
    JOURNAL_COUNTS(PRINT_COUNT)
}
