/* rchan_doctor, which reports on the machine, the I/O settings and a path's storage, and predicts
 * the I/O path that a load would take. The prediction calls input_choose, as a real load does. */
#include "abi/sized.h"
#include "loaders/base/builder.h"
#include "loaders/base/file.h"
#include "loaders/base/support.h"
#include "loaders/devices/device.h"
#include "loaders/formats/formats.h"
#include "loaders/io/cufile.h"
#include "loaders/io/settings.h"
#include "loaders/source/discover.h"
#include "loaders/source/source.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define HUGE_PAGES "/sys/kernel/mm/transparent_hugepage/"

/* Adds the text that a scanf format extracts from the first line of a kernel file, or nil. */
static void add_kernel_value(struct builder *builder, const char *key, const char *path,
                             const char *format) {
    char line[256] = "";
    char text[64] = "";
    FILE *file = fopen(path, "re");
    if (file && fgets(line + 1, sizeof line - 1, file))
        line[0] = ' '; /* a leading %*[^[] must match at least one character */
    if (file)
        fclose(file);
    sscanf(line, format, text);
    builder_add_text(builder, key, text);
}

static void add_version(struct builder *builder, const char *key, int version) {
    char text[32] = "";
    if (version)
        snprintf(text, sizeof text, "%d.%d", version / 1000, version % 1000 / 10);
    builder_add_text(builder, key, text);
}

static void add_gpu(struct builder *gpus, struct device device) {
    struct builder gpu = {0};
    char name[256] = "";
    char address[32] = "";
    size_t bytes = 0;
    device.gpu->name(name, sizeof name, device.index);
    device.gpu->pci_address(address, sizeof address, device.index);
    device.gpu->capacity(&bytes, device.index);
    BUILDER_ADD(&gpu, "name", name);
    BUILDER_ADD(&gpu, "bytes", bytes);
    BUILDER_ADD(&gpu, "pci_address", address);
    BUILDER_ADD(&gpu, "node", device_node(device));
    builder_nest(gpus, NULL, &gpu);
}

static void add_cuda(struct builder *report) {
    struct builder cuda = {0};
    struct builder gpus = {.is_list = true};
    struct device device = {0};
    int count = 0;
    builder_add_text(&cuda, "problem", gpus_find(&device.gpu, &count) ? rchan_error() : NULL);
    add_kernel_value(&cuda, "driver", "/sys/module/nvidia/version", "%63s");
    add_version(&cuda, "version", count ? device.gpu->cuda_version() : 0);
    for (; device.index < count; device.index++)
        add_gpu(&gpus, device);
    builder_nest(&cuda, "gpus", &gpus);
    builder_nest(report, "cuda", &cuda);
}

static void add_cufile(struct builder *report) {
    struct builder cufile = {0};
    int version = 0;
    const char *problem = cufile_version(&version);
    builder_add_text(&cufile, "problem", problem);
    add_version(&cufile, "version", version);
    builder_add_text(&cufile, "nvidia_fs", cufile_module().version);
    builder_add_text(&cufile, "stats_problem", problem ? NULL : cufile_check_stats());
    builder_nest(report, "cufile", &cufile);
}

static void add_nodes(struct builder *report) {
    struct builder nodes = {.is_list = true};
    const rchan_topology *topology = NULL;
    for (int i = 0; !rchan_topology_get(&topology) && i < topology->node_count; i++) {
        struct builder node = {0};
        int cores = 0;
        for (int core = 0; core < topology->core_count; core++)
            cores += topology->cores[core].node == i;
        BUILDER_ADD(&node, "cores", cores);
        BUILDER_ADD(&node, "bytes", topology->nodes[i].bytes);
        builder_nest(&nodes, NULL, &node);
    }
    builder_nest(report, "nodes", &nodes);
}

