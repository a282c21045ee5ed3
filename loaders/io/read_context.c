#include "loaders/io/read_context.h"

#include "loaders/base/support.h"

const char *rchan_io_path_name(rchan_io_path path) {
    static const char *const names[RCHAN_IO_PATHS] = {
        "posix_buffered", "posix_direct", "cufile_direct", "cufile_compat", "cufile_unknown"};
    return (unsigned)path < RCHAN_IO_PATHS ? names[path] : "unknown";
}

void io_counters_add(rchan_io_counters *whole, const rchan_io_counters *part) {
    for (int path = 0; path < RCHAN_IO_PATHS; path++) {
        whole->operations[path] += part->operations[path];
        whole->bytes[path] += part->bytes[path];
    }
}

void read_counters_move(struct read_counters *whole, struct read_counters *part) {
    io_counters_add(&whole->counters, &part->counters);
    if (!whole->fallback[0] && part->fallback[0])
        stpcpy(whole->fallback, part->fallback);
    *part = (struct read_counters){0};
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

rchan_status context_flush(struct read_context *read_context) {
    struct slot *slot = read_context->slot;
    read_context->slot = NULL;
    return slot ? staging_send(read_context->staging, slot, read_context->to, read_context->gathered, read_context->copies)
                : RCHAN_OK;
}

rchan_status context_reserve(struct read_context *read_context, char *to, size_t size, char **room) {
    *room = to;
    if (!read_context->site.gpu)
        return RCHAN_OK;
    bool follows_on = read_context->slot && to == read_context->to + read_context->gathered;
    if (!follows_on || size > read_context->slot_bytes - read_context->gathered) {
        TRY(context_flush(read_context));
        read_context->slot = staging_take(read_context->staging);
        read_context->to = to;
        read_context->gathered = 0;
    }
    *room = read_context->slot->buffer + read_context->gathered;
    read_context->gathered += size;
    return RCHAN_OK;
}

rchan_status context_write(struct read_context *read_context, char *to, const char *from, size_t size) {
    for (size_t done = 0, part = 0; done < size; done += part) {
        char *room = NULL;
        part = MIN(size - done, context_max_reserve(read_context));
        TRY(context_reserve(read_context, to + done, part, &room));
        memcpy(room, from + done, part);
    }
    return RCHAN_OK;
}

void context_clear(struct read_context *read_context) {
    free(read_context->blocks.data);
    free(read_context->rows.data);
    *read_context = (struct read_context){0};
}
