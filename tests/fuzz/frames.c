/* Feeds arbitrary bytes, as the stream from worker 3, to a real core that owns a channel, a future
 * and a pool. The core must not halt, and no assertion may fail. The first byte chooses whether the
 * core is the master or a worker, and the size of the chunks in which the stream arrives. */
#include "channels/parallel/pool.h"
#include "channels/queue.h"
#include "runtime/core/future.h"
#include "runtime/core/members.h"
#include "runtime/links/frame.h"
#include "tests/fuzz/fuzz.h"

#include <sys/param.h>
#include <utlist.h>

enum { SENDER = 3 };

static struct core core;

static bool pass(void *context, int descriptor) { return (void)context, (void)descriptor, true; }
static int claim(void *context) { return (void)context, -1; }
static const struct descriptor_hooks hooks = {pass, claim};

static void send_nowhere(struct message *message) {
    static char bytes[1 << 16];
    struct frame_writer writer = {0};
    DL_APPEND(writer.queue, message);
    REQUIRE(!frame_write(&writer, &hooks, bytes, sizeof bytes, &(size_t){0}));
    frame_writer_clear(&writer);
}

static void drive(void *context, struct message *output, void **route) {
    (void)route;
    (void)context;
    for (struct message *message = output; message; message = output) {
        output = message->next;
        if (message->to != core.id) {
            send_nowhere(message);
        } else if (message->type == MESSAGE_CALL) {
            core_lock(&core);
            call_finish(&core, message, RCHAN_FAILED, NULL, text_copy("no such function"));
            core_send_and_unlock(&core);
        } else {
            message_free(message);
        }
    }
}

static void receive(int from, struct message original) {
    struct message *message = message_new(&original);
    message->from = from;
    core_receive(&core, message);
}

/* Starts the core as process `id`, and returns the pool. As (owner, creator, sequence), the channel
 * is (id, 3, 1), the future is (id, 3, 2) and the pool is (id, id, 1). */
static rchan_pool *start(int id) {
    RCHAN_AUTO rchan_value *any = NULL;
    REQUIRE(!rchan_pack(&any, "a"));
    core_init(&core, id, 0, drive, NULL);
    core_lock(&core);
    members_start(&core, any, any);
    receive(MASTER, (struct message){MESSAGE_JOINED, .joined = {SENDER}, .value = any});
    receive(SENDER, (struct message){MESSAGE_CREATE, .object = {id, SENDER, 1},
                                     QUEUE_FIELDS(.create = {.capacity = 2}), .text = QUEUE_KIND,
                                     .value = any});
    receive(SENDER, (struct message){MESSAGE_CREATE, .object = {id, SENDER, 2}, .text = "future"});
    rchan_pool *pool = pool_create(&core, NULL, 0, any);
    core_send_and_unlock(&core);
    return pool;
}

/* Returns false if any message's payload was dropped for lack of memory, which may halt the core.
 */
static bool deliver(struct message *arrived) {
    bool whole = true;
    for (struct message *message = arrived; message; message = arrived) {
        arrived = message->next;
        whole = whole && !message->dropped_bytes;
        for (size_t i = 0; whole && i < message->value_count; i++)
            if (!message->values[i]->attachment_count)
                explore(message->values[i], 0);
        message->from = SENDER;
        core_lock(&core);
        core_receive(&core, message);
        core_send_and_unlock(&core);
    }
    return whole;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size)
        return 0;
    rchan_pool *pool = start(1 + data[0] % 2);
    struct frame_reader reader = {0};
    size_t chunk = 1 + data[0] / 2;
    bool readable = true;
    for (size_t at = 1; readable && at < size; at += chunk) {
        struct message *arrived = NULL;
        readable =
            !frame_read(&reader, &hooks, (const char *)data + at, MIN(chunk, size - at), &arrived);
        if (deliver(arrived))
            REQUIRE(!core.halted);
        else
            readable = false;
    }
    frame_reader_clear(&reader);
    rchan_release(pool);
    core_lock(&core);
    core_halt(&core, RCHAN_INVALID, "it is over");
    core_send_and_unlock(&core);
    core_destroy(&core);
    return 0;
}
