/* The caller's memory in a load into one array; see destination.h. */
#include "loaders/load/destination.h"

#include "loaders/base/builder.h"
#include "loaders/base/support.h"
#include "loaders/io/read_context.h"
#include "loaders/source/order.h"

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

rchan_status destination_new(struct destination **out, const struct load_spec *spec,
                             struct device device, enum block_kind kind) {
    const rchan_source *source = spec->source;
    RCHAN_AUTO struct destination *destination = NULL;
    TRY(destination_empty(&destination, source->later_blocks + 1));
    for (size_t i = 0; i < destination->count; i++) {
        rchan_range rows = source->is_all_arrays ? source_block_rows(source, i) : spec->tiling.rows;
        TRY(block_new(&destination->blocks[i], device, rows_count(rows) * source->layout.row_bytes,
                      kind));
    }
    return retain_into(out, destination);
}

rchan_status destination_pack(rchan_value **out, const struct destination *destination) {
    struct builder list = {.is_list = true};
    for (size_t i = 0; !list.status && i < destination->count; i++) {
        RCHAN_AUTO rchan_value *block = NULL;
        list.status = block_pack(&block, destination->blocks[i]);
        BUILDER_ADD(&list, NULL, block);
    }
    return builder_finish(out, &list);
}

rchan_status destination_open(struct destination **out, struct device device,
                              const rchan_value *packed) {
    RCHAN_AUTO struct destination *destination = NULL;
    TRY(destination_empty(&destination, rchan_value_length(packed)));
    for (size_t i = 0; i < destination->count; i++) {
        RCHAN_AUTO rchan_value *block = NULL;
        TRY(rchan_value_at(packed, i, &block));
        TRY(block_open(&destination->blocks[i], device, block));
    }
    return retain_into(out, destination);
}

/* Fills in the region's block and offset. A byte offset can be passed as a row here, because only a
 * source of all arrays has several blocks, and its rows are bytes. */
static struct region locate_region(const struct destination *destination,
                                   const struct load_spec *spec, struct region region) {
    size_t block = source_block_of(spec->source, (int64_t)region.in_load);
    region.block = destination->blocks[block];
    region.in_block = region.in_load - source_block_rows(spec->source, block).first;
    return region;
}

struct region destination_tile(const struct destination *destination, const struct load_spec *spec,
                               size_t tile) {
    struct region region = spec_tile_region(spec, tile, NULL);
    if (!spec->source->column_count)
        return locate_region(destination, spec, region);
    region.spread_over = destination;
    return region;
}

struct region destination_bytes(const struct destination *destination, const struct load_spec *spec,
                                size_t in_load, size_t size) {
    return locate_region(destination, spec, (struct region){.size = size, .in_load = in_load});
}

struct region region_part(const struct region *tile, const struct load_spec *spec, size_t start,
                          size_t end) {
    struct region part = {
        tile->tile,  end - start,           tile->in_source + start, tile->in_load + start,
        tile->block, tile->in_block + start};
    if (!spec->source->column_count)
        return part;
    rchan_range bytes = order_bytes_at(spec->source, (int64_t)part.in_source);
    part.size = MIN(part.size, (size_t)rows_count(bytes));
    part.in_source = part.in_load = bytes.first;
    return tile->spread_over ? locate_region(tile->spread_over, spec, part) : part;
}

static rchan_status write_parts(struct read_context *context, const struct region *tile,
                                const struct load_spec *spec, const char *from) {
    for (size_t at = 0; at < tile->size;) {
        struct region part = region_part(tile, spec, at, tile->size);
        TRY(block_populate(part.block, part.in_block, part.size));
        TRY(context_write(context, part.block->data + part.in_block, from + at, part.size));
        at += part.size;
    }
    return RCHAN_OK;
}

rchan_status destination_write(const struct destination *destination, const struct load_spec *spec,
                               size_t tile, const char *from) {
    struct device device = destination->blocks[0]->device;
    struct region region = destination_tile(destination, spec, tile);
    RCHAN_AUTO struct staging *staging = NULL;
    struct copy_group copies = {0};
    PRESERVE_CURRENT_GPU(device);
    TRY(device_select(device));
    TRY(staging_get(&staging, device, &spec->io));
    struct read_context context = {device, staging, staging_slot_bytes(&spec->io), &copies};
    rchan_status status = write_parts(&context, &region, spec, from);
    rchan_status sent = context_flush(&context);
    rchan_status copied = staging_await(staging, &copies);
    return copied ? copied : sent ? sent : status;
}
