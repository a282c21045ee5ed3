/* Usage: census [WORKERS]
 *
 * Counts the messages, connections and descriptors that a large cluster needs, for the table in
 * docs/clusters.md. It runs real protocol cores in one thread, and counts as if each process were
 * on a host of its own. There is one connection from each process to each that it has ever sent to.
 */
#include "channels/queue.h"
#include "runtime/core/failure_detector.h"
#include "runtime/core/members.h"
#include "runtime/core/references.h"
#include "runtime/links/frame.h"

#include <utlist.h>

enum { IDS = MAX_WORKERS + 2, FAILURE_TIMEOUT_MS = 10000 };

/* With ZeroMQ, a connection costs its sender a socket and a mailbox, and its receiver a socket. */
enum { SENDING_DESCRIPTORS = 2, RECEIVING_DESCRIPTORS = 1 };

static struct core cores[IDS];
static bool has_sent[IDS][IDS];
static struct message *in_flight, *calls;
static rchan_item channels[IDS];
static int last_id;
static long messages;

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

static void drive(void *context, struct message *output, void **route) {
    (void)route;
    const struct core *core = context;
    for (struct message *message = output; message; message = output) {
        output = message->next;
        if (message->to != core->id)
            DL_APPEND(in_flight, message);
        else if (message->type == MESSAGE_CALL) /* kept, so that its references stay held */
            DL_APPEND(calls, message);
        else
            message_free(message);
    }
}

static void deliver(struct message *message) {
    static char bytes[1 << 16];
    struct frame_writer writer = {0};
    struct frame_reader reader = {0};
    struct message *arrived = NULL;
    int from = message->from;
    struct core *to = &cores[message->to];
    size_t size = 0;
    DL_APPEND(writer.queue, message);
    REQUIRE(!frame_write(&writer, NULL, bytes, sizeof bytes, &size));
    REQUIRE(!frame_read(&reader, NULL, bytes, size, &arrived) && arrived);
    frame_writer_clear(&writer);
    arrived->from = from;
    has_sent[from][to->id] = true;
    messages++;
    core_lock(to);
    core_receive(to, arrived);
    core_send_and_unlock(to);
}

static void deliver_all(void) {
    while (in_flight) {
        struct message *message = in_flight;
        DL_DELETE(in_flight, message);
        deliver(message);
    }
}

static int descriptors_of(int id) {
    int count = 0;
    for (int other = MASTER; other <= last_id; other++)
        count +=
            SENDING_DESCRIPTORS * has_sent[id][other] + RECEIVING_DESCRIPTORS * has_sent[other][id];
    return count;
}

static void report(const char *step) {
    long connections = 0;
    deliver_all();
    for (int from = MASTER; from <= last_id; from++)
        for (int to = MASTER; to <= last_id; to++)
            connections += has_sent[from][to];
    printf("%-24s%10ld%13ld%8d%8d\n", step, messages, connections, descriptors_of(MASTER),
           descriptors_of(MASTER + 1));
    messages = 0;
}

static void join(int id) {
    RCHAN_AUTO rchan_value *endpoint = NULL;
    REQUIRE(!rchan_pack(&endpoint));
    core_init(&cores[id], id, FAILURE_TIMEOUT_MS, drive, &cores[id]);
    core_lock(&cores[MASTER]);
    peer_get(&cores[MASTER], id)->may_join = true;
    core_send_and_unlock(&cores[MASTER]);
    core_lock(&cores[id]);
    members_start(&cores[id], endpoint, endpoint);
    core_send_and_unlock(&cores[id]);
    deliver_all();
}

static void pass_timeout(void) {
    for (int now_ms = 0; now_ms < FAILURE_TIMEOUT_MS; now_ms += 100, deliver_all()) {
        for (struct core *core = cores + MASTER; core <= cores + last_id; core++) {
            core_lock(core);
            failure_detector_tick(core, now_ms, false);
            core_send_and_unlock(core);
        }
    }
}

static void create_channel(int owner) {
    struct core *master = &cores[MASTER];
    RCHAN_AUTO rchan_value *any = NULL;
    REQUIRE(!rchan_pack(&any, ""));
    core_lock(master);
    struct reference *channel = reference_first(master, RCHAN_KIND_CHANNEL, owner);
    core_queue_copy(
        master, owner,
        (struct message){MESSAGE_CREATE, .object = channel->id, .text = QUEUE_KIND, .value = any});
    core_send_and_unlock(master);
    channels[owner] = RCHAN_ITEM((rchan_channel *)channel);
}

/* Sends each worker the channels of the processes from the master to `last_owner`. */
static void send_channels(int last_owner) {
    RCHAN_AUTO rchan_value *list = NULL;
    REQUIRE(!rchan_list_new(&list, channels + MASTER, last_owner));
    for (int id = MASTER + 1; id <= last_id; id++, deliver_all()) {
        core_lock(&cores[MASTER]);
        core_queue_copy(&cores[MASTER], id,
                        (struct message){MESSAGE_CALL, .text = "hold", .value = list});
        core_send_and_unlock(&cores[MASTER]);
    }
}

static void kill_last(void) {
    core_lock(&cores[last_id]);
    core_halt(&cores[last_id], RCHAN_DIED, "it is gone");
    core_send_and_unlock(&cores[last_id]);
    core_lock(&cores[MASTER]);
    members_declare_gone(&cores[MASTER], last_id--, false, "it is gone", 0);
    core_send_and_unlock(&cores[MASTER]);
    deliver_all();
    for (int id = MASTER; id <= last_id; id++)
        REQUIRE(!cores[id].halted && cores[id].purged_epoch == cores[MASTER].epoch);
}

int main(int argc, char **argv) {
    int workers = argc > 1 ? (int)strtol(argv[1], NULL, 10) : MAX_WORKERS;
    REQUIRE(workers > 3 && workers <= MAX_WORKERS);
    printf("%-24s%10s%13s%16s\n%63s\n", "", "messages", "connections", "descriptors",
           "master  worker");
    while (last_id <= workers)
        join(++last_id);
    report("all join");
    pass_timeout();
    report("a failure timeout");
    create_channel(MASTER);
    send_channels(MASTER);
    report("a farm");
    kill_last();
    report("a death in a farm");
    for (int id = MASTER + 1; id <= last_id; id++)
        create_channel(id);
    send_channels(last_id);
    report("a mesh");
    kill_last();
    report("a death in a mesh");
}
