#include "channels/reserve.h"

#include "channels/support.h"

#include <stdlib.h>
#include <sys/param.h>

enum { RESERVE_BYTES = 32 << 20, STEP_BYTES = 8 << 20, RESULT_BYTES = 4 << 20 };
enum { PIECE_BYTES = 1 << 20 };

static size_t stored_bytes;
static size_t allowed_bytes = STEP_BYTES; /* the items may grow to this size without a check */

void reserve_add(size_t bytes) { stored_bytes += bytes; }

void reserve_remove(size_t bytes) {
    stored_bytes -= bytes;
    allowed_bytes = MIN(allowed_bytes, stored_bytes + STEP_BYTES);
}

/* It asks in pieces, because the few blocks that are still in use may divide the free heap. */
static bool can_allocate_reserve(void) {
    void *volatile pieces[RESERVE_BYTES / PIECE_BYTES];
    size_t count = 0;
    while (count < RESERVE_BYTES / PIECE_BYTES && (pieces[count] = malloc(PIECE_BYTES)))
        count++;
    for (size_t i = 0; i < count; i++)
        free(pieces[i]);
    return count == RESERVE_BYTES / PIECE_BYTES;
}

/* The reserve may lie in the free part of malloc's heap, which earlier items have left. But a taker
 * also needs some address space outside the heap, for its rings. */
static bool is_intact(void) {
    return headroom_can_use(RESERVE_BYTES) &&
           (headroom_can_map(RESERVE_BYTES) ||
            (headroom_can_map(RESERVE_BYTES / 2) && can_allocate_reserve()));
}

bool reserve_allows(size_t bytes, bool is_result) {
    size_t wanted = stored_bytes + bytes;
    if (wanted > allowed_bytes && is_intact())
        allowed_bytes = wanted + STEP_BYTES;
    return wanted <= allowed_bytes + (is_result ? RESULT_BYTES : 0);
}
