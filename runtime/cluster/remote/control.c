#include "runtime/cluster/remote/control.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/identity.h"
#include "runtime/links/descriptors.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/random.h>

/* The descriptors that must be free to open the connection. ZeroMQ aborts if it cannot get those
 * that its threads need. */
enum { OPENING_DESCRIPTORS = 10 };

/* Finds which of the master's addresses this host can reach, and chooses where processes on this
 * host will listen. That is on the interface or subnet that the user named. If the user named none,
 * or one address of the master's, it is on the interface that leads to the master. */
static rchan_status find_master(struct network *network, const struct cluster_file *file) {
    struct addresses chosen;
    if (addresses_probe(&file->addresses, file->port, FIRST_CONTACT_MS, network->master,
                        network->listen))
        return rchan_fail_with(RCHAN_NOT_FOUND,
                               "cannot reach the master on %s at %s; it has ended, or its --listen "
                               "or --ports do not suit this network",
                               file->host, rchan_error());
    network->is_on_master_host = address_is_own(network->master);
    network->is_encrypted = file->is_encrypted;
    network->failure_timeout_ms = file->failure_timeout_ms;
    if (!strcmp(file->listen, "any") || address_is_valid(file->listen))
        return RCHAN_OK;
    TRY(addresses_choose(&chosen, file->listen));
    memcpy(network->listen, chosen.at[0], IP_CAPACITY);
    return RCHAN_OK;
}

rchan_status control_open(struct control *control) {
    const struct cluster_file *file = &control->cluster_file;
    struct agent_name name = {{PROTOCOL_VERSION, INT32_MAX}};
    char address[ADDRESS_CAPACITY];
    memcpy(name.credentials.secret, file->secret, SECRET_BYTES);
    snprintf(address, sizeof address, ":%d", file->port);
    if (!descriptor_make_room(OPENING_DESCRIPTORS))
        return fail_descriptors();
    control->report = calloc(1, REPORT_SIZE(MAX_WORKERS));
    control->desired = calloc(1, DESIRED_SIZE(0));
    control->wake_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!control->report || !control->desired || control->wake_event < 0 ||
        getrandom(name.random, sizeof name.random, 0) < 0)
        return rchan_fail("cannot join: %s", strerror(errno));
    *control->report = (struct agent_report){machine_key(), "", file->command_id, file->workers};
    host_name(control->report->host, sizeof control->report->host);
    control->report_is_due = true;
    TRY(find_master(&control->network, file));
    TRY(sockets_open(&control->sockets, &control->network, file->secret));
    return sockets_connect(&control->sockets, &control->socket, address, &name, sizeof name);
}

void control_close(struct control *control) {
    socket_close(control->socket);
    sockets_close(&control->sockets);
    descriptor_close(control->wake_event);
    free(control->report);
    free(control->desired);
    *control = (struct control){0};
}

bool control_wait(struct control *control, int other, int timeout_ms) {
    zmq_pollitem_t sources[] = {
        {control->socket, .events = ZMQ_POLLIN | (control->report_is_due ? ZMQ_POLLOUT : 0)},
        {.fd = control->wake_event, ZMQ_POLLIN},
        {.fd = other, ZMQ_POLLIN}};
    zmq_poll(sources, other < 0 ? 2 : 3, timeout_ms);
    control->report_is_due |= !eventfd_read(control->wake_event, &(eventfd_t){0});
    return sources[2].revents;
}

/* Two zero bytes follow the copy, so that a packed list in it always ends. */
static rchan_status copy_desired_state(struct control *control, zmq_msg_t *message) {
    size_t size = zmq_msg_size(message);
    struct desired_state *desired = calloc(1, MAX(size, DESIRED_SIZE(0)) + 2);
    if (!desired)
        return fail_memory();
    free(control->desired);
    control->desired = memcpy(desired, zmq_msg_data(message), size);
    if (desired->count < 0 || size != DESIRED_SIZE(desired->count) + desired->variables_size)
        return rchan_fail("the master could not be understood");
    return RCHAN_OK;
}

rchan_status control_receive(struct control *control, bool *has_arrived) {
    zmq_msg_t message;
    zmq_msg_init(&message);
    *has_arrived = socket_receive(control->socket, &message, 1);
    rchan_status status = *has_arrived ? copy_desired_state(control, &message) : RCHAN_OK;
    zmq_msg_close(&message);
    if (status || !*has_arrived)
        return status;
    struct desired_state *desired = control->desired;
    /* Each config came with the master's own addresses, which must be changed to this host's. */
    for (int i = 0; i < desired->count; i++) {
        struct network *network = &desired->workers[i].config.process.network;
        memcpy(network->master, control->network.master, IP_CAPACITY);
        network->is_on_master_host = control->network.is_on_master_host;
        if (!network->is_on_master_host)
            memcpy(network->listen, control->network.listen, IP_CAPACITY);
    }
    control->report->has_joined = control->report_is_due = true;
    return RCHAN_OK;
}

void control_send_report(struct control *control) {
    size_t size = REPORT_SIZE(control->report->count);
    control->report_is_due = !socket_send_bytes(control->socket, control->report, size, false);
}

rchan_status control_tick(struct control *control, int limit_ms) {
    const struct cluster_file *file = &control->cluster_file;
    bool has_joined = control->report->has_joined;
    /* An encrypted connection proves that the master is the right one, however slow it is. */
    bool is_connected = (has_joined || file->is_encrypted) && socket_has_room(control->socket);
    if (!limit_ms)
        limit_ms =
            has_joined && file->failure_timeout_ms ? file->failure_timeout_ms : FIRST_CONTACT_MS;
    control->report_is_due |= !has_joined;
    control->disconnected_ms = is_connected ? 0 : control->disconnected_ms + CONTROL_TICK_MS;
    if (control->disconnected_ms <= limit_ms)
        return RCHAN_OK;
    if (has_joined)
        return rchan_fail("the master on %s has ended or is cut off", file->host);
    return rchan_fail("what listens at %s:%d does not answer to this cluster's secret; the master "
                      "is stopped or has no descriptor left (ulimit -n), or that is another",
                      control->network.master, file->port);
}
