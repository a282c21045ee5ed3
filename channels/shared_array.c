/* Shared arrays. A shared array is a segment whose metadata gives its dtype, its shape and its
 * participants. It has no owner, and it never changes once it is made, so nothing here needs a
 * lock.
 *
 * Creating one takes three steps: choose the participants, make the memory or open the file, and
 * call JOIN_FUNCTION on each participant. That call allocates the participant's share of the pages,
 * so that they come from its own memory node, and then runs the user's `init`. */
#include "abi/sized.h"
#include "channels/page_locations.h"
#include "channels/support.h"

#include <rchan/placement.h>
#include <rchan/process.h>
#include <rchan/shared_array.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOIN_FUNCTION "rchan.shared_array.join"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { HUGE_PAGE = 2 << 20, ALLOCATION_STEP = 32 << 20, MAX_PARTICIPANTS = MAX_WORKERS + 1 };

/* It travels with the segment, as plain bytes. */
struct metadata {
    rchan_dtype dtype;
    int64_t length; /* in elements */
    int32_t ndim, participant_count;
    int64_t shape[]; /* `ndim` lengths, which the participants' ids follow */
};

static int participant_at(const struct metadata *metadata, int index) {
    return (int)metadata->shape[metadata->ndim + index];
}

static rchan_segment *segment_of(const rchan_shared_array *array) { return (rchan_segment *)array; }

/* A handle that is not a shared array reads as an empty one. */
static const struct metadata *metadata_of(const rchan_shared_array *array) {
    static const struct metadata empty;
    return has_type(array, RCHAN_KIND_SHARED_ARRAY) ? (const void *)segment_of(array)->label
                                                    : &empty;
}

/* Using an array. */

static rchan_status map_elements(void **out, rchan_shared_array *array) {
    TRY(handle_check(array, RCHAN_KIND_SHARED_ARRAY, "the shared array"));
    return rchan_segment_map(segment_of(array), out);
}

void *rchan_sdata(rchan_shared_array *array) {
    void *data = NULL;
    map_elements(&data, array);
    return data;
}

const char *rchan_shared_array_dtype(const rchan_shared_array *array) {
    return metadata_of(array)->dtype.name;
}

int rchan_shared_array_ndim(const rchan_shared_array *array) { return metadata_of(array)->ndim; }

const int64_t *rchan_shared_array_shape(const rchan_shared_array *array) {
    return metadata_of(array)->shape;
}

int64_t rchan_shared_array_length(const rchan_shared_array *array) {
    return metadata_of(array)->length;
}

size_t rchan_shared_array_nbytes(const rchan_shared_array *array) {
    return metadata_of(array)->length * metadata_of(array)->dtype.size;
}

size_t rchan_shared_array_procs(const rchan_shared_array *array, int *ids, size_t capacity) {
    const struct metadata *metadata = metadata_of(array);
    for (int i = 0; ids && i < metadata->participant_count && (size_t)i < capacity; i++)
        ids[i] = participant_at(metadata, i);
    return metadata->participant_count;
}

/* Returns -1 if the process is not a participant. */
static int participant_index(const struct metadata *metadata, int id) {
    for (int i = 0; i < metadata->participant_count; i++)
        if (participant_at(metadata, i) == id)
            return i;
    return -1;
}

int rchan_indexpids(const rchan_shared_array *array) {
    return participant_index(metadata_of(array), rchan_myid());
}

rchan_range rchan_localindices(const rchan_shared_array *array) {
    int64_t length = metadata_of(array)->length;
    int participants = metadata_of(array)->participant_count;
    int index = rchan_indexpids(array);
    if (index < 0 || index >= length)
        return (rchan_range){0, 0};
    if (length < participants)
        return (rchan_range){index, index + 1};
    int64_t share = length / participants;
    return (rchan_range){index * share, index == participants - 1 ? length : (index + 1) * share};
}

rchan_status rchan_shared_array_locate(rchan_shared_array *array, rchan_range elements,
                                       size_t *bytes, int nodes) {
    const struct metadata *metadata = metadata_of(array);
    if (!bytes)
        return fail_null("bytes");
    TRY(map_elements(&(void *){NULL}, array));
    if (elements.first < 0 || elements.first > elements.end || elements.end > metadata->length)
        return rchan_fail_with(RCHAN_INVALID,
                               "the elements %" PRId64 ":%" PRId64
                               " are not a range within the array's 0:%" PRId64,
                               elements.first, elements.end, metadata->length);
    size_t size = metadata->dtype.size;
    const rchan_segment *segment = segment_of(array);
    return pages_locate(segment->descriptor, segment->info.offset + elements.first * size,
                        (elements.end - elements.first) * size, bytes, nodes);
}

/* The call on each participant. */

static rchan_status fail_no_pages(int error) {
    return rchan_fail_with(RCHAN_NO_MEMORY,
                           "process %d cannot get its part of the shared array: %s", rchan_myid(),
                           strerror(error));
}

