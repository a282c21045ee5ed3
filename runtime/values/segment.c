#include "runtime/values/segment.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/values/store.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

static struct table segments;
static pthread_mutex_t segments_mutex = PTHREAD_MUTEX_INITIALIZER;

/* A mapping must start on a page boundary of its file. Returns how many bytes of the mapping come
 * before the segment. */
static size_t leading_bytes(const rchan_segment *segment) {
    return segment->info.offset % sysconf(_SC_PAGESIZE);
}

/* mmap refuses a length of 0, so an empty segment maps one byte. */
static size_t mapped_size(const rchan_segment *segment) {
    return leading_bytes(segment) + (segment->info.size ? segment->info.size : 1);
}

static void remove_from_table(rchan_segment *segment) {
    if (segment->listed)
        table_remove(&segments, segment);
    segment->listed = false;
}

static void segment_destroy(void *handle) {
    rchan_segment *segment = handle;
    pthread_mutex_lock(&segments_mutex);
    remove_from_table(segment);
    pthread_mutex_unlock(&segments_mutex);
    if (segment->data)
        munmap(segment->data, mapped_size(segment));
    descriptor_close(segment->descriptor);
}

/* The caller holds the mutex. A segment with no descriptor stays out of the table, so that a later
 * arrival with a descriptor gets a working handle. */
static rchan_segment *new_in_table(rchan_kind kind, struct segment_info info, const void *label,
                                   int descriptor) {
    rchan_segment *segment = handle_new(kind, sizeof *segment, info.label_size, segment_destroy);
    if (!segment)
        return NULL;
    segment->info = info;
    segment->descriptor = descriptor;
    memcpy(segment->label, label, info.label_size);
    segment->listed =
        descriptor >= 0 && table_add(&segments, segment, segment->info.id, sizeof info.id);
    return segment;
}

rchan_segment *segment_adopt(rchan_kind kind, struct segment_info info, const void *label,
                             int descriptor) {
    while (!info.id[0] && getrandom(info.id, sizeof info.id, 0) < 0)
        continue;
    pthread_mutex_lock(&segments_mutex);
    rchan_segment *segment = table_find(&segments, info.id, sizeof info.id);
    if (!segment || !handle_revive(segment)) {
        if (segment) /* another thread is destroying it */
            remove_from_table(segment);
        segment =
            new_in_table(kind, info, label, descriptor_is_reserved(descriptor) ? -1 : descriptor);
    }
    pthread_mutex_unlock(&segments_mutex);
    if (descriptor >= 0 && (!segment || segment->descriptor != descriptor))
        close(descriptor);
    return segment;
}

/* The kernel does not reserve shared memory when it is sized. Memory that does not fit would raise
 * SIGBUS when it is touched, so the size is checked here. */
rchan_status segment_create_memfd(int *out, size_t size) {
    size_t available = size < HUGE_PAGE_BYTES ? size : rchan_memory_available();
    if (size > available && stores_free_spares())
        available = rchan_memory_available();
    if (size > available)
        return rchan_fail_with(RCHAN_NO_MEMORY,
                               "%zu bytes of shared memory do not fit in the %zu bytes available",
                               size, available);
    int descriptor = memory_create(size ? size : 1);
    if (descriptor >= 0 && !descriptor_is_reserved(descriptor)) {
        *out = descriptor;
        return RCHAN_OK;
    }
    int error = descriptor < 0 ? errno : EMFILE;
    descriptor_close(descriptor);
    if (error == EFBIG)
        return rchan_fail_with(
            RCHAN_LIMIT, "%zu bytes of shared memory are past the limit on file size (ulimit -f)",
            size);
    return rchan_fail_with(error == EMFILE || error == ENFILE ? RCHAN_LIMIT : RCHAN_NO_MEMORY,
                           "cannot make shared memory: %s", strerror(error));
}

rchan_status rchan_segment_new(rchan_segment **out, size_t size) {
    int descriptor = -1;
    TRY(out ? segment_create_memfd(&descriptor, size) : fail_null("out"));
    rchan_segment *segment =
        segment_adopt(RCHAN_KIND_SEGMENT, (struct segment_info){.size = size}, "", descriptor);
    if (!segment)
        return fail_memory();
    *out = segment;
    return RCHAN_OK;
}

rchan_status rchan_segment_map(rchan_segment *segment, void **out) {
    if (!segment || !out)
        return fail_null(out ? "the segment" : "out");
    if (segment->descriptor == SEGMENT_FROM_OTHER_HOST)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "the shared memory came from another host, and "
                                                  "cannot be used on this one; send an array");
    if (segment->descriptor < 0)
        return rchan_fail_with(RCHAN_LIMIT,
                               "the shared memory reached a process that was out of descriptors "
                               "(raise ulimit -n), or was passed on from another host");
    if (!segment->data) {
        const struct segment_info *info = &segment->info;
        char *none = NULL;
        char *data = NULL;
        while (!(data = memory_map(mapped_size(segment), segment->descriptor,
                                   info->offset - leading_bytes(segment), !info->read_only)) &&
               stores_free_spares())
            continue;
        if (!data)
            return rchan_fail_with(RCHAN_NO_MEMORY, "cannot map %zu bytes of shared memory: %s",
                                   info->size, strerror(errno));
        if (!atomic_compare_exchange_strong(&segment->data, &none, data))
            munmap(data, mapped_size(segment));
    }
    *out = segment->data + leading_bytes(segment);
    return RCHAN_OK;
}

size_t rchan_segment_size(const rchan_segment *segment) { return segment ? segment->info.size : 0; }

/* Returns the offset of the small page to touch first within a huge page. The kernel takes the huge
 * page from the node of that small page, and it interleaves small pages by their page number.
 * Touching the first page of each huge page would put them all on one node, so this picks a page of
 * each node in turn. */
static size_t first_touch_offset(size_t huge_page, size_t node_count) {
    size_t page = sysconf(_SC_PAGESIZE);
    size_t first = huge_page * (HUGE_PAGE_BYTES / page);
    return (first + (huge_page + node_count - first % node_count) % node_count) * page;
}

rchan_status rchan_segment_populate(rchan_segment *segment, size_t offset, size_t size) {
    return segment_populate(segment, offset, size, 1);
}

rchan_status segment_populate(rchan_segment *segment, size_t offset, size_t size, int node_count) {
    void *data = NULL;
    TRY(rchan_segment_map(segment, &data));
    if (offset > segment->info.size || size > segment->info.size - offset)
        return rchan_fail_with(RCHAN_INVALID, "%zu bytes at %zu are outside a segment of %zu", size,
                               offset, segment->info.size);
    size_t at = offset - offset % HUGE_PAGE_BYTES;
    for (; at < offset + size && at + HUGE_PAGE_BYTES <= segment->info.size; at += HUGE_PAGE_BYTES)
        memory_collapse(segment->descriptor, data, at,
                        first_touch_offset(at / HUGE_PAGE_BYTES, node_count));
    return RCHAN_OK;
}
