/* Checks the filters, external files and virtual sources of an HDF5 dataset; see storage.h.
 *
 * A virtual dataset is a list of mappings, each from a selection of a source to a selection of its
 * own. A mapping is of one of three kinds:
 *
 *   fixed      The source must have every element that the mapping selects.
 *   unlimited  Both selections go on for ever along one axis, so the virtual dataset grows with its
 *              longest source. The other sources must be long enough to keep up.
 *   pattern    The source's name has a %b, and each block of an unlimited selection comes from the
 *              source with that number. libhdf5 stops at the first that is missing.
 *
 * A source may be virtual too. Only those of its mappings are checked that overlap the box around
 * the elements that are needed from it. */
#include "loaders/formats/hdf5/storage.h"

#include "loaders/base/support.h"
#include "loaders/formats/hdf5/attributes.h"
#include "loaders/formats/hdf5/filters.h"
#include "loaders/formats/hdf5/selection.h"
#include "loaders/formats/hdf5/source_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* After a pattern's first missing source, MAX_GAP more numbers are tried, to tell a gap from the
 * end. */
enum { MAX_NESTING = 32, MAX_GAP = 100 };

/* A dataset that is being checked. */
struct visit {
    const struct visit *parent; /* the virtual dataset that it is a source of, or NULL */
    struct open_sources *kept;
    hid_t dataset;
    struct box needed;
    int depth;
    const struct attribute_taker *taker; /* receives its sources, or is NULL */
    H5G_stat_t identity;

    /* For each axis, the lowest index that an unlimited mapping or a pattern does not supply, and
     * the error to give if the dataset turns out to reach that far. */
    hsize_t first_lacking[H5S_MAX_RANK];
    char *lack[H5S_MAX_RANK];
    char *no_sources; /* the error about a pattern that has no source at all, or NULL */
};

struct mapping {
    char path[PATH_MAX], name[PATH_MAX]; /* of the source, as they are stored */
    struct selection_shape source, virtual;
};

static rchan_status check_dataset(struct visit *visit);

static rchan_status check_external(hid_t dataset, hid_t creation) {
    char prefix[PATH_MAX] = "";
    ID_AUTO hid_t access = H5Dget_access_plist(dataset);
    ID_AUTO hid_t space = H5Dget_space(dataset);
    ID_AUTO hid_t type = H5Dget_type(dataset);
    size_t bytes = H5Sget_simple_extent_npoints(space) * H5Tget_size(type);
    H5Pget_efile_prefix(access, prefix, sizeof prefix - 1);
    for (int i = 0; bytes && i < H5Pget_external_count(creation); i++) {
        char name[PATH_MAX] = "";
        off_t offset = 0;
        hsize_t size = 0;
        struct stat info;
        H5Pget_external(creation, i, sizeof name - 1, name, &offset, &size);
        size = MIN(size, bytes);
        bytes -= size;
        FREE_AUTO char *path =
            *prefix && *name != '/' ? string_format("%s/%s", prefix, name) : strdup(name);
        if (!path)
            return fail_memory();
        if (stat(path, &info))
            return rchan_fail_with(
                RCHAN_IO,
                "its bytes are in %s, which is missing; if that file is beside the HDF5 file, "
                "set HDF5_EXTFILE_PREFIX='${ORIGIN}'",
                path);
        if ((hsize_t)info.st_size < offset + size)
            return rchan_fail_with(RCHAN_IO, "its bytes are in %s, which is truncated", path);
    }
    return RCHAN_OK;
}

static rchan_status mapping_read(struct mapping *out, hid_t creation, size_t index) {
    ID_AUTO hid_t source = H5Pget_virtual_srcspace(creation, index);
    ID_AUTO hid_t virtual = H5Pget_virtual_vspace(creation, index);
    *out = (struct mapping){0};
    if (source < 0 || virtual < 0 ||
        H5Pget_virtual_filename(creation, index, out->path, sizeof out->path - 1) < 0 ||
        H5Pget_virtual_dsetname(creation, index, out->name, sizeof out->name - 1) < 0)
        return fail_library("read its virtual mappings");
    out->source = selection_measure(source);
    out->virtual = selection_measure(virtual);
    return RCHAN_OK;
}

/* A source that has been opened, checked and measured. */
struct source {
    char *title; /* PATH[NAME] */
    int rank;
    hsize_t lengths[H5S_MAX_RANK];
    hsize_t points;
};

