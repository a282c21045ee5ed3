#include "channels/reserve.h"

#include "channels/support.h"

enum { RESERVE_BYTES = 32 << 20, STEP_BYTES = 4 << 20 };

static size_t stored_bytes;
static size_t allowed_bytes = STEP_BYTES; /* the items may grow to this size without a check */

void reserve_add(size_t bytes) { stored_bytes += bytes; }

void reserve_remove(size_t bytes) { stored_bytes -= bytes; }

bool reserve_is_intact(void) {
    if (stored_bytes >= allowed_bytes && headroom_is_at_least(RESERVE_BYTES))
        allowed_bytes = stored_bytes + STEP_BYTES;
    return stored_bytes < allowed_bytes;
}
