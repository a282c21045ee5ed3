/* Strangers and broken peers, against a cluster that the test has started. */
#include "runtime/base/memory.h"
#include "runtime/driver/driver.h"
#include "runtime/links/descriptors.h"
#include "runtime/links/ring.h"
#include "runtime/links/sockets.h"
#include "runtime/links/window.h"
#include "tests/support/cluster.h"
#include "tests/support/random.h"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

static void expect_unharmed(rchan_channel *notices, size_t workers) {
    int id = 0;
    OK(rchan_remotecall_fetch(&id, 2, "myid"));
    ck_assert(id == 2 && rchan_workers(NULL, 0) == workers && !is_ready(notices));
}

/* Returns once the bytes have been handed to the master's socket. */
static void send_by_zmq(const void *credentials, size_t size, const void *bytes, size_t count) {
    char endpoint[ADDRESS_CAPACITY + 8];
    char chunk[1024] = {0}; /* its head is that of the first */
    snprintf(endpoint, sizeof endpoint, "ipc://@%s", driver_endpoint()->address);
    memcpy(chunk + sizeof(struct chunk_header), bytes, count);
    void *context = zmq_ctx_new();
    void *dealer = zmq_socket(context, ZMQ_DEALER);
    ck_assert(!zmq_setsockopt(dealer, ZMQ_ROUTING_ID, credentials, size) &&
              !zmq_setsockopt(dealer, ZMQ_LINGER, &(int){PATIENCE_MS}, sizeof(int)) &&
              !zmq_connect(dealer, endpoint) &&
              zmq_send(dealer, chunk, sizeof(struct chunk_header) + count, 0) >= 0);
    zmq_close(dealer);
    zmq_ctx_term(context);
}

/* One memory serves as the ring and as the doorbell. */
static void send_by_ring(const struct credentials *shown, const void *bytes, size_t count) {
    static const char address[ADDRESS_CAPACITY] = "";
    struct descriptor_socket sender = {socket(AF_UNIX, SOCK_DGRAM, 0), *shown, address};
    int memory = memory_create(sizeof(struct ring_memory));
    int parts[OFFER_DESCRIPTORS] = {memory, memory, eventfd(0, 0)};
    struct ring ring = {memory_map(sizeof(struct ring_memory), memory, 0, true)};
    memcpy(ring_reserve(&ring, &(size_t){0}), bytes, count);
    ring_commit(&ring, count);
    ck_assert(descriptors_offer(&sender, driver_endpoint()->address, parts));
    munmap(ring.memory, sizeof(struct ring_memory));
    ck_assert(!close(memory) && !close(parts[2]) && !close(sender.fd));
}

static void send_as(const struct credentials *shown, const void *bytes, size_t count) {
    if (driver_config()->uses_zmq)
        send_by_zmq(shown, sizeof *shown, bytes, count);
    else
        send_by_ring(shown, bytes, count);
}

static void send_bytes(int type, const char *suffix, const void *bytes, size_t size) {
    struct sockaddr_un name = {AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "%s%s",
                          driver_endpoint()->address, suffix);
    int own = socket(AF_UNIX, type, 0);
    ck_assert(!connect(own, (struct sockaddr *)&name,
                       offsetof(struct sockaddr_un, sun_path) + 1 + length));
    ck_assert(send(own, bytes, size, MSG_NOSIGNAL) > 0);
    close(own);
}

TEST(strangers_are_not_heard) {
    /* A whole HELLO that has nil for a card. */
    static const char hello[] = "\30\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\xc0";
    RCHAN_AUTO rchan_channel *notices = NULL;
    start(1);
    OK(rchan_notices(&notices));
    struct credentials shown[] = {driver_config()->credentials, driver_config()->credentials,
                                  driver_config()->credentials};
    shown[0].id = shown[1].id = 3;
    shown[0].secret[SECRET_BYTES - 1] ^= 1;
    shown[1].version++;
    shown[2].id = -5;
    uint64_t random = 1;
    uint64_t noise[64];
    for (int round = 0; round < 30; round++) {
        for (int i = 0; i < 64; i++)
            noise[i] = random_next(&random);
        send_as(&shown[round % 3], hello, sizeof hello - 1);
        if (driver_config()->uses_zmq) {
            send_by_zmq("x", 1, noise, 1 + round);
            send_bytes(SOCK_STREAM, "", noise, sizeof noise);
        }
        send_bytes(SOCK_DGRAM, ".fd", noise, 4 + 4 * round);
        expect_unharmed(notices, 1);
    }
    OK(rchan_addprocs(1, NULL));
    OK(rchan_remotecall_fetch(NULL, 3, "myid"));

    /* A process that has the secret is heard, but this one is not a worker that the master
     * started. */
    RCHAN_AUTO rchan_value *joined = NULL;
    OK(rchan_take(notices, &joined));
    shown[2].id = 99;
    send_as(&shown[2], hello, sizeof hello - 1);
    shown[2].id = 98;
    send_as(&shown[2], noise, sizeof noise);
    for (int i = 0; i < 100; i++)
        expect_unharmed(notices, 2);
}

