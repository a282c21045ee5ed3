/* Lesson 5: why a sender pins. Process 2 passes a channel of process 1's to process 3, and lets go
 * at once. The link from 3 to 1 is slow.
 *
 * It runs real protocol cores on the simulator's network, so the race goes the same way each time.
 * It is built twice: as lesson5, and with the pin taken out as lesson5_without_pin. */
#include "../example.h"
#include "tests/sim/world.h"

enum { OWNER = 1, SENDER = 2, RECEIVER = 3 };
enum { FAST_MS = 1, SLOW_MS = 20 };

static struct request create_request, put_request;
static rchan_channel *received;

static void ignore(struct core *core, struct request *request) { (void)core, (void)request; }

/* This and the next two send what the public calls would. */
static rchan_channel *make_channel(struct node *node) {
    RCHAN_AUTO rchan_value *any_type = NULL;
    struct reference *channel = NULL;
    check(rchan_pack(&any_type, "a"));
    create_request.complete = ignore;
    LOCKED (node) {
        channel = reference_first(core, RCHAN_KIND_CHANNEL, OWNER);
        request_start(core, &create_request,
                      &(struct message){MESSAGE_CREATE, .object = channel->id, .numbers = {1},
                                        .text = QUEUE_KIND, .value = any_type, .to = OWNER});
    }
    return (rchan_channel *)channel;
}

static void pass_on(struct node *node, const rchan_channel *channel) {
    RCHAN_AUTO rchan_value *args = NULL;
    check(rchan_pack(&args, channel));
    LOCKED (node)
        core_queue_copy(
            core, RECEIVER,
            (struct message){MESSAGE_CALL, .code = CALL_DETACHED, .text = "greet", .value = args});
}

static void greet(struct node *node, struct message *call) {
    RCHAN_AUTO rchan_value *item = NULL;
    check(rchan_unpack(call->value, &received));
    check(rchan_pack(&item, "hello"));
    message_free(call);
    put_request.complete = ignore;
    LOCKED (node)
        request_start(core, &put_request,
                      &(struct message){MESSAGE_OPERATE, .code = OPERATION_PUT,
                                        .object = ((struct reference *)received)->id, .value = item,
                                        .to = OWNER});
}

static void conclude(const struct node *node) { (void)node; }
static void leave(struct node *node) { (void)node; }

const struct program program = {greet, conclude, leave};

static void start_cluster(void) {
    world.trace_folder = trace_folder_wanted();
    network_open();
    for (int from = OWNER; from <= RECEIVER; from++)
        for (int to = OWNER; to <= RECEIVER; to++)
            network_fix_delay(from, to, from == RECEIVER && to == OWNER ? SLOW_MS : FAST_MS);
    for (int id = OWNER; id <= RECEIVER; id++)
        node_join(NULL);
    run_until_rest();
}

int main(void) {
    start_cluster();
    rchan_channel *channel = make_channel(&world.nodes[SENDER]);
    run_until_rest();

    pass_on(&world.nodes[SENDER], channel);
    rchan_release(channel);
    run_until_rest();
    printf("3 holds the channel, which is %s\n",
           objects_count(&world.nodes[OWNER].core) ? "alive" : "freed");
    printf("its put %s%s\n", put_request.status ? "fails: " : "succeeds",
           put_request.status ? put_request.error : "");

    rchan_release(received);
    run_until_rest();
    request_clear(&create_request);
    request_clear(&put_request);
    EACH_NODE (node)
        node_exit(node);
    network_close();
}
