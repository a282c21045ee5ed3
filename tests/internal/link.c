/* Each link, with both ends in one process. */
#include "runtime/links/link.h"
#include "runtime/links/routes.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

#include <pthread.h>
#include <utlist.h>

static enum { RINGS, ZMQ, TCP, KINDS } kind;

#define LINK_TEST(name) TEST_EACH(name, variant, KINDS, kind = _i)

enum { IDS = 200 };

/* Each end is used by one thread, so only the link's own calls take its mutex. */
static struct mutex mutexes[IDS];
static struct route *routes[IDS][IDS];

static struct link *open_as(int id, uint8_t secret, struct link *first) {
    static const struct network loopback = {"127.0.0.1", .is_encrypted = true};
    struct credentials own = {PROTOCOL_VERSION, id, {0, secret}};
    struct link *link = NULL;
    OK(kind == RINGS ? link_open_rings(&link, &mutexes[id], &own)
                     : link_open_zmq(&link, &mutexes[id], &own, kind == TCP ? &loopback : NULL));
    if (first) {
        OK(link->connect(link, 1, first->address, &routes[id][1]));
        OK(first->connect(first, id, link->address, &routes[1][id]));
    }
    return link;
}

static void send_value(struct link *link, int to, int number, rchan_value *value) {
    struct message *message =
        message_new(&(struct message){MESSAGE_CALL, .call = {number}, .value = value, .to = to});
    OK(route_send(routes[link->mutex - mutexes][to], message, &(enum backlog){0}));
}

static void send_numbered(struct link *link, int number, size_t size) {
    RCHAN_AUTO rchan_array *array = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    OK(rchan_array_new(&array, "uint8", 1, &(int64_t){(int64_t)size}));
    OK(rchan_pack(&value, array));
    send_value(link, 1, number, value);
}

static void expect_in_order(struct link *receiver, struct link *sender, int from, int count) {
    int next = 0;
    for (double end = now_ms() + PATIENCE_MS; next < count && now_ms() < end;) {
        struct message *arrived = NULL;
        sender->wait(sender, 0);
        OK(sender->receive(sender, &arrived));
        message_free_all(&arrived);
        sender->tick(sender, (int64_t)now_ms(), &(int){0});
        OK(sender->flush(sender, &(enum backlog){0}));
        receiver->wait(receiver, 1);
        OK(receiver->receive(receiver, &arrived));
        OK(receiver->flush(receiver, &(enum backlog){0}));
        for (const struct message *message = arrived; message; message = message->next)
            ck_assert(message->from == from &&
                      (message->type == MESSAGE_HEARTBEAT || message->call.credit_bytes == next++));
        message_free_all(&arrived);
    }
    ck_assert_int_eq(next, count);
}

LINK_TEST(a_sender_that_outruns_its_reader_loses_nothing) {
    struct link *receiver = open_as(1, 7, NULL);
    struct link *sender = open_as(2, 7, receiver);
    for (int i = 0; i < 3000; i++)
        send_numbered(sender, i, i % 100 ? 10 : 3000000);
    expect_in_order(receiver, sender, 2, 3000);
    sender->close(sender);
    receiver->close(receiver);
}

/* The window is full, so the frame cannot be whole before more is flushed. */
LINK_TEST(part_of_a_large_frame_is_a_heartbeat) {
    struct link *receiver = open_as(1, 7, NULL);
    struct link *sender = open_as(2, 7, receiver);
    struct message *arrived = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    RCHAN_AUTO rchan_array *zeros = NULL;
    OK(rchan_array_new(&zeros, "uint8", 1, &(int64_t){100 << 20}));
    OK(rchan_bytes_new(&value, rchan_array_data(zeros), 100 << 20));
    send_value(sender, 1, 0, value);
    for (double end = now_ms() + PATIENCE_MS; !arrived && now_ms() < end;) {
        if (!sender->bytes_sent)
            OK(sender->flush(sender, &(enum backlog){0}));
        receiver->wait(receiver, 1);
        OK(receiver->receive(receiver, &arrived));
    }
    ck_assert(arrived && arrived->type == MESSAGE_HEARTBEAT && arrived->from == 2);
    message_free_all(&arrived);
    sender->close(sender);
    receiver->close(receiver);
}

LINK_TEST(strangers_and_the_disconnected_are_not_heard) {
    struct link *receiver = open_as(1, 7, NULL);
    struct link *senders[] = {open_as(2, 8, receiver), open_as(3, 7, receiver),
                              open_as(4, 7, receiver)};
    OK(receiver->disconnect(receiver, 3));
    for (int i = 0; i < 300; i++)
        send_numbered(senders[i % 3], i / 3, 10);
    expect_in_order(receiver, senders[2], 4, 100);
    for (int i = 0; i < 3; i++)
        senders[i]->close(senders[i]);
    receiver->close(receiver);
}

/* Sends until the route is open and its peer has heard from it. */
static void greet(struct link *sender, int from, struct link *receiver) {
    send_numbered(sender, 0, 10);
    expect_in_order(receiver, sender, from, 1);
}