static void source_clear(const struct source *source) { free(source->title); }
#define SOURCE_AUTO __attribute__((cleanup(source_clear)))

/* Puts "it is virtual, and its source TITLE" and `joint` before the error. */
static rchan_status prefix_source(rchan_status status, const struct source *source,
                                  const char *joint) {
    return rchan_fail_with(status, "it is virtual, and its source %s%s%s", source->title, joint,
                           rchan_error());
}

static rchan_status list_source(void *source, const struct attribute_taker *taker) {
    struct visit *visit = source;
    visit->taker = taker;
    TRY(source_list_attributes(visit->dataset, visit->parent->dataset, taker));
    return check_dataset(visit);
}

/* Opens a mapping's source and checks the part of it in `needed`. Fails with RCHAN_NOT_FOUND only
 * if this source itself does not exist. */
static rchan_status source_check(struct source *out, const struct visit *visit,
                                 const struct mapping *mapping, hsize_t block,
                                 const struct box *needed) {
    FREE_AUTO char *path = NULL;
    FREE_AUTO char *name = NULL;
    ID_AUTO hid_t dataset = -1;
    TRY(source_name_expand(&path, mapping->path, block));
    TRY(source_name_expand(&name, mapping->name, block));
    TRY(string_append(&out->title, "%s[%s]", path, name));
    rchan_status status = source_dataset_open(&dataset, visit->dataset, path, name);
    if (status)
        return prefix_source(status, out, " cannot be opened: ");
    const struct attribute_taker *taker = visit->taker;
    struct visit below = {visit, visit->kept, dataset, *needed, visit->depth + 1};
    status = taker ? taker->take_source(out->title, list_source, &below, taker->context)
                   : check_dataset(&below);
    if (status)
        return prefix_source(status, out, " cannot be read: ");
    ID_AUTO hid_t space = H5Dget_space(dataset);
    out->rank = H5Sget_simple_extent_dims(space, out->lengths, NULL);
    out->points = H5Sget_simple_extent_npoints(space);
    return out->rank < 0 ? prefix_source(fail_library("read its shape"), out, ": ") : RCHAN_OK;
}

/* Whether the source's rows have the shape that the selection ends in, apart from axes of length 1.
 * The selection then takes the first rows of a source that has grown. */
static bool has_same_rows(const struct source *source, const struct selection_shape *selection) {
    int other = selection->rank;
    for (int axis = source->rank - 1; axis > 0; axis--) {
        if (source->lengths[axis] == 1)
            continue;
        while (other && selection->lengths[other - 1] == 1)
            other--;
        if (!other || selection->lengths[--other] != source->lengths[axis])
            return false;
    }
    return true;
}

/* A mapping of a whole source does not record the source's shape, only how many elements it has. */
static bool source_fits(const struct source *source, const struct mapping *mapping) {
    const struct selection_shape *selection = &mapping->source;
    if (selection->is_all)
        return source->points == mapping->virtual.points ||
               (source->points > mapping->virtual.points &&
                has_same_rows(source, &mapping->virtual));
    for (int axis = 0; axis < MIN(source->rank, selection->rank); axis++)
        if (axis != selection->unlimited_axis && selection->box.high[axis] >= source->lengths[axis])
            return false;
    return source->rank == selection->rank;
}

/* Fails with RCHAN_IO, and says "it is virtual, and its source TITLE has shape SHAPE, PROBLEM". */
static rchan_status fail_shape(const struct source *source, const char *problem) {
    rchan_fail("(");
    for (int axis = 0; axis < source->rank; axis++)
        rchan_fail("%s%s%llu", rchan_error(), axis ? ", " : "",
                   (unsigned long long)source->lengths[axis]);
    rchan_fail("%s%s), %s", rchan_error(), source->rank == 1 ? "," : "", problem);
    return prefix_source(RCHAN_IO, source, " has shape ");
}

static rchan_status check_fit(const struct source *source, const struct mapping *mapping) {
    return source_fits(source, mapping)
               ? RCHAN_OK
               : fail_shape(source, "which is not what was mapped; restore that source, or make "
                                    "the virtual dataset again");
}

/* Records that the mapping supplies only `count` indexes of its unlimited axis. This thread's error
 * message says why. */
