/* How a `_sized` call reads its options. It uses only the public API, so any layer may include it.
 */
#pragma once

#include <rchan/status.h>
#include <rchan/version.h>

#include <string.h>

/* Fills the library's own struct from the `size` bytes that the program has, and zeroes the rest.
 * `given` may be NULL, for all defaults. */
static inline rchan_status sized_read(void *own, size_t own_size, const void *given, size_t size) {
    memset(own, 0, own_size);
    if (!given)
        return RCHAN_OK;
    if (size > own_size)
        return rchan_fail_with(RCHAN_UNSUPPORTED,
                               "this program was compiled for a later rchan than %s, whose options "
                               "have %zu bytes and not %zu; upgrade the library",
                               RCHAN_VERSION, own_size, size);
    memcpy(own, given, size);
    return RCHAN_OK;
}