REMOTE(misbehave) {
    static const struct message junk[] = {
        {MESSAGE_TYPE_COUNT},
        {MESSAGE_DEAD, .dead = {.process = 2, .epoch = 1}},
        {MESSAGE_CALL, .code = CALL_FUTURE, .object = {7, 7, 7}},
    };
    int to = 0;
    int kind = 0;
    TRY(rchan_unpack(args, &to, &kind));
    driver_lock();
    core_queue_copy(driver_core(), to, junk[kind]);
    core_send_and_unlock(driver_core());
    return RCHAN_OK;
}

TEST_EACH(a_worker_that_sends_junk_is_the_one_that_dies, variant, 6, _i) {
    RCHAN_AUTO rchan_channel *notices = NULL;
    RCHAN_AUTO rchan_future *waiting = NULL;
    start(2);
    RCHAN_AUTO rchan_channel *channel = channel_on(1 + variant % 2, 1);
    waiting = blocked_take(3, channel);
    OK(rchan_remote_do(3, "misbehave", rchan_owner(channel), variant / 2));
    EXPECT(RCHAN_DIED, rchan_wait(waiting, PATIENCE_MS), "could not be understood by process");
    expect_holders(channel, "1");
    OK(rchan_notices(&notices));
    expect_unharmed(notices, 1);
}

/* Whether the master's ROUTER for other hosts lets a handshake with this key through. */
static bool is_admitted(const char *private_key) {
    struct sockets own;
    char endpoint[64];
    char public_key[41];
    OK(sockets_open(&own, &driver_config()->network, driver_config()->credentials.secret));
    snprintf(endpoint, sizeof endpoint, "tcp://127.0.0.1%s", driver_endpoint()->network_address);
    void *dealer = zmq_socket(own.context, ZMQ_DEALER);
    void *monitor = zmq_socket(own.context, ZMQ_PAIR);
    uint16_t event = 0;
    int outcomes = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
    ck_assert(!zmq_curve_public(public_key, private_key) &&
              !zmq_setsockopt(dealer, ZMQ_CURVE_SERVERKEY, own.public_key, SECRET_BYTES) &&
              !zmq_setsockopt(dealer, ZMQ_CURVE_SECRETKEY, private_key, 41) &&
              !zmq_setsockopt(dealer, ZMQ_CURVE_PUBLICKEY, public_key, 41) &&
              !zmq_setsockopt(monitor, ZMQ_RCVTIMEO, &(int){PATIENCE_MS}, sizeof(int)) &&
              !zmq_socket_monitor(dealer, "inproc://events", outcomes) &&
              !zmq_connect(monitor, "inproc://events") && !zmq_connect(dealer, endpoint) &&
              zmq_recv(monitor, &event, sizeof event, 0) > 0);
    zmq_socket_monitor(dealer, NULL, 0);
    zmq_close(dealer);
    zmq_close(monitor);
    sockets_close(&own);
    return event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
}

TEST(from_another_host_only_the_cluster_s_key_is_admitted) {
    char key[41];
    RCHAN_AUTO rchan_channel *notices = NULL;
    start(0);
    OK(rchan_addprocs(1, &(rchan_launch){.launcher = "pretend", .hosts = "a"}));
    OK(rchan_notices(&notices));
    ck_assert(is_admitted(zmq_z85_encode(key, driver_config()->credentials.secret, SECRET_BYTES)));
    ck_assert(!zmq_curve_keypair((char[41]){0}, key) && !is_admitted(key));
    expect_unharmed(notices, 1);
}
