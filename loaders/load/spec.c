#include "loaders/load/spec.h"

#include "loaders/base/support.h"
#include "loaders/io/settings.h"
#include "loaders/source/source.h"

rchan_status spec_pack(rchan_value **out, const struct job *draft) {
    const struct tiling *tiling = &draft->tiling;
    RCHAN_AUTO rchan_value *tiles = NULL;
    RCHAN_AUTO rchan_value *reading = NULL;
    RCHAN_AUTO rchan_value *io = NULL;
    RCHAN_AUTO rchan_value *nil = NULL;
    RCHAN_AUTO rchan_value *place = NULL;
    TRY(rchan_pack(&tiles, tiling->rows.first, tiling->rows.end, tiling->max_rows, tiling->tiles,
                   tiling->starts));
    TRY(settings_pack(&io, &draft->io));
    TRY(rchan_pack(&reading, draft->caller_reads, draft->readers, draft->reads_ahead,
                   draft->cache_budget, io));
    TRY(rchan_pack(&nil));
    TRY(draft->writer ? rchan_pack(&place, draft->out_offset, draft->writer) : rchan_pack(&place));
    return rchan_pack(out, tiles, reading, (int)draft->into, draft->gpus, draft->array_gpu,
                      draft->stats, draft->checksum, draft->function,
                      draft->args ? draft->args : nil, draft->out, draft->out_alias, place);
}

static void job_destroy(void *handle) {
    const struct job *job = handle;
    rchan_release(job->source);
    rchan_release(job->tiling.starts);
    rchan_release(job->function);
    rchan_release(job->args);
    rchan_release(job->out);
    rchan_release(job->out_alias);
    rchan_release(job->writer);
}

rchan_status spec_unpack(struct job **out, const rchan_value *packed, const rchan_source *source) {
    RCHAN_AUTO struct job *job = NULL;
    RCHAN_AUTO rchan_value *tiles = NULL;
    RCHAN_AUTO rchan_value *reading = NULL;
    RCHAN_AUTO rchan_value *io = NULL;
    RCHAN_AUTO rchan_value *place = NULL;
    int into = 0;
    TRY(rchan_handle_new((void **)&job, sizeof *job, job_destroy));
    struct tiling *tiling = &job->tiling;
    rchan_retain(source);
    job->source = source;
    TRY(rchan_unpack(packed, &tiles, &reading, &into, &job->gpus, &job->array_gpu, &job->stats,
                     &job->checksum, &job->function, &job->args, &job->out, &job->out_alias,
                     &place));
    job->into = into;
    TRY(rchan_unpack(tiles, &tiling->rows.first, &tiling->rows.end, &tiling->max_rows,
                     &tiling->tiles, &tiling->starts));
    TRY(rchan_unpack(reading, &job->caller_reads, &job->readers, &job->reads_ahead,
                     &job->cache_budget, &io));
    TRY(settings_unpack(&job->io, io));
    if (job->out[0])
        TRY(rchan_unpack(place, &job->out_offset, &job->writer));
    return hand_out(out, job);
}

struct span spec_tile_region(const struct job *job, size_t tile, const struct block *block) {
    size_t row_bytes = job->source->layout.row_bytes;
    rchan_range rows = tiling_rows_of(&job->tiling, tile);
    return (struct span){.tile = tile,
                         .size = rows_count(rows) * row_bytes,
                         .in_source = rows.first * row_bytes,
                         .in_load = (rows.first - job->tiling.rows.first) * row_bytes,
                         .block = block};
}
