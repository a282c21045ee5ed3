/* rchan_write_shards, which writes .npy shards of random numbers for tests and benchmarks. Each
 * number depends only on the seed and on its index in the whole array.
 *
 * The folder gets a manifest, which lists the shards so that a later write never replaces or
 * deletes a file that rchan did not write. The manifest is the text file .rchan-write. Its first
 * line is "rchan-write 1", where 1 is the version of the format. Each further line has a shard's
 * name, size and modification time in nanoseconds. The line "end" is added once every shard has
 * been written. */
#include "loaders/source/write.h"

#include "common/folders.h"
#include "loaders/base/file.h"
#include "loaders/base/support.h"
#include "loaders/formats/npy.h"
#include "loaders/source/discover.h"
#include "loaders/source/names.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SHARD_NAME "shard_%04d.npy"

struct manifest {
    char *path;
    struct file file;
    size_t size;
};

#define MANIFEST_AUTO __attribute__((cleanup(manifest_close)))

#define MANIFEST_NAME ".rchan-write"
#define FIRST_LINE "rchan-write 1\n"
#define LAST_LINE "end\n"

static bool has_shard_name(const char *path) {
    int end = 0;
    sscanf(basename(path), "shard_%*[0-9].npy%n", &end);
    return end && !basename(path)[end];
}

/* Returns the manifest's line for a file, which the caller frees, or NULL on failure. */
static char *line_of(const struct file *shard) {
    struct stamp stamp;
    if (file_stamp(shard, &stamp))
        return NULL;
    return string_format("%s %" PRId64 " %" PRId64 "\n", basename(shard->path), stamp.size,
                         stamp.modified_ns);
}

/* Gives the manifest's text, which is empty if there is no manifest. The caller frees it. */
static rchan_status read_list(char **out, const char *path) {
    FILE_AUTO struct file file = {-1, path};
    struct stamp stamp = {0};
    if (!access(path, F_OK)) {
        TRY(file_open(&file, path, O_RDONLY | O_NOFOLLOW));
        TRY(file_stamp(&file, &stamp));
    }
    *out = calloc(stamp.size + 1, 1);
    if (!*out)
        return fail_memory();
    TRY(file_read(&file, *out, stamp.size, 0));
    if (stamp.size && strncmp(*out, FIRST_LINE, strlen(FIRST_LINE)) != 0)
        return rchan_fail_with(
            RCHAN_INVALID, "%s was not written by this version of rchan; write to another folder",
            path);
    return RCHAN_OK;
}

/* Fails unless the manifest lists this file with its present size and time. Files are checked in
 * the manifest's order, so `*rest` lets each search start where the previous one ended. */
static rchan_status check_listed(const char *path, const char **rest) {
    FILE_AUTO struct file file = {-1, path};
    FREE_AUTO char *line = file_open(&file, path, O_RDONLY | O_NOFOLLOW) ? NULL : line_of(&file);
    *rest = line ? strstr(*rest, line) : NULL;
    if (*rest)
        return RCHAN_OK;
    return rchan_fail_with(
        RCHAN_INVALID,
        "%s is in the way, and is not as rchan wrote it; remove it, or write to another folder",
        path);
}

static rchan_status append(struct manifest *manifest, const char *line) {
    manifest->size += strlen(line);
    return file_write(&manifest->file, line, strlen(line), manifest->size - strlen(line));
}

static rchan_status check_disk(const char *folder, const struct string_list *old, size_t bytes) {
    struct statvfs disk;
    struct stat info;
    if (statvfs(folder, &disk) || !disk.f_blocks)
        return RCHAN_OK;
    size_t available = disk.f_bavail * disk.f_frsize;
    for (size_t i = 0; i < old->count; i++)
        available += stat(old->at[i], &info) ? 0 : info.st_size;
    if (bytes <= available)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_IO,
                           "%s: the shards need %.3g GB, but its disk has room for only %.3g GB",
                           folder, gigabytes(bytes), gigabytes(available));
}

/* Deletes the listed shards and starts an empty manifest. It fails, and changes nothing, if any
 * other file has a shard's name or if the disk would not have room for `bytes`. Call manifest_close
 * even if this fails. */
static rchan_status manifest_restart(struct manifest *manifest, const char *folder, size_t bytes) {
    STRING_LIST_AUTO struct string_list old = {0};
    FREE_AUTO char *list = NULL;
    *manifest = (struct manifest){.path = string_format("%s/" MANIFEST_NAME, folder)};
    if (!manifest->path)
        return fail_memory();
    TRY(paths_add_folder(&old, folder, has_shard_name));
    TRY(read_list(&list, manifest->path));
    names_sort(old.at, old.count);
    const char *rest = list;
    for (size_t i = 0; i < old.count; i++)
        TRY(check_listed(old.at[i], &rest));
    TRY(check_disk(folder, &old, bytes));
    for (size_t i = 0; i < old.count; i++)
        if (unlink(old.at[i]))
            return fail_file(old.at[i], "replace it");
    TRY(file_open(&manifest->file, manifest->path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW));
    return append(manifest, FIRST_LINE);
}

/* Lists a shard. Call it before the shard is published, so that no shard ever exists unlisted. */
static rchan_status manifest_add(struct manifest *manifest, const struct file *shard) {
    FREE_AUTO char *line = line_of(shard);
    return line ? append(manifest, line) : fail_memory();
}

