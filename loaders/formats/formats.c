/* The registry of file formats, and the detection of a file's format; see formats.h. */
#include "loaders/formats/formats.h"

#include "loaders/base/plugin.h"
#include "loaders/base/support.h"

#include <rchan/format.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define CSV "CSV or other text, which rchan does not read; convert it to Parquet or .npy"
#define PICKLE "a pickle, which rchan does not run; save its arrays as safetensors or .npy"
#define CLASSIC "classic netCDF; convert it to netCDF-4 with nccopy -k nc4"
#define COMPRESSED "compressed as a whole; decompress it first"

/* Kinds of file that people often try to load but rchan does not read. Each error says how to
 * convert the file. The check_ functions below return RCHAN_OK for any other file. */
static const struct {
    const char *magic, *suffixes, *what;
} unsupported[] = {
    {NULL, ".csv .tsv", CSV},
    {"\x80\x02", ".pkl .pickle", PICKLE},
    {"\x80\x03", NULL, PICKLE},
    {"\x80\x04", NULL, PICKLE},
    {"\x80\x05", NULL, PICKLE},
    {"CDF\x01", NULL, CLASSIC},
    {"CDF\x02", NULL, CLASSIC},
    {"CDF\x05", NULL, CLASSIC},
    {"\x0e\x03\x13\x01", NULL, "HDF4; convert it with h4toh5"},
    {"FEA1", NULL, "Feather version 1; write it again with pyarrow.feather"},
    {"\x1f\x8b\x08", ".gz .bz2 .xz .lz4", COMPRESSED},
    {"\x28\xb5\x2f\xfd", ".zst", COMPRESSED},
};
enum { UNSUPPORTED_COUNT = sizeof unsupported / sizeof *unsupported, START_BYTES = 64 };

static bool starts_with(const rchan_shard_file *file, const char *magic) {
    return magic && !memcmp(file->start, magic, strlen(magic));
}

static rchan_status refuse(const char *what) {
    return rchan_fail_with(RCHAN_UNSUPPORTED, "this is %s", what);
}

static rchan_status check_not_lfs_pointer(const rchan_shard_file *file) {
    if (starts_with(file, "version https://git-lfs"))
        return rchan_fail_with(RCHAN_IO,
                               "this is a Git LFS pointer, not the data; run git lfs pull");
    return RCHAN_OK;
}

static rchan_status check_unsupported_suffix(const char *suffix) {
    for (int i = 0; i < UNSUPPORTED_COUNT; i++)
        if (in_word_list(suffix, unsupported[i].suffixes))
            return refuse(unsupported[i].what);
    return RCHAN_OK;
}

static bool is_tar(const rchan_shard_file *file) {
    char magic[5];
    return pread(file->descriptor, magic, sizeof magic, 257) == sizeof magic &&
           !memcmp(magic, "ustar", sizeof magic);
}

static bool is_text(const rchan_shard_file *file) {
    size_t size = MIN(file->size, START_BYTES);
    size_t ascii = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = file->start[i];
        if (byte < ' ' && byte != '\t' && byte != '\r' && byte != '\n')
            return false;
        ascii += byte < 0x7f;
    }
    return ascii * 8 >= size * 7;
}

static rchan_status check_unsupported_content(const rchan_shard_file *file) {
    if (!file->size)
        return rchan_fail_with(RCHAN_IO, "the file is empty");
    for (int i = 0; i < UNSUPPORTED_COUNT; i++)
        if (starts_with(file, unsupported[i].magic))
            return refuse(unsupported[i].what);
    if (is_tar(file))
        return refuse("a tar archive; unpack it first");
    return file->size > 4 && is_text(file) ? refuse(CSV) : RCHAN_OK;
}

/* HDF5's signature may follow a user block of 512, 1024, 2048... bytes. A tar archive of HDF5 files
 * can have a signature at such an offset too, so that case is excluded. */
static bool is_hdf5(const rchan_shard_file *file) {
    char magic[8];
    for (off_t at = 0; pread(file->descriptor, magic, sizeof magic, at) == sizeof magic;
         at = MAX(2 * at, 512))
        if (!memcmp(magic, "\x89HDF\r\n\x1a\n", sizeof magic))
            return !at || !is_tar(file);
    return false;
}

static bool is_parquet(const rchan_shard_file *file) { return !memcmp(file->start, "PAR1", 4); }

static bool is_arrow(const rchan_shard_file *file) { return !memcmp(file->start, "ARROW1", 6); }

