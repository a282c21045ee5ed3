#include "runtime/cluster/remote/doors.h"

#include "runtime/base/error.h"
#include "runtime/core/members.h"
#include "runtime/cluster/launchers/engines.h"
#include "runtime/base/identity.h"
#include "runtime/driver/request.h"
#include "runtime/cluster/remote/join_server.h"
#include "runtime/cluster/welcome.h"

#define LOOPBACK "127.0.0.1"

static struct invitation invitation; /* with a port once they are open */
static bool is_for_this_host;        /* and not by the user's choice */
static const char *cluster_name;
static char cluster_path[PATH_MAX];

const struct invitation *doors_invitation(void) { return &invitation; }

static rchan_status listen_here(const struct launch_plan *plan) {
    const rchan_launch *options = &plan->options;
    is_for_this_host = !options->listen && plan->launcher == &local_launcher;
    const char *choice = options->listen ? options->listen : is_for_this_host ? LOOPBACK : "any";
    invitation = (struct invitation){.protocol = PROTOCOL_VERSION,
                                     .build = build_key(),
                                     .is_encrypted = !options->unencrypted,
                                     .failure_timeout_ms = process.core.failure_timeout_ms};
    memcpy(invitation.host, process.card.info.host, sizeof invitation.host);
    memcpy(invitation.secret, process.credentials.secret, SECRET_BYTES);
    snprintf(invitation.listen, sizeof invitation.listen, "%s", choice);
    rchan_status status = addresses_choose(&invitation.addresses, choice);
    if (status)
        return status;
    struct network network = {.listen = EVERY_ADDRESS,
                              .is_on_master_host = true,
                              .is_encrypted = invitation.is_encrypted,
                              .first_port = plan->first_port,
                              .last_port = plan->last_port,
                              .failure_timeout_ms = invitation.failure_timeout_ms};
    memcpy(network.master, invitation.addresses.at[0], IP_CAPACITY);
    if (strcmp(choice, "any") != 0) {
        memcpy(network.listen, network.master, IP_CAPACITY);
        invitation.addresses.count = 1;
    }
    return process_listen(&network);
}

/* One that has been spawned and does not listen, once it has joined; or 0. */
static int next_deaf_worker(void) {
    int patience_ms = USUAL_WELCOME_MS;
    const struct worker *worker = NULL;
    core_lock(&process.core);
    do {
        for (worker = workers; worker && (!worker->pid || worker->listens);)
            worker = worker->next;
    } while (worker && peer_find(&process.core, worker->id)->state == PEER_UNANNOUNCED &&
             await_change(&patience_ms));
    int id = worker ? worker->id : 0;
    core_unlock(&process.core);
    return id;
}

/* Those who join later are given its new card. The others are all on its host, and need none. */
static rchan_status have_listen(int id) {
    RCHAN_AUTO rchan_value *network = NULL;
    MESSAGE_AUTO struct message *reply = NULL;
    rchan_status status = rchan_bytes_new(&network, &process.network, sizeof process.network);
    if (!status)
        status = request_to_process(id, (struct message){MESSAGE_LISTEN, .value = network},
                             USUAL_WELCOME_MS, &reply);
    if (status && status != RCHAN_DIED)
        return rchan_fail_with(status, "worker %d cannot listen for other hosts: %s", id,
                               rchan_error());
    core_lock(&process.core);
    struct peer *peer = peer_find(&process.core, id);
    if (reply && peer->card) {
        rchan_release(peer->card);
        peer->card = handle_share(reply->value);
    }
    if (worker_find(id))
        worker_find(id)->listens = true;
    core_unlock(&process.core);
    return RCHAN_OK;
}

static rchan_status publish(const char *name) {
    if (cluster_name && strcmp(name, cluster_name) != 0)
        return rchan_fail_with(RCHAN_INVALID, "this cluster has the file %s already", cluster_name);
    if (cluster_name)
        return RCHAN_OK;
    rchan_status status = cluster_file_write(&invitation, name);
    if (status)
        return status;
    if (!realpath(name, cluster_path))
        snprintf(cluster_path, sizeof cluster_path, "%s", name);
    return (cluster_name = text_copy(name)) ? RCHAN_OK : fail_memory();
}

rchan_status doors_open(const struct launch_plan *plan) {
    const rchan_launch *options = &plan->options;
    struct worker newcomer = {.threads = options->threads, options->pin, .is_remote = true};
    rchan_status status = process.links.network ? RCHAN_OK : listen_here(plan);
    if (!status && is_for_this_host && plan->launcher->start)
        return rchan_fail_with(RCHAN_INVALID, "the cluster file has opened this cluster to its own "
                                              "host only; give --listen (RCHAN_LISTEN) with it");
    for (int id = 0; !status && (id = next_deaf_worker());)
        status = have_listen(id);
    if (!status && !invitation.port)
        status = reception_open(&invitation.port, &newcomer);
    return status || !options->cluster ? status : publish(options->cluster);
}

void doors_close(void) {
    if (cluster_name)
        cluster_file_remove(&invitation, cluster_path);
    join_server_close();
}
