/* Lists and opens the datasets of an HDF5 file; see datasets.h. */
#include "loaders/formats/hdf5/datasets.h"

#include "loaders/base/support.h"

#include <fnmatch.h>

/* netCDF stores a placeholder dataset for each dimension, marked with NOT_A_VARIABLE. A variable
 * that has the same name as a dimension is stored with the prefix RENAMED. */
#define NOT_A_VARIABLE "This is a netCDF dimension but not a netCDF variable"
#define RENAMED "_nc4_non_coord_"

enum { MAX_DEPTH = 256, MAX_LINKS = 1 << 22 };

static bool is_dimension_placeholder(hid_t dataset) {
    char name[256] = "";
    ID_AUTO hid_t attribute =
        H5Aexists(dataset, "NAME") > 0 ? H5Aopen(dataset, "NAME", H5P_DEFAULT) : -1;
    ID_AUTO hid_t type = attribute < 0 ? -1 : H5Aget_type(attribute);
    ID_AUTO hid_t space = attribute < 0 ? -1 : H5Aget_space(attribute);
    return type > 0 && H5Tget_class(type) == H5T_STRING && !H5Tis_variable_str(type) &&
           H5Tget_size(type) < sizeof name && H5Sget_simple_extent_npoints(space) == 1 &&
           H5Aread(attribute, type, name) >= 0 &&
           !strncmp(name, NOT_A_VARIABLE, strlen(NOT_A_VARIABLE));
}

hid_t dataset_open(hid_t file, const char *name, hid_t access) {
    hid_t dataset = H5Dopen2(file, name, access);
    if (dataset < 0)
        fail_library("open it");
    if (dataset < 0 || !is_dimension_placeholder(dataset))
        return dataset;
    const char *last = basename(name);
    FREE_AUTO char *renamed = string_format("%.*s" RENAMED "%s", (int)(last - name), name, last);
    hid_t variable = H5Dopen2(file, renamed, access);
    if (variable > 0)
        id_release(&dataset);
    return variable > 0 ? variable : dataset;
}

struct listing {
    const char *pattern;
    int fewest_axes;
    rchan_name_taker *take;
    void *names;
    size_t links;
    rchan_status status;
};

/* A group that is being listed. */
struct level {
    struct listing *listing;
    const struct level *parent;
    const char *path;
    int depth;
    H5G_stat_t info;
};

static herr_t visit(hid_t group, const char *name, const H5L_info_t *link, void *context);

/* Lists a group recursively. A group that is its own ancestor is skipped, so that a cycle of links
 * ends. */
static rchan_status list_group(hid_t group, struct level level) {
    if (H5Gget_objinfo(group, ".", true, &level.info) < 0)
        return fail_library("list its datasets");
    for (const struct level *above = level.parent; above; above = above->parent)
        if (!memcmp(above->info.fileno, level.info.fileno, sizeof level.info.fileno) &&
            !memcmp(above->info.objno, level.info.objno, sizeof level.info.objno))
            return RCHAN_OK;
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit, &level) < 0)
        return fail_library("list its datasets");
    return level.listing->status;
}

/* Whether `path` matches one of the pattern's leading groups, as "a" or "a/b" does for "a/b/c". */
static bool leads_through(const char *pattern, const char *path) {
    if (!pattern)
        return false;
    for (const char *slash = strchr(pattern + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        FREE_AUTO char *start = strndup(pattern, slash - pattern);
        if (!start || !fnmatch(start + (*start == '/'), path, 0))
            return true;
    }
    return false;
}

/* An object that cannot be opened is still listed. A pattern that matches it then fails, where it
 * would otherwise silently skip a missing shard. */
static rchan_status list_object(hid_t object, const char *path, const struct level *level) {
    struct listing *listing = level->listing;
    if (object < 0 && leads_through(listing->pattern, path))
        return rchan_fail_with(RCHAN_NOT_FOUND, "its link %s is broken", path);
    if (level->depth > MAX_DEPTH || ++listing->links > MAX_LINKS)
        return rchan_fail_with(RCHAN_LIMIT, "its links are too many or too deeply nested to list; "
                                            "name one dataset with --dataset");
    if (H5Iget_type(object) == H5I_GROUP)
        return list_group(object, (struct level){listing, level, path, level->depth + 1});
    ID_AUTO hid_t space = H5Iget_type(object) == H5I_DATASET ? H5Dget_space(object) : -1;
    if (object < 0 || (space > 0 && H5Sget_simple_extent_ndims(space) >= listing->fewest_axes &&
                       !is_dimension_placeholder(object)))
        return listing->take(path, listing->names);
    return RCHAN_OK;
}

static herr_t visit(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    (void)link;
    const struct level *level = context;
    ID_AUTO hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (!strncmp(name, RENAMED, strlen(RENAMED)))
        name += strlen(RENAMED);
    FREE_AUTO char *path = string_format("%s%s%s", level->path, *level->path ? "/" : "", name);
    level->listing->status = path ? list_object(object, path, level) : fail_memory();
    return level->listing->status != RCHAN_OK;
}

rchan_status datasets_list(hid_t file, const rchan_shard_file *shard, rchan_name_taker *take,
                           void *names) {
    struct listing listing = {shard->options->dataset, shard->lists_all ? 0 : 1, take, names};
    return list_group(file, (struct level){&listing, .path = ""});
}
