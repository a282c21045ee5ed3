#include "loaders/load/reader.h"

#include "loaders/base/parallel.h"
#include "loaders/base/support.h"
#include "loaders/source/source.h"

#define CHUNK_BYTES (4 * MIB)

/* Pinned buffers are no larger than this for the sake of column-major shards. */
#define WIDE_CHUNK_BYTES (32 * MIB)

struct lane {
    struct source_reader source;
    struct gpu_stage stages[2];
    int turn;
};

struct reader {
    const rchan_source *source;
    struct site site;
    size_t chunk_bytes;
    struct span span; /* being filled */
    int lane_count;
    struct lane lanes[];
};

static void reader_destroy(void *handle) {
    struct reader *reader = handle;
    for (struct lane *lane = reader->lanes; lane < reader->lanes + reader->lane_count; lane++) {
        source_reader_clear(&lane->source);
        for (int i = 0; reader->site.gpu && i < 2; i++)
            reader->site.gpu->stage_close(&lane->stages[i]);
    }
}

/* A chunk of a column-major shard takes a read for each column, so it had better be tall. */
static size_t choose_chunk_bytes(const struct job *job, struct site site) {
    size_t grain = MAX(source_grain(job->source), 1);
    size_t tile = job->tiling.tile_rows * job->source->layout.row_bytes;
    size_t most = !job->source->any_column_major ? CHUNK_BYTES
                  : site.gpu                     ? WIDE_CHUNK_BYTES
                                                 : SIZE_MAX;
    size_t share = MAX(divide_up(tile, job->threads), MIN(tile, MIB));
    return MAX(divide_up(MIN(share, most), grain), 1) * grain;
}

rchan_status reader_new(struct reader **out, const struct job *job, struct site site) {
    rchan_status status = rchan_handle_new(
        (void **)out, sizeof **out + job->threads * sizeof(struct lane), reader_destroy);
    if (!status)
        **out = (struct reader){job->source, site, choose_chunk_bytes(job, site),
                                .lane_count = job->threads};
    return status;
}

static rchan_status read_to_host(struct reader *reader, struct lane *lane, size_t offset,
                                 size_t size) {
    const struct span *span = &reader->span;
    rchan_segment *segment = span->block->segment;
    rchan_status status =
        segment ? rchan_segment_populate(segment, span->in_block + offset, size) : RCHAN_OK;
    return status ? status
                  : source_read(&lane->source, reader->source, span->in_source + offset, size,
                                span->block->data + span->in_block + offset);
}

static rchan_status await_copy(struct site site, struct gpu_stage *stage) {
    return site_check(site, "take the rows", stage->buffer ? site.gpu->stage_wait(stage) : NULL);
}

static rchan_status read_to_gpu(struct reader *reader, struct lane *lane, size_t offset,
                                size_t size) {
    const struct span *span = &reader->span;
    struct site site = reader->site;
    struct gpu_stage *stage = &lane->stages[lane->turn ^= 1];
    rchan_status status = site_enter(site);
    if (!status)
        status = stage->buffer ? await_copy(site, stage)
                               : site_check(site, "pin a buffer",
                                            site.gpu->stage_open(stage, reader->chunk_bytes));
    if (status || (status = source_read(&lane->source, reader->source, span->in_source + offset,
                                        size, stage->buffer)))
        return status;
    char *to = span->block->data + span->in_block + offset;
    return site_check(site, "take the rows", site.gpu->stage_upload(stage, to, size));
}

static rchan_status read_chunk(void *context, int lane, size_t chunk) {
    struct reader *reader = context;
    size_t offset = chunk * reader->chunk_bytes;
    size_t size = MIN(reader->chunk_bytes, reader->span.size - offset);
    return (reader->site.gpu ? read_to_gpu : read_to_host)(reader, &reader->lanes[lane], offset,
                                                           size);
}

rchan_status reader_fill(struct reader *reader, struct span span) {
    reader->span = span;
    rchan_status status = parallel_for(divide_up(span.size, reader->chunk_bytes),
                                       reader->lane_count, read_chunk, reader);
    for (int i = 0; reader->site.gpu && i < 2 * reader->lane_count; i++) {
        rchan_status copied = await_copy(reader->site, &reader->lanes[i / 2].stages[i % 2]);
        status = copied ? copied : status;
    }
    return status;
}
