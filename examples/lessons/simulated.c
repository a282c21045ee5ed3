/* The simulated cluster of lesson 5. It uses the runtime's internal headers, as the simulator
 * does, so it cannot be built against an installed rchan. */
#include "simulated.h"

#include "../example.h"
#include "tests/sim/world.h"

enum { PROCESSES = 3, FAST_MS = 1, SLOW_MS = 20 };

static struct request create_request, put_request;
static void (*called_function)(const rchan_value *args);

static void receive_call(struct node *node, struct message *call) {
    (void)node;
    called_function(call->value);
    message_free(call);
}

/* No thread waits for a request here, so there is nobody to wake when one completes. */
static void ignore_completion(struct core *core, struct request *request) {
    (void)core, (void)request;
}

static void after_event(const struct node *node) { (void)node; }
static void before_exit(struct node *node) { (void)node; }

const struct program program = {receive_call, after_event, before_exit};

void sim_start(int slow_from, int slow_to) {
    world.trace_folder = trace_folder_wanted();
    network_open();
    for (int from = 1; from <= PROCESSES; from++)
        for (int to = 1; to <= PROCESSES; to++)
            network_fix_delay(from, to, from == slow_from && to == slow_to ? SLOW_MS : FAST_MS);
    for (int id = 1; id <= PROCESSES; id++)
        node_join(NULL);
    run_until_quiet();
}

void sim_deliver_all(void) { run_until_quiet(); }

void sim_stop(void) {
    run_until_quiet();
    request_clear(&create_request);
    request_clear(&put_request);
    EACH_NODE (node)
        node_exit(node);
    network_close();
}

rchan_channel *sim_channel_new(int caller, int owner) {
    RCHAN_AUTO rchan_value *any_type = NULL;
    struct reference *channel = NULL;
    check(rchan_pack(&any_type, "a"));
    create_request.complete = ignore_completion;
    LOCKED (&world.nodes[caller]) {
        channel = reference_first(core, RCHAN_KIND_CHANNEL, owner);
        request_start(core, &create_request,
                      &(struct message){MESSAGE_CREATE, .object = channel->id,
                                        QUEUE_FIELDS(.create = {.capacity = 1}), .text = QUEUE_KIND,
                                        .value = any_type, .to = owner});
    }
    return (rchan_channel *)channel;
}

void sim_remote_do(int caller, int callee, const char *name,
                   void (*function)(const rchan_value *args), const rchan_channel *argument) {
    RCHAN_AUTO rchan_value *args = NULL;
    check(rchan_pack(&args, argument));
    called_function = function;
    LOCKED (&world.nodes[caller])
        core_queue_copy(
            core, callee,
            (struct message){MESSAGE_CALL, .code = CALL_DETACHED, .text = name, .value = args});
}

void sim_put(int caller, const rchan_channel *channel, const char *text) {
    RCHAN_AUTO rchan_value *item = NULL;
    struct object_id id = ((const struct reference *)channel)->id;
    check(rchan_pack(&item, text));
    put_request.complete = ignore_completion;
    LOCKED (&world.nodes[caller])
        request_start(core, &put_request,
                      &(struct message){MESSAGE_OPERATE, .code = OPERATION_PUT, .object = id,
                                        .value = item, .to = id.owner});
}

const char *sim_put_error(void) { return put_request.status ? put_request.error : NULL; }

size_t sim_owned(int id) { return objects_count(&world.nodes[id].core); }