/* The kernel kills a process that touches a page for which there is no memory, and another program
 * may be taking memory meanwhile. So pages are allocated in steps, with a check before each. */
static rchan_status allocate_step(rchan_segment *segment, size_t offset, size_t size,
                                  int node_count) {
    void *data = NULL;
    if (size >= ALLOCATION_STEP && rchan_memory_available() < 4 * size)
        return fail_no_pages(ENOMEM);
    TRY(segment_populate(segment, offset, size, node_count));
    while (fallocate(segment->descriptor, 0, (off_t)offset, (off_t)size))
        if (errno != EINTR)
            return fail_no_pages(errno);
    TRY(rchan_segment_map(segment, &data));
    /* rchan_shared_array_locate sees only the pages that a process has touched. */
    madvise((char *)data + offset, size, MADV_POPULATE_WRITE);
    return RCHAN_OK;
}

/* A huge page that spans two shares is allocated by the participant in whose share it starts. */
static rchan_status allocate_own_pages(rchan_shared_array *array, int node_count) {
    rchan_segment *segment = segment_of(array);
    rchan_range own = rchan_localindices(array);
    size_t size = metadata_of(array)->dtype.size;
    size_t first = roundup(own.first * size, HUGE_PAGE);
    size_t end = MIN(roundup(own.end * size, HUGE_PAGE), rchan_segment_size(segment));
    for (size_t at = first; at < end; at += ALLOCATION_STEP)
        TRY(allocate_step(segment, at, MIN(end - at, ALLOCATION_STEP), node_count));
    return RCHAN_OK;
}

static rchan_status join(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_shared_array *array = NULL;
    RCHAN_AUTO const char *init = NULL; /* "" if there is none */
    RCHAN_AUTO rchan_value *init_args = NULL;
    RCHAN_AUTO rchan_value *unused = NULL;
    int node_count = 0; /* over which the pages are interleaved, or 0 to allocate no pages */
    TRY(rchan_unpack(args, &array, &node_count, &init, &init_args));
    if (node_count)
        TRY(allocate_own_pages(array, node_count));
    if (*init)
        TRY(function_run(init, init_args, &unused));
    return rchan_pack(result);
}

__attribute__((constructor)) static void register_join(void) {
    function_register_wrapper(JOIN_FUNCTION, join);
}

static int interleaved_node_count(rchan_pages policy) {
    const rchan_topology *topology = NULL;
    if (policy != RCHAN_PAGES_INTERLEAVED || rchan_topology_get(&topology))
        return 1;
    return topology->node_count;
}

static rchan_status call_participants(rchan_shared_array *array,
                                      const rchan_shared_array_options *options) {
    bool allocates = !options->file && rchan_shared_array_nbytes(array) >= HUGE_PAGE;
    if (!allocates && !options->init)
        return RCHAN_OK;
    RCHAN_AUTO rchan_value *init_args = NULL;
    RCHAN_AUTO rchan_value *args = NULL;
    if (options->init_arg)
        TRY(rchan_pack(&init_args, array, options->init_arg));
    else
        TRY(rchan_pack(&init_args, array));
    int node_count = allocates ? interleaved_node_count(options->pages) : 0;
    TRY(rchan_pack(&args, array, node_count, options->init ? options->init : "", init_args));

    int ids[MAX_PARTICIPANTS];
    rchan_value *same_args[MAX_PARTICIPANTS];
    size_t count = rchan_shared_array_procs(array, ids, MAX_PARTICIPANTS);
    for (size_t i = 0; i < count; i++)
        same_args[i] = args;
    return call_all(NULL, ids, same_args, count, JOIN_FUNCTION,
                    options->init ? options->init : "making the shared array");
}

/* Choosing the participants. */

static rchan_status add_participant(struct metadata *metadata, int id, const char *own_host) {
    rchan_process_info process;
    TRY(rchan_process_describe(id, &process));
    if (strcmp(process.host, own_host) != 0 || !rchan_process_is_local(id))
        return rchan_fail_with(RCHAN_INVALID,
                               "process %d is on %s, but this one is on %s; a shared array's "
                               "participants must be on the host that makes it",
                               id, process.host, own_host);
    if (participant_index(metadata, id) >= 0)
        return rchan_fail_with(RCHAN_INVALID, "process %d is among the participants twice", id);
    metadata->shape[metadata->ndim + metadata->participant_count] = id;
    metadata->participant_count++;
    return RCHAN_OK;
}

/* By default the participants are the workers on this host or, if there are none, this process. */
static rchan_status choose_participants(struct metadata *metadata,
                                        const rchan_shared_array_options *options) {
    rchan_process_info own;
    TRY(rchan_process_describe(rchan_myid(), &own));
    if (options->ids) {
        for (size_t i = 0; i < options->count; i++)
            TRY(add_participant(metadata, options->ids[i], own.host));
        return RCHAN_OK;
    }
    int workers[MAX_WORKERS];
    size_t count = rchan_workers(workers, MAX_WORKERS);
    /* A failure here only leaves out a worker that is on another host, or has just died. */
    for (size_t i = 0; i < count; i++)
        add_participant(metadata, workers[i], own.host);
    if (!metadata->participant_count)
        TRY(add_participant(metadata, rchan_myid(), own.host));
    return RCHAN_OK;
}

