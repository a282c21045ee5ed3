/* The public file API, rchan_file_*, which reads a file into host or GPU memory without any
 * workers.
 *
 * A read is cut into tasks of `task_size` bytes. The pool's threads take the tasks from an atomic
 * counter in the read's future, and a thread that calls rchan_file_read takes tasks too. Each
 * thread adds its counters to the file's at the end, under the file's lock. */
#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"
#include "loaders/io/input.h"
#include "loaders/io/settings.h"

#include <errno.h>
#include <unistd.h>

/* A file smaller than this is assumed to fit in the page cache, because finding out how much memory
 * is available would cost more than opening the file. */
#define ALWAYS_CACHED_BYTES (16 * MIB)

struct rchan_file {
    rchan_io_options settings;
    struct input input;
    size_t size;
    size_t cache_budget;  /* how many of the file's first bytes the page cache could keep */
    pthread_mutex_t lock; /* guards `counters` */
    struct read_counters counters;
    char path[];
};

struct rchan_io_future {
    struct pool_work work; /* first, so that `run` can cast it to the future */
    struct device device;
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
    TRY(rchan_handle_new((void **)&file, sizeof *file + strlen(path) + 1, file_destroy));
    pthread_mutex_init(&file->lock, NULL);
    stpcpy(file->path, path);
    TRY(settings_resolve(&file->settings, options, settings_default_threads()));
    TRY(input_open(&file->input, file->path, &file->settings));
    TRY(file_stamp(&file->input.file, &stamp));
    file->size = stamp.size;
    bool must_choose =
        file->settings.direct_io == RCHAN_MODE_AUTO && file->size >= ALWAYS_CACHED_BYTES;
    file->cache_budget = must_choose ? input_cache_budget(rchan_memory_available(), 0) : SIZE_MAX;
    return retain_into(out, file);
}

size_t rchan_file_size(const rchan_file *file) { return file ? file->size : 0; }

static rchan_status do_task(rchan_io_future *read, struct read_context *context, size_t task) {
    struct input *input = &read->file->input;
    size_t start = task * input->settings->task_size;
    size_t size = MIN(input->settings->task_size, read->extent.size - start);
    rchan_io_path path = RCHAN_PATH_POSIX_BUFFERED;
    struct extent extent = read->extent;
    extent.start = start;
    context->cache_is_full = extent.offset + start >= read->file->cache_budget;
    TRY(input_choose(input, context, extent, &path));
    TRY(input_read(input, context, &path, read->to + start, size, read->extent.offset + start));
    context_count(context, path, size);
    return RCHAN_OK;
}

static rchan_status do_tasks(rchan_io_future *read, struct read_context *context) {
    TRY(device_select(read->device));
    TRY(staging_get(&context->staging, read->device, &read->file->settings));
    while (!read->failure.happened) {
        size_t task = read->next++;
        if (task >= read->tasks)
            break;
        TRY(do_task(read, context, task));
    }
    return RCHAN_OK;
}

/* One thread's part in a read. It returns once its own copies to the GPU have ended. */
static void run(struct pool_work *work) {
    rchan_io_future *read = (rchan_io_future *)work;
    rchan_file *file = read->file;
    struct copy_group copies = {0};
    struct read_context context = {read->device, NULL, staging_slot_bytes(&file->settings),
                                   &copies};
    PRESERVE_CURRENT_GPU(read->device);
    failure_keep(&read->failure, do_tasks(read, &context));
    failure_keep(&read->failure, context_flush(&context));
    failure_keep(&read->failure, staging_await(context.staging, &copies));
    pthread_mutex_lock(&file->lock);
    read_counters_move(&file->counters, &context.counters);
    pthread_mutex_unlock(&file->lock);
    rchan_release(context.staging);
    context_clear(&context);
}

static void future_destroy(void *handle) {
    rchan_io_future *read = handle;
    thread_pool_await(&read->work, RCHAN_FOREVER);
    free(read->failure.error);
    rchan_release(read->file);
}

/* Without a usable GPU plugin, a GPU buffer looks like host memory, and a memcpy to it would crash.
 * Reading the first byte with pread detects that case safely, as EFAULT. */
static rchan_status check_host_buffer(const rchan_file *file, void *to, size_t offset) {
    if (!may_miss_gpu_memory() || pread(file->input.file.descriptor, to, 1, (off_t)offset) >= 0 ||
        errno != EFAULT)
        return RCHAN_OK;
    return prefix_error(gpus_find(&(const struct gpu_driver *){NULL}, &(int){0}),
                        "the buffer is not host memory");
}

/* Starts a read. If `will_wait` is set, the calling thread takes tasks too, and the read is
 * finished on return. */
static rchan_status start(rchan_io_future **out, rchan_file *file, void *to, size_t size,
                          size_t offset, bool will_wait) {
    if (!out || !file || (size && !to))
        return rchan_fail_with(RCHAN_INVALID, "a read's file, buffer or out is NULL");
    if (offset > file->size || size > file->size - offset)
        return rchan_fail_with(RCHAN_INVALID,
                               "%s has only %zu bytes, so %zu bytes cannot be read at offset %zu",
                               file->path, file->size, size, offset);
    RCHAN_AUTO rchan_io_future *read = NULL;
    if (size)
        TRY(check_host_buffer(file, to, offset));
    TRY(rchan_handle_new((void **)&read, sizeof *read, future_destroy));
    rchan_retain(file);
    *read = (rchan_io_future){.work.run = run,
                              .device = device_of(to),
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
    return retain_into(out, read);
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
    TRY(start(&read, file, to, size, offset, true));
    return rchan_io_wait(read, RCHAN_FOREVER);
}

rchan_io_counters rchan_file_counters(rchan_file *file) {
    if (!file)
        return (rchan_io_counters){0};
    pthread_mutex_lock(&file->lock);
    rchan_io_counters counters = file->counters.by_path;
    pthread_mutex_unlock(&file->lock);
    return counters;
}

/* The text is written only once, so the caller may read it after the lock is released. */
const char *rchan_file_fallback(rchan_file *file) {
    if (!file)
        return "";
    pthread_mutex_lock(&file->lock);
    const char *fallback = file->counters.fallback[0] ? file->counters.fallback : "";
    pthread_mutex_unlock(&file->lock);
    return fallback;
}
