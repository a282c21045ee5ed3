#include "runtime/links/sockets.h"

#include "runtime/base/error.h"
#include "runtime/base/headroom.h"
#include "runtime/base/thread.h"
#include "runtime/links/listeners.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum { MAX_SOCKETS = 4096, QUEUED_MESSAGES = 128, LOCAL_BUFFER_BYTES = 1 << 20 };
enum { CONTEXT_THREADS = 2, CONTEXT_BYTES = 2 << 20 };
enum { SHORTEST_OUTAGE_MS = 1000, KEY_CHARACTERS = 41, ENDPOINT_CAPACITY = ADDRESS_CAPACITY + 24 };

static rchan_status fail_zmq(const char *action) {
    return rchan_fail_with(errno == EMFILE ? RCHAN_LIMIT : RCHAN_IO, "ZeroMQ could not %s: %s",
                           action, zmq_strerror(errno));
}

static int set_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value);
}

bool socket_has_room(void *dealer) {
    int events = 0;
    TEMP_FAILURE_RETRY(zmq_getsockopt(dealer, ZMQ_EVENTS, &events, &(size_t){sizeof events}));
    return events & ZMQ_POLLOUT;
}

bool socket_send(void *socket, zmq_msg_t *part, bool has_more) {
    int flags = ZMQ_DONTWAIT | (has_more ? ZMQ_SNDMORE : 0);
    bool is_sent = TEMP_FAILURE_RETRY(zmq_msg_send(part, socket, flags)) >= 0;
    if (!is_sent)
        zmq_msg_close(part);
    return is_sent;
}

bool socket_send_bytes(void *socket, const void *bytes, size_t size, bool has_more) {
    int flags = ZMQ_DONTWAIT | (has_more ? ZMQ_SNDMORE : 0);
    return TEMP_FAILURE_RETRY(zmq_send(socket, bytes, size, flags)) >= 0;
}

/* ZeroMQ delivers the parts of a message together, so only the read of the first can find
 * nothing. */
bool socket_receive(void *socket, zmq_msg_t *parts, int count) {
    for (int part = 0;; part = MIN(part + 1, count - 1)) {
        if (TEMP_FAILURE_RETRY(zmq_msg_recv(&parts[part], socket, ZMQ_DONTWAIT)) < 0)
            return false;
        if (!zmq_msg_more(&parts[part]))
            return true;
    }
}

void socket_close(void *socket) {
    if (socket)
        zmq_close(socket);
}

/* Answers authentication requests, as ZeroMQ's RFC 27 specifies. Without a handler, CURVE would
 * admit a client with any key. The thread ends when the context is terminated. */
static void *run_zap_handler(void *argument) {
    enum { REQUEST_ID = 1, KEY = 6, PARTS };
    const struct sockets *sockets = argument;
    zmq_msg_t parts[PARTS];
    for (int i = 0; i < PARTS; i++)
        zmq_msg_init(&parts[i]);
    while (zmq_poll(&(zmq_pollitem_t){sockets->zap, .events = ZMQ_POLLIN}, 1, -1) >= 0 ||
           errno == EINTR) {
        if (!socket_receive(sockets->zap, parts, PARTS))
            continue;
        bool is_member = zmq_msg_more(&parts[KEY - 1]) &&
                         zmq_msg_size(&parts[KEY]) == SECRET_BYTES &&
                         !memcmp(zmq_msg_data(&parts[KEY]), sockets->public_key, SECRET_BYTES);
        socket_send_bytes(sockets->zap, "1.0", 3, true);
        socket_send_bytes(sockets->zap, zmq_msg_data(&parts[REQUEST_ID]),
                          zmq_msg_size(&parts[REQUEST_ID]), true);
        socket_send_bytes(sockets->zap, is_member ? "200" : "400", 3, true);
        for (int left = 2; left >= 0; left--) /* the status text, the user id and the metadata */
            socket_send_bytes(sockets->zap, "", 0, left);
    }
    for (int i = 0; i < PARTS; i++)
        zmq_msg_close(&parts[i]);
    zmq_close(sockets->zap);
    return NULL;
}

