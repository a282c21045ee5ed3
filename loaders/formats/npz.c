/* The .npz format, which is a zip archive of .npy files. An uncompressed member is described as
 * plain bytes at an offset. A deflated member can be inflated only from its start, so it is a
 * single chunk, and each read continues where the previous one ended. */
#include "loaders/base/support.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/fortran_order.h"
#include "loaders/formats/npy.h"

#include <sys/mman.h>
#include <unzip.h>

enum { SLICE_BYTES = 64 << 10, MAX_CALL_BYTES = 1 << 30, ENCRYPTED = 1 };

struct member {
    char *name; /* without the suffix .npy */
    unz64_file_pos position;
};

struct archive {
    unzFile zip;
    struct member *members; /* sorted by name */
    size_t count;
    bool is_zarr;

    /* These belong to the member that was described last. */
    char *header;
    struct stored_array array;
    size_t size, position; /* in inflated bytes; the member is closed once they are equal */
    struct file inflated;  /* a member in Fortran order, inflated into a memory file */
};

static rchan_status fail_damaged(void) {
    return rchan_fail_with(RCHAN_IO, "the archive is damaged or truncated");
}

static bool recognise(const rchan_shard_file *file) {
    return !memcmp(file->start, "PK\3\4", 4) || !memcmp(file->start, "PK\5\6", 4);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct member *)a)->name, ((const struct member *)b)->name);
}

static int by_name_and_position(const void *a, const void *b) {
    const struct member *first = a;
    const struct member *second = b;
    int order = by_name(a, b);
    return order ? order : first->position.num_of_file < second->position.num_of_file ? -1 : 1;
}

/* Sorts the members by name. If several have the same name, only the last is kept, as in NumPy. */
static void sort_members(struct archive *archive) {
    struct member *members = archive->members;
    size_t kept = 0;
    qsort(members, archive->count, sizeof *members, by_name_and_position);
    for (size_t i = 0; i < archive->count; i++)
        if (i + 1 < archive->count && !by_name(&members[i], &members[i + 1]))
            free(members[i].name);
        else
            members[kept++] = members[i];
    archive->count = kept;
}

static rchan_status add_member(struct archive *archive) {
    char name[SLICE_BYTES]; /* the longest name that zip allows */
    struct member member;
    if (unzGetCurrentFileInfo64(archive->zip, NULL, name, sizeof name, NULL, 0, NULL, 0) ||
        unzGetFilePos64(archive->zip, &member.position))
        return fail_damaged();
    archive->is_zarr |= in_word_list(basename(name), ZARR_METADATA);
    if (strcmp(path_suffix(name), ".npy") != 0 || !strncmp(name, "__MACOSX/", 9))
        return RCHAN_OK;
    TRY(grow(&archive->members, archive->count, sizeof member));
    member.name = strndup(name, strlen(name) - strlen(".npy"));
    if (!member.name)
        return fail_memory();
    archive->members[archive->count++] = member;
    return RCHAN_OK;
}

static rchan_status open_file(rchan_shard_file *file) {
    struct archive *archive = file->state = calloc(1, sizeof *archive);
    if (!archive)
        return fail_memory();
    archive->inflated = (struct file){-1, file->path};
    archive->zip = unzOpen64(file->path);
    if (!archive->zip)
        return rchan_fail_with(
            RCHAN_IO, "this is not a whole .npz archive: it is empty, damaged or truncated");
    unz_global_info64 whole = {0};
    unzGetGlobalInfo64(archive->zip, &whole);
    /* The loop's last status is ignored, because minizip reports an error at the end of an archive
     * of exactly 65,535 entries. Damage is detected by counting the entries instead. */
    size_t entries = 0;
    for (int step = unzGoToFirstFile(archive->zip); step == UNZ_OK;
         step = unzGoToNextFile(archive->zip), entries++)
        TRY(add_member(archive));
    if (entries < whole.number_entry)
        return fail_damaged();
    if (!archive->count && archive->is_zarr)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "this zip archive is " ZARR_STORE);
    if (!archive->count)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "this zip archive has no .npy in it; if it is a "
                                                  "PyTorch checkpoint, save it as safetensors");
    sort_members(archive);
    return RCHAN_OK;
}

static void close_file(rchan_shard_file *file) {
    struct archive *archive = file->state;
    if (!archive)
        return;
    unzClose(archive->zip);
    while (archive->count)
        free(archive->members[--archive->count].name);
    free(archive->members);
    free(archive->header);
    stored_clear(&archive->array);
    file_close(&archive->inflated);
    free(archive);
}

