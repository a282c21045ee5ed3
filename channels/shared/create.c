/* Making a shared array: its members, its memory or file, and each member's first call. */
#include "abi/sized.h"
#include "channels/shared/label.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/placement/placement.h"
#include "runtime/calls/fan_out.h"
#include "runtime/calls/callee.h"
#include "runtime/values/array.h"

#include <rchan/process.h>

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOIN_FUNCTION "rchan.shared_array.join"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { STEP_BYTES = 32 << 20 };

/* The kernel kills a process rather than refuse it a page, so this looks before each step: another
 * program may be taking memory too. */
static rchan_status take_step(rchan_segment *segment, size_t offset, size_t size, int ways) {
    void *data = NULL;
    int error = size >= STEP_BYTES && rchan_memory_available() < 4 * size ? ENOMEM : 0;
    rchan_status status = error ? RCHAN_OK : segment_populate(segment, offset, size, ways);
    while (!status && !error && fallocate(segment->descriptor, 0, (off_t)offset, (off_t)size))
        error = errno == EINTR ? 0 : errno;
    if (error)
        return rchan_fail_with(RCHAN_NO_MEMORY,
                               "process %d cannot get its part of the shared array: %s",
                               rchan_myid(), strerror(error));
    if (!status && !(status = rchan_segment_map(segment, &data)))
        madvise((char *)data + offset, size,
                MADV_POPULATE_WRITE); /* so that they count as touched */
    return status;
}

/* A huge page that two members share belongs to the one in whose share it starts. */
static rchan_status take_pages(rchan_shared_array *array, int ways) {
    rchan_segment *segment = segment_of(array);
    rchan_range own = rchan_localindices(array);
    size_t size = ((const struct label *)segment->label)->dtype.size;
    size_t first = roundup(own.first * size, HUGE_PAGE_BYTES);
    size_t end = MIN(roundup(own.end * size, HUGE_PAGE_BYTES), segment->facts.size);
    rchan_status status = RCHAN_OK;
    for (size_t at = first; !status && at < end; at += STEP_BYTES)
        status = take_step(segment, at, MIN(end - at, STEP_BYTES), ways);
    return status;
}

static rchan_status join(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_shared_array *array = NULL;
    RCHAN_AUTO const char *init = NULL;
    RCHAN_AUTO rchan_value *init_args = NULL;
    RCHAN_AUTO rchan_value *unused = NULL;
    int ways = 0; /* 0 if there are no pages to take */
    rchan_status status = rchan_unpack(args, &array, &ways, &init, &init_args);
    if (!status && ways)
        status = take_pages(array, ways);
    if (!status && *init)
        status = function_run(init, init_args, &unused);
    return status ? status : rchan_pack(result);
}

__attribute__((constructor)) static void register_join(void) {
    function_register_wrapper(JOIN_FUNCTION, join);
}

static rchan_status call_members(rchan_shared_array *array,
                                 const rchan_shared_array_options *options) {
    const struct label *label = (const void *)segment_of(array)->label;
    bool takes_pages = !options->file && segment_of(array)->facts.size >= HUGE_PAGE_BYTES;
    if (!takes_pages && !options->init)
        return RCHAN_OK;
    RCHAN_AUTO rchan_value *init_args = NULL;
    RCHAN_AUTO rchan_value *args = NULL;
    RCHAN_AUTO struct fan *fan = NULL;
    rchan_status status = options->init_arg ? rchan_pack(&init_args, array, options->init_arg)
                                            : rchan_pack(&init_args, array);
    if (status ||
        (status = rchan_pack(&args, array, takes_pages ? pages_ways(options->pages) : 0,
                             options->init ? options->init : "", init_args)) ||
        (status = fan_new(&fan, label->member_count)))
        return status;
    for (int i = 0; i < label->member_count; i++)
        fan_out_call(fan, (int)label->numbers[label->ndim + i], JOIN_FUNCTION, args);
    return fan_finish(fan, options->init ? options->init : "making the shared array", false);
}

/* A default member that is elsewhere, or has just died, is passed over. */
static rchan_status add_member(struct label *label, int id, const char *own_host, bool is_given) {
    int64_t *members = label->numbers + label->ndim;
    rchan_process_info its;
    rchan_status status = rchan_process_describe(id, &its);
    if (!status && (strcmp(its.host, own_host) != 0 || !rchan_process_is_local(id)))
        status = rchan_fail_with(RCHAN_INVALID,
                                 "process %d is on %s, but this one is on %s; a shared array's "
                                 "members must be on the host that makes it",
                                 id, its.host, own_host);
    for (int i = 0; !status && i < label->member_count; i++)
        if (members[i] == id)
            status = rchan_fail_with(RCHAN_INVALID, "process %d is among the members twice", id);
    if (!status)
        members[label->member_count++] = id;
    return is_given ? status : RCHAN_OK;
}

static rchan_status choose_members(struct label *label, const rchan_shared_array_options *options) {
    int workers[MAX_WORKERS];
    const int *ids = options->ids ? options->ids : workers;
    size_t count = options->ids ? options->count : rchan_workers(workers, MAX_WORKERS);
    rchan_process_info own;
    rchan_status status = rchan_process_describe(rchan_myid(), &own);
    for (size_t i = 0; !status && i < count; i++)
        status = add_member(label, ids[i], own.host, options->ids);
    return status || label->member_count ? status : add_member(label, rchan_myid(), own.host, true);
}

static rchan_status fail_file(const char *path, const char *action, int error) {
    return rchan_fail_with(error == ENOENT ? RCHAN_NOT_FOUND : RCHAN_IO, "%s: cannot %s it: %s",
                           path, action, strerror(error));
}

