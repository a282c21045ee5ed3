/* HDF5 and netCDF-4, as a plugin. A contiguous dataset is plain bytes. The library reads the rest,
 * one call at a time in each process, so only more workers make that faster. */
#include "loaders/base/support.h"
#include "loaders/formats/hdf5/datasets.h"
#include "loaders/formats/hdf5/elsewhere.h"
#include "loaders/formats/hdf5/type.h"

struct store {
    hid_t file;

    /* Of the dataset last described. */
    hid_t dataset, space, memory_type;
    char *descr;
};

static rchan_status open_file(rchan_shard_file *file) {
    LOCK_LIBRARY;
    struct store *store = file->state = calloc(1, sizeof *store);
    if (!store)
        return fail_allocation();
    store->file = H5Fopen(file->path, H5F_ACC_RDONLY, H5P_DEFAULT);
    return store->file < 0 ? fail_library("open it") : RCHAN_OK;
}

static void close_dataset(struct store *store) {
    id_release(&store->memory_type);
    id_release(&store->space);
    id_release(&store->dataset);
    free(store->descr);
    *store = (struct store){store->file};
}

static void close_file(rchan_shard_file *file) {
    LOCK_LIBRARY;
    struct store *store = file->state;
    if (store) {
        close_dataset(store);
        id_release(&store->file);
    }
    free(store);
}

static rchan_status list(rchan_shard_file *file, rchan_name_taker *take, void *names) {
    LOCK_LIBRARY;
    const struct store *store = file->state;
    return datasets_list(store->file, file, take, names);
}

static rchan_status check_filters(hid_t creation) {
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, i, NULL, &(size_t){0}, NULL, sizeof name - 1, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return rchan_fail_with(RCHAN_UNSUPPORTED,
                                   "it needs the HDF5 filter %d (%s); install its plugin, and name "
                                   "that folder in HDF5_PLUGIN_PATH",
                                   filter, name[0] ? name : "unnamed");
    }
    return RCHAN_OK;
}

static rchan_status describe_items(struct store *store, int rank, rchan_stored_array *out) {
    out->ndim = rank;
    ID_AUTO hid_t item = type_unwrap(store->memory_type, &out->ndim, out->shape);
    rchan_status status = type_descr(&store->descr, item);
    out->dtype = status ? NULL : store->descr;
    return status;
}

/* The bytes are taken as they are, unless only the library can make numbers of them. */
static rchan_status describe_type(struct store *store, int rank, rchan_stored_array *out) {
    store->memory_type = H5Dget_type(store->dataset);
    rchan_status status = describe_items(store, rank, out);
    if (status != RCHAN_TYPE)
        return status;
    ID_AUTO hid_t stored = store->memory_type;
    store->memory_type = H5Tget_native_type(stored, H5T_DIR_ASCEND);
    out->encoded = true;
    return describe_items(store, rank, out);
}

static size_t bytes_in(const struct store *store, hid_t space) {
    return H5Sget_simple_extent_npoints(space) * H5Tget_size(store->memory_type);
}

/* A link can lead to another file. An unwritten dataset has an offset, but no storage. */
static bool is_plain(const struct store *store, hid_t creation, const char *path) {
    size_t size = strlen(path) + 2;
    FREE_AUTO char *home = calloc(size, 1);
    size_t bytes = bytes_in(store, store->space);
    return H5Pget_layout(creation) == H5D_CONTIGUOUS && !H5Pget_external_count(creation) && bytes &&
           H5Dget_storage_size(store->dataset) == bytes && home &&
           H5Fget_name(store->dataset, home, size) > 0 && !strcmp(home, path);
}

/* The cache is made to hold one band of chunks, so that a band read in parts is decoded once. */
static rchan_status describe_chunks(struct store *store, hid_t creation, const char *name,
                                    rchan_stored_array *out) {
    hsize_t chunk[H5S_MAX_RANK];
    int rank = H5Pget_chunk(creation, H5S_MAX_RANK, chunk);
    if (rank < 1)
        return fail_library("give its chunks");
    size_t chunks = 1;
    size_t bytes = H5Tget_size(store->memory_type) * chunk[0];
    for (int axis = 1; axis < rank; axis++) {
        chunks *= divide_up(out->shape[axis], MAX(chunk[axis], 1));
        bytes *= chunk[axis];
    }
    out->chunk_rows = (int64_t)chunk[0];
    ID_AUTO hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 4 * MIN(chunks, 64 * KIB) + 1, MIN(chunks * bytes, 1024 * MIB), 1);
    id_release(&store->dataset);
    store->dataset = dataset_open(store->file, name, access);
    return store->dataset < 0 ? RCHAN_IO : check_filters(creation);
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    LOCK_LIBRARY;
    struct store *store = file->state;
    hsize_t lengths[H5S_MAX_RANK];
    close_dataset(store);
    if ((store->dataset = dataset_open(store->file, name, H5P_DEFAULT)) < 0)
        return RCHAN_NOT_FOUND;
    store->space = H5Dget_space(store->dataset);
    int rank = H5Sget_simple_extent_dims(store->space, lengths, NULL);
    if (rank < 0)
        return fail_library("give its shape");
    for (int axis = 0; axis < rank; axis++)
        out->shape[axis] = (int64_t)lengths[axis];
    if (H5Sget_simple_extent_type(store->space) == H5S_NULL)
        return rchan_fail_with(RCHAN_TYPE, "it has no rows, and no shape at all");
    TRY(describe_type(store, rank, out));
    if (!rank && out->ndim) {
        out->dtype = NULL;
        return rchan_fail_with(RCHAN_TYPE, "it has no rows, but one element that is an array");
    }
    ID_AUTO hid_t creation = H5Dget_create_plist(store->dataset);
    out->encoded = out->encoded || !is_plain(store, creation, file->path);
    out->offset = out->encoded ? 0 : H5Dget_offset(store->dataset);
    return H5Pget_layout(creation) == H5D_CHUNKED
               ? describe_chunks(store, creation, name, out)
               : elsewhere_check(store->dataset, creation, bytes_in(store, store->space));
}

/* With no fill value, the library would leave the place of an unwritten chunk as it found it. */
static rchan_status read_rows(rchan_shard_file *file, rchan_range rows, void *to) {
    LOCK_LIBRARY;
    const struct store *store = file->state;
    hsize_t start[H5S_MAX_RANK] = {rows.first};
    hsize_t count[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(store->space, count, NULL);
    count[0] = rows.end - rows.first;
    ID_AUTO hid_t memory = H5Screate_simple(rank, count, NULL);
    memset(to, 0, bytes_in(store, memory));
    if ((rank && H5Sselect_hyperslab(store->space, H5S_SELECT_SET, start, NULL, count, NULL) < 0) ||
        H5Dread(store->dataset, store->memory_type, memory, store->space, H5P_DEFAULT, to) < 0)
        return fail_library("read it");
    return RCHAN_OK;
}

const rchan_format rchan_hdf5_format = {.open = open_file, close_file, list, describe, read_rows};
