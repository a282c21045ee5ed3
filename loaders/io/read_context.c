#include "loaders/io/read_context.h"

#include "loaders/base/support.h"

const char *rchan_io_path_name(rchan_io_path path) {
    static const char *const names[RCHAN_IO_PATHS] = {
        "posix_buffered", "posix_direct", "cufile_direct", "cufile_compat", "cufile_unknown"};
    return (unsigned)path < RCHAN_IO_PATHS ? names[path] : "unknown";
}

void counters_add(rchan_io_counters *whole, const rchan_io_counters *part) {
    for (int path = 0; path < RCHAN_IO_PATHS; path++) {
        whole->operations[path] += part->operations[path];
        whole->bytes[path] += part->bytes[path];
    }
}

void tally_move(struct tally *whole, struct tally *part) {
    counters_add(&whole->counters, &part->counters);
    if (!whole->fallback[0] && part->fallback[0])
        stpcpy(whole->fallback, part->fallback);
    *part = (struct tally){0};
}

rchan_status scratch_reserve(struct scratch *scratch, size_t size) {
    if (size <= scratch->size)
        return RCHAN_OK;
    free(scratch->data);
    size = roundup(size, DIRECT_ALIGNMENT);
    scratch->data = aligned_alloc(DIRECT_ALIGNMENT, size);
    scratch->size = scratch->data ? size : 0;
    return scratch->data ? RCHAN_OK : fail_allocation();
}

rchan_status lane_flush(struct lane *lane) {
    struct slot *slot = lane->slot;
    lane->slot = NULL;
    return slot ? staging_send(lane->staging, slot, lane->to, lane->gathered, lane->copies)
                : RCHAN_OK;
}

rchan_status lane_room(struct lane *lane, char *to, size_t size, char **room) {
    *room = to;
    if (!lane->site.gpu)
        return RCHAN_OK;
    bool follows_on = lane->slot && to == lane->to + lane->gathered;
    if (!follows_on || size > lane->slot_bytes - lane->gathered) {
        TRY(lane_flush(lane));
        lane->slot = staging_take(lane->staging);
        lane->to = to;
        lane->gathered = 0;
    }
    *room = lane->slot->buffer + lane->gathered;
    lane->gathered += size;
    return RCHAN_OK;
}

rchan_status lane_write(struct lane *lane, char *to, const char *from, size_t size) {
    for (size_t done = 0, part = 0; done < size; done += part) {
        char *room = NULL;
        part = MIN(size - done, lane_reach(lane));
        TRY(lane_room(lane, to + done, part, &room));
        memcpy(room, from + done, part);
    }
    return RCHAN_OK;
}

void lane_clear(struct lane *lane) {
    free(lane->blocks.data);
    free(lane->rows.data);
    *lane = (struct lane){0};
}
