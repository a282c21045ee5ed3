/* Reads what an HDF5 dataset's dimensions say about it; see dimensions.h.
 *
 * netCDF stores each dimension as a dataset, called a dimension scale, whose link has the
 * dimension's name. A variable refers to its scales in the attribute DIMENSION_LIST, and a scale to
 * its variables in REFERENCE_LIST. h5py can also name a dimension in DIMENSION_LABELS.
 *
 * What cannot be read counts as absent, because the array itself may still be sound. */
#include "loaders/formats/hdf5/dimensions.h"

#include "loaders/base/support.h"

#include <limits.h>
#include <stdio.h>

/* netCDF makes up names that start like this for the dimensions of a plain HDF5 file. */
#define PHONY "phony_dim_"

/* Opening a dozen variables takes about as long as opening their file. */
enum { MAX_MEASURED = 16 };

struct scale {
    H5G_stat_t identity;
    char name[256]; /* empty if it is not known */
    bool is_measured;
    hsize_t length; /* of the dimension, once it is measured */
};

void scales_clear(struct scales *scales) {
    free(scales->at);
    *scales = (struct scales){0};
}

/* Returns the length of an axis, or 0 if there is no such axis. */
static hsize_t axis_length(hid_t dataset, unsigned axis) {
    hsize_t lengths[H5S_MAX_RANK] = {0};
    ID_AUTO hid_t space = H5Dget_space(dataset);
    H5Sget_simple_extent_dims(space, lengths, NULL);
    return axis < H5S_MAX_RANK ? lengths[axis] : 0;
}

/* Reads an attribute into `items`, which has room for an item for each axis. */
static void read_per_axis(void *items, hid_t dataset, const char *name, hid_t type) {
    ID_AUTO hid_t attribute =
        H5Aexists(dataset, name) > 0 ? H5Aopen(dataset, name, H5P_DEFAULT) : -1;
    ID_AUTO hid_t space = attribute < 0 ? -1 : H5Aget_space(attribute);
    if (space > 0 && H5Sget_simple_extent_npoints(space) <= H5S_MAX_RANK)
        H5Aread(attribute, type, items);
}

/* Opens the first scale of an axis, or returns -1. A coordinate variable is its own scale. */
static hid_t open_scale(hid_t dataset, int axis) {
    hvl_t lists[H5S_MAX_RANK] = {0};
    ID_AUTO hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ);
    read_per_axis(lists, dataset, "DIMENSION_LIST", type);
    hid_t scale = -1;
    if (lists[axis].p)
        scale = H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, lists[axis].p);
    else if (!axis && H5Aexists(dataset, "REFERENCE_LIST") > 0)
        scale = H5Oopen(dataset, ".", H5P_DEFAULT);
    for (int i = 0; i < H5S_MAX_RANK; i++)
        H5free_memory(lists[i].p);
    return scale;
}

/* A hard link starts with its object's address, which HDF5 1.12 wraps in a token. */
static herr_t match_link(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    (void)group;
    struct scale *scale = context;
    if (link->type != H5L_TYPE_HARD ||
        memcmp(&link->u, scale->identity.objno, sizeof(haddr_t)) != 0)
        return 0;
    snprintf(scale->name, sizeof scale->name, "%s", name);
    return 1;
}

/* Looks for the scale's link where netCDF does: in the dataset's group and those above it.
 * H5Iget_name would instead read the header of every object in the file. */
static void find_name(struct scale *scale, hid_t dataset) {
    char path[PATH_MAX] = "";
    H5Iget_name(dataset, path, sizeof path);
    for (char *slash = NULL; !*scale->name && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        H5Literate_by_name(dataset, *path ? path : "/", H5_INDEX_NAME, H5_ITER_NATIVE, NULL,
                           match_link, scale, H5P_DEFAULT);
    }
}

/* Gives the entry for `id`, which is a scale of the dataset. It is valid until the next call. */
static rchan_status look_up(struct scale **out, struct scales *scales, hid_t id, hid_t dataset) {
    struct scale scale = {0};
    const H5G_stat_t *own = &scale.identity;
    H5Gget_objinfo(id, ".", true, &scale.identity);
    for (size_t i = 0; i < scales->count; i++) {
        *out = &scales->at[i];
        if (!memcmp((*out)->identity.fileno, own->fileno, sizeof own->fileno) &&
            !memcmp((*out)->identity.objno, own->objno, sizeof own->objno))
            return RCHAN_OK;
    }
    find_name(&scale, dataset);
    TRY(grow(&scales->at, scales->count, sizeof scale));
    *out = &scales->at[scales->count++];
    **out = scale;
    return RCHAN_OK;
}

/* Axes are counted from the last, as NumPy aligns them, because a virtual dataset may stack sources
 * that have fewer. */