/* Every block is allocated now, as a write to a hole on a full disk would raise a signal. */
static rchan_status prepare_file(int descriptor, const rchan_shared_array_options *options,
                                 size_t size) {
    struct stat facts;
    struct rlimit limit;
    size_t end = options->offset + size;
    if (fstat(descriptor, &facts) || !S_ISREG(facts.st_mode))
        return rchan_fail_with(RCHAN_IO, "%s is not a regular file", options->file);
    if (options->read_only && end > (size_t)facts.st_size)
        return rchan_fail_with(RCHAN_IO, "%s has %jd bytes, but the array ends at %zu",
                               options->file, (intmax_t)facts.st_size, end);
    if (options->read_only || !size)
        return RCHAN_OK;
    int error = !getrlimit(RLIMIT_FSIZE, &limit) && end > limit.rlim_cur
                    ? EFBIG
                    : posix_fallocate(descriptor, (off_t)options->offset, (off_t)size);
    if (error && ftruncate(descriptor, facts.st_size)) /* gives back what it did get */
        error = errno;
    return error ? fail_file(options->file, "lengthen", error) : RCHAN_OK;
}

static rchan_status open_file(int *out, const rchan_shared_array_options *options, size_t size) {
    int flags = (options->read_only ? O_RDONLY : O_RDWR | O_CREAT) | O_CLOEXEC | O_NONBLOCK;
    int descriptor = open(options->file, flags, 0666);
    if (descriptor < 0)
        return fail_file(options->file, "open", errno);
    rchan_status status = prepare_file(descriptor, options, size);
    if (status)
        close(descriptor);
    else
        *out = descriptor;
    return status;
}

static size_t alignment_of(const rchan_dtype *type) {
    size_t width = type->kind == 'c' ? type->size / 2 : type->size;
    return strchr("SV", type->kind) ? 1 : type->kind == 'U' ? 4 : width & -width;
}

static rchan_status check_options(const rchan_shared_array_options *options,
                                  const rchan_dtype *type, size_t size) {
    if (options->ids ? !options->count || options->count > MAX_WORKERS + 1 : options->count)
        return rchan_fail_with(
            RCHAN_INVALID, "give a shared array's members as `ids` and their `count`, or neither");
    if ((unsigned)options->pages > RCHAN_PAGES_BOUND || (options->file && options->pages))
        return rchan_fail_with(RCHAN_INVALID,
                               "the policy for pages is unknown, or is given for a file");
    if (!options->file && (options->offset || options->read_only))
        return rchan_fail_with(RCHAN_INVALID, "`offset` and `read_only` need a file");
    if ((options->init_arg && !options->init) ||
        (options->node && options->pages != RCHAN_PAGES_BOUND))
        return rchan_fail_with(RCHAN_INVALID,
                               "`init_arg` needs `init`, and `node` needs RCHAN_PAGES_BOUND");
    if (options->offset % alignment_of(type))
        return rchan_fail_with(RCHAN_INVALID,
                               "the offset %zu is not a multiple of %zu, as %s needs",
                               options->offset, alignment_of(type), type->name);
    if (size > INT64_MAX / 2 || options->offset > INT64_MAX / 2)
        return rchan_fail_with(RCHAN_NO_MEMORY,
                               "no machine holds a shared array of %zu bytes at %zu", size,
                               options->offset);
    return RCHAN_OK;
}

static rchan_status make(rchan_shared_array **out, const struct label *label, size_t size,
                         const rchan_shared_array_options *options) {
    int descriptor = -1;
    rchan_status status =
        options->file ? open_file(&descriptor, options, size) : segment_create_memfd(&descriptor, size);
    if (status)
        return status;
    struct segment_info facts = {
        .size = size,
        .offset = options->offset,
        .read_only = options->read_only,
        .label_size = sizeof *label + (label->ndim + label->member_count) * sizeof(int64_t)};
    RCHAN_AUTO rchan_segment *segment =
        segment_adopt(RCHAN_KIND_SHARED_ARRAY, facts, label, descriptor);
    void *data = NULL;
    if ((status = segment ? rchan_segment_map(segment, &data) : fail_memory()) ||
        (status = pages_place(data, size, options->pages, options->node)) ||
        (status = call_members((rchan_shared_array *)segment, options)))
        return status;
    *out = handle_share(segment);
    return RCHAN_OK;
}

rchan_status rchan_shared_array_new_sized(rchan_shared_array **out, const char *dtype, int ndim,
                                          const int64_t *shape,
                                          const rchan_shared_array_options *options,
                                          size_t options_size) {
    rchan_shared_array_options known;
    if (sized_read(&known, sizeof known, options, options_size))
        return RCHAN_UNSUPPORTED;
    options = &known;
    if (!out)
        return fail_null("out");
    RCHAN_AUTO struct label *label = handle_new(
        HANDLE_PRIVATE, sizeof *label, (RCHAN_MAX_NDIM + MAX_WORKERS + 1) * sizeof(int64_t), NULL);
    struct saved_error saved;
    error_save(&saved);
    size_t length = 1;
    rchan_status status = label ? array_dtype_parse(&label->dtype, dtype) : fail_memory();
    size_t size = status ? 0 : label->dtype.size;
    if (status || (status = array_measure(&size, ndim, shape)) ||
        (status = array_measure(&length, ndim, shape)) ||
        (status = check_options(options, &label->dtype, size)))
        return status;
    label->length = (int64_t)length;
    for (; label->ndim < ndim; label->ndim++)
        label->numbers[label->ndim] = shape[label->ndim];
    if ((status = choose_members(label, options)))
        return status;
    bool makes_file = options->file && lstat(options->file, &(struct stat){0}) && errno == ENOENT;
    if ((status = make(out, label, size, options)) && makes_file)
        unlink(options->file);
    return error_restore(&saved, status);
}
