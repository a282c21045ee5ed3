#include "loaders/formats/formats.h"

#include "loaders/base/plugin.h"
#include "loaders/base/support.h"
#include "loaders/formats/foreign.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* A block of the user's own may come first: 512 bytes, or that doubled any number of times. */
static bool is_hdf5(const rchan_shard_file *file) {
    char magic[8];
    for (off_t at = 0; pread(file->descriptor, magic, sizeof magic, at) == sizeof magic;
         at = MAX(2 * at, 512))
        if (!memcmp(magic, "\x89HDF\r\n\x1a\n", sizeof magic))
            return !at || !foreign_is_tar(file);
    return false;
}

static bool is_parquet(const rchan_shard_file *file) { return !memcmp(file->start, "PAR1", 4); }

static bool is_arrow(const rchan_shard_file *file) { return !memcmp(file->start, "ARROW1", 6); }

/* It starts with -1 and a header's length, as raw numbers might too. */
static bool may_be_arrow_stream(const rchan_shard_file *file) {
    int32_t start[2];
    memcpy(start, file->start, sizeof start);
    return start[0] == -1 && start[1] > 0 && start[1] % 8 == 0 && (size_t)start[1] < file->size;
}

#define NEEDS_HDF5 "install libhdf5-dev and build it again, as ./dev build does"
#define NEEDS_ARROW \
    "install pyarrow for the Python in RCHAN_PYTHON and build it again, as ./dev build does"

static const struct format own[] = {
    {&npy_format, .next = own + 1},
    {&npz_format, .next = own + 2},
    {&safetensors_format, .next = own + 3},
    {&(const rchan_format){"parquet", ".parquet .parq .pq", is_parquet}, NULL, "rchan_arrow.so",
     "rchan_parquet_format", NEEDS_ARROW, own + 4},
    {&(const rchan_format){"arrow", ".arrow .arrows .feather .ipc", is_arrow}, NULL,
     "rchan_arrow.so", "rchan_ipc_format", NEEDS_ARROW, own + 5},
    {&(const rchan_format){"hdf5", ".h5 .hdf5 .hdf .he5 .nc .nc4", is_hdf5}, NULL, "rchan_hdf5.so",
     "rchan_hdf5_format", NEEDS_HDF5, own + 6},
    {&raw_format},
};
static const struct format *const raw = own + 6;

/* Formats are only ever added, at the head, so reading needs no lock. */
static _Atomic(const struct format *) first = own;

const struct format *formats_first(void) { return first; }

static const struct format *find(const char *name) {
    const struct format *format = first;
    while (format && strcmp(format->table->name, name) != 0)
        format = format->next;
    return format;
}

static rchan_status add(const rchan_format *table, void *context) {
    if (find(table->name))
        return rchan_fail_with(RCHAN_INVALID, "a format named \"%s\" is registered already",
                               table->name);
    struct format *format = malloc(sizeof *format);
    if (!format)
        return fail_allocation();
    *format = (struct format){table, context, .next = first};
    first = format;
    return RCHAN_OK;
}

rchan_status rchan_register_format(const rchan_format *format, void *context) {
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    if (!format || !format->name || !format->describe)
        return rchan_fail_with(RCHAN_INVALID, "a format needs a name and a describe function");
    pthread_mutex_lock(&adding);
    rchan_status status = add(format, context);
    pthread_mutex_unlock(&adding);
    return status;
}

rchan_status format_named(const struct format **out, const char *name) {
    if ((*out = find(name)))
        return RCHAN_OK;
    rchan_fail(
        "process %d has no format \"%s\"; register one of your own before rchan_init, or choose",
        rchan_myid(), name);
    for (const struct format *format = first; format; format = format->next)
        rchan_fail("%s %s%s%s", rchan_error(), format->next ? "" : "or ", format->table->name,
                   format->next ? "," : "");
    return RCHAN_NOT_FOUND;
}

const char *path_suffix(const char *path) {
    const char *dot = strrchr(basename(path), '.');
    return dot ? dot : "";
}

const struct format *format_by_suffix(const char *path) {
    const struct format *format = first;
    while (format && !is_among(path_suffix(path), format->table->suffixes))
        format = format->next;
    return format;
}

static const struct format *format_by_content(const rchan_shard_file *file) {
    for (const struct format *format = first; format; format = format->next) {
        rchan_shard_file its = *file;
        its.context = format->context;
        if (format->table->recognise && format->table->recognise(&its))
            return format;
    }
    return NULL;
}

static bool is_built_in(const struct format *format) {
    const struct format *other = own;
    while (other && other != format)
        other = other->next;
    return other;
}

/* Raw bytes can look like anything, so their content is no reason to refuse them. */
static rchan_status detect_format(const struct format **out, const rchan_shard_file *file) {
    if ((*out = format_by_content(file)))
        return RCHAN_OK;
    *out = format_by_suffix(file->path);
    if (*out && !is_built_in(*out))
        return RCHAN_OK;
    if (*out && *out != raw)
        return foreign_check_content(file);
    FREE_AUTO char *sidecar = file->options->dtype ? NULL : raw_sidecar(file->path);
    rchan_status status = foreign_check_suffix(path_suffix(file->path));
    *out = raw;
    if (status || file->options->dtype || sidecar || (status = foreign_check_content(file)))
        return status;
    if (may_be_arrow_stream(file))
        return format_named(out, "arrow");
    return rchan_fail_with(
        RCHAN_UNSUPPORTED,
        "its content is in no format that rchan knows; if it is raw binary, give "
        "--dtype and --row-shape, or write a sidecar %s.json",
        basename(file->path));
}

rchan_status format_of(const struct format **out, const rchan_shard_file *file) {
    const rchan_source_options *options = file->options;
    rchan_status status = foreign_check_pointer(file);
    if (status || (status = options->format ? format_named(out, options->format) : detect_format(out, file)))
        return status;
    if (*out != raw && is_built_in(*out) && (options->dtype || options->row_ndim || options->offset))
        return rchan_fail_with(RCHAN_INVALID,
                               "it is %s, which gives its own dtype and shape; leave out --dtype, "
                               "--row-shape and --offset, or read its bytes with --format raw",
                               (*out)->table->name);
    return RCHAN_OK;
}

rchan_status format_load(const rchan_format **out, const struct format *format) {
    *out = format->table;
    if (!format->plugin || (*out = plugin_find(format->plugin, format->symbol)))
        return RCHAN_OK;
    const char *problem = dlerror();
    if (plugin_exists(format->plugin))
        return rchan_fail_with(RCHAN_UNSUPPORTED, "rchan cannot open its %s plugin: %s",
                               format->table->name, problem);
    return rchan_fail_with(RCHAN_UNSUPPORTED, "rchan was built without %s; %s", format->table->name,
                           format->needs);
}