LINK_TEST(a_send_needs_neither_the_link_s_mutex_nor_another_route_s) {
    struct link *receiver = open_as(1, 7, NULL);
    struct link *sender = open_as(2, 7, receiver);
    OK(sender->connect(sender, 3, receiver->address, &routes[2][3]));
    greet(sender, 2, receiver);
    uint64_t sent_before = sender->bytes_sent;
    mutex_lock(sender->mutex);
    mutex_lock(&routes[2][3]->mutex);
    send_numbered(sender, 0, 20000);
    ck_assert_uint_gt(sender->bytes_sent, sent_before + 20000);
    mutex_unlock(&routes[2][3]->mutex);
    mutex_unlock(sender->mutex);
    expect_in_order(receiver, sender, 2, 1);
    sender->close(sender);
    receiver->close(receiver);
}

/* The ids 2, 66 and 130 share a bit of the doorbell. */
TEST(a_ring_that_is_no_longer_watched_is_still_heard) {
    static const int ids[] = {2, 3, 66, 130};
    kind = RINGS;
    struct link *receiver = open_as(1, 7, NULL);
    struct link *senders[4];
    for (int i = 0; i < 4; i++) {
        senders[i] = open_as(ids[i], 7, receiver);
        greet(senders[i], ids[i], receiver);
    }
    for (int round = 0; round < 16; round++) {
        struct message *arrived = NULL;
        receiver->set_polled(receiver, round % 8 < 4);
        for (int looks = 0; looks < 10000; looks++)
            OK(receiver->receive(receiver, &arrived));
        ck_assert_ptr_null(arrived);
        greet(senders[round % 4], ids[round % 4], receiver);
    }
    for (int i = 0; i < 4; i++)
        senders[i]->close(senders[i]);
    receiver->close(receiver);
}

enum { VOLLEYS = 2000 };

/* Waits for a call: polls up to three times, and then sleeps. If a wake-up is lost, the sleep lasts
 * until the time limit and the test fails. */
static void await_volley(struct link *link, uint64_t *random) {
    bool has_come = false;
    double end = now_ms() + PATIENCE_MS;
    for (int polls = (int)(random_next(random) % 4); !has_come; polls--) {
        struct message *arrived = NULL;
        enum backlog backlog = BACKLOG_NONE;
        link->set_polled(link, polls > 0);
        OK(link->receive(link, &arrived));
        OK(link->flush(link, &backlog));
        for (struct message *message = arrived; message; message = message->next)
            has_come |= message->type == MESSAGE_CALL;
        if (!arrived && polls <= 0)
            link->wait(link, backlog ? 1 : PATIENCE_MS);
        ck_assert(now_ms() < end);
        message_free_all(&arrived);
    }
}

static void play(int index, void *context) {
    struct link *link = ((struct link **)context)[index];
    uint64_t random = 1 + index;
    RCHAN_AUTO rchan_value *ball = NULL;
    OK(rchan_pack(&ball));
    for (int i = 0; i < VOLLEYS; i++) {
        if (index)
            await_volley(link, &random);
        send_value(link, 2 - index, i, ball);
        if (!index)
            await_volley(link, &random);
    }
}

LINK_TEST(no_wake_up_is_lost) {
    struct link *links[2] = {open_as(1, 7, NULL)};
    links[1] = open_as(2, 7, links[0]);
    in_threads(2, play, links);
    links[0]->close(links[0]);
    links[1]->close(links[1]);
}

TEST(a_large_array_leaves_from_where_it_lies_and_outlives_its_message) {
    enum { SIZE = 300000 };
    static char chunk[SIZE];
    struct frame_writer writer = {.is_zero_copy = true};
    rchan_array *array = NULL;
    rchan_value *value = NULL;
    size_t size = 0;
    OK(rchan_array_new(&array, "uint8", 1, &(int64_t){SIZE}));
    const char *data = memset(rchan_array_mutable(array), 'x', SIZE);
    OK(rchan_pack(&value, array));
    struct message *message = message_new(&(struct message){MESSAGE_CALL, .value = value});
    DL_APPEND(writer.queue, message);
    rchan_release(array);
    rchan_release(value);
    OK(frame_write(&writer, NULL, chunk, SIZE, &size));
    struct frame_span span = frame_take_span(&writer, SIZE);
    ck_assert(size < 100 && span.bytes == data && span.size == SIZE && !writer.queue);
    ck_assert_int_eq(data[SIZE - 1], 'x');
    rchan_release(span.handle);
    frame_writer_clear(&writer);
}

TEST(small_frames_share_a_chunk) {
    static char chunk[1 << 20];
    struct frame_writer writer = {0};
    struct frame_reader reader = {0};
    struct message *arrived = NULL;
    size_t size = 0;
    for (int i = 0; i < 1000; i++) {
        struct message *message = message_new(&(struct message){MESSAGE_CALL, .call = {i}});
        DL_APPEND(writer.queue, message);
    }
    OK(frame_write(&writer, NULL, chunk, sizeof chunk, &size));
    OK(frame_read(&reader, NULL, chunk, size, &arrived));
    ck_assert(!writer.queue && arrived->prev->call.credit_bytes == 999);
    message_free_all(&arrived);
    frame_writer_clear(&writer);
}

TEST_EACH(bytes_that_are_no_frame_are_refused, variant, 2, _i) {
    static const char junk[][10] = {"\5\0\0\0\xdd\xff\xff\xff\xff", "\1\0\0\x40 past"};
    struct frame_reader reader = {0};
    struct message *arrived = NULL;
    EXPECT(RCHAN_IO, frame_read(&reader, NULL, junk[variant], sizeof *junk, &arrived),
           "not a frame");
    ck_assert_ptr_null(arrived);
    frame_reader_clear(&reader);
}