static rchan_status start_zap_handler(struct sockets *sockets) {
    sockets->zap = zmq_socket(sockets->context, ZMQ_REP);
    bool is_bound = sockets->zap && !set_option(sockets->zap, ZMQ_LINGER, 0) &&
                    !zmq_bind(sockets->zap, "inproc://zeromq.zap.01");
    rchan_status status = is_bound
                              ? thread_start_or_fail(&sockets->zap_thread, run_zap_handler, sockets)
                              : fail_zmq("open the socket that authenticates peers");
    if (!status)
        return RCHAN_OK;
    socket_close(sockets->zap);
    sockets->zap = NULL;
    return status;
}

static void *run_probe_thread(void *mutex) {
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    return NULL;
}

/* ZeroMQ aborts if it cannot start the threads of a context, or allocate for them. So this starts
 * as many threads, and ends them again. */
static rchan_status check_room_for_context(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_t threads[CONTEXT_THREADS];
    int started = 0;
    rchan_status status = RCHAN_OK;
    pthread_mutex_lock(&mutex);
    while (!status && started < CONTEXT_THREADS) {
        status = thread_start_or_fail(&threads[started], run_probe_thread, &mutex);
        started += !status;
    }
    if (!status && !headroom_can_map(CONTEXT_BYTES))
        status = fail_memory();
    pthread_mutex_unlock(&mutex);
    while (started)
        pthread_join(threads[--started], NULL);
    return status;
}

rchan_status sockets_open(struct sockets *sockets, const struct network *network,
                          const uint8_t secret[static SECRET_BYTES]) {
    char private_key[KEY_CHARACTERS];
    char public_key[KEY_CHARACTERS];
    *sockets = (struct sockets){0};
    TRY(check_room_for_context());
    sockets->context = zmq_ctx_new();
    if (network)
        sockets->network = *network;
    if (!sockets->context || zmq_ctx_set(sockets->context, ZMQ_MAX_SOCKETS, MAX_SOCKETS))
        return fail_zmq("start");
    if (!sockets->network.is_encrypted)
        return RCHAN_OK;
    memcpy(sockets->private_key, secret, SECRET_BYTES);
    if (zmq_curve_public(public_key, zmq_z85_encode(private_key, secret, SECRET_BYTES)))
        return rchan_fail_with(RCHAN_UNSUPPORTED, "this libzmq was built without CURVE; on a "
                                                  "network that you trust, set RCHAN_ENCRYPT=off");
    zmq_z85_decode(sockets->public_key, public_key);
    return RCHAN_OK;
}

void sockets_close(struct sockets *sockets) {
    listeners_remove(sockets->listener);
    while (sockets->context && zmq_ctx_term(sockets->context) && errno == EINTR)
        continue;
    if (sockets->zap)
        pthread_join(sockets->zap_thread, NULL);
}

/* Makes TCP break a connection to a host that has stopped answering. The peer's kernel answers
 * keep-alives, so a process that is merely stopped or busy keeps its connections. Returns nonzero
 * on failure. */
static int detect_outages(void *socket, int failure_timeout_ms) {
    int outage_ms = MAX(failure_timeout_ms / 4, SHORTEST_OUTAGE_MS);
    int idle_seconds = MIN(outage_ms / 1000, INT16_MAX);
    return failure_timeout_ms && (set_option(socket, ZMQ_TCP_KEEPALIVE, 1) ||
                                  set_option(socket, ZMQ_TCP_KEEPALIVE_IDLE, idle_seconds) ||
                                  set_option(socket, ZMQ_TCP_KEEPALIVE_INTVL, 1) ||
                                  set_option(socket, ZMQ_TCP_MAXRT, outage_ms) ||
                                  set_option(socket, ZMQ_CONNECT_TIMEOUT, outage_ms));
}

/* Creates a socket with the options that all of them have. Returns nonzero on failure, with errno
 * set. The caller closes *out in either case. */