static void add_huge_pages(struct builder *report) {
    struct builder pages = {0};
    add_kernel_value(&pages, "private", HUGE_PAGES "enabled", "%*[^[][%63[^]]");
    add_kernel_value(&pages, "shared", HUGE_PAGES "shmem_enabled", "%*[^[][%63[^]]");
    builder_nest(report, "huge_pages", &pages);
}

static void add_formats(struct builder *report) {
    struct builder formats = {0};
    for (const struct format *format = formats_first(); format; format = format->next)
        BUILDER_ADD(&formats, format->table->name,
                    format_load(&(const rchan_format *){NULL}, format) ? rchan_error() : "built");
    builder_nest(report, "formats", &formats);
}

/* Adds the parts of the report that do not depend on any file. */
static void machine_describe(struct builder *report) {
    add_cuda(report);
    add_cufile(report);
    add_nodes(report);
    add_huge_pages(report);
    add_formats(report);
}

static bool takes_direct(const struct file *file) {
    _Alignas(DIRECT_ALIGNMENT) char block[DIRECT_ALIGNMENT];
    FILE_AUTO struct file direct = {file_reopen_direct(file)};
    return pread(direct.descriptor, block, sizeof block, 0) >= 0;
}

/* `sample` is a file on the same storage as `path`. Its descriptor is -1 if none could be
 * opened. */
static void add_storage(struct builder *report, const char *path, const struct file *sample,
                        const char *source_problem) {
    struct builder storage = {0};
    FILE_AUTO struct file location = {open(path, O_PATH | O_CLOEXEC)};
    bool sampled = sample->descriptor >= 0;
    BUILDER_ADD(&storage, "path", path);
    BUILDER_ADD(&storage, "filesystem",
                filesystem_of((sampled ? sample : &location)->descriptor).name);
    builder_add(&storage, "o_direct", sampled ? RCHAN_ITEM(takes_direct(sample)) : (rchan_item){0});
    builder_add_text(&storage, "source_problem", source_problem);
    builder_nest(report, "storage", &storage);
}

static const char *explain(const struct read_context *context, const rchan_io_options *settings,
                           rchan_io_path path) {
    if (context->counters.fallback[0])
        return context->counters.fallback;
    if (!context->device.gpu && settings->direct_io == RCHAN_MODE_AUTO)
        return "the rows go to host memory, and direct_io is auto, which bypasses the page cache "
               "only for bytes that the cache could not keep";
    if (!context->device.gpu)
        return settings->direct_io == RCHAN_MODE_ON
                   ? "the rows go to host memory, and direct_io is on"
                   : "the rows go to host memory, and direct_io is off";
    if (path != RCHAN_PATH_CUFILE_UNKNOWN)
        return settings->compat_mode == RCHAN_MODE_ON ? "compat_mode is on"
                                                      : "its reads are below gds_threshold";
    return cufile_check_stats()
               ? "cuFile takes the file, but this release of it cannot be asked whether it is "
                 "direct"
               : "cuFile takes the file; a load with cufile_stats on shows whether it is direct";
}

static void add_prediction(struct builder *report, struct input *input, struct extent extent,
                           rchan_device wanted) {
    const rchan_io_options *settings = input->settings;
    struct builder load = {0};
    struct read_context context = {0};
    rchan_io_path path = RCHAN_PATH_POSIX_BUFFERED;
    rchan_status status =
        wanted == RCHAN_DEVICE_CPU ? RCHAN_OK : gpus_find(&context.device.gpu, &(int){0});
    PRESERVE_CURRENT_GPU(context.device);
    if (!status)
        status = device_select(context.device);
    else if (wanted == RCHAN_DEVICE_AUTO && settings->compat_mode != RCHAN_MODE_OFF)
        status = RCHAN_OK;
    if (!status)
        status = input_choose(input, &context, extent, &path);
    BUILDER_ADD(&load, "device", context.device.gpu || status ? "gpu" : "cpu");
    builder_add_text(&load, "path", status ? NULL : rchan_io_path_name(path));
    BUILDER_ADD(&load, "reason", status ? rchan_error() : explain(&context, settings, path));
    builder_nest(report, "load", &load);
}

