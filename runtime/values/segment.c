#include "runtime/values/segment.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Nothing of length 0 can be mapped. */
static size_t mapped_size(const rchan_segment *segment) {
    return segment->size ? segment->size : 1;
}

static void segment_destroy(void *handle) {
    rchan_segment *segment = handle;
    if (segment->data)
        munmap(segment->data, mapped_size(segment));
    if (segment->descriptor >= 0)
        close(segment->descriptor);
}

rchan_segment *segment_allocate(size_t size) {
    rchan_segment *segment = handle_new(RCHAN_KIND_SEGMENT, sizeof *segment, 0, segment_destroy);
    if (segment) {
        segment->descriptor = -1;
        segment->size = size;
    }
    return segment;
}

/* The kernel would say both only later, and with a signal. */
static rchan_status check_size(size_t size) {
    size_t available = size < HUGE_PAGE_BYTES ? size : rchan_memory_available();
    if (size > available)
        return rchan_fail_with(
            RCHAN_NO_MEMORY,
            "a segment of %zu bytes does not fit in the %zu bytes of memory available", size,
            available);
    struct rlimit files;
    if (!getrlimit(RLIMIT_FSIZE, &files) && size > files.rlim_cur)
        return rchan_fail_with(
            RCHAN_LIMIT, "a segment of %zu bytes is past the limit on file size (ulimit -f)", size);
    return RCHAN_OK;
}

rchan_status rchan_segment_new(rchan_segment **out, size_t size) {
    rchan_status status = out ? check_size(size) : fail_null("out");
    if (status)
        return status;
    RCHAN_AUTO rchan_segment *segment = segment_allocate(size);
    if (!segment)
        return fail_memory();
    segment->descriptor = memfd_create("rchan", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (segment->descriptor < 0 || ftruncate(segment->descriptor, (off_t)mapped_size(segment)) ||
        fcntl(segment->descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)) {
        status = errno == EMFILE || errno == ENFILE ? RCHAN_LIMIT : RCHAN_NO_MEMORY;
        return rchan_fail_with(status, "cannot make a segment: %s", strerror(errno));
    }
    *out = handle_share(segment);
    return RCHAN_OK;
}

rchan_status rchan_segment_map(rchan_segment *segment, void **out) {
    if (!segment || !out)
        return fail_null(out ? "the segment" : "out");
    if (segment->descriptor < 0)
        return rchan_fail_with(
            RCHAN_LIMIT,
            "the segment reached a process that was out of descriptors; raise ulimit -n");
    if (!segment->data) {
        char *none = NULL;
        char *data = memory_map(mapped_size(segment), segment->descriptor);
        if (!data)
            return rchan_fail_with(RCHAN_NO_MEMORY, "cannot map a segment of %zu bytes",
                                   segment->size);
        if (!atomic_compare_exchange_strong(&segment->data, &none, data))
            munmap(data, mapped_size(segment));
    }
    *out = segment->data;
    return RCHAN_OK;
}

size_t rchan_segment_size(const rchan_segment *segment) { return segment ? segment->size : 0; }

/* MADV_COLLAPSE works even where huge shared pages are turned off, but wants one page to start
 * from. */
rchan_status rchan_segment_populate(rchan_segment *segment, size_t offset, size_t size) {
    void *data = NULL;
    rchan_status status = rchan_segment_map(segment, &data);
    if (status)
        return status;
    if (offset > segment->size || size > segment->size - offset)
        return rchan_fail_with(RCHAN_INVALID, "%zu bytes at %zu are outside a segment of %zu", size,
                               offset, segment->size);
    size_t at = offset - offset % HUGE_PAGE_BYTES;
    for (; at < offset + size && at + HUGE_PAGE_BYTES <= segment->size; at += HUGE_PAGE_BYTES)
        if (!fallocate(segment->descriptor, 0, (off_t)at, 1))
            madvise((char *)data + at, HUGE_PAGE_BYTES, MADV_COLLAPSE);
    return RCHAN_OK;
}
