/* One thread's buffers and counters for reading; see read_context.h. */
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
    io_counters_add(&whole->by_path, &part->by_path);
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
    return scratch->data ? RCHAN_OK : fail_memory();
}

rchan_status context_flush(struct read_context *context) {
    struct slot *slot = context->slot;
    context->slot = NULL;
    return slot ? staging_send(context->staging, slot, context->to, context->gathered,
                               context->copies)
                : RCHAN_OK;
}

rchan_status context_reserve(struct read_context *context, char *to, size_t size, char **buffer) {
    *buffer = to;
    if (!context->device.gpu)
        return RCHAN_OK;
    bool follows_on = context->slot && to == context->to + context->gathered;
    if (!follows_on || size > context->slot_bytes - context->gathered) {
        TRY(context_flush(context));
        context->slot = staging_take(context->staging);
        context->to = to;
        context->gathered = 0;
    }
    *buffer = context->slot->buffer + context->gathered;
    context->gathered += size;
    return RCHAN_OK;
}

rchan_status context_write(struct read_context *context, char *to, const char *from, size_t size) {
    for (size_t done = 0, part = 0; done < size; done += part) {
        char *buffer = NULL;
        part = MIN(size - done, context_max_reserve(context));
        TRY(context_reserve(context, to + done, part, &buffer));
        memcpy(buffer, from + done, part);
    }
    return RCHAN_OK;
}

void context_clear(struct read_context *context) {
    free(context->blocks.data);
    free(context->rows.data);
    *context = (struct read_context){0};
}
