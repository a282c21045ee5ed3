/* Listing and describing the members: rchan_workers, rchan_procs and rchan_process_describe. */
#include "runtime/driver/member_list.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/members.h"
#include "runtime/driver/request.h"

static int compare_ids(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static bool is_in_scope(const struct peer *peer, enum member_scope scope) {
    if (scope == MEMBERS_FOR_WORK)
        return peer_takes_work(peer);
    return peer->state == PEER_ALIVE && (peer->was_contacted || scope != MEMBERS_CONTACTED);
}

rchan_status member_list_get(struct member_list **out, enum member_scope scope) {
    struct core *core = NULL;
    TRY(driver_lock_running(&core));
    struct member_list *list =
        handle_new(HANDLE_PRIVATE, sizeof *list, table_count(&core->peers) * sizeof(int), NULL);
    TABLE_EACH (struct peer, peer, &core->peers)
        if (list && is_in_scope(peer, scope))
            list->ids[list->count++] = peer->id;
    core_unlock(core);
    if (!list)
        return fail_memory();
    qsort(list->ids, list->count, sizeof(int), compare_ids);
    *out = list;
    return RCHAN_OK;
}

/* A link keeps its order, so the reply to any request proves that all before it has been read. */
void member_list_sync(int timeout_ms) {
    PRESERVE_ERROR();
    RCHAN_AUTO struct member_list *list = NULL;
    int64_t deadline = deadline_after(timeout_ms);
    rchan_status status = member_list_get(&list, MEMBERS_CONTACTED);
    for (size_t i = 0; !status && i < list->count && deadline_remaining_ms(deadline); i++)
        request_to_process(list->ids[i], (struct message){.type = MESSAGE_SURVEY},
                           deadline_remaining_ms(deadline), NULL);
}

/* With no workers, or when rchan is not running, the result is the one id `fallback`. The master is
 * first in the list, so `skipped` is 1 to leave it out. */
static size_t list_processes(int *ids, size_t capacity, size_t skipped, int fallback) {
    PRESERVE_ERROR();
    RCHAN_AUTO struct member_list *list = NULL;
    bool has_workers = !member_list_get(&list, MEMBERS_FOR_WORK) && list->count > 1;
    const int *listed = has_workers ? list->ids + skipped : &fallback;
    size_t count = has_workers ? list->count - skipped : 1;
    for (size_t i = 0; ids && i < count && i < capacity; i++)
        ids[i] = listed[i];
    return count;
}

size_t rchan_workers(int *ids, size_t capacity) {
    return list_processes(ids, capacity, 1, members_default_worker(rchan_myid()));
}

size_t rchan_procs(int *ids, size_t capacity) { return list_processes(ids, capacity, 0, MASTER); }

int rchan_any_worker(void) {
    static atomic_size_t turn;
    int ids[MAX_WORKERS];
    size_t count = rchan_workers(ids, MAX_WORKERS);
    return ids[turn++ % (count < MAX_WORKERS ? count : MAX_WORKERS)];
}

rchan_status endpoint_pack(rchan_value **out, const struct endpoint *endpoint) {
    const rchan_process_info *info = &endpoint->info;
    return rchan_pack(out, info->pid, info->rank, info->node, info->host, endpoint->machine,
                      endpoint->address, endpoint->network_address);
}

rchan_status endpoint_unpack(struct endpoint *out, const rchan_value *value) {
    RCHAN_AUTO const char *host = NULL;
    RCHAN_AUTO const char *address = NULL;
    RCHAN_AUTO const char *network_address = NULL;
    TRY(rchan_unpack(value, &out->info.pid, &out->info.rank, &out->info.node, &host, &out->machine,
                     &address, &network_address));
    snprintf(out->info.host, sizeof out->info.host, "%s", host);
    snprintf(out->address, sizeof out->address, "%s", address);
    snprintf(out->network_address, sizeof out->network_address, "%s", network_address);
    return RCHAN_OK;
}

static rchan_status find_endpoint(struct endpoint *out, int id) {
    struct core *core = NULL;
    TRY(driver_lock_for(&core, id));
    RCHAN_AUTO rchan_value *packed = retained(peer_find(core, id)->endpoint);
    core_unlock(core);
    if (!packed)
        return rchan_fail_with(RCHAN_NOT_FOUND, "worker %d is a replacement, and has yet to join",
                               id);
    return endpoint_unpack(out, packed);
}

rchan_status rchan_process_describe(int id, rchan_process_info *out) {
    struct endpoint endpoint = {0};
    if (!out)
        return fail_null("out");
    TRY(find_endpoint(&endpoint, id));
    *out = endpoint.info;
    return RCHAN_OK;
}

bool rchan_process_is_local(int id) {
    struct endpoint endpoint = {0};
    PRESERVE_ERROR();
    return id == rchan_myid() ||
           (!find_endpoint(&endpoint, id) && endpoint.machine == driver_endpoint()->machine);
}