/* An Arrow stream starts with -1 and a header's length. Raw numbers could look the same, so this
 * test is used only as a last resort. */
static bool may_be_arrow_stream(const rchan_shard_file *file) {
    int32_t start[2];
    memcpy(start, file->start, sizeof start);
    return start[0] == -1 && start[1] > 0 && start[1] % 8 == 0 && (size_t)start[1] < file->size;
}

#define NEEDS_HDF5 "install libhdf5-dev and build it again, as ./dev build does"
#define NEEDS_ARROW \
    "install pyarrow for the Python in RCHAN_PYTHON and build it again, as ./dev build does"

static const struct format built_in[] = {
    {&npy_format, .next = built_in + 1},
    {&npz_format, .next = built_in + 2},
    {&safetensors_format, .next = built_in + 3},
    {&(const rchan_format){"parquet", ".parquet .parq .pq", is_parquet}, NULL, "rchan_arrow.so",
     "rchan_parquet_format", NEEDS_ARROW, built_in + 4},
    {&(const rchan_format){"arrow", ".arrow .arrows .feather .ipc", is_arrow}, NULL,
     "rchan_arrow.so", "rchan_ipc_format", NEEDS_ARROW, built_in + 5},
    {&(const rchan_format){"hdf5", ".h5 .hdf5 .hdf .he5 .nc .nc4", is_hdf5}, NULL, "rchan_hdf5.so",
     "rchan_hdf5_format", NEEDS_HDF5, built_in + 6},
    {&raw_format},
};
static const struct format *const raw = built_in + 6;

/* Formats are only ever added, at the head, so readers of the list need no lock. */
static _Atomic(const struct format *) first = built_in;

const struct format *formats_first(void) { return first; }

bool format_is_table(const struct format *format) {
    return format->plugin && !strcmp(format->plugin, "rchan_arrow.so");
}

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
        return fail_memory();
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
    *out = find(name);
    if (*out)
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
    while (format && !in_word_list(path_suffix(path), format->table->suffixes))
        format = format->next;
    return format;
}

static const struct format *format_by_content(const rchan_shard_file *file) {
    for (const struct format *format = first; format; format = format->next) {
        rchan_shard_file candidate = *file;
        candidate.context = format->context;
        if (format->table->recognise && format->table->recognise(&candidate))
            return format;
    }
    return NULL;
}

static bool is_built_in(const struct format *format) {
    const struct format *other = built_in;
    while (other && other != format)
        other = other->next;
    return other;
}

/* Tries the content first and then the suffix, and otherwise takes the file as raw. Raw bytes can
 * look like anything, so a file that has a dtype or a sidecar is never refused for its content. */
static rchan_status detect_format(const struct format **out, const rchan_shard_file *file) {
    *out = format_by_content(file);
    if (*out)
        return RCHAN_OK;
    *out = format_by_suffix(file->path);
    if (*out && !is_built_in(*out))
        return RCHAN_OK;
    if (*out && *out != raw)
        return check_unsupported_content(file);
    *out = raw;
    TRY(check_unsupported_suffix(path_suffix(file->path)));
    FREE_AUTO char *sidecar = file->options->dtype ? NULL : raw_sidecar(file->path);
    if (file->options->dtype || sidecar)
        return RCHAN_OK;
    TRY(check_unsupported_content(file));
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
    TRY(check_not_lfs_pointer(file));
    TRY(options->format ? format_named(out, options->format) : detect_format(out, file));
    if (*out != raw && is_built_in(*out) &&
        (options->dtype || options->row_ndim || options->offset))
        return rchan_fail_with(RCHAN_INVALID,
                               "it is %s, which gives its own dtype and shape; leave out --dtype, "
                               "--row-shape and --offset, or read its bytes with --format raw",
                               (*out)->table->name);
    return RCHAN_OK;
}

rchan_status format_load(const rchan_format **out, const struct format *format) {
    *out = format->plugin ? plugin_find(format->plugin, format->symbol) : format->table;
    if (*out || !format->plugin)
        return RCHAN_OK;
    const char *problem = dlerror();
    if (plugin_exists(format->plugin))
        return rchan_fail_with(RCHAN_UNSUPPORTED, "rchan cannot open its %s plugin: %s",
                               format->table->name, problem);
    return rchan_fail_with(RCHAN_UNSUPPORTED, "rchan was built without %s; %s", format->table->name,
                           format->needs);
}