/* Opening an array's file. */

static rchan_status fail_file(const char *path, const char *action, int error) {
    return rchan_fail_with(error == ENOENT ? RCHAN_NOT_FOUND : RCHAN_IO, "%s: cannot %s it: %s",
                           path, action, strerror(error));
}

/* Checks that the file can hold the array. A writable file gets all its blocks now, because a write
 * through the mapping to a hole on a full disk would raise SIGBUS. */
static rchan_status prepare_file(int descriptor, const rchan_shared_array_options *options,
                                 size_t size) {
    struct stat info;
    struct rlimit limit;
    size_t end = options->offset + size;
    if (fstat(descriptor, &info) || !S_ISREG(info.st_mode))
        return rchan_fail_with(RCHAN_IO, "%s is not a regular file", options->file);
    if (options->read_only && end > (size_t)info.st_size)
        return rchan_fail_with(RCHAN_IO, "%s has %jd bytes, but the array ends at %zu",
                               options->file, (intmax_t)info.st_size, end);
    if (options->read_only || !size)
        return RCHAN_OK;
    /* Passing the limit on file size would raise SIGXFSZ. */
    bool is_past_limit = !getrlimit(RLIMIT_FSIZE, &limit) && end > limit.rlim_cur;
    int error =
        is_past_limit ? EFBIG : posix_fallocate(descriptor, (off_t)options->offset, (off_t)size);
    if (!error)
        return RCHAN_OK;
    if (ftruncate(descriptor, info.st_size)) /* frees the blocks that the file did get */
        error = errno;
    return fail_file(options->file, "lengthen", error);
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

/* Creating an array. */

static size_t alignment_of(const rchan_dtype *type) {
    if (type->kind == 'S' || type->kind == 'V') /* bytes */
        return 1;
    if (type->kind == 'U') /* UTF-32 */
        return 4;
    size_t width = type->kind == 'c' ? type->size / 2 : type->size; /* a complex is two floats */
    return width & -width;
}

static rchan_status check_options(const rchan_shared_array_options *options,
                                  const rchan_dtype *type, size_t size) {
    bool has_ids = options->ids;
    bool has_count = options->count;
    if (has_ids != has_count || options->count > MAX_PARTICIPANTS)
        return rchan_fail_with(
            RCHAN_INVALID,
            "give a shared array's participants as `ids` and their `count`, or neither");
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

static size_t metadata_size(int ndim, int participant_count) {
    return sizeof(struct metadata) + (ndim + participant_count) * sizeof(int64_t);
}

static rchan_status create(rchan_shared_array **out, const struct metadata *metadata, size_t size,
                           const rchan_shared_array_options *options) {
    RCHAN_AUTO rchan_segment *segment = NULL;
    int descriptor = -1;
    if (options->file)
        TRY(open_file(&descriptor, options, size));
    struct segment_info info = {.size = size,
                                .offset = options->offset,
                                .read_only = options->read_only,
                                .label_size =
                                    metadata_size(metadata->ndim, metadata->participant_count)};
    TRY(shared_create(&segment, info, metadata, descriptor, options->pages, options->node));
    TRY(call_participants((rchan_shared_array *)segment, options));
    *out = retained(segment);
    return RCHAN_OK;
}

rchan_status rchan_shared_array_new_sized(rchan_shared_array **out, const char *dtype, int ndim,
                                          const int64_t *shape,
                                          const rchan_shared_array_options *options,
                                          size_t options_size) {
    rchan_shared_array_options known;
    TRY(sized_read(&known, sizeof known, options, options_size));
    if (!out)
        return fail_null("out");
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO struct metadata *metadata = NULL;
    size_t length = 0;
    TRY(rchan_handle_new((void **)&metadata, metadata_size(RCHAN_MAX_NDIM, MAX_PARTICIPANTS),
                         NULL));
    TRY(shared_measure(&metadata->dtype, &length, dtype, ndim, shape));
    size_t size = length * metadata->dtype.size;
    TRY(check_options(&known, &metadata->dtype, size));
    metadata->length = (int64_t)length;
    metadata->ndim = ndim;
    for (int axis = 0; axis < ndim; axis++)
        metadata->shape[axis] = shape[axis];
    TRY(choose_participants(metadata, &known));

    bool is_new_file = known.file && lstat(known.file, &(struct stat){0}) && errno == ENOENT;
    rchan_status status = create(out, metadata, size, &known);
    if (status && is_new_file)
        unlink(known.file);
    return error_restore(&saved, status);
}
