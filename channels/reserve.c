#include "channels/reserve.h"

#include "channels/support.h"

#include <sys/param.h>

enum { RESERVE_BYTES = 32 << 20, STEP_BYTES = 8 << 20, RESULT_BYTES = 4 << 20 };

static size_t stored_bytes;
static size_t allowed_bytes = STEP_BYTES; /* the items may grow to this size without a check */

void reserve_change(size_t before, size_t after) {
    stored_bytes += after - before;
    allowed_bytes = MIN(allowed_bytes, stored_bytes + STEP_BYTES);
}

bool reserve_has_room(size_t bytes) { return owner_has_headroom(RESERVE_BYTES + bytes); }

bool reserve_allows(size_t bytes, bool is_result) {
    size_t wanted = stored_bytes + bytes;
    if (wanted > allowed_bytes && reserve_has_room(0))
        allowed_bytes = wanted + STEP_BYTES;
    return wanted <= allowed_bytes + (is_result ? RESULT_BYTES : 0);
}
