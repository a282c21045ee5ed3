#include "runtime/links/ring.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* A record is limited to an eighth of the ring, so that the reader can copy one out while the
 * writer copies the next in. */
enum { MAX_RECORD_LINES = RING_LINES / 8, MARK_BYTES = offsetof(struct ring_line, bytes) };

static struct ring_line *line_at(const struct ring *ring, uint64_t at) {
    return &ring->memory->lines[at % RING_LINES];
}

static size_t lines_of(size_t size) { return howmany(MARK_BYTES + size, LINE_BYTES); }

static size_t lines_to_end(const struct ring *ring) { return RING_LINES - ring->at % RING_LINES; }

/* One line always stays free, for the zero mark that follows the last record. */
static size_t free_lines(const struct ring *ring) {
    uint64_t used = ring->at - ring->known_read;
    return used < RING_LINES ? RING_LINES - 1 - used : 0;
}

char *ring_reserve(struct ring *ring, size_t *capacity) {
    if (free_lines(ring) < MAX_RECORD_LINES)
        ring->known_read = atomic_load_explicit(&ring->memory->lines_read, memory_order_acquire);
    size_t lines = MIN(MIN(free_lines(ring), lines_to_end(ring)), MAX_RECORD_LINES);
    if (!lines) {
        ring->memory->wants_room = true;
        return NULL;
    }
    *capacity = lines * LINE_BYTES - MARK_BYTES;
    return (char *)line_at(ring, ring->at) + MARK_BYTES;
}

static void clear_mark(struct ring *ring, uint64_t at) {
    atomic_store_explicit(&line_at(ring, at)->mark, 0, memory_order_relaxed);
    ring->cleared = at;
}

/* The mark after this record must be zero before the record is published, or the reader would take
 * data from an earlier lap for the next record. Afterwards the mark one line further on is cleared
 * too. If the next record takes one line, its commit then need not wait for a second cache line. */
void ring_commit(struct ring *ring, size_t size) {
    struct ring_line *first = line_at(ring, ring->at);
    ring->at += lines_of(size);
    if (ring->cleared != ring->at)
        clear_mark(ring, ring->at);
    first->mark = (uint32_t)size + 1;
    if (free_lines(ring))
        clear_mark(ring, ring->at + 1);
}

/* Removed pages read as zeros, which means no record. The first page is kept, because it holds
 * `lines_read`. */
void ring_release_pages(struct ring *ring) {
    if (ring->at - ring->released_at < RING_LINES / 16 || ring->memory->lines_read != ring->at)
        return;
    size_t page = getpagesize();
    madvise((char *)ring->memory + page, sizeof *ring->memory - page, MADV_REMOVE);
    ring->released_at = ring->at;
}

enum ring_result ring_peek(const struct ring *ring, const char **bytes, size_t *size) {
    const struct ring_line *first = line_at(ring, ring->at);
    uint32_t mark = first->mark;
    if (!mark)
        return RING_EMPTY;
    *bytes = (const char *)first + MARK_BYTES;
    *size = mark - 1;
    return lines_of(*size) <= lines_to_end(ring) ? RING_RECORD : RING_DAMAGED;
}

void ring_prefetch_next(const struct ring *ring, size_t size) {
    __builtin_prefetch(line_at(ring, ring->at + lines_of(size)));
}

bool ring_consume(struct ring *ring, size_t size) {
    ring->at += lines_of(size);
    atomic_store_explicit(&ring->memory->lines_read, ring->at, memory_order_release);
    return ring->memory->wants_room && atomic_exchange(&ring->memory->wants_room, false);
}