static int make_socket(const struct sockets *sockets, void **out, int type) {
    void *socket = *out = zmq_socket(sockets->context, type);
    return !socket || set_option(socket, ZMQ_LINGER, 0) ||
           set_option(socket, ZMQ_SNDHWM, QUEUED_MESSAGES) ||
           set_option(socket, ZMQ_RCVHWM, QUEUED_MESSAGES) ||
           zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){LARGEST_PART_BYTES},
                          sizeof(int64_t)) ||
           detect_outages(socket, sockets->network.failure_timeout_ms) ||
           (sockets->network.is_encrypted &&
            zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, sockets->private_key, SECRET_BYTES));
}

static rchan_status bind_port(struct sockets *sockets, void *router,
                              char address[static ADDRESS_CAPACITY]) {
    const struct network *network = &sockets->network;
    char endpoint[ENDPOINT_CAPACITY];
    for (int port = network->first_port; port <= network->last_port; port++) {
        snprintf(endpoint, sizeof endpoint, "tcp://%s:%d", network->listen, port);
        if (!zmq_bind(router, endpoint) &&
            !zmq_getsockopt(router, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint})) {
            snprintf(address, ADDRESS_CAPACITY, "%s%s",
                     network->is_on_master_host ? "" : network->listen, strrchr(endpoint, ':'));
            sockets->listener = listeners_add(network->listen, strrchr(endpoint, ':') + 1);
            return RCHAN_OK;
        }
        if (errno != EADDRINUSE)
            return rchan_fail_with(RCHAN_IO, "cannot listen at %s: %s", endpoint,
                                   zmq_strerror(errno));
    }
    return rchan_fail_with(
        RCHAN_LIMIT, "no port from %d to %d is free; each worker needs one, and the master two",
        network->first_port, network->last_port);
}

rchan_status sockets_listen(struct sockets *sockets, void **out,
                            char address[static ADDRESS_CAPACITY]) {
    const struct network *network = &sockets->network;
    if (network->is_encrypted)
        TRY(start_zap_handler(sockets));
    if (make_socket(sockets, out, ZMQ_ROUTER) || set_option(*out, ZMQ_BACKLOG, MAX_SOCKETS) ||
        set_option(*out, ZMQ_ROUTER_HANDOVER, 1) ||
        (network->is_encrypted && set_option(*out, ZMQ_CURVE_SERVER, 1)))
        return fail_zmq("listen");
    if (network->listen[0])
        return bind_port(sockets, *out, address);
    char endpoint[ENDPOINT_CAPACITY];
    snprintf(endpoint, sizeof endpoint, "ipc://@%s", address);
    if (zmq_setsockopt(*out, ZMQ_IPC_FILTER_UID, &(uid_t){geteuid()}, sizeof(uid_t)) ||
        zmq_bind(*out, endpoint))
        return fail_zmq("listen");
    return RCHAN_OK;
}

rchan_status sockets_connect(struct sockets *sockets, void **out, const char *address,
                             const void *name, size_t name_size) {
    const struct network *network = &sockets->network;
    char endpoint[ENDPOINT_CAPACITY];
    snprintf(endpoint, sizeof endpoint, "%s%s%s", network->listen[0] ? "tcp://" : "ipc://@",
             address[0] == ':' ? network->master : "", address);
    if (make_socket(sockets, out, ZMQ_DEALER) || set_option(*out, ZMQ_IMMEDIATE, 1) ||
        (!network->listen[0] && set_option(*out, ZMQ_SNDBUF, LOCAL_BUFFER_BYTES)) ||
        (network->is_encrypted &&
         (zmq_setsockopt(*out, ZMQ_CURVE_PUBLICKEY, sockets->public_key, SECRET_BYTES) ||
          zmq_setsockopt(*out, ZMQ_CURVE_SERVERKEY, sockets->public_key, SECRET_BYTES))) ||
        zmq_setsockopt(*out, ZMQ_ROUTING_ID, name, name_size) || zmq_connect(*out, endpoint))
        return fail_zmq("connect to a peer");
    return RCHAN_OK;
}