static rchan_status note_lack(struct visit *visit, const struct mapping *mapping, hsize_t count) {
    int axis = mapping->virtual.unlimited_axis;
    hsize_t index = selection_index_after(&mapping->virtual, count);
    if (visit->lack[axis] && visit->first_lacking[axis] <= index)
        return RCHAN_OK;
    free(visit->lack[axis]);
    visit->lack[axis] = strdup(rchan_error());
    visit->first_lacking[axis] = index;
    return visit->lack[axis] ? RCHAN_OK : fail_memory();
}

static rchan_status check_pattern(struct visit *visit, const struct mapping *mapping) {
    FREE_AUTO char *first_missing = NULL;
    hsize_t present = 0;
    for (hsize_t block = 0; block <= present + MAX_GAP; block++) {
        SOURCE_AUTO struct source source = {0};
        rchan_status status = source_check(&source, visit, mapping, block, &mapping->source.box);
        if (status == RCHAN_NOT_FOUND && !first_missing) {
            TRY(string_append(&first_missing, "%s", rchan_error()));
            TRY(note_lack(visit, mapping, present * mapping->virtual.block));
        }
        if (status == RCHAN_NOT_FOUND)
            continue;
        if (first_missing && status != RCHAN_NO_MEMORY)
            return rchan_fail_with(RCHAN_IO, "%s. A later source, %s, is there", first_missing,
                                   source.title);
        TRY(status);
        TRY(check_fit(&source, mapping));
        present++;
    }
    if (!present && !visit->no_sources)
        return string_append(&visit->no_sources, "%s", first_missing);
    return RCHAN_OK;
}

static bool is_needed(const struct visit *visit, const struct mapping *mapping) {
    return !mapping->virtual.is_empty && mapping->virtual.points &&
           boxes_overlap(&visit->needed, &mapping->virtual.box);
}

/* Finds the end of the run of mappings that have the same source as `first`, which is at `*end`,
 * and the box around all that they need from it. The source can then be opened once for all of
 * them. */
static rchan_status measure_run(size_t *end, struct box *needed, const struct visit *visit,
                                hid_t creation, const struct mapping *first) {
    size_t count = 0;
    H5Pget_virtual_count(creation, &count);
    *needed = first->source.box;
    while (++*end < count) {
        struct mapping next;
        TRY(mapping_read(&next, creation, *end));
        if (strcmp(next.path, first->path) != 0 || strcmp(next.name, first->name) != 0)
            break;
        if (is_needed(visit, &next))
            box_include(needed, &next.source.box);
    }
    return RCHAN_OK;
}

static rchan_status check_mapping(struct visit *visit, const struct mapping *mapping,
                                  const struct source *source) {
    int axis = mapping->source.unlimited_axis;
    TRY(check_fit(source, mapping));
    if (axis < 0 || mapping->virtual.unlimited_axis < 0)
        return RCHAN_OK;
    fail_shape(source, "and ends before the other sources do; load it once they are all written");
    return note_lack(visit, mapping,
                     selection_count_below(&mapping->source, source->lengths[axis]));
}

/* Checks the mapping at `*index` and any that follow it with the same source, and moves past
 * them. */
static rchan_status check_run(struct visit *visit, hid_t creation, size_t *index) {
    struct mapping mapping;
    TRY(mapping_read(&mapping, creation, *index));
    bool is_pattern = mapping.virtual.unlimited_axis >= 0 &&
                      (source_name_is_pattern(mapping.path) ||
                       source_name_is_pattern(mapping.name));
    if (is_pattern || !is_needed(visit, &mapping)) {
        ++*index;
        return is_needed(visit, &mapping) ? check_pattern(visit, &mapping) : RCHAN_OK;
    }
    SOURCE_AUTO struct source source = {0};
    struct box needed;
    size_t end = *index;
    TRY(measure_run(&end, &needed, visit, creation, &mapping));
    rchan_status status = source_check(&source, visit, &mapping, 0, &needed);
    TRY(status == RCHAN_NOT_FOUND ? RCHAN_IO : status);
    TRY(check_mapping(visit, &mapping, &source));
    while (++*index < end) {
        TRY(mapping_read(&mapping, creation, *index));
        if (is_needed(visit, &mapping))
            TRY(check_mapping(visit, &mapping, &source));
    }
    return RCHAN_OK;
}

