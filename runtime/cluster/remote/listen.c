#include "runtime/cluster/remote/listen.h"

#include "runtime/base/error.h"
#include "runtime/base/identity.h"
#include "runtime/cluster/remote/join_server.h"
#include "runtime/cluster/workers.h"
#include "runtime/core/members.h"
#include "runtime/driver/request.h"

#include <limits.h>

static struct cluster_file cluster_file;
static bool defaulted_to_loopback;       /* the first launch was local, and did not give --listen */
static const char *cluster_file_name;    /* as the user gave it; NULL until the file is written */
static char cluster_file_path[PATH_MAX]; /* absolute, in case the program changes directory */

/* Chooses the master's addresses, opens its link to other hosts, and fills in `cluster_file` but
 * for the port. */
static rchan_status listen_on_master(const struct launch_plan *plan) {
    const rchan_launch *options = &plan->options;
    defaulted_to_loopback = !options->listen && plan->launcher == &local_launcher;
    const char *default_choice = defaulted_to_loopback ? LOOPBACK_ADDRESS : "any";
    const char *choice = options->listen ? options->listen : default_choice;
    cluster_file = (struct cluster_file){.protocol = PROTOCOL_VERSION,
                                         .build = build_key(),
                                         .is_encrypted = !options->unencrypted,
                                         .failure_timeout_ms = driver_config()->failure_timeout_ms};
    memcpy(cluster_file.host, driver_endpoint()->info.host, sizeof cluster_file.host);
    memcpy(cluster_file.secret, driver_config()->credentials.secret, SECRET_BYTES);
    snprintf(cluster_file.listen, sizeof cluster_file.listen, "%s", choice);
    TRY(addresses_choose(&cluster_file.addresses, choice));
    struct network network = {.listen = EVERY_ADDRESS,
                              .is_on_master_host = true,
                              .is_encrypted = cluster_file.is_encrypted,
                              .first_port = plan->first_port,
                              .last_port = plan->last_port,
                              .failure_timeout_ms = cluster_file.failure_timeout_ms};
    memcpy(network.master, cluster_file.addresses.at[0], IP_CAPACITY);
    if (strcmp(choice, "any") != 0) {
        memcpy(network.listen, network.master, IP_CAPACITY);
        cluster_file.addresses.count = 1;
    }
    return driver_listen(&network);
}

/* Returns the id of a local worker that was spawned with no link to other hosts, or 0 if there is
 * none. If that worker is still starting, this waits a bounded time for it to join. */
static int next_worker_without_network(void) {
    int remaining_ms = DEFAULT_JOIN_TIMEOUT_MS;
    const struct worker *worker = NULL;
    struct core *core = driver_lock();
    do {
        worker = workers_first();
        while (worker && (!worker->pid || worker->has_network_link))
            worker = worker->next;
    } while (worker && peer_find(core, worker->id)->state == PEER_UNANNOUNCED &&
             workers_await_change(&remaining_ms));
    int id = worker ? worker->id : 0;
    core_unlock(core);
    return id;
}

/* Has a local worker open a link to other hosts, and records its new endpoint for processes that
 * join later. The present members are all on this host, so they need not be told. */
static rchan_status listen_on_worker(int id) {
    const struct network *own = &driver_config()->network;
    RCHAN_AUTO rchan_value *network = NULL;
    MESSAGE_AUTO struct message *reply = NULL;
    rchan_status status = rchan_bytes_new(&network, own, sizeof *own);
    if (!status)
        status = request_to_process(id, (struct message){MESSAGE_LISTEN, .value = network},
                                    DEFAULT_JOIN_TIMEOUT_MS, &reply);
    if (status && status != RCHAN_DIED)
        return rchan_fail_with(status, "worker %d cannot listen for other hosts: %s", id,
                               rchan_error());
    struct core *core = driver_lock();
    struct peer *peer = peer_find(core, id);
    if (reply && peer->endpoint) {
        rchan_release(peer->endpoint);
        peer->endpoint = retained(reply->value);
    }
    if (worker_find(id))
        worker_find(id)->has_network_link = true;
    core_unlock(core);
    return RCHAN_OK;
}

static rchan_status write_cluster_file_once(const char *name) {
    if (cluster_file_name && strcmp(name, cluster_file_name) != 0)
        return rchan_fail_with(RCHAN_INVALID, "this cluster has the file %s already",
                               cluster_file_name);
    if (cluster_file_name)
        return RCHAN_OK;
    TRY(cluster_file_write(&cluster_file, name));
    if (!realpath(name, cluster_file_path))
        snprintf(cluster_file_path, sizeof cluster_file_path, "%s", name);
    cluster_file_name = text_copy(name);
    return cluster_file_name ? RCHAN_OK : fail_memory();
}

rchan_status listen_start(const struct cluster_file **out, const struct launch_plan *plan) {
    if (!driver_config()->network.listen[0])
        TRY(listen_on_master(plan));
    if (defaulted_to_loopback && plan->launcher->start)
        return rchan_fail_with(RCHAN_INVALID, "the cluster file has opened this cluster to its own "
                                              "host only; give --listen (RCHAN_LISTEN) with it");
    for (int id = next_worker_without_network(); id; id = next_worker_without_network())
        TRY(listen_on_worker(id));
    TRY(join_server_start(&cluster_file.port, &plan->options));
    *out = &cluster_file;
    return plan->options.cluster ? write_cluster_file_once(plan->options.cluster) : RCHAN_OK;
}

void listen_stop(void) {
    if (cluster_file_name)
        cluster_file_remove(&cluster_file, cluster_file_path);
    join_server_stop();
}
