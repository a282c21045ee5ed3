/* Packs and unpacks a load's spec; see spec.h. The fields are positional, so the two functions must
 * list them in the same order. */
#include "loaders/load/spec.h"

#include "loaders/base/support.h"
#include "loaders/io/settings.h"
#include "loaders/source/source.h"

rchan_status spec_pack(rchan_value **out, const struct load_spec *fields) {
    const struct tiling *tiling = &fields->tiling;
    RCHAN_AUTO rchan_value *tiles = NULL;
    RCHAN_AUTO rchan_value *reading = NULL;
    RCHAN_AUTO rchan_value *io = NULL;
    RCHAN_AUTO rchan_value *nil = NULL;
    RCHAN_AUTO rchan_value *output = NULL;
    TRY(rchan_pack(&tiles, tiling->rows.first, tiling->rows.end, tiling->max_rows, tiling->tiles,
                   tiling->starts));
    TRY(settings_pack(&io, &fields->io));
    TRY(rchan_pack(&reading, fields->caller_reads, fields->readers, fields->reads_ahead,
                   fields->cache_budget, io));
    TRY(rchan_pack(&nil));
    TRY(fields->writer ? rchan_pack(&output, fields->out_offset, fields->writer)
                       : rchan_pack(&output));
    return rchan_pack(out, tiles, reading, (int)fields->into, fields->gpus, fields->array_gpu,
                      fields->stats, fields->checksum, fields->function,
                      fields->args ? fields->args : nil, fields->out, fields->out_alias, output);
}

static void spec_destroy(void *handle) {
    const struct load_spec *spec = handle;
    rchan_release(spec->source);
    rchan_release(spec->tiling.starts);
    rchan_release(spec->function);
    rchan_release(spec->args);
    rchan_release(spec->out);
    rchan_release(spec->out_alias);
    rchan_release(spec->writer);
}

rchan_status spec_unpack(struct load_spec **out, const rchan_value *packed,
                         const rchan_source *source) {
    RCHAN_AUTO struct load_spec *spec = NULL;
    RCHAN_AUTO rchan_value *tiles = NULL;
    RCHAN_AUTO rchan_value *reading = NULL;
    RCHAN_AUTO rchan_value *io = NULL;
    RCHAN_AUTO rchan_value *output = NULL;
    int into = 0;
    TRY(rchan_handle_new((void **)&spec, sizeof *spec, spec_destroy));
    struct tiling *tiling = &spec->tiling;
    rchan_retain(source);
    spec->source = source;
    TRY(rchan_unpack(packed, &tiles, &reading, &into, &spec->gpus, &spec->array_gpu, &spec->stats,
                     &spec->checksum, &spec->function, &spec->args, &spec->out, &spec->out_alias,
                     &output));
    spec->into = into;
    TRY(rchan_unpack(tiles, &tiling->rows.first, &tiling->rows.end, &tiling->max_rows,
                     &tiling->tiles, &tiling->starts));
    TRY(rchan_unpack(reading, &spec->caller_reads, &spec->readers, &spec->reads_ahead,
                     &spec->cache_budget, &io));
    TRY(settings_unpack(&spec->io, io));
    if (spec->out[0])
        TRY(rchan_unpack(output, &spec->out_offset, &spec->writer));
    return retain_into(out, spec);
}

struct region spec_tile_region(const struct load_spec *spec, size_t tile,
                               const struct block *block) {
    size_t row_bytes = spec->source->layout.row_bytes;
    rchan_range rows = tiling_rows_of(&spec->tiling, tile);
    return (struct region){.tile = tile,
                           .size = rows_count(rows) * row_bytes,
                           .in_source = rows.first * row_bytes,
                           .in_load = (rows.first - spec->tiling.rows.first) * row_bytes,
                           .block = block};
}
