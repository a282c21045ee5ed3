/* Shared segments: memory that every holder on one host can read and write. Sending a segment
 * passes a file descriptor, and copies no data. The kernel frees the memory when its last holder
 * releases it or exits, so a crash leaves nothing behind. No call here waits for another
 * process. */
#ifndef RCHAN_SEGMENT_H
#define RCHAN_SEGMENT_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Creates a segment of `size` zeroed bytes. Its pages are allocated when they are first touched.
 * Gives RCHAN_NO_MEMORY if `size` is more than rchan_memory_available(), and RCHAN_LIMIT if the
 * process is out of descriptors or `size` exceeds its limit on file size. */
rchan_status rchan_segment_new(rchan_segment **out, size_t size);

/* Gives the address of the segment in this process, mapping it on first use. The address is
 * borrowed, and is valid while this process holds the handle. Gives RCHAN_UNSUPPORTED if the
 * segment came from another host, and RCHAN_LIMIT if it arrived while this process was out of
 * descriptors. */
rchan_status rchan_segment_map(rchan_segment *segment, void **out);

/* Returns the segment's size in bytes. */
size_t rchan_segment_size(const rchan_segment *segment);

/* Backs a range of the segment with huge pages, where the kernel can (Linux 6.1 and later). The
 * content does not change. Call it before filling a large range: that is several times faster than
 * faulting in small pages. Gives the statuses of rchan_segment_map, and RCHAN_INVALID if the range
 * is not within the segment. */
rchan_status rchan_segment_populate(rchan_segment *segment, size_t offset, size_t size);

/* Returns how many more bytes this process could use without swapping, and without passing its
 * control group's limit. */
size_t rchan_memory_available(void);

#ifdef __cplusplus
}
#endif
#endif
