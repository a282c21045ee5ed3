#include "channels/reserve.h"

#include "channels/support.h"

#include <stdlib.h>
#include <sys/param.h>

enum { RESERVE_BYTES = 32 << 20, STEP_BYTES = 8 << 20, PART_BYTES = 1 << 20 };

static size_t stored_bytes;
static size_t allowed_bytes = STEP_BYTES; /* the items may grow to this size without a check */

void reserve_add(size_t bytes) { stored_bytes += bytes; }

void reserve_remove(size_t bytes) {
    stored_bytes -= bytes;
    allowed_bytes = MIN(allowed_bytes, stored_bytes + STEP_BYTES);
}

/* It asks for the reserve in parts, because the free memory of a heap is seldom in one piece. */
static bool can_allocate_reserve(void) {
    void *volatile parts[RESERVE_BYTES / PART_BYTES];
    size_t count = 0;
    while (count < RESERVE_BYTES / PART_BYTES && (parts[count] = malloc(PART_BYTES)))
        count++;
    for (size_t i = 0; i < count; i++)
        free(parts[i]);
    return count == RESERVE_BYTES / PART_BYTES;
}

/* Most of the reserve may lie in malloc's heap, where earlier items have left it free. But a taker
 * also needs some address space outside the heap, for its rings. */
static bool is_intact(void) {
    bool has_address_space = headroom_can_map(RESERVE_BYTES) ||
                             (can_allocate_reserve() && headroom_can_map(RESERVE_BYTES / 4));
    return has_address_space && headroom_can_use(RESERVE_BYTES);
}

bool reserve_allows(size_t bytes) {
    size_t wanted = stored_bytes + bytes;
    if (wanted > allowed_bytes && is_intact())
        allowed_bytes = wanted + STEP_BYTES;
    return wanted <= allowed_bytes;
}
