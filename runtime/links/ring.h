/* A ring: a circular buffer of records in shared memory, with one writer and one reader. It has no
 * lock, so a process that is killed cannot block the other, and the reader never sees a
 * half-written record.
 *
 * The writer calls ring_reserve, fills the space, and calls ring_commit. The reader calls
 * ring_peek, uses the bytes in place, and calls ring_consume.
 *
 * The buffer is an array of cache lines. A record starts on a line, with a word called its mark,
 * which is 0 until the record is committed. The reader polls that word, so a small record moves
 * between cores as a single cache line. A record never wraps around the end of the buffer.
 *
 * The mark is written and read with sequential consistency. The doorbells of link_rings.c rely on
 * that. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LINE_BYTES = 64, RING_LINES = 4096 };

struct ring_line {
    _Atomic uint32_t mark; /* in a record's first line: the record's size plus 1 */
    char bytes[LINE_BYTES - sizeof(uint32_t)];
};

/* The memory that both processes map. All zeros is an empty ring. */
struct ring_memory {
    _Alignas(2 * LINE_BYTES) _Atomic uint64_t lines_read; /* the position of the reader */
    atomic_bool wants_room;                               /* the writer has found the ring full */
    _Alignas(2 * LINE_BYTES) atomic_bool is_watched;      /* see link_rings.c */
    _Alignas(2 * LINE_BYTES) struct ring_line lines[RING_LINES];
};

/* The private state of one end. Set `memory` and zero the rest. A position is a count of lines
 * since the start, and does not wrap. The last three fields are used only by the writer. */
struct ring {
    struct ring_memory *memory;
    uint64_t at;          /* the position of this end */
    uint64_t known_read;  /* a copy of `lines_read`, refreshed only when room is short */
    uint64_t cleared;     /* the last position whose mark was cleared */
    uint64_t released_at; /* the position at the last ring_release_pages */
};

/* Returns the space for the next record, and stores its size in *capacity. Returns NULL if the ring
 * is full. */
char *ring_reserve(struct ring *ring, size_t *capacity);

/* Publishes the first `size` bytes of the reserved space as a record. */
void ring_commit(struct ring *ring, size_t size);

/* Lets the writer return an idle ring's pages to the kernel. Does nothing if a record is unread, or
 * if only a few pages have been used. */
void ring_release_pages(struct ring *ring);

/* Finds the next record, whose bytes stay valid until ring_consume. RING_DAMAGED means that its
 * size is impossible. */
enum ring_result { RING_EMPTY, RING_RECORD, RING_DAMAGED };
enum ring_result ring_peek(const struct ring *ring, const char **bytes, size_t *size);

static inline bool ring_is_empty(const struct ring *ring) {
    return !ring->memory->lines[ring->at % RING_LINES].mark;
}

/* Starts to fetch the line after the record that ring_peek found, where the reader looks next. */
void ring_prefetch_next(const struct ring *ring, size_t size);

/* Frees the record that ring_peek found. Returns true if the writer is waiting for room, and the
 * caller should wake it. */
bool ring_consume(struct ring *ring, size_t size);
