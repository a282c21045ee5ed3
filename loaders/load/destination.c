#include "loaders/load/destination.h"

#include "loaders/base/builder.h"
#include "loaders/base/support.h"
#include "loaders/io/read_context.h"
#include "loaders/source/source.h"

static void destination_destroy(void *handle) {
    const struct destination *destination = handle;
    for (size_t i = 0; i < destination->count; i++)
        rchan_release(destination->blocks[i]);
}

static rchan_status destination_empty(struct destination **out, size_t count) {
    TRY(rchan_handle_new((void **)out, sizeof **out + count * sizeof(struct block *),
                         destination_destroy));
    (*out)->count = count;
    return RCHAN_OK;
}

rchan_status destination_new(struct destination **out, const struct job *job, struct site site,
                             enum block_kind kind) {
    const rchan_source *source = job->source;
    RCHAN_AUTO struct destination *destination = NULL;
    TRY(destination_empty(&destination, source->later_blocks + 1));
    for (size_t i = 0; i < destination->count; i++) {
        rchan_range rows = source->is_all_arrays ? source_block_rows(source, i) : job->tiling.rows;
        TRY(block_new(&destination->blocks[i], site, rows_count(rows) * source->layout.row_bytes,
                      kind));
    }
    return hand_out(out, destination);
}

rchan_status destination_pack(rchan_value **out, const struct destination *destination) {
    struct record list = {.is_list = true};
    for (size_t i = 0; !list.status && i < destination->count; i++) {
        RCHAN_AUTO rchan_value *block = NULL;
        list.status = block_pack(&block, destination->blocks[i]);
        BUILDER_ADD(&list, NULL, block);
    }
    return builder_finish(out, &list);
}

rchan_status destination_open(struct destination **out, struct site site,
                              const rchan_value *packed) {
    RCHAN_AUTO struct destination *destination = NULL;
    TRY(destination_empty(&destination, rchan_value_length(packed)));
    for (size_t i = 0; i < destination->count; i++) {
        RCHAN_AUTO rchan_value *block = NULL;
        TRY(rchan_value_at(packed, i, &block));
        TRY(block_open(&destination->blocks[i], site, block));
    }
    return hand_out(out, destination);
}

/* A source has several blocks only if its rows are bytes and all of them are loaded. */
static struct span place(const struct destination *destination, const struct job *job,
                         struct span span) {
    size_t block = source_block_of(job->source, (int64_t)span.in_load);
    span.block = destination->blocks[block];
    span.in_block = span.in_load - source_block_rows(job->source, block).first;
    return span;
}

struct span destination_tile(const struct destination *destination, const struct job *job,
                             size_t tile) {
    return place(destination, job, spec_tile_region(job, tile, NULL));
}

struct span destination_bytes(const struct destination *destination, const struct job *job,
                              size_t in_load, size_t size) {
    return place(destination, job, (struct span){.size = size, .in_load = in_load});
}

rchan_status destination_write(struct span span, const char *from,
                               const rchan_io_options *settings) {
    struct site site = span.block->site;
    RCHAN_AUTO struct staging *staging = NULL;
    struct copies copies = {0};
    PRESERVE_CURRENT_GPU(site);
    TRY(device_select(site));
    TRY(staging_get(&staging, site, settings));
    TRY(block_populate(span.block, span.in_block, span.size));
    struct read_context read_context = {site, staging, staging_slot_bytes(settings), &copies};
    rchan_status status = context_write(&read_context, span.block->data + span.in_block, from, span.size);
    rchan_status sent = context_flush(&read_context);
    rchan_status copied = staging_await(staging, &copies);
    return copied ? copied : sent ? sent : status;
}
