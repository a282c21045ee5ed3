/* The doctor's report. The path that it foretells comes from the same choice that a load makes. */
#include "abi/sized.h"
#include "loaders/base/support.h"
#include "loaders/doctor/machine.h"
#include "loaders/io/cufile.h"
#include "loaders/io/filesystem.h"
#include "loaders/io/settings.h"
#include "loaders/source/discover.h"
#include "loaders/source/source.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static bool takes_direct(const struct file *file) {
    _Alignas(DIRECT_ALIGNMENT) char block[DIRECT_ALIGNMENT];
    FILE_AUTO struct file direct = {file_reopen_direct(file)};
    return pread(direct.descriptor, block, sizeof block, 0) >= 0;
}

/* `sample` is a file there, which is not open if none could be had. */
static void add_storage(struct record *report, const char *path, const struct file *sample,
                        const char *source_problem) {
    struct record storage = {0};
    FILE_AUTO struct file place = {open(path, O_PATH | O_CLOEXEC)};
    bool sampled = sample->descriptor >= 0;
    BUILDER_ADD(&storage, "path", path);
    BUILDER_ADD(&storage, "filesystem", filesystem_of((sampled ? sample : &place)->descriptor).name);
    builder_add(&storage, "o_direct", sampled ? RCHAN_ITEM(takes_direct(sample)) : (rchan_item){0});
    builder_add_text(&storage, "source_problem", source_problem);
    builder_nest(report, "storage", &storage);
}

static const char *explain(const struct read_context *read_context, const rchan_io_options *settings,
                           rchan_io_path path) {
    if (read_context->read_counters.fallback[0])
        return read_context->read_counters.fallback;
    if (!read_context->site.gpu && settings->direct_io == RCHAN_MODE_AUTO)
        return "the rows go to host memory, and direct_io is auto, which reads past the page cache "
               "only what that could not keep";
    if (!read_context->site.gpu)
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

static void add_prediction(struct record *report, struct input *input, struct extent extent,
                         rchan_device device) {
    const rchan_io_options *settings = input->settings;
    struct record load = {0};
    struct read_context read_context = {0};
    rchan_io_path path = RCHAN_PATH_POSIX_BUFFERED;
    rchan_status status =
        device == RCHAN_DEVICE_CPU ? RCHAN_OK : gpus_find(&read_context.site.gpu, &(int){0});
    PRESERVE_CURRENT_GPU(read_context.site);
    if (!status)
        status = device_select(read_context.site);
    else if (device == RCHAN_DEVICE_AUTO && settings->compat_mode != RCHAN_MODE_OFF)
        status = RCHAN_OK;
    if (!status)
        status = input_choose(input, &read_context, extent, &path);
    BUILDER_ADD(&load, "device", read_context.site.gpu || status ? "gpu" : "cpu");
    builder_add_text(&load, "path", status ? NULL : rchan_io_path_name(path));
    BUILDER_ADD(&load, "reason", status ? rchan_error() : explain(&read_context, settings, path));
    builder_nest(report, "load", &load);
}

static rchan_status examine_source(struct record *report, const char *path,
                                   const rchan_source *source, const rchan_io_options *settings,
                                   rchan_device device) {
    __attribute__((cleanup(source_reader_clear))) struct source_reader reader = {0};
    const struct shard *shard = source->shape[0] ? source_shard_of(source, 0) : source->shards;
    rchan_status status = source->layout.bytes
                              ? source_reader_seek(&reader, source, settings, shard)
                              : container_open(&reader.container, shard->path, settings);
    if (status)
        return status;
    size_t size = MIN(shard->rows * source->layout.row_bytes, settings->task_size);
    add_storage(report, path, &reader.container.input.file, NULL);
    add_prediction(report, &reader.container.input, stored_extent(&reader.container.array, size),
                 device);
    return RCHAN_OK;
}

/* In a folder, a nameless file stands in for a large shard of plain, aligned bytes. */
static void examine_path(struct record *report, const char *path, const rchan_io_options *settings,
                          rchan_device device) {
    FREE_AUTO char *problem = strdup(rchan_error());
    __attribute__((cleanup(input_close))) struct input input = {0};
    if (input_open(&input, path, settings)) {
        file_close(&input.file);
        input.file.descriptor = open(path, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    }
    add_storage(report, path, &input.file, problem);
    if (input.file.descriptor >= 0 && path_is_folder(path))
        add_prediction(report, &input, (struct extent){0, SIZE_MAX}, device);
    else
        builder_add_text(report, "load", NULL);
}

/* Files that make no one array may still be a checkpoint. If not, the first error stands. */
static rchan_status open_either_way(rchan_source **out, const char *path,
                                    const rchan_source_options *options) {
    rchan_status status = rchan_source_open_with(out, &path, 1, options);
    FREE_AUTO char *error = strdup(rchan_error());
    RCHAN_AUTO rchan_source *all = NULL;
    if (!status || !error)
        return status;
    if (!rchan_source_open_all(&all, &path, 1, options, NULL, 0) && all->shard_count)
        return hand_out(out, all);
    return rchan_fail_with(status, "%s", error);
}

rchan_status rchan_doctor_sized(rchan_value **out, const char *path,
                                const rchan_source_options *source, const rchan_load_options *load,
                                size_t load_size) {
    if (!out || !path)
        return rchan_fail_with(RCHAN_INVALID, "rchan_doctor needs an out and a path");
    FREE_AUTO char *error_before = strdup(rchan_error());
    RCHAN_AUTO rchan_source *opened = NULL;
    RCHAN_AUTO rchan_value *in_force = NULL;
    rchan_load_options known;
    TRY(sized_read(&known, sizeof known, load, load_size));
    const rchan_io_options *io = &known.io;
    rchan_device device = known.device;
    rchan_io_options settings;
    rchan_status status = settings_resolve(&settings, io, settings_default_threads());
    if (status || (status = settings_describe(&in_force, io)) ||
        (source && (status = source_check_options(&(const struct format *){NULL}, source))))
        return status;
    struct record report = {0};
    machine_describe(&report);
    BUILDER_ADD(&report, "settings", in_force);
    if (!(status = open_either_way(&opened, path, source))) {
        status = examine_source(&report, path, opened, &settings, device);
    } else if (!access(path, F_OK)) {
        examine_path(&report, path, &settings, device);
        status = RCHAN_OK;
    }
    report.status = status ? status : report.status;
    return restore_error(builder_finish(out, &report), error_before);
}
