#include "runtime/process/roster.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/members.h"
#include "runtime/process/ask.h"
#include "runtime/process/process.h"

static int compare_ids(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

rchan_status roster_take(struct roster **out, bool spoken_to) {
    rchan_status status = process_lock();
    if (status)
        return status;
    const struct table *peers = &process.core.peers;
    struct roster *roster =
        handle_new(HANDLE_PRIVATE, sizeof *roster, table_count(peers) * sizeof(int), NULL);
    TABLE_EACH (struct peer, peer, peers)
        if (roster && peer->state == PEER_ALIVE && (peer->spoken_to || !spoken_to))
            roster->ids[roster->count++] = peer->id;
    core_unlock(&process.core);
    if (!roster)
        return fail_memory();
    qsort(roster->ids, roster->count, sizeof(int), compare_ids);
    *out = roster;
    return RCHAN_OK;
}

void roster_flush(int timeout_ms) {
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO struct roster *roster = NULL;
    int64_t deadline = deadline_after(timeout_ms);
    rchan_status status = roster_take(&roster, true);
    for (size_t i = 0; !status && i < roster->count && deadline_remaining_ms(deadline); i++)
        ask_process(roster->ids[i], (struct message){.type = MESSAGE_SURVEY},
                    deadline_remaining_ms(deadline), NULL);
    error_restore(&saved, RCHAN_OK);
}

size_t rchan_workers(int *ids, size_t capacity) {
    static const int master = MASTER;
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO struct roster *roster = NULL;
    bool any = !roster_take(&roster, false) && roster->count > 1;
    error_restore(&saved, RCHAN_OK);
    const int *workers = any ? roster->ids + 1 : &master;
    size_t count = any ? roster->count - 1 : 1;
    for (size_t i = 0; ids && i < count && i < capacity; i++)
        ids[i] = workers[i];
    return count;
}

rchan_status rchan_process_describe(int id, rchan_process_info *out) {
    rchan_status status = out ? process_lock_for(id) : fail_null("out");
    if (status)
        return status;
    RCHAN_AUTO rchan_value *packed = handle_share(peer_find(&process.core, id)->card);
    core_unlock(&process.core);
    struct card card;
    if (!(status = card_unpack(&card, packed)))
        *out = card.info;
    return status;
}
