/* Retaining a handle within an expression. */
#pragma once

#include <rchan/handle.h>

/* Retains a handle, which may be NULL, and returns it. */
static inline void *retained(const void *handle) {
    rchan_retain(handle);
    return (void *)handle;
}
