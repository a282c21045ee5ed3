/* The plugin that reads HDF5 and netCDF-4.
 *
 * A contiguous dataset is described as plain bytes at an offset, so rchan reads it without libhdf5.
 * Any other dataset is read through libhdf5, which serves only one thread at a time. More threads
 * do not make that faster, but more worker processes do. */
#include "loaders/base/support.h"
#include "loaders/formats/hdf5/attributes.h"
#include "loaders/formats/hdf5/datasets.h"
#include "loaders/formats/hdf5/dimensions.h"
#include "loaders/formats/hdf5/storage.h"
#include "loaders/formats/hdf5/type.h"

#include <errno.h>

struct hdf5_state {
    hid_t file;
    struct scales scales;

    /* These belong to the dataset that was described last. */
    hid_t dataset, space, memory_type;
    hid_t transfer; /* the property list for reads; at first 0, which is H5P_DEFAULT */
    char *descr;
    bool is_virtual;
    bool overflowed; /* a read met a number that the memory type cannot hold */
    struct open_sources sources;
};

static rchan_status open_file(rchan_shard_file *file) {
    LOCK_LIBRARY;
    struct hdf5_state *state = file->state = calloc(1, sizeof *state);
    if (!state)
        return fail_memory();
    state->file = H5Fopen(file->path, H5F_ACC_RDONLY, H5P_DEFAULT);
    return state->file < 0 ? fail_library("open it") : RCHAN_OK;
}

static void close_dataset(struct hdf5_state *state) {
    id_release(&state->transfer);
    id_release(&state->memory_type);
    id_release(&state->space);
    id_release(&state->dataset);
    open_sources_close(&state->sources);
    free(state->descr);
    *state = (struct hdf5_state){state->file, state->scales};
}

static void close_file(rchan_shard_file *file) {
    LOCK_LIBRARY;
    struct hdf5_state *state = file->state;
    if (state) {
        close_dataset(state);
        scales_clear(&state->scales);
        id_release(&state->file);
    }
    free(state);
}

static rchan_status list(rchan_shard_file *file, rchan_name_taker *take, void *names) {
    LOCK_LIBRARY;
    const struct hdf5_state *state = file->state;
    return datasets_list(state->file, file, take, names);
}

static rchan_status describe_items(struct hdf5_state *state, int rank, rchan_stored_array *out) {
    out->ndim = rank;
    ID_AUTO hid_t item = type_unwrap(state->memory_type, &out->ndim, out->shape);
    rchan_status status = type_descr(&state->descr, item);
    out->dtype = status ? NULL : state->descr;
    return status;
}

/* libhdf5 would clamp an integer of over 64 bits that does not fit the native type. */
static H5T_conv_ret_t refuse_overflow(H5T_conv_except_t problem, hid_t from_type, hid_t to_type,
                                      void *from, void *to, void *overflowed) {
    (void)from_type, (void)to_type, (void)from, (void)to;
    if (problem != H5T_CONV_EXCEPT_RANGE_HI && problem != H5T_CONV_EXCEPT_RANGE_LOW)
        return H5T_CONV_UNHANDLED;
    *(bool *)overflowed = true;
    return H5T_CONV_ABORT;
}

/* Uses the stored type if NumPy has the same one. Otherwise libhdf5 must convert the numbers to a
 * native type, so the dataset counts as encoded. */
static rchan_status describe_type(struct hdf5_state *state, int rank, rchan_stored_array *out) {
    state->memory_type = H5Dget_type(state->dataset);
    rchan_status status = describe_items(state, rank, out);
    if (status != RCHAN_TYPE)
        return status;
    ID_AUTO hid_t stored = state->memory_type;
    state->memory_type = H5Tget_native_type(stored, H5T_DIR_ASCEND);
    state->transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_type_conv_cb(state->transfer, refuse_overflow, &state->overflowed);
    out->encoded = true;
    return describe_items(state, rank, out);
}

static size_t bytes_in(const struct hdf5_state *state, hid_t space) {
    return H5Sget_simple_extent_npoints(space) * H5Tget_size(state->memory_type);
}

/* Whether the dataset is one run of bytes in this very file. It is not if a link led to another
 * file, or if it was never written and so has no storage. */
static bool is_plain(const struct hdf5_state *state, hid_t creation, const char *path) {
    size_t size = strlen(path) + 2;
    FREE_AUTO char *its_path = calloc(size, 1);
    size_t bytes = bytes_in(state, state->space);
    return H5Pget_layout(creation) == H5D_CONTIGUOUS && !H5Pget_external_count(creation) && bytes &&
           H5Dget_storage_size(state->dataset) == bytes && its_path &&
           H5Fget_name(state->dataset, its_path, size) > 0 && !strcmp(its_path, path);
}

