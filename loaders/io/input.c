/* Chooses the I/O path for each read of a file, and falls back to a slower path when one fails; see
 * input.h. */
#include "loaders/io/input.h"

#include "loaders/base/support.h"
#include "loaders/io/cufile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define NO_DIRECT "its file system does not take O_DIRECT"

/* The most that one O_DIRECT read moves through the context's aligned buffer. It is half of a
 * default task, plus one disk block in case the start is not aligned. */
#define MAX_UNALIGNED_BYTES (2 * MIB + DIRECT_ALIGNMENT)

/* How many pages at the start of a range are checked to decide whether the range is cached. */
enum { SAMPLED_PAGES = 1024 };

/* A distance greater than the kernel's readahead, which is up to 32 MiB on common disks and NFS. */
#define BEYOND_READAHEAD_BYTES (64 * MIB)

rchan_status input_open(struct input *input, const char *path, const rchan_io_options *settings) {
    *input = (struct input){
        .settings = settings, .lock = PTHREAD_MUTEX_INITIALIZER, .direct = {-1, path}};
    return file_open(&input->file, path, O_RDONLY);
}

void input_close(struct input *input) {
    if (!input->settings)
        return;
    cufile_deregister(input->cufile);
    file_close(&input->direct);
    file_close(&input->file);
    pthread_mutex_destroy(&input->lock);
    *input = (struct input){0};
}

/* Records why a read could not use the path named by `without`. Only the first reason is kept, and
 * a long file name is cut to its last 200 bytes. */
static void note_fallback(const struct input *input, struct read_context *context,
                          const char *without, const char *why) {
    if (!context->counters.fallback[0])
        snprintf(context->counters.fallback, sizeof context->counters.fallback, "no %s for %s: %s",
                 without, input->file.path + MAX(strlen(input->file.path), 200) - 200, why);
}

/* Opens the file with O_DIRECT on first use, and returns whether that worked. The caller holds the
 * input's lock. */
static bool takes_direct(struct input *input) {
    if (!input->tried_direct)
        input->direct.descriptor = file_reopen_direct(&input->file);
    input->tried_direct = true;
    return input->direct.descriptor >= 0;
}

/* Registers the file with cuFile on first use. Returns why cuFile cannot read it, or NULL if it
 * can. The caller holds the input's lock. */
static const char *register_once(struct input *input) {
    if (!input->tried_cufile) {
        bool is_required = input->settings->compat_mode == RCHAN_MODE_OFF;
        const char *problem = is_required ? NULL : cufile_check_direct(input->file.descriptor);
        if (!problem && takes_direct(input))
            problem = cufile_register(&input->cufile, input->direct.descriptor);
        else if (!problem)
            problem =
                is_required ? cufile_register(&input->cufile, input->file.descriptor) : NO_DIRECT;
        snprintf(input->cufile_problem, sizeof input->cufile_problem, "%s", problem ? problem : "");
    }
    input->tried_cufile = true;
    return input->cufile_problem[0] ? input->cufile_problem : NULL;
}

static rchan_status fall_back_from_cufile(const struct input *input, struct read_context *context,
                                          rchan_status refusal, const char *why) {
    if (input->settings->compat_mode == RCHAN_MODE_OFF)
        return rchan_fail_with(refusal, "%s: compat_mode is OFF, but cuFile cannot read it: %s",
                               input->file.path, why);
    note_fallback(input, context, "cuFile", why);
    return RCHAN_OK;
}

/* Whether most of the range's first pages are in the page cache. If the user neither owns the file
 * nor may write it, Linux reports every page as cached, so such a user reads through the cache. */
static bool is_cached(const struct input *input, size_t offset, size_t size) {
    size_t page = getpagesize();
    size_t pages = MIN(divide_up(size, page), SAMPLED_PAGES);
    unsigned char present[SAMPLED_PAGES];
    void *mapping = mmap(NULL, pages * page, PROT_READ, MAP_SHARED, input->file.descriptor,
                         (off_t)(offset - offset % page));
    if (mapping == MAP_FAILED)
        return true;
    bool is_known = !mincore(mapping, pages * page, present);
    munmap(mapping, pages * page);
    size_t cached = 0;
    for (size_t i = 0; is_known && i < pages; i++)
        cached += present[i] & 1;
    return !is_known || 2 * cached > pages;
}

/* Whether the range was cached before this load, and not just by the kernel's readahead. Reading
 * readahead pages through the cache triggers more readahead, and so on to the end of the file. A
 * range therefore counts only if a part of the file beyond the readahead is cached too. */
static bool was_already_cached(const struct input *input, size_t offset, size_t size) {
    if (!is_cached(input, offset, size))
        return false;
    struct stamp stamp;
    if (file_stamp(&input->file, &stamp))
        return true;
    size_t sample = MIN((size_t)stamp.size, (size_t)SAMPLED_PAGES * getpagesize());
    return is_cached(input, MIN(offset + BEYOND_READAHEAD_BYTES, stamp.size - sample), sample);
}

/* With direct_io set to AUTO, a read goes through the page cache if its bytes are cached already,
 * or if the cache could keep them for the next load. Any other read uses O_DIRECT, so that it does
 * not evict those bytes. */
