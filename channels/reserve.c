#include "channels/reserve.h"

#include "channels/support.h"

#include <stdlib.h>
#include <sys/param.h>

enum { RESERVE_BYTES = 32 << 20, STEP_BYTES = 8 << 20 };

static size_t stored_bytes;
static size_t allowed_bytes = STEP_BYTES; /* the items may grow to this size without a check */

void reserve_add(size_t bytes) { stored_bytes += bytes; }

void reserve_remove(size_t bytes) {
    stored_bytes -= bytes;
    allowed_bytes = MIN(allowed_bytes, stored_bytes + STEP_BYTES);
}

/* The reserve may lie in the free part of malloc's heap, which earlier items have left. But a taker
 * also needs some address space outside the heap, for its rings. */
static bool is_intact(void) {
    void *volatile probe = malloc(RESERVE_BYTES);
    bool can_allocate = probe;
    free(probe);
    return can_allocate && headroom_can_map(RESERVE_BYTES / 4) && headroom_can_use(RESERVE_BYTES);
}

bool reserve_allows(size_t bytes) {
    size_t wanted = stored_bytes + bytes;
    if (wanted > allowed_bytes && is_intact())
        allowed_bytes = wanted + STEP_BYTES;
    return wanted <= allowed_bytes;
}
