#include "channels/reserve.h"

#include "channels/support.h"

#include <sys/param.h>

enum { RESERVE_BYTES = 32 << 20, STEP_BYTES = 8 << 20 };

static size_t stored_bytes;
static size_t allowed_bytes = STEP_BYTES; /* the items may grow to this size without a check */
static size_t most_allowed_bytes;

void reserve_add(size_t bytes) { stored_bytes += bytes; }

void reserve_remove(size_t bytes) {
    stored_bytes -= bytes;
    allowed_bytes = MIN(allowed_bytes, stored_bytes + STEP_BYTES);
}

/* malloc keeps the address space that earlier items have freed, and uses it again. So until the
 * items grow past their largest size so far, less of it needs to be unmapped. */
bool reserve_allows(size_t bytes) {
    size_t wanted = stored_bytes + bytes;
    if (wanted <= allowed_bytes)
        return true;
    size_t unmapped = wanted <= most_allowed_bytes ? RESERVE_BYTES / 2 : RESERVE_BYTES;
    if (!headroom_can_map(unmapped) || !headroom_can_use(RESERVE_BYTES))
        return false;
    allowed_bytes = wanted + STEP_BYTES;
    most_allowed_bytes = MAX(most_allowed_bytes, allowed_bytes);
    return true;
}