rchan_io_path input_choose_posix(struct input *input, struct read_context *context,
                                 struct extent extent) {
    rchan_io_mode mode = input->settings->direct_io;
    bool wants_direct = mode == RCHAN_MODE_ON ||
                        (mode == RCHAN_MODE_AUTO && context->cache_is_full &&
                         !was_already_cached(input, extent.offset + extent.start, extent.size));
    if (!wants_direct)
        return RCHAN_PATH_POSIX_BUFFERED;
    pthread_mutex_lock(&input->lock);
    bool direct = !extent.by_rows && takes_direct(input);
    pthread_mutex_unlock(&input->lock);
    if (!direct && mode == RCHAN_MODE_ON)
        note_fallback(input, context, "direct I/O",
                      extent.by_rows ? extent.host_reason : NO_DIRECT);
    return direct ? RCHAN_PATH_POSIX_DIRECT : RCHAN_PATH_POSIX_BUFFERED;
}

size_t input_cache_budget(size_t available, size_t held) {
    return available - MIN(available, held);
}

static const char *cufile_problem_for(struct input *input, struct extent extent) {
    if (extent.host_reason)
        return extent.host_reason;
    pthread_mutex_lock(&input->lock);
    const char *problem = register_once(input);
    pthread_mutex_unlock(&input->lock);
    if (!problem && extent.offset % DIRECT_ALIGNMENT &&
        input->settings->compat_mode != RCHAN_MODE_OFF)
        return "the data does not start at a multiple of 4 KiB";
    return problem;
}

rchan_status input_choose(struct input *input, struct read_context *context, struct extent extent,
                          rchan_io_path *path) {
    const rchan_io_options *settings = input->settings;
    rchan_status status = RCHAN_OK;
    if (context->device.gpu && settings->compat_mode != RCHAN_MODE_ON &&
        extent.size >= settings->gds_threshold) {
        const char *problem = cufile_problem_for(input, extent);
        *path = RCHAN_PATH_CUFILE_UNKNOWN;
        if (!problem)
            return RCHAN_OK;
        status = fall_back_from_cufile(input, context, RCHAN_UNSUPPORTED, problem);
    }
    *path = input_choose_posix(input, context, extent);
    return status;
}

/* Makes one O_DIRECT read, and returns what pread would: the bytes delivered, 0 or -1. Whole disk
 * blocks go straight to `to` if it is aligned. Other bytes pass through the context's buffer. */
static ssize_t read_some_direct(const struct input *input, struct read_context *context, char *to,
                                size_t size, size_t offset) {
    size_t skip = offset % DIRECT_ALIGNMENT;
    bool same_alignment = (uintptr_t)to % DIRECT_ALIGNMENT == skip;
    if (same_alignment && !skip && size >= DIRECT_ALIGNMENT)
        return pread(input->direct.descriptor, to, size - size % DIRECT_ALIGNMENT, (off_t)offset);
    size_t wanted = same_alignment
                        ? DIRECT_ALIGNMENT
                        : MIN(roundup(skip + size, DIRECT_ALIGNMENT), MAX_UNALIGNED_BYTES);
    if (scratch_reserve(&context->blocks, wanted))
        return -1;
    ssize_t moved =
        pread(input->direct.descriptor, context->blocks.data, wanted, (off_t)(offset - skip));
    if (moved <= (ssize_t)skip)
        return MIN(moved, 0);
    size = MIN(size, moved - skip);
    memcpy(to, context->blocks.data + skip, size);
    return (ssize_t)size;
}

/* Some file systems accept O_DIRECT in open but refuse the read. The rest of the range is then read
 * through the page cache. */
rchan_status input_read_host(struct input *input, struct read_context *context, rchan_io_path *path,
                             char *to, size_t size, size_t offset) {
    size_t done = 0;
    while (*path == RCHAN_PATH_POSIX_DIRECT && done < size) {
        ssize_t moved = read_some_direct(input, context, to + done, size - done, offset + done);
        if (moved == 0)
            return fail_shrank(input->file.path);
        if (moved < 0 && errno != EINTR) {
            note_fallback(input, context, "direct I/O", strerror(errno));
            *path = RCHAN_PATH_POSIX_BUFFERED;
        }
        done += MAX(moved, 0);
    }
    return file_read(&input->file, to + done, size - done, offset + done);
}

/* Stops later reads of this file from trying cuFile, unless compat_mode requires it. */
static void disable_cufile(struct input *input, const char *problem) {
    pthread_mutex_lock(&input->lock);
    if (!input->cufile_problem[0] && input->settings->compat_mode != RCHAN_MODE_OFF)
        snprintf(input->cufile_problem, sizeof input->cufile_problem, "%s", problem);
    pthread_mutex_unlock(&input->lock);
}

rchan_status input_read(struct input *input, struct read_context *context, rchan_io_path *path,
                        char *to, size_t size, size_t offset) {
    if (*path == RCHAN_PATH_CUFILE_UNKNOWN) {
        bool asks_path = input->settings->cufile_stats == RCHAN_MODE_ON;
        if (asks_path && cufile_check_stats())
            note_fallback(input, context, "cuFile statistics", cufile_check_stats());
        const char *problem = cufile_read(input->cufile, to, size, offset, asks_path, path);
        if (!problem)
            return RCHAN_OK;
        disable_cufile(input, problem);
        TRY(fall_back_from_cufile(input, context, RCHAN_IO, problem));
        *path = input_choose_posix(input, context, (struct extent){offset, size});
    }
    for (size_t done = 0, part = 0; done < size; done += part) {
        char *buffer = NULL;
        part = MIN(size - done, context_max_reserve(context));
        TRY(context_reserve(context, to + done, part, &buffer));
        TRY(input_read_host(input, context, path, buffer, part, offset + done));
    }
    return RCHAN_OK;
}
