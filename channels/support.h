/* Small helpers for channels/, written on the public API and the C library. */
#pragma once

#include "common/clock.h"
#include "common/errors.h"
#include "common/retained.h"
#include "runtime/calls/kind.h"

/* Returns whether the handle has this type, and sets no error. */
static inline bool has_type(const void *handle, int type) {
    return !handle_check(handle, type, NULL);
}

/* Frees the growing list in a variable when that goes out of scope. */
#define LIST_AUTO __attribute__((cleanup(growing_list_free)))