static rchan_status manifest_finish(struct manifest *manifest) {
    return append(manifest, LAST_LINE);
}

/* A manifest that cannot be read, or is of another version, is ignored. */
rchan_status manifest_check_whole(const char *folder) {
    FREE_AUTO char *path = string_format("%s/" MANIFEST_NAME, folder);
    struct saved_error saved;
    error_save(&saved);
    FREE_AUTO char *list = NULL;
    if (!path || read_list(&list, path) || !strstr(list, "\nshard_") ||
        strstr(list, "\n" LAST_LINE))
        return error_restore(&saved, RCHAN_OK);
    return rchan_fail_with(
        RCHAN_IO,
        "%s: rchan write did not finish there; run it again, or remove %s to load what there is",
        folder, path);
}

static void manifest_close(struct manifest *manifest) {
    if (manifest->file.path)
        file_close(&manifest->file);
    free(manifest->path);
}

enum { DEFAULT_SHARDS = 4, MAX_SHARDS = 1000000, SLICE_BYTES = 1 << 20 };

struct generator {
    rchan_dtype type;
    int shards, ndim;
    int64_t shape[RCHAN_MAX_NDIM];
    size_t row_bytes;
    uint64_t seed;
};

/* Returns output number `index` of the SplitMix64 generator. */
static uint64_t random_at(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static double fraction(uint64_t bits) { return (double)(bits >> 11) * 0x1p-53; }

/* Returns the bits of the float16 whose value is `parts` / 1024. */
static uint16_t half_of(unsigned parts) {
    if (!parts)
        return 0;
    int top = 31 - __builtin_clz(parts);
    return (top + 5) << 10 | (parts << (10 - top) & 0x3ff);
}

/* Stores one random number. A float lies in [0, 1), and an integer anywhere in its type's range. */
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

/* The shards are uneven on purpose: each boundary is moved at random by up to 0.4 of a shard. */
static int64_t first_row_of(const struct generator *generator, int shard) {
    if (shard == 0 || shard == generator->shards)
        return shard ? generator->shape[0] : 0;
    double position = shard + 0.8 * (fraction(random_at(~generator->seed, shard)) - 0.5);
    return (int64_t)(position / generator->shards * (double)generator->shape[0] + 0.5);
}

static rchan_status write_rows(const struct generator *generator, const struct file *file,
                               size_t offset, size_t start, size_t size) {
    FREE_AUTO char *slice = malloc(SLICE_BYTES);
    if (!slice)
        return fail_memory();
    for (size_t done = 0; done < size; done += SLICE_BYTES) {
        size_t part = MIN(size - done, SLICE_BYTES);
        fill(generator, start + done, part, slice);
        TRY(file_write(file, slice, part, offset + done));
    }
    return RCHAN_OK;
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
    TEMP_FILE_AUTO struct temp_file temp = {0};
    size_t offset = 0;
    TRY(path ? npy_header_new(&header, &offset, descr, generator->ndim, shape) : fail_memory());
    TRY(temp_file_open(&temp, path, offset + size));
    TRY(file_write(&temp.file, header, offset, 0));
    TRY(write_rows(generator, &temp.file, offset, first_row * generator->row_bytes, size));
    TRY(manifest_add(manifest, &temp.file));
    return temp_file_publish(&temp);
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
    for (int axis = 0; axis < options->ndim; axis++) {
        if (options->shape[axis] < 0)
            return rchan_fail_with(RCHAN_INVALID, "axis %d of the shape is negative", axis);
        generator->shape[axis] = options->shape[axis];
    }
    TRY(rchan_dtype_parse(&generator->type, options->dtype ? options->dtype : "float32"));
    if (!strchr("biufc", generator->type.kind) || swap_run_of(&generator->type).width > 8)
        return rchan_fail_with(RCHAN_INVALID,
                               "cannot make random %s; choose bool, an integer, or a float or "
                               "complex of up to double precision",
                               generator->type.name);
    return measure_row(&generator->row_bytes, generator->type.size, generator->ndim,
                       generator->shape);
}

static rchan_status make_folders(const char *folder) {
    FREE_AUTO char *path = string_format("%s/", folder);
    if (!path)
        return fail_memory();
    return folders_make(path) ? RCHAN_OK : fail_file(path, "make the folder");
}

/* Deletes the shards after a failed write, because the cause may be a full disk. */
static void remove_written(const char *folder) {
    PRESERVE_ERROR();
    MANIFEST_AUTO struct manifest manifest = {0};
    manifest_restart(&manifest, folder, 0);
}

rchan_status rchan_write_shards(const char *folder, const rchan_write_options *options) {
    if (!folder || !*folder)
        return rchan_fail_with(RCHAN_INVALID, "the folder's name is empty");
    struct generator generator;
    MANIFEST_AUTO struct manifest manifest = {0};
    TRY(read_options(&generator, options ? options : &(rchan_write_options){0}));
    TRY(make_folders(folder));
    TRY(manifest_restart(&manifest, folder, generator.shape[0] * generator.row_bytes));
    rchan_status status = RCHAN_OK;
    for (int shard = 0; !status && shard < generator.shards; shard++)
        status = write_shard(&generator, folder, shard, &manifest);
    if (!status)
        status = manifest_finish(&manifest);
    if (status)
        remove_written(folder);
    return status;
}