/* libhdf5 would follow a cycle until its stack overflows. One part of a dataset may be mapped from
 * another part of it, so there is a cycle only if the same part is needed again. */
static rchan_status check_no_cycle(struct visit *visit) {
    H5G_stat_t *own = &visit->identity;
    if (H5Gget_objinfo(visit->dataset, ".", true, own) < 0)
        return fail_library("identify it");
    for (const struct visit *above = visit->parent; above; above = above->parent)
        if (!memcmp(above->identity.fileno, own->fileno, sizeof own->fileno) &&
            !memcmp(above->identity.objno, own->objno, sizeof own->objno) &&
            !memcmp(&above->needed, &visit->needed, sizeof visit->needed))
            return rchan_fail_with(RCHAN_IO, "it is a source of itself, in a cycle");
    if (visit->depth > MAX_NESTING)
        return rchan_fail_with(RCHAN_LIMIT, "virtual datasets are nested over %d deep",
                               MAX_NESTING);
    return RCHAN_OK;
}

static rchan_status keep_open(struct open_sources *kept, hid_t dataset) {
    TRY(grow(&kept->at, kept->count, sizeof dataset));
    H5Iinc_ref(dataset);
    kept->at[kept->count++] = dataset;
    return RCHAN_OK;
}

/* Compares the dataset's shape with what its unlimited mappings and patterns supply. This must come
 * after the check of its sources, which may change that shape. A pattern with no source at all
 * leaves the dataset empty, and that is a failure too. */
static rchan_status check_lacks(const struct visit *visit) {
    hsize_t lengths[H5S_MAX_RANK];
    bool is_unlimited = false;
    ID_AUTO hid_t space = H5Dget_space(visit->dataset);
    int rank = H5Sget_simple_extent_dims(space, lengths, NULL);
    for (int axis = 0; axis < rank; axis++) {
        hsize_t lacking = visit->first_lacking[axis];
        is_unlimited |= visit->lack[axis] != NULL;
        if (visit->lack[axis] && lacking < lengths[axis] && lacking <= visit->needed.high[axis])
            return rchan_fail_with(RCHAN_IO, "%s", visit->lack[axis]);
    }
    if (visit->no_sources && !H5Sget_simple_extent_npoints(space))
        return rchan_fail_with(RCHAN_IO, "%s", visit->no_sources);
    return is_unlimited && visit->parent ? keep_open(visit->kept, visit->dataset) : RCHAN_OK;
}

static rchan_status check_virtual(struct visit *visit, hid_t creation) {
    size_t count = 0;
    H5Pget_virtual_count(creation, &count);
    rchan_status status = check_no_cycle(visit);
    for (size_t i = 0; !status && i < count;)
        status = check_run(visit, creation, &i);
    if (!status)
        status = check_lacks(visit);
    for (int axis = 0; axis < H5S_MAX_RANK; axis++)
        free(visit->lack[axis]);
    free(visit->no_sources);
    return status;
}

static rchan_status check_dataset(struct visit *visit) {
    ID_AUTO hid_t creation = H5Dget_create_plist(visit->dataset);
    if (H5Pget_layout(creation) == H5D_VIRTUAL)
        return check_virtual(visit, creation);
    return H5Pget_external_count(creation) > 0 ? check_external(visit->dataset, creation)
                                               : filters_check(creation);
}

rchan_status storage_check(hid_t dataset, struct open_sources *kept) {
    return check_dataset(&(struct visit){NULL, kept, dataset, box_of_everything()});
}

rchan_status storage_list_sources(hid_t dataset, struct open_sources *kept,
                                  const struct attribute_taker *taker) {
    return check_dataset(&(struct visit){NULL, kept, dataset, box_of_everything(), .taker = taker});
}

void open_sources_close(struct open_sources *sources) {
    while (sources->count)
        id_release(&sources->at[--sources->count]);
    free(sources->at);
    sources->at = NULL;
}

/* A later call may have changed errno. But the sources that were opened are still open, so there is
 * then no descriptor to spare either. */
rchan_status storage_check_descriptors(int descriptor) {
    int spare = errno == EMFILE || errno == ENFILE ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (spare < 0)
        return rchan_fail_with(RCHAN_LIMIT,
                               "it is virtual, and has more source files than this process may "
                               "have open; raise ulimit -n, or load the source files themselves");
    close(spare);
    return RCHAN_OK;
}
