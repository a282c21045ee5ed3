#include "loaders/load/digest.h"

#include "loaders/base/support.h"
#include "loaders/load/output_writer.h"
#include "loaders/source/source.h"

#include <fcntl.h>
#include <zlib.h>

/* A piece stays in the cache between its uses. It is a whole number of any numbers. */
#define PIECE_BYTES (768 * KIB)

rchan_status digest_tile(struct digest *out, const struct job *job, struct span span) {
    return digest_elements(out, job, span, &job->source->element);
}

rchan_status digest_elements(struct digest *out, const struct job *job, struct span span,
                             const struct element *element) {
    struct site site = span.block->site;
    const char *data = span.block->data + span.in_block;
    bool has_sums = job->stats && span.size && element_is_real(element);
    bool sums_on_gpu = has_sums && site.gpu && element->size <= sizeof(double);
    bool sums_on_host = has_sums && !sums_on_gpu;
    *out = (struct digest){.sums = sums_empty()};

    PRESERVE_CURRENT_GPU(site);
    FILE_AUTO struct file output = {-1, job->out};
    FREE_AUTO char *copy = site.gpu ? malloc(PIECE_BYTES) : NULL;
    rchan_status status = site.gpu && !copy ? fail_allocation() : device_select(site);
    bool writes_itself = job->out[0] && rchan_process_is_local(rchan_owner(job->writer));
    if (!status && writes_itself &&
        (output.descriptor = open(job->out_alias, O_WRONLY | O_CLOEXEC)) < 0)
        status = fail_file(job->out, "write it");
    if (!status && sums_on_gpu)
        status = device_check(site, "compute the stats",
                            site.gpu->add(&out->sums, data, span.size / element->size,
                                          element->kind, element->size));
    if (!job->checksum && !job->out[0] && !sums_on_host)
        return status;

    for (size_t at = 0; !status && at < span.size; at += PIECE_BYTES) {
        size_t size = MIN(PIECE_BYTES, span.size - at);
        const char *piece = copy ? copy : data + at;
        if (copy && (status = block_read(span.block, span.in_block + at, size, copy)))
            break;
        if (job->checksum)
            out->crc32 = crc32_z(out->crc32, (const Bytef *)piece, size);
        if (sums_on_host)
            sums_add(&out->sums, piece, size / element->size, element->kind, element->size);
        size_t offset = job->out_offset + span.in_load + at;
        if (job->out[0])
            status = writes_itself ? file_write(&output, piece, size, offset)
                                   : output_writer_write(job->writer, piece, size, offset);
    }
    return status;
}

rchan_status digest_pack(rchan_value **out, const struct digest *digest) {
    const struct sums *sums = &digest->sums;
    return rchan_pack(out, digest->crc32, sums->count, sums->nan, sums->sum, sums->min, sums->max);
}

rchan_status digest_unpack(struct digest *out, const rchan_value *packed) {
    struct sums *sums = &out->sums;
    return rchan_unpack(packed, &out->crc32, &sums->count, &sums->nan, &sums->sum, &sums->min,
                        &sums->max);
}

void digest_append(struct digest *whole, const struct digest *next, size_t size) {
    whole->crc32 = crc32_combine(whole->crc32, next->crc32, (z_off_t)size);
    sums_merge(&whole->sums, next->sums);
}

rchan_stats digest_stats(const struct digest *digest) {
    const struct sums *sums = &digest->sums;
    if (sums->count == sums->nan)
        return (rchan_stats){sums->count, sums->nan, 0, NAN, NAN, NAN};
    return (rchan_stats){sums->count, sums->nan, sums->sum,
                         sums->min,   sums->max, sums->sum / (double)(sums->count - sums->nan)};
}
