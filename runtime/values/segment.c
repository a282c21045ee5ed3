#include "runtime/values/segment.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/base/memory.h"
#include "runtime/values/store.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

static struct table known;
static pthread_mutex_t segments_mutex = PTHREAD_MUTEX_INITIALIZER;

/* A mapping starts on a page of its file, and nothing of length 0 can be mapped. */
static size_t leading_bytes(const rchan_segment *segment) {
    return segment->facts.offset % sysconf(_SC_PAGESIZE);
}

static size_t mapped_size(const rchan_segment *segment) {
    return leading_bytes(segment) + (segment->facts.size ? segment->facts.size : 1);
}

static void unlist(rchan_segment *segment) {
    if (segment->listed)
        table_remove(&known, segment);
    segment->listed = false;
}

static void segment_destroy(void *handle) {
    rchan_segment *segment = handle;
    pthread_mutex_lock(&segments_mutex);
    unlist(segment);
    pthread_mutex_unlock(&segments_mutex);
    if (segment->data)
        munmap(segment->data, mapped_size(segment));
    if (segment->descriptor >= 0)
        close(segment->descriptor);
}

static rchan_segment *new_in_table(rchan_kind kind, struct segment_info facts, const void *label,
                               int descriptor) {
    rchan_segment *segment = handle_new(kind, sizeof *segment, facts.label_size, segment_destroy);
    if (!segment)
        return NULL;
    segment->facts = facts;
    segment->descriptor = descriptor;
    memcpy(segment->label, label, facts.label_size);
    segment->listed =
        descriptor >= 0 && table_add(&known, segment, segment->facts.id, sizeof facts.id);
    return segment;
}

rchan_segment *segment_adopt(rchan_kind kind, struct segment_info facts, const void *label,
                             int descriptor) {
    while (!facts.id[0] && getrandom(facts.id, sizeof facts.id, 0) < 0)
        continue;
    pthread_mutex_lock(&segments_mutex);
    rchan_segment *segment = table_find(&known, facts.id, sizeof facts.id);
    if (!segment || !handle_revive(segment)) {
        if (segment)
            unlist(segment);
        segment =
            new_in_table(kind, facts, label, descriptor_is_reserved(descriptor) ? -1 : descriptor);
    }
    pthread_mutex_unlock(&segments_mutex);
    if (descriptor >= 0 && (!segment || segment->descriptor != descriptor))
        close(descriptor);
    return segment;
}

/* The kernel would say that it does not fit only later, and with a signal. */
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
    rchan_status status = out ? segment_create_memfd(&descriptor, size) : fail_null("out");
    if (status)
        return status;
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
        const struct segment_info *facts = &segment->facts;
        char *none = NULL;
        char *data = NULL;
        while (!(data = memory_map(mapped_size(segment), segment->descriptor,
                                   facts->offset - leading_bytes(segment), !facts->read_only)) &&
               stores_free_spares())
            continue;
        if (!data)
            return rchan_fail_with(RCHAN_NO_MEMORY, "cannot map %zu bytes of shared memory: %s",
                                   facts->size, strerror(errno));
        if (!atomic_compare_exchange_strong(&segment->data, &none, data))
            munmap(data, mapped_size(segment));
    }
    *out = segment->data + leading_bytes(segment);
    return RCHAN_OK;
}

size_t rchan_segment_size(const rchan_segment *segment) {
    return segment ? segment->facts.size : 0;
}

/* A huge page comes from the node of its seed, and small pages are interleaved by their number. So
 * the first pages would all be one node's, and this picks one of each node in turn. */
static size_t first_touch_offset(size_t huge_page, size_t ways) {
    size_t page = sysconf(_SC_PAGESIZE);
    size_t first = huge_page * (HUGE_PAGE_BYTES / page);
    return (first + (huge_page + ways - first % ways) % ways) * page;
}

rchan_status rchan_segment_populate(rchan_segment *segment, size_t offset, size_t size) {
    return segment_populate(segment, offset, size, 1);
}

rchan_status segment_populate(rchan_segment *segment, size_t offset, size_t size, int ways) {
    void *data = NULL;
    rchan_status status = rchan_segment_map(segment, &data);
    if (status)
        return status;
    if (offset > segment->facts.size || size > segment->facts.size - offset)
        return rchan_fail_with(RCHAN_INVALID, "%zu bytes at %zu are outside a segment of %zu", size,
                               offset, segment->facts.size);
    size_t at = offset - offset % HUGE_PAGE_BYTES;
    for (; at < offset + size && at + HUGE_PAGE_BYTES <= segment->facts.size; at += HUGE_PAGE_BYTES)
        memory_collapse(segment->descriptor, data, at, first_touch_offset(at / HUGE_PAGE_BYTES, ways));
    return RCHAN_OK;
}