/* Reopens a chunked dataset with a chunk cache that holds one full row of chunks. Each chunk is
 * then decoded only once, even if its rows are read in several calls. */
static rchan_status describe_chunks(struct hdf5_state *state, hid_t creation, const char *name,
                                    rchan_stored_array *out) {
    hsize_t chunk[H5S_MAX_RANK];
    int rank = H5Pget_chunk(creation, H5S_MAX_RANK, chunk);
    if (rank < 1)
        return fail_library("read its chunk shape");
    size_t chunks = 1;
    size_t bytes = H5Tget_size(state->memory_type) * chunk[0];
    for (int axis = 1; axis < rank; axis++) {
        chunks *= divide_up(out->shape[axis], MAX(chunk[axis], 1));
        bytes *= chunk[axis];
    }
    out->chunk_rows = (int64_t)chunk[0];
    ID_AUTO hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 4 * MIN(chunks, 64 * KIB) + 1, MIN(chunks * bytes, 1024 * MIB), 1);
    id_release(&state->dataset);
    state->dataset = dataset_open(state->file, name, access);
    return state->dataset < 0 ? RCHAN_IO : RCHAN_OK;
}

static rchan_status describe_shape(struct hdf5_state *state, int *rank, rchan_stored_array *out) {
    hsize_t lengths[H5S_MAX_RANK];
    id_release(&state->space);
    state->space = H5Dget_space(state->dataset);
    *rank = H5Sget_simple_extent_dims(state->space, lengths, NULL);
    if (*rank < 0)
        return fail_library("read its shape");
    for (int axis = 0; axis < *rank; axis++)
        out->shape[axis] = (int64_t)lengths[axis];
    return RCHAN_OK;
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    LOCK_LIBRARY;
    struct hdf5_state *state = file->state;
    int rank = 0;
    close_dataset(state);
    state->dataset = dataset_open(state->file, name, H5P_DEFAULT);
    if (state->dataset < 0)
        return RCHAN_NOT_FOUND;
    TRY(describe_shape(state, &rank, out));
    if (H5Sget_simple_extent_type(state->space) == H5S_NULL)
        return rchan_fail_with(RCHAN_TYPE, "it has no rows, and no shape at all");
    TRY(describe_type(state, rank, out));
    if (!rank && out->ndim) {
        out->dtype = NULL;
        return rchan_fail_with(RCHAN_TYPE, "it has no rows, but one element that is an array");
    }
    ID_AUTO hid_t creation = H5Dget_create_plist(state->dataset);
    out->encoded = out->encoded || !is_plain(state, creation, file->path);
    out->offset = out->encoded ? 0 : H5Dget_offset(state->dataset);
    if (!out->encoded)
        return RCHAN_OK;
    TRY(storage_check(state->dataset, &state->sources));
    state->is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL;
    if (state->is_virtual) /* the check may have changed its shape */
        return describe_shape(state, &rank, out);
    return H5Pget_layout(creation) == H5D_CHUNKED ? describe_chunks(state, creation, name, out)
                                                  : RCHAN_OK;
}

/* The buffer is zeroed first because, for a dataset with no fill value, libhdf5 leaves the bytes of
 * an unwritten chunk untouched. */
static rchan_status read_rows(rchan_shard_file *file, rchan_range rows, void *to) {
    LOCK_LIBRARY;
    const struct hdf5_state *state = file->state;
    hsize_t start[H5S_MAX_RANK] = {rows.first};
    hsize_t count[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(state->space, count, NULL);
    count[0] = rows.end - rows.first;
    ID_AUTO hid_t memory = H5Screate_simple(rank, count, NULL);
    memset(to, 0, bytes_in(state, memory));
    errno = 0;
    if ((rank && H5Sselect_hyperslab(state->space, H5S_SELECT_SET, start, NULL, count, NULL) < 0) ||
        H5Dread(state->dataset, state->memory_type, memory, state->space, state->transfer, to) < 0)
        return state->overflowed
                   ? rchan_fail_with(RCHAN_TYPE,
                                     "it has a number that is too large for any of NumPy's types")
                   : fail_library("read it");
    return state->is_virtual ? storage_check_descriptors(file->descriptor) : RCHAN_OK;
}

static rchan_status list_attributes(rchan_shard_file *file, const struct attribute_taker *taker) {
    LOCK_LIBRARY;
    struct hdf5_state *state = file->state;
    TRY(dataset_list_attributes(state->dataset, taker));
    TRY(dimensions_list_names(state->dataset, &state->scales, taker));
    TRY(dimensions_list_padding(state->dataset, &state->scales, taker));
    return state->is_virtual ? storage_list_sources(state->dataset, &state->sources, taker)
                             : RCHAN_OK;
}

const struct plugin_format rchan_hdf5_format = {
    {.open = open_file, close_file, list, describe, read_rows}, list_attributes};