static rchan_status take_name(const char *name, int from_end, const struct attribute_taker *taker) {
    char axis[32];
    snprintf(axis, sizeof axis, "axis -%d", from_end);
    struct attribute attribute = {"the dimension name", name, axis, .comparison = COMPARE_IF_GIVEN};
    bool is_real = *name && strncmp(name, PHONY, strlen(PHONY)) != 0;
    return is_real ? taker->take(&attribute, taker->context) : RCHAN_OK;
}

static rchan_status take_scale_name(hid_t dataset, int axis, int rank, struct scales *scales,
                                    const struct attribute_taker *taker) {
    struct scale *scale = NULL;
    ID_AUTO hid_t id = open_scale(dataset, axis);
    if (id < 0)
        return RCHAN_OK;
    TRY(look_up(&scale, scales, id, dataset));
    return take_name(scale->name, rank - axis, taker);
}

/* The first axis is left out. The shards are joined along it, and shards of different lengths in
 * one netCDF file must have different names for it. */
rchan_status dimensions_list_names(hid_t dataset, struct scales *scales,
                                   const struct attribute_taker *taker) {
    char *labels[H5S_MAX_RANK] = {0};
    ID_AUTO hid_t space = H5Dget_space(dataset);
    ID_AUTO hid_t text = H5Tcopy(H5T_C_S1);
    int rank = H5Sget_simple_extent_ndims(space);
    H5Tset_size(text, H5T_VARIABLE);
    read_per_axis(labels, dataset, "DIMENSION_LABELS", text);
    rchan_status status = RCHAN_OK;
    for (int axis = 1; !status && axis < rank; axis++)
        status = labels[axis] && *labels[axis]
                     ? take_name(labels[axis], rank - axis, taker)
                     : take_scale_name(dataset, axis, rank, scales, taker);
    for (int i = 0; i < H5S_MAX_RANK; i++)
        H5free_memory(labels[i]);
    return status;
}

/* An item of REFERENCE_LIST. */
struct variable {
    hobj_ref_t dataset;
    unsigned axis;
};

/* netCDF does not store the length of an unlimited dimension. It is that of the longest variable.
 * Of many variables only a sample is measured, which is spread from the first to the last. */
static rchan_status measure(struct scale *scale, hid_t id) {
    scale->is_measured = true;
    scale->length = axis_length(id, 0);
    ID_AUTO hid_t attribute = H5Aopen(id, "REFERENCE_LIST", H5P_DEFAULT);
    ID_AUTO hid_t space = H5Aget_space(attribute);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    if (count < 1 || (hsize_t)count > H5Aget_storage_size(attribute))
        return RCHAN_OK;
    FREE_AUTO struct variable *variables = calloc(count, sizeof *variables);
    if (!variables)
        return fail_memory();
    ID_AUTO hid_t type = H5Tcreate(H5T_COMPOUND, sizeof *variables);
    H5Tinsert(type, "dataset", HOFFSET(struct variable, dataset), H5T_STD_REF_OBJ);
    H5Tinsert(type, "dimension", HOFFSET(struct variable, axis), H5T_NATIVE_UINT);
    if (H5Aread(attribute, type, variables) < 0)
        return RCHAN_OK;
    hssize_t measured = MIN(count, MAX_MEASURED);
    for (hssize_t step = 0; step < measured; step++) {
        hssize_t i = step ? step * (count - 1) / (measured - 1) : 0;
        ID_AUTO hid_t other = H5Rdereference2(id, H5P_DEFAULT, H5R_OBJECT, &variables[i].dataset);
        hsize_t length = axis_length(other, variables[i].axis);
        scale->length = MAX(scale->length, length);
    }
    return RCHAN_OK;
}

/* h5py pads nothing, so a scale that netCDF did not write is passed over. */
static rchan_status append_padding(char **text, hid_t dataset, int axis, struct scales *scales) {
    struct scale *scale = NULL;
    ID_AUTO hid_t id = open_scale(dataset, axis);
    if (id < 0 || H5Aexists(id, "_Netcdf4Dimid") <= 0)
        return RCHAN_OK;
    TRY(look_up(&scale, scales, id, dataset));
    if (!scale->is_measured)
        TRY(measure(scale, id));
    hsize_t length = axis_length(dataset, axis);
    if (length >= scale->length)
        return RCHAN_OK;
    return string_append(text, "%s%s from %llu to %llu", *text ? ", " : "", scale->name,
                         (unsigned long long)length, (unsigned long long)scale->length);
}

rchan_status dimensions_list_padding(hid_t dataset, struct scales *scales,
                                     const struct attribute_taker *taker) {
    FREE_AUTO char *text = NULL;
    hsize_t limits[H5S_MAX_RANK];
    ID_AUTO hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_dims(space, NULL, limits);
    for (int axis = 0; axis < rank; axis++)
        if (limits[axis] == H5S_UNLIMITED)
            TRY(append_padding(&text, dataset, axis, scales));
    struct attribute attribute = {"padding of an unlimited dimension", text, .is_unapplied = true,
                                  .comparison = COMPARE_NEVER};
    return text ? taker->take(&attribute, taker->context) : RCHAN_OK;
}
