/* Public files: each read is cut into tasks, which the pool's threads share. */
#include "loaders/base/parallel.h"
#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"
#include "loaders/io/input.h"
#include "loaders/io/settings.h"

#include <errno.h>
#include <unistd.h>

/* Asking how much memory is available would cost more than opening a file this small. */
#define ALWAYS_CACHED_BYTES (16 * MIB)

struct rchan_file {
    rchan_io_options settings;
    struct input input;
    size_t size;
    size_t cache_budget; /* how much of the file's start the page cache could keep */
    pthread_mutex_t lock;
    struct read_counters read_counters;
    char path[];
};

struct rchan_io_future {
    struct pool_work work;
    struct site site;
    rchan_file *file;
    char *to;
    struct extent extent;
    size_t tasks;
    atomic_size_t next;
    struct first_failure failure;
};

static void file_destroy(void *handle) {
    rchan_file *file = handle;
    input_close(&file->input);
    pthread_mutex_destroy(&file->lock);
}

rchan_status rchan_file_open(rchan_file **out, const char *path, const rchan_io_options *options) {
    if (!out || !path)
        return rchan_fail_with(RCHAN_INVALID, "rchan_file_open needs an out and a path");
    RCHAN_AUTO rchan_file *file = NULL;
    struct stamp stamp;
    rchan_status status =
        rchan_handle_new((void **)&file, sizeof *file + strlen(path) + 1, file_destroy);
    if (status)
        return status;
    pthread_mutex_init(&file->lock, NULL);
    stpcpy(file->path, path);
    if ((status = settings_resolve(&file->settings, options, settings_default_threads())) ||
        (status = input_open(&file->input, file->path, &file->settings)) ||
        (status = file_stamp(&file->input.file, &stamp)))
        return status;
    file->size = stamp.size;
    bool must_choose =
        file->settings.direct_io == RCHAN_MODE_AUTO && file->size >= ALWAYS_CACHED_BYTES;
    file->cache_budget = must_choose ? input_cache_budget(rchan_memory_available(), 0) : SIZE_MAX;
    return hand_out(out, file);
}

size_t rchan_file_size(const rchan_file *file) { return file ? file->size : 0; }

static rchan_status do_task(rchan_io_future *read, struct read_context *read_context, size_t task) {
    struct input *input = &read->file->input;
    size_t start = task * input->settings->task_size;
    size_t size = MIN(input->settings->task_size, read->extent.size - start);
    rchan_io_path path = RCHAN_PATH_POSIX_BUFFERED;
    struct extent extent = read->extent;
    extent.start = start;
    read_context->cache_is_full = extent.offset + start >= read->file->cache_budget;
    rchan_status status = input_choose(input, read_context, extent, &path);
    if (!status && !(status = input_read(input, read_context, &path, read->to + start, size,
                                         read->extent.offset + start)))
        context_count(read_context, path, size);
    return status;
}

static rchan_status do_tasks(rchan_io_future *read, struct read_context *read_context) {
    TRY(device_select(read->site));
    TRY(staging_get(&read_context->staging, read->site, &read->file->settings));
    for (size_t task = 0; !read->failure.happened && (task = read->next++) < read->tasks;)
        TRY(do_task(read, read_context, task));
    return RCHAN_OK;
}

static void run(struct pool_work *work) {
    rchan_io_future *read = (rchan_io_future *)work;
    rchan_file *file = read->file;
    struct copies copies = {0};
    struct read_context read_context = {read->site, NULL, staging_slot_bytes(&file->settings), &copies};
    PRESERVE_CURRENT_GPU(read->site);
    failure_keep(&read->failure, do_tasks(read, &read_context));
    failure_keep(&read->failure, context_flush(&read_context));
    failure_keep(&read->failure, staging_await(read_context.staging, &copies));
    pthread_mutex_lock(&file->lock);
    read_counters_move(&file->read_counters, &read_context.read_counters);
    pthread_mutex_unlock(&file->lock);
    rchan_release(read_context.staging);
    context_clear(&read_context);
}

