#include "runtime/driver/member_list.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/members.h"
#include "runtime/driver/request.h"
#include "runtime/driver/driver.h"

static int compare_ids(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static bool is_in_scope(const struct peer *peer, enum member_scope scope) {
    if (scope == MEMBERS_FOR_WORK && is_guest(peer->id))
        return false;
    if (peer->state == PEER_UNANNOUNCED)
        return peer->is_replacement && scope == MEMBERS_FOR_WORK;
    return peer->state == PEER_ALIVE && (peer->was_contacted || scope != MEMBERS_CONTACTED);
}

rchan_status member_list_get(struct member_list **out, enum member_scope scope) {
    rchan_status status = process_lock();
    if (status)
        return status;
    const struct table *peers = &process.core.peers;
    struct member_list *member_list =
        handle_new(HANDLE_PRIVATE, sizeof *member_list, table_count(peers) * sizeof(int), NULL);
    TABLE_EACH (struct peer, peer, peers)
        if (member_list && is_in_scope(peer, scope))
            member_list->ids[member_list->count++] = peer->id;
    core_unlock(&process.core);
    if (!member_list)
        return fail_memory();
    qsort(member_list->ids, member_list->count, sizeof(int), compare_ids);
    *out = member_list;
    return RCHAN_OK;
}

void member_list_sync(int timeout_ms) {
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO struct member_list *member_list = NULL;
    int64_t deadline = deadline_after(timeout_ms);
    rchan_status status = member_list_get(&member_list, MEMBERS_CONTACTED);
    for (size_t i = 0; !status && i < member_list->count && deadline_remaining_ms(deadline); i++)
        request_to_process(member_list->ids[i], (struct message){.type = MESSAGE_SURVEY},
                    deadline_remaining_ms(deadline), NULL);
    error_restore(&saved, RCHAN_OK);
}

static size_t list_processes(int *ids, size_t capacity, bool with_master) {
    int alone = with_master ? MASTER : members_stand_in(&process.core);
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO struct member_list *member_list = NULL;
    bool any = !member_list_get(&member_list, MEMBERS_FOR_WORK) && member_list->count > 1;
    error_restore(&saved, RCHAN_OK);
    const int *listed = any ? member_list->ids + !with_master : &alone;
    size_t count = any ? member_list->count - !with_master : 1;
    for (size_t i = 0; ids && i < count && i < capacity; i++)
        ids[i] = listed[i];
    return count;
}

size_t rchan_workers(int *ids, size_t capacity) { return list_processes(ids, capacity, false); }

size_t rchan_procs(int *ids, size_t capacity) { return list_processes(ids, capacity, true); }

int rchan_any_worker(void) {
    static atomic_size_t turn;
    int ids[MAX_WORKERS];
    size_t count = rchan_workers(ids, MAX_WORKERS);
    return ids[turn++ % (count < MAX_WORKERS ? count : MAX_WORKERS)];
}

static rchan_status find_card(struct card *out, int id) {
    rchan_status status = process_lock_for(id);
    if (status)
        return status;
    RCHAN_AUTO rchan_value *packed = handle_share(peer_find(&process.core, id)->card);
    core_unlock(&process.core);
    if (!packed)
        return rchan_fail_with(RCHAN_NOT_FOUND, "worker %d is a replacement, and has yet to join",
                               id);
    return card_unpack(out, packed);
}

rchan_status rchan_process_describe(int id, rchan_process_info *out) {
    struct card card = {0};
    rchan_status status = out ? find_card(&card, id) : fail_null("out");
    if (!status)
        *out = card.info;
    return status;
}

bool rchan_process_is_local(int id) {
    struct saved_error saved;
    struct card card = {0};
    error_save(&saved);
    bool is_local =
        id == rchan_myid() || (!find_card(&card, id) && card.machine == process.card.machine);
    error_restore(&saved, RCHAN_OK);
    return is_local;
}

rchan_status roster_unpack(const rchan_value *list, int *ids, size_t capacity, size_t *count) {
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < rchan_value_length(list) && i < capacity; i++)
        status = rchan_value_at(list, i, &ids[i]);
    if (!status)
        *count = rchan_value_length(list);
    return status;
}
