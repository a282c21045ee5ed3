/* Computes a tile's checksum and stats, and writes it to the output file; see digest.h. */
#include "loaders/load/digest.h"

#include "loaders/base/support.h"
#include "loaders/load/output.h"
#include "loaders/source/source.h"

#include <fcntl.h>
#include <zlib.h>

/* A region is processed in slices that stay in the CPU's cache from the checksum to the write. The
 * size is a multiple of the size of every real number. */
#define SLICE_BYTES (768 * KIB)

rchan_status digest_tile(struct digest *out, const struct load_spec *spec, struct region region) {
    return digest_elements(out, spec, region, &spec->source->element);
}

rchan_status digest_elements(struct digest *out, const struct load_spec *spec, struct region region,
                             const struct element *element) {
    struct device device = region.block->device;
    const char *data = region.block->data + region.in_block;
    bool has_sums = spec->stats && region.size && element_is_real(element);
    bool sums_on_gpu = has_sums && device.gpu && element->size <= sizeof(double);
    bool sums_on_host = has_sums && !sums_on_gpu;
    *out = (struct digest){.sums = sums_empty()};

    PRESERVE_CURRENT_GPU(device);
    FILE_AUTO struct file output = {-1, spec->out};
    FREE_AUTO char *copy = device.gpu ? malloc(SLICE_BYTES) : NULL;
    if (device.gpu && !copy)
        return fail_memory();
    TRY(device_select(device));
    bool writes_itself = spec->out[0] && rchan_process_is_local(rchan_owner(spec->writer));
    if (writes_itself) {
        output.descriptor = open(spec->out_alias, O_WRONLY | O_CLOEXEC);
        if (output.descriptor < 0)
            return fail_file(spec->out, "write it");
    }
    if (sums_on_gpu)
        TRY(device_check(device, "compute the stats",
                         device.gpu->add(&out->sums, data, region.size / element->size,
                                         element->kind, element->size)));
    if (!spec->checksum && !spec->out[0] && !sums_on_host)
        return RCHAN_OK;

    for (size_t at = 0; at < region.size; at += SLICE_BYTES) {
        size_t size = MIN(SLICE_BYTES, region.size - at);
        const char *slice = copy ? copy : data + at;
        if (copy)
            TRY(block_read(region.block, region.in_block + at, size, copy));
        if (spec->checksum)
            out->crc32 = crc32_z(out->crc32, (const Bytef *)slice, size);
        if (sums_on_host)
            sums_add(&out->sums, slice, size / element->size, element->kind, element->size);
        size_t offset = spec->out_offset + region.in_load + at;
        if (spec->out[0])
            TRY(writes_itself ? file_write(&output, slice, size, offset)
                              : output_writer_write(spec->writer, slice, size, offset));
    }
    return RCHAN_OK;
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
