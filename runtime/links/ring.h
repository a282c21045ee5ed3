/* Records in shared memory, from one writer to one reader. There is no lock, so a process that is
 * killed cannot wedge the other, and a record that it had not finished is never seen.
 *
 * A record starts on a cache line, with a word that is 0 until the rest is written. The reader
 * watches that word, so a small record crosses between cores as a single line.
 * Committing and peeking are sequentially consistent, which the wake-ups of link_rings.c need. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LINE_BYTES = 64, RING_LINES = 4096 };

struct ring_line {
    _Atomic uint32_t mark; /* at a record's start: one more than its size */
    char bytes[LINE_BYTES - sizeof(uint32_t)];
};

/* It starts zeroed. */
struct ring_memory {
    _Alignas(2 * LINE_BYTES) _Atomic uint64_t lines_read;
    atomic_bool wants_room;
    _Alignas(2 * LINE_BYTES) struct ring_line lines[RING_LINES];
};

/* One end. It starts zeroed, but for its memory. */
struct ring {
    struct ring_memory *memory;
    uint64_t at;         /* the lines that this end has passed */
    uint64_t known_read; /* by the writer, which looks again only when it is short of room */
    uint64_t cleared;    /* the last line whose mark the writer cleared */
    uint64_t released_at;    /* where the writer last gave the pages back */
};

/* Where the next record goes, and how large it may be. NULL if the ring is full. */
char *ring_reserve(struct ring *ring, size_t *capacity);
void ring_commit(struct ring *ring, size_t size);

/* For the writer, once all has been read: gives back the pages, if it has used more than a few. */
void ring_release_pages(struct ring *ring);

/* The next record, which stays until it is passed. */
enum ring_result { RING_EMPTY, RING_RECORD, RING_DAMAGED };
enum ring_result ring_peek(const struct ring *ring, const char **bytes, size_t *size);

/* True if the writer had found the ring full, and should be woken. */
bool ring_consume(struct ring *ring, size_t size);