static rchan_status examine_source(struct builder *report, const char *path,
                                   const rchan_source *source, const rchan_io_options *settings,
                                   rchan_device wanted) {
    __attribute__((cleanup(source_reader_clear))) struct source_reader reader = {0};
    const struct shard *shard = source->shape[0] ? source_shard_of(source, 0) : source->shards;
    TRY(source->layout.bytes ? source_reader_seek(&reader, source, settings, shard)
                             : container_open(&reader.container, shard->path, settings));
    size_t size = MIN(shard->rows * source->layout.row_bytes, settings->task_size);
    add_storage(report, path, &reader.container.input.file, NULL);
    add_prediction(report, &reader.container.input, stored_extent(&reader.container.array, size),
                   wanted);
    return RCHAN_OK;
}

/* Reports on a path that exists but cannot be opened as a source. In a folder, an unnamed temporary
 * file stands for a large shard of plain, aligned bytes. */
static void examine_path(struct builder *report, const char *path, const rchan_io_options *settings,
                         rchan_device wanted) {
    FREE_AUTO char *problem = strdup(rchan_error());
    __attribute__((cleanup(input_close))) struct input input = {0};
    if (input_open(&input, path, settings)) {
        file_close(&input.file);
        input.file.descriptor = open(path, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    }
    add_storage(report, path, &input.file, problem);
    if (input.file.descriptor >= 0 && path_is_folder(path))
        add_prediction(report, &input, (struct extent){0, SIZE_MAX}, wanted);
    else
        builder_add_text(report, "load", NULL);
}

/* Files that do not form one array may still be a checkpoint, so it tries a source of all arrays
 * next. If that fails too, the first error is reported. */
static rchan_status open_one_or_all_arrays(rchan_source **out, const char *path,
                                           const rchan_source_options *options) {
    rchan_status status = rchan_source_open_with(out, &path, 1, options);
    if (!status)
        return RCHAN_OK;
    struct saved_error first;
    error_save(&first);
    RCHAN_AUTO rchan_source *all = NULL;
    if (!rchan_source_open_all(&all, &path, 1, options, NULL, 0) && all->shard_count)
        return retain_into(out, all);
    return rchan_fail_with(status, "%s", first.message);
}

rchan_status rchan_doctor_sized(rchan_value **out, const char *path,
                                const rchan_source_options *source, const rchan_load_options *load,
                                size_t source_size, size_t load_size) {
    if (!out || !path)
        return rchan_fail_with(RCHAN_INVALID, "rchan_doctor needs an out and a path");
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO rchan_source *opened = NULL;
    RCHAN_AUTO rchan_value *described_settings = NULL;
    rchan_source_options known_source;
    TRY(sized_read(&known_source, sizeof known_source, source, source_size));
    rchan_load_options known;
    TRY(sized_read(&known, sizeof known, load, load_size));
    const rchan_io_options *io = &known.io;
    rchan_device wanted = known.device;
    rchan_io_options settings;
    TRY(settings_resolve(&settings, io, settings_default_threads()));
    TRY(settings_describe(&described_settings, io));
    TRY(source_check_options(&(const struct format *){NULL}, &known_source));
    struct builder report = {0};
    machine_describe(&report);
    BUILDER_ADD(&report, "settings", described_settings);
    rchan_status status = open_one_or_all_arrays(&opened, path, &known_source);
    if (!status) {
        status = examine_source(&report, path, opened, &settings, wanted);
    } else if (!access(path, F_OK)) {
        examine_path(&report, path, &settings, wanted);
        status = RCHAN_OK;
    }
    report.status = status ? status : report.status;
    return error_restore(&saved, builder_finish(out, &report));
}
