#include "runtime/core/departed.h"

struct range {
    int32_t first, last;
};

struct departed {
    struct range *ranges; /* in ascending order; no two are adjacent */
    size_t range_count;
    struct exit_record *records;
    size_t record_count;
    const char *guest_reason, *worker_reason; /* for a process that has no exit record */
    struct peer temporary;
};

/* Looking a process up. Both searches start from the end, because most questions are about
 * processes that went recently. */

/* Returns the index of the first range that ends at `id` or later. */
static size_t position(const struct departed *departed, int id) {
    size_t at = departed->range_count;
    while (at && departed->ranges[at - 1].last >= id)
        at--;
    return at;
}

static struct exit_record find_record(const struct departed *departed, int id) {
    for (size_t at = departed->record_count; at-- > 0;)
        if (departed->records[at].id == id)
            return departed->records[at];
    return (struct exit_record){.exit_reason = is_guest(id) ? departed->guest_reason
                                                            : departed->worker_reason};
}

struct peer *departed_find(struct core *core, int id) {
    struct departed *departed = core->departed;
    size_t at = departed ? position(departed, id) : 0;
    if (!departed || at == departed->range_count || departed->ranges[at].first > id)
        return NULL;
    struct exit_record record = find_record(departed, id);
    departed->temporary = (struct peer){.id = id,
                                        .state = PEER_GONE,
                                        .exit_reason = record.exit_reason,
                                        .has_left = record.has_left,
                                        .replacement = record.replacement};
    return &departed->temporary;
}

const struct exit_record *departed_records(struct core *core, size_t *count) {
    *count = core->departed ? core->departed->record_count : 0;
    return *count ? core->departed->records : NULL;
}

/* Adding processes. */

static struct departed *departed_new(void) {
    struct departed *departed = calloc(1, sizeof *departed);
    if (!departed)
        return NULL;
    departed->guest_reason = text_copy("the guest that it needs has gone");
    departed->worker_reason =
        text_format("the worker that it needs has gone, and only the last %d exit reasons are kept",
                    MAX_EXIT_RECORDS);
    return departed;
}

/* Makes room for this many more ranges and records. If it cannot, it halts the core and returns
 * NULL. */
static struct departed *make_room(struct core *core, size_t more_ranges, size_t more_records) {
    if (!core->departed)
        core->departed = departed_new();
    struct departed *departed = core->departed;
    struct range *ranges = NULL;
    struct exit_record *records = NULL;
    if (departed) {
        ranges =
            reallocarray(departed->ranges, departed->range_count + more_ranges + 1, sizeof *ranges);
        records = reallocarray(departed->records, departed->record_count + more_records + 1,
                               sizeof *records);
        departed->ranges = ranges ? ranges : departed->ranges;
        departed->records = records ? records : departed->records;
    }
    if (ranges && records)
        return departed;
    core_halt_without_memory(core);
    return NULL;
}

/* Adds an id, and merges it with the ranges on either side. There must be room for one more. */
static void add_id(struct departed *departed, int id) {
    struct range *range = departed->ranges + position(departed, id);
    struct range *end = departed->ranges + departed->range_count;
    struct range merged = {id, id};
    struct range *rest = range;
    if (rest < end && rest->first == id + 1)
        merged.last = rest++->last;
    if (range > departed->ranges && range[-1].last == id - 1)
        merged.first = (--range)->first;
    memmove(range + 1, rest, (end - rest) * sizeof *range);
    *range = merged;
    departed->range_count = range + 1 - departed->ranges + (end - rest);
}

/* Takes ownership of the record's exit reason. There must be room for one more record. */
static void add_record(struct departed *departed, struct exit_record record) {
    struct exit_record *records = departed->records;
    if (departed->record_count == MAX_EXIT_RECORDS) {
        rchan_release(records[0].exit_reason);
        memmove(records, records + 1, --departed->record_count * sizeof *records);
    }
    records[departed->record_count++] = record;
}

void departed_collect(struct core *core) {
    TABLE_EACH (struct peer, peer, &core->peers) {
        if (peer->state != PEER_GONE || peer->death_epoch > core->purged_epoch)
            continue;
        struct departed *departed = make_room(core, 1, 1);
        if (!departed)
            return;
        add_id(departed, peer->id);
        if (!is_guest(peer->id) || !peer->has_left) {
            rchan_retain(peer->exit_reason);
            add_record(departed, peer_exit_record(peer));
        }
        peer_free(core, peer);
    }
}

/* Telling a new member. The value is one flat list: the bytes of the ranges, and then the fields of
 * each record. */

enum { RECORD_FIELDS = 4 };

static void write_departed(struct writer *writer, const void *subject) {
    const struct departed *departed = subject;
    write_list_start(writer, 1 + departed->record_count * RECORD_FIELDS);
    msgpack_pack_bin_with_body(&writer->packer, departed->ranges,
                               departed->range_count * sizeof(struct range));
    for (size_t i = 0; i < departed->record_count; i++) {
        const struct exit_record *record = &departed->records[i];
        write_integer(writer, record->id);
        write_integer(writer, record->replacement);
        write_integer(writer, record->has_left);
        write_text(&writer->packer, record->exit_reason ? record->exit_reason : "");
    }
}

rchan_value *departed_pack(struct core *core) {
    rchan_value *packed = NULL;
    if (core->departed && value_build(&packed, write_departed, core->departed))
        core_halt_without_memory(core);
    return packed;
}

static bool read_record(struct cursor *cursor, struct exit_record *out) {
    int64_t id = 0;
    int64_t replacement = 0;
    int64_t has_left = 0;
    struct token reason;
    if (!cursor_next_integer(cursor, &id) || !cursor_next_integer(cursor, &replacement) ||
        !cursor_next_integer(cursor, &has_left) || !cursor_next(cursor, &reason) ||
        reason.kind != RCHAN_KIND_TEXT)
        return false;
    *out = (struct exit_record){(int)id, (int)replacement, has_left,
                                text_new(reason.bytes, reason.size)};
    return true;
}

void departed_unpack(struct core *core, const rchan_value *packed) {
    if (!packed || core->departed)
        return;
    struct cursor cursor = cursor_of(packed);
    struct token list;
    struct token ranges;
    if (!cursor_next(&cursor, &list) || !cursor_next(&cursor, &ranges) ||
        ranges.kind != RCHAN_KIND_BYTES)
        return;
    size_t range_count = ranges.size / sizeof(struct range);
    size_t record_count = list.children / RECORD_FIELDS;
    struct departed *departed = make_room(core, range_count, record_count);
    if (!departed)
        return;
    memcpy(departed->ranges, ranges.bytes, range_count * sizeof(struct range));
    departed->range_count = range_count;
    for (struct exit_record record; record_count-- && read_record(&cursor, &record);) {
        add_record(departed, record);
        members_expect_replacement(core, record.replacement);
    }
}

void departed_free(struct core *core) {
    struct departed *departed = core->departed;
    if (!departed)
        return;
    for (size_t i = 0; i < departed->record_count; i++)
        rchan_release(departed->records[i].exit_reason);
    rchan_release(departed->guest_reason);
    rchan_release(departed->worker_reason);
    free(departed->records);
    free(departed->ranges);
    free(departed);
}
