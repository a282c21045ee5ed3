#include "runtime/cluster/remote/control.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/identity.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/random.h>

/* Processes here listen on the interface that the user chose, or else on that which leads to the
 * master. */
static rchan_status find_master(struct network *network, const struct invitation *invitation) {
    struct addresses chosen;
    if (addresses_probe(&invitation->addresses, invitation->port, FIRST_CONTACT_MS, network->master,
                        network->listen))
        return rchan_fail_with(RCHAN_NOT_FOUND,
                               "cannot reach the master on %s at %s; it has ended, or its --listen "
                               "or --ports do not suit this network",
                               invitation->host, rchan_error());
    network->is_on_master_host = address_is_own(network->master);
    network->is_encrypted = invitation->is_encrypted;
    network->failure_timeout_ms = invitation->failure_timeout_ms;
    if (!strcmp(invitation->listen, "any") || address_is_valid(invitation->listen))
        return RCHAN_OK;
    rchan_status status = addresses_choose(&chosen, invitation->listen);
    memcpy(network->listen, chosen.at[0], IP_CAPACITY);
    return status;
}

rchan_status line_open(struct line *line) {
    const struct invitation *invitation = &line->invitation;
    struct agent_name name = {{PROTOCOL_VERSION, INT32_MAX}};
    char address[ADDRESS_CAPACITY];
    memcpy(name.credentials.secret, invitation->secret, SECRET_BYTES);
    snprintf(address, sizeof address, ":%d", invitation->port);
    line->report = calloc(1, REPORT_SIZE(MAX_WORKERS));
    line->orders = malloc(DESIRED_SIZE(MAX_WORKERS));
    line->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!line->report || !line->orders || line->wake < 0 ||
        getrandom(name.random, sizeof name.random, 0) < 0)
        return rchan_fail("cannot join: %s", strerror(errno));
    *line->report = (struct report){machine_key(), "", invitation->ticket, invitation->workers};
    host_name(line->report->host, sizeof line->report->host);
    line->report_is_due = true;
    rchan_status status = find_master(&line->network, invitation);
    if (status || (status = sockets_open(&line->sockets, &line->network, invitation->secret)))
        return status;
    return sockets_connect(&line->sockets, &line->socket, address, &name, sizeof name);
}

void control_close(struct line *line) {
    socket_close(line->socket);
    sockets_close(&line->sockets);
    descriptor_close(line->wake);
    free(line->report);
    free(line->orders);
    *line = (struct line){0};
}

bool line_wait(struct line *line, int other, int timeout_ms) {
    zmq_pollitem_t sources[] = {
        {line->socket, .events = ZMQ_POLLIN | (line->report_is_due ? ZMQ_POLLOUT : 0)},
        {.fd = line->wake, ZMQ_POLLIN},
        {.fd = other, ZMQ_POLLIN}};
    zmq_poll(sources, other < 0 ? 2 : 3, timeout_ms);
    line->report_is_due |= !eventfd_read(line->wake, &(eventfd_t){0});
    return sources[2].revents;
}

rchan_status control_receive(struct line *line, bool *has_come) {
    struct orders *orders = line->orders;
    zmq_msg_t message;
    zmq_msg_init(&message);
    *has_come = socket_receive(line->socket, &message, 1);
    size_t size = MIN(zmq_msg_size(&message), DESIRED_SIZE(MAX_WORKERS));
    memcpy(orders, zmq_msg_data(&message), size);
    zmq_msg_close(&message);
    if (!*has_come)
        return RCHAN_OK;
    if (size < DESIRED_SIZE(0) || orders->count < 0 || size != DESIRED_SIZE(orders->count))
        return rchan_fail("the master could not be understood");
    for (struct order *order = orders->at; order < orders->at + orders->count; order++) {
        struct network *its = &order->briefing.role.network;
        memcpy(its->master, line->network.master, IP_CAPACITY);
        if (!(its->is_on_master_host = line->network.is_on_master_host))
            memcpy(its->listen, line->network.listen, IP_CAPACITY);
    }
    line->report->has_joined = line->report_is_due = true;
    return RCHAN_OK;
}

void line_send_report(struct line *line) {
    line->report_is_due =
        !socket_send_bytes(line->socket, line->report, REPORT_SIZE(line->report->count), false);
}

rchan_status line_tick(struct line *line, int patience_ms) {
    const struct invitation *invitation = &line->invitation;
    bool has_joined = line->report->has_joined;
    int timeout_ms = invitation->failure_timeout_ms;
    int usual_ms = has_joined && timeout_ms ? timeout_ms : FIRST_CONTACT_MS;
    line->report_is_due |= !has_joined;
    line->cut_ms = has_joined && socket_has_room(line->socket) ? 0 : line->cut_ms + CONTROL_TICK_MS;
    if (line->cut_ms <= (patience_ms ? patience_ms : usual_ms))
        return RCHAN_OK;
    if (has_joined)
        return rchan_fail("the master on %s has ended or is cut off", invitation->host);
    return rchan_fail("what listens at %s:%d does not answer to this cluster's secret; the master "
                      "is stopped, or that is another",
                      line->network.master, invitation->port);
}