static void future_destroy(void *handle) {
    rchan_io_future *read = handle;
    thread_pool_await(&read->work, RCHAN_FOREVER);
    free(read->failure.error);
    rchan_release(read->file);
}

/* The kernel tells, with the read's own first byte, where a copy of ours would crash. */
static rchan_status check_host_buffer(const rchan_file *file, void *to, size_t offset) {
    if (!may_miss_gpu_memory() || pread(file->input.file.descriptor, to, 1, (off_t)offset) >= 0 ||
        errno != EFAULT)
        return RCHAN_OK;
    return prefix_error(gpus_find(&(const struct gpu_driver *){NULL}, &(int){0}),
                 "the buffer is not host memory");
}

/* A thread that is to wait for the read is one of those that do it. */
static rchan_status start(rchan_io_future **out, rchan_file *file, void *to, size_t size,
                          size_t offset, bool will_wait) {
    if (!out || !file || (size && !to))
        return rchan_fail_with(RCHAN_INVALID, "a read's file, buffer or out is NULL");
    if (offset > file->size || size > file->size - offset)
        return rchan_fail_with(RCHAN_INVALID, "%s has %zu bytes, so it has no %zu bytes at %zu",
                               file->path, file->size, size, offset);
    RCHAN_AUTO rchan_io_future *read = NULL;
    rchan_status status = size ? check_host_buffer(file, to, offset) : RCHAN_OK;
    if (status || (status = rchan_handle_new((void **)&read, sizeof *read, future_destroy)))
        return status;
    rchan_retain(file);
    *read = (rchan_io_future){.work.run = run,
                              .site = device_of(to),
                              .file = file,
                              .to = to,
                              .extent = {offset, size},
                              .tasks = divide_up(size, file->settings.task_size)};
    int threads = (int)MIN(read->tasks, (size_t)file->settings.read_threads);
    if (threads && will_wait) {
        thread_pool_submit(&read->work, threads - 1);
        run(&read->work);
        thread_pool_withdraw(&read->work);
    } else if (threads) {
        thread_pool_reserve(file->settings.read_threads);
        if (!thread_pool_submit(&read->work, threads))
            return rchan_fail_with(RCHAN_LIMIT, "no thread can be started to read");
    }
    return hand_out(out, read);
}

rchan_status rchan_file_read_start(rchan_io_future **out, rchan_file *file, void *to, size_t size,
                                   size_t offset) {
    return start(out, file, to, size, offset, false);
}

rchan_status rchan_io_wait(rchan_io_future *future, int timeout_ms) {
    if (!future)
        return rchan_fail_with(RCHAN_INVALID, "rchan_io_wait needs a future");
    if (!thread_pool_await(&future->work, timeout_ms))
        return rchan_fail_with(RCHAN_TIMEOUT, "%s is still being read", future->file->path);
    return failure_raise(&future->failure);
}

rchan_status rchan_file_read(rchan_file *file, void *to, size_t size, size_t offset) {
    RCHAN_AUTO rchan_io_future *read = NULL;
    rchan_status status = start(&read, file, to, size, offset, true);
    return status ? status : rchan_io_wait(read, RCHAN_FOREVER);
}

rchan_io_counters rchan_file_counters(rchan_file *file) {
    if (!file)
        return (rchan_io_counters){0};
    pthread_mutex_lock(&file->lock);
    rchan_io_counters counters = file->read_counters.counters;
    pthread_mutex_unlock(&file->lock);
    return counters;
}

/* Once it is set, it does not change. */
const char *rchan_file_fallback(rchan_file *file) {
    if (!file)
        return "";
    pthread_mutex_lock(&file->lock);
    const char *fallback = file->read_counters.fallback[0] ? file->read_counters.fallback : "";
    pthread_mutex_unlock(&file->lock);
    return fallback;
}
