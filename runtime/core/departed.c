#include "runtime/core/departed.h"

#include "runtime/core/members.h"

struct departed {
    struct peer temporary;
    size_t count;
    struct range {
        int32_t first, last;
    } ranges[]; /* in ascending order; no two are adjacent */
};

/* Returns the index of the first range that ends at `id` or later. The search starts from the end,
 * because most questions are about recent guests. */
static size_t position(const struct departed *departed, int id) {
    size_t at = departed->count;
    while (at && departed->ranges[at - 1].last >= id)
        at--;
    return at;
}

struct peer *departed_find(struct core *core, int id) {
    struct departed *departed = core->departed;
    size_t at = departed ? position(departed, id) : 0;
    if (!departed || at == departed->count || departed->ranges[at].first > id)
        return NULL;
    departed->temporary =
        (struct peer){.id = id, .state = PEER_GONE, .exit_reason = departed->temporary.exit_reason};
    return &departed->temporary;
}

static bool make_room(struct core *core, size_t count) {
    struct departed *departed =
        realloc(core->departed, sizeof *departed + count * sizeof(struct range));
    if (departed && !core->departed)
        *departed =
            (struct departed){{.exit_reason = text_copy("the guest that it needs has gone")}};
    if (departed)
        core->departed = departed;
    else
        core_halt_without_memory(core);
    return departed;
}

/* Adds an id, and merges it with the ranges on either side. There must be room for one more. */
static void add(struct departed *departed, int id) {
    struct range *range = departed->ranges + position(departed, id);
    struct range *end = departed->ranges + departed->count;
    struct range merged = {id, id};
    struct range *rest = range;
    if (rest < end && rest->first == id + 1)
        merged.last = rest++->last;
    if (range > departed->ranges && range[-1].last == id - 1)
        merged.first = (--range)->first;
    memmove(range + 1, rest, (end - rest) * sizeof *range);
    *range = merged;
    departed->count = range + 1 - departed->ranges + (end - rest);
}

void departed_collect(struct core *core) {
    TABLE_EACH (struct peer, peer, &core->peers) {
        if (!is_guest(peer->id) || peer->state != PEER_GONE ||
            peer->death_epoch > core->purged_epoch)
            continue;
        if (!make_room(core, core->departed ? core->departed->count + 1 : 1))
            return;
        add(core->departed, peer->id);
        peer_free(core, peer);
    }
}

rchan_value *departed_pack(struct core *core) {
    const struct departed *departed = core->departed;
    rchan_value *packed = NULL;
    if (departed &&
        rchan_bytes_new(&packed, departed->ranges, departed->count * sizeof(struct range)))
        core_halt_without_memory(core);
    return packed;
}

void departed_unpack(struct core *core, const rchan_value *packed) {
    size_t count =
        rchan_value_bytes(packed) ? rchan_value_length(packed) / sizeof(struct range) : 0;
    if (!count || !make_room(core, count))
        return;
    memcpy(core->departed->ranges, rchan_value_bytes(packed), count * sizeof(struct range));
    core->departed->count = count;
}

void departed_free(struct core *core) {
    if (core->departed)
        rchan_release(core->departed->temporary.exit_reason);
    free(core->departed);
}
