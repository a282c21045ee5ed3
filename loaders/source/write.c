/* Writing seeded shards. Each number is a function of the seed and of its place in the array. */
#include "loaders/base/support.h"
#include "loaders/formats/npy.h"
#include "loaders/source/manifest.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

enum { DEFAULT_SHARDS = 4, MAX_SHARDS = 1000000, PIECE_BYTES = 1 << 20 };

struct generator {
    rchan_dtype type;
    int shards, ndim;
    int64_t shape[RCHAN_MAX_NDIM];
    size_t row_bytes;
    uint64_t seed;
};

/* SplitMix64. */
static uint64_t random_at(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static double fraction(uint64_t bits) { return (double)(bits >> 11) * 0x1p-53; }

/* The float16 for so many 1024ths. */
static uint16_t half_of(unsigned parts) {
    if (!parts)
        return 0;
    int top = 31 - __builtin_clz(parts);
    return (top + 5) << 10 | (parts << (10 - top) & 0x3ff);
}

/* Floats lie in [0, 1), and integers anywhere in their range. */
static void put_number(char *to, char kind, size_t width, uint64_t bits) {
    if (kind == 'b')
        *to = (char)(bits & 1);
    else if (kind == 'i' || kind == 'u')
        memcpy(to, &bits, width);
    else if (width == 2)
        memcpy(to, &(uint16_t){half_of(bits >> 54)}, 2);
    else if (width == 4)
        memcpy(to, &(float){(float)(bits >> 40) * 0x1p-24F}, 4);
    else
        memcpy(to, &(double){fraction(bits)}, 8);
}

static void fill(const struct generator *generator, size_t start, size_t size, char *to) {
    struct swap_run run = swap_run_of(&generator->type);
    size_t first = start / run.width;
    for (size_t i = 0; i < size / run.width; i++)
        put_number(to + i * run.width, generator->type.kind, run.width,
                   random_at(generator->seed, first + i));
    struct element element = {
        .size = generator->type.size, .swaps = &run, .swap_count = run.count > 0};
    element_swap(&element, to, size / element.size);
}

/* Each boundary strays from its even place by up to 0.4 of a shard. */
static int64_t first_row_of(const struct generator *generator, int shard) {
    if (shard == 0 || shard == generator->shards)
        return shard ? generator->shape[0] : 0;
    double place = shard + 0.8 * (fraction(random_at(~generator->seed, shard)) - 0.5);
    return (int64_t)(place / generator->shards * (double)generator->shape[0] + 0.5);
}

static rchan_status write_rows(const struct generator *generator, const struct file *file, size_t offset,
                               size_t start, size_t size) {
    FREE_AUTO char *piece = malloc(PIECE_BYTES);
    rchan_status status = piece ? RCHAN_OK : fail_allocation();
    for (size_t done = 0; !status && done < size; done += PIECE_BYTES) {
        size_t part = MIN(size - done, PIECE_BYTES);
        fill(generator, start + done, part, piece);
        status = file_write(file, piece, part, offset + done);
    }
    return status;
}

static rchan_status write_shard(const struct generator *generator, const char *folder, int shard,
                                struct manifest *manifest) {
    int64_t first_row = first_row_of(generator, shard);
    int64_t shape[RCHAN_MAX_NDIM];
    memcpy(shape, generator->shape, sizeof shape);
    shape[0] = first_row_of(generator, shard + 1) - first_row;
    size_t size = shape[0] * generator->row_bytes;
    char descr[sizeof generator->type.type_string + 2];
    snprintf(descr, sizeof descr, "'%s'", generator->type.type_string);

    FREE_AUTO char *path = string_format("%s/" SHARD_NAME, folder, shard);
    FREE_AUTO char *header = NULL;
    TEMP_FILE_AUTO struct draft draft = {0};
    size_t offset = 0;
    rchan_status status =
        path ? npy_header_new(&header, &offset, descr, generator->ndim, shape) : fail_allocation();
    if (status || (status = temp_file_open(&draft, path, offset + size)) ||
        (status = file_write(&draft.file, header, offset, 0)) ||
        (status = write_rows(generator, &draft.file, offset, first_row * generator->row_bytes, size)) ||
        (status = manifest_add(manifest, &draft.file)))
        return status;
    return temp_file_publish(&draft);
}

static rchan_status read_options(struct generator *generator, const rchan_write_options *options) {
    *generator = (struct generator){.shards = options->shards ? options->shards : DEFAULT_SHARDS,
                              .ndim = options->ndim ? options->ndim : 2,
                              .shape = {4000000, 8},
                              .seed = options->seed};
    if (generator->shards < 0 || generator->shards > MAX_SHARDS)
        return rchan_fail_with(RCHAN_INVALID, "the number of shards must be from 1 to %d",
                               MAX_SHARDS);
    if (options->ndim < 0 || options->ndim > RCHAN_MAX_NDIM || (options->ndim && !options->shape))
        return rchan_fail_with(RCHAN_INVALID, "the shape must have 1 to %d axes", RCHAN_MAX_NDIM);
    for (int axis = 0; axis < options->ndim; axis++)
        if ((generator->shape[axis] = options->shape[axis]) < 0)
            return rchan_fail_with(RCHAN_INVALID, "axis %d of the shape is negative", axis);
    rchan_status status =
        rchan_dtype_parse(&generator->type, options->dtype ? options->dtype : "float32");
    if (status)
        return status;
    if (!strchr("biufc", generator->type.kind) || swap_run_of(&generator->type).width > 8)
        return rchan_fail_with(RCHAN_INVALID,
                               "cannot make random %s; choose bool, an integer, or a float or "
                               "complex of up to double precision",
                               generator->type.name);
    return measure_row(&generator->row_bytes, generator->type.size, generator->ndim, generator->shape);
}

static rchan_status make_folders(const char *folder) {
    FREE_AUTO char *path = string_format("%s/", folder);
    if (!path)
        return fail_allocation();
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0777) && errno != EEXIST)
            return fail_file(path, "make the folder");
    }
    return RCHAN_OK;
}

/* A failure may be a full disk, so it leaves no shard. */
static void remove_written(const char *folder) {
    FREE_AUTO char *error = strdup(rchan_error());
    MANIFEST_AUTO struct manifest manifest = {0};
    manifest_restart(&manifest, folder, 0);
    restore_error(RCHAN_OK, error);
}

rchan_status rchan_write_shards(const char *folder, const rchan_write_options *options) {
    if (!folder || !*folder)
        return rchan_fail_with(RCHAN_INVALID, "the folder's name is empty");
    struct generator generator;
    MANIFEST_AUTO struct manifest manifest = {0};
    rchan_status status = read_options(&generator, options ? options : &(rchan_write_options){0});
    if (status || (status = make_folders(folder)) ||
        (status = manifest_restart(&manifest, folder, generator.shape[0] * generator.row_bytes)))
        return status;
    for (int shard = 0; !status && shard < generator.shards; shard++)
        status = write_shard(&generator, folder, shard, &manifest);
    if (status || (status = manifest_finish(&manifest)))
        remove_written(folder);
    return status;
}