static rchan_status list(rchan_shard_file *file, rchan_name_taker *take, void *names) {
    const struct archive *archive = file->state;
    for (size_t i = 0; i < archive->count; i++)
        TRY(take(archive->members[i].name, names));
    return RCHAN_OK;
}

/* Inflates the member's next `size` bytes. A read that reaches the end closes the member, which
 * verifies its checksum. */
static rchan_status inflate_next(struct archive *archive, char *to, size_t size) {
    for (size_t done = 0; done < size;) {
        int moved = unzReadCurrentFile(archive->zip, to + done, MIN(size - done, MAX_CALL_BYTES));
        if (moved <= 0)
            return fail_damaged();
        done += moved;
        archive->position += moved;
    }
    if (size && archive->position == archive->size && unzCloseCurrentFile(archive->zip))
        return rchan_fail_with(RCHAN_IO, "it is damaged: its checksum is wrong");
    return RCHAN_OK;
}

static rchan_status rewind_member(struct archive *archive) {
    archive->position = 0;
    return unzOpenCurrentFile(archive->zip) ? fail_damaged() : RCHAN_OK;
}

/* Reads inflated bytes at any offset. Going backwards restarts the member from its beginning. */
static rchan_status read_member(void *state, void *to, size_t size, size_t offset) {
    struct archive *archive = state;
    char skipped[SLICE_BYTES];
    if (offset < archive->position)
        TRY(rewind_member(archive));
    while (archive->position < offset)
        TRY(inflate_next(archive, skipped, MIN(offset - archive->position, sizeof skipped)));
    return inflate_next(archive, to, size);
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    struct archive *archive = file->state;
    const struct member *member = bsearch(&(struct member){(char *)name}, archive->members,
                                          archive->count, sizeof *member, by_name);
    unz_file_info64 info;
    if (!member)
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no such array");
    if (unzGoToFilePos64(archive->zip, &member->position) ||
        unzGetCurrentFileInfo64(archive->zip, &info, NULL, 0, NULL, 0, NULL, 0))
        return fail_damaged();
    if (info.flag & ENCRYPTED || (info.compression_method && info.compression_method != Z_DEFLATED))
        return rchan_fail_with(RCHAN_UNSUPPORTED, "it is encrypted, or compressed in a way that "
                                                  "np.savez_compressed does not use; unzip it");
    archive->size = info.uncompressed_size;
    stored_clear(&archive->array);
    file_close(&archive->inflated);
    TRY(rewind_member(archive));
    size_t start = unzGetCurrentFileZStreamPos64(archive->zip);
    TRY(npy_parse(&archive->array.description, &archive->header, archive->size, read_member,
                  archive));
    TRY(stored_validate(&archive->array, archive->size));
    *out = archive->array.description;
    out->offset += start;
    out->encoded = info.compression_method;
    out->chunk_rows = out->shape[0];
    return RCHAN_OK;
}

size_t npz_trailing_bytes(const rchan_shard_file *file) {
    const struct archive *archive = file->state;
    return archive->size - stored_end(&archive->array);
}

/* In Fortran order every row is spread over the whole member, so all of it must be inflated before
 * any row can be read. */
static rchan_status inflate_whole(struct archive *archive) {
    char slice[SLICE_BYTES];
    if (archive->size > rchan_memory_available())
        return rchan_fail_with(RCHAN_LIMIT, "it is deflated and in Fortran order, and too large to "
                                            "transpose in memory; unzip it");
    archive->inflated.descriptor = memfd_create("rchan-npz", MFD_CLOEXEC);
    if (archive->inflated.descriptor < 0)
        return fail_file(archive->inflated.path, "inflate it");
    for (size_t at = 0; at < archive->size; at += sizeof slice) {
        size_t size = MIN(sizeof slice, archive->size - at);
        TRY(read_member(archive, slice, size, at));
        TRY(file_write(&archive->inflated, slice, size, at));
    }
    return RCHAN_OK;
}

static rchan_status read_rows(rchan_shard_file *file, rchan_range rows, void *to) {
    struct archive *archive = file->state;
    const struct stored_array *array = &archive->array;
    if (!array->description.fortran_order)
        return read_member(archive, to, (rows.end - rows.first) * array->row_bytes,
                           array->description.offset + rows.first * array->row_bytes);
    if (archive->inflated.descriptor < 0)
        TRY(inflate_whole(archive));
    return fortran_order_read(array, &archive->inflated, rows, to);
}

const rchan_format npz_format = {"npz",      ".npz", recognise, open_file,
                                 close_file, list,   describe,  read_rows};
