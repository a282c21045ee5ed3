/* NumPy's .npz: a zip archive of .npy files. A stored member is plain bytes. A deflated one can be
 * read only from its start, so it is one chunk, and each read goes on from the last. */
#include "loaders/base/support.h"
#include "loaders/formats/fortran_order.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/npy.h"

#include <sys/mman.h>
#include <unzip.h>

enum { PIECE_BYTES = 64 << 10, MAX_CALL_BYTES = 1 << 30, ENCRYPTED = 1 };

struct member {
    char *name; /* without its .npy */
    unz64_file_pos place;
};

struct archive {
    unzFile zip;
    struct member *members; /* by name */
    size_t count;

    /* Of the member last described. */
    char *header;
    struct stored_array array;
    size_t size, position; /* once inflated; at its size, it is closed */
    struct file inflated;  /* the whole of one in Fortran order */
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
    return order ? order : first->place.num_of_file < second->place.num_of_file ? -1 : 1;
}

/* Of members with one name the last counts, as it does in NumPy. */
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

static rchan_status note_member(struct archive *archive) {
    char name[PIECE_BYTES]; /* zip allows none longer */
    struct member member;
    if (unzGetCurrentFileInfo64(archive->zip, NULL, name, sizeof name, NULL, 0, NULL, 0) ||
        unzGetFilePos64(archive->zip, &member.place))
        return fail_damaged();
    if (strcmp(path_suffix(name), ".npy") != 0 || !strncmp(name, "__MACOSX/", 9))
        return RCHAN_OK;
    if (grow(&archive->members, archive->count, sizeof member) ||
        !(member.name = strndup(name, strlen(name) - strlen(".npy"))))
        return fail_allocation();
    archive->members[archive->count++] = member;
    return RCHAN_OK;
}

static rchan_status open_file(rchan_shard_file *file) {
    struct archive *archive = file->state = calloc(1, sizeof *archive);
    if (!archive)
        return fail_allocation();
    archive->inflated = (struct file){-1, file->path};
    if (!(archive->zip = unzOpen64(file->path)))
        return rchan_fail_with(
            RCHAN_IO, "this is not a whole .npz archive: it is empty, damaged or truncated");
    unz_global_info64 whole = {0};
    unzGetGlobalInfo64(archive->zip, &whole);
    size_t entries = 0; /* minizip runs off the end of exactly 65,535 */
    for (int step = unzGoToFirstFile(archive->zip); step == UNZ_OK;
         step = unzGoToNextFile(archive->zip), entries++) {
        rchan_status status = note_member(archive);
        if (status)
            return status;
    }
    if (entries < whole.number_entry)
        return fail_damaged();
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
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < archive->count; i++)
        status = take(archive->members[i].name, names);
    return status;
}

/* Whoever reaches the end has inflated all of it, and so can check it. */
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

static rchan_status read_member(void *state, void *to, size_t size, size_t offset) {
    struct archive *archive = state;
    char skipped[PIECE_BYTES];
    rchan_status status = offset < archive->position ? rewind_member(archive) : RCHAN_OK;
    while (!status && archive->position < offset)
        status = inflate_next(archive, skipped, MIN(offset - archive->position, sizeof skipped));
    return status ? status : inflate_next(archive, to, size);
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    struct archive *archive = file->state;
    const struct member *member = bsearch(&(struct member){(char *)name}, archive->members,
                                          archive->count, sizeof *member, by_name);
    unz_file_info64 facts;
    if (!member)
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no such array");
    if (unzGoToFilePos64(archive->zip, &member->place) ||
        unzGetCurrentFileInfo64(archive->zip, &facts, NULL, 0, NULL, 0, NULL, 0))
        return fail_damaged();
    if (facts.flag & ENCRYPTED ||
        (facts.compression_method && facts.compression_method != Z_DEFLATED))
        return rchan_fail_with(RCHAN_UNSUPPORTED, "it is encrypted, or compressed in a way that "
                                                  "np.savez_compressed does not use; unzip it");
    archive->size = facts.uncompressed_size;
    stored_clear(&archive->array);
    file_close(&archive->inflated);
    rchan_status status = rewind_member(archive);
    size_t start = unzGetCurrentFileZStreamPos64(archive->zip);
    if (status ||
        (status = npy_parse(&archive->array.told, &archive->header, archive->size, read_member,
                            archive)) ||
        (status = stored_validate(&archive->array, archive->size)))
        return status;
    *out = archive->array.told;
    out->offset += start;
    out->encoded = facts.compression_method;
    out->chunk_rows = out->shape[0];
    return RCHAN_OK;
}

/* Each row has a part in every column, so none can be given until all is inflated. */
static rchan_status inflate_whole(struct archive *archive) {
    char piece[PIECE_BYTES];
    if (archive->size > rchan_memory_available())
        return rchan_fail_with(RCHAN_LIMIT, "it is deflated and in Fortran order, and too large to "
                                            "turn in memory; unzip it");
    if ((archive->inflated.descriptor = memfd_create("rchan-npz", MFD_CLOEXEC)) < 0)
        return fail_file(archive->inflated.path, "inflate it");
    rchan_status status = RCHAN_OK;
    for (size_t at = 0; !status && at < archive->size; at += sizeof piece) {
        size_t size = MIN(sizeof piece, archive->size - at);
        if (!(status = read_member(archive, piece, size, at)))
            status = file_write(&archive->inflated, piece, size, at);
    }
    return status;
}

static rchan_status read_rows(rchan_shard_file *file, rchan_range rows, void *to) {
    struct archive *archive = file->state;
    const struct stored_array *array = &archive->array;
    if (!array->told.fortran_order)
        return read_member(archive, to, (rows.end - rows.first) * array->row_bytes,
                           array->told.offset + rows.first * array->row_bytes);
    rchan_status status = archive->inflated.descriptor < 0 ? inflate_whole(archive) : RCHAN_OK;
    return status ? status : fortran_order_read(array, &archive->inflated, rows, to);
}

const rchan_format npz_format = {"npz",      ".npz", recognise, open_file,
                                 close_file, list,   describe,  read_rows};
