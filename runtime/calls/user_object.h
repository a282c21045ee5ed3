/* The kind of object behind rchan_object. */
#pragma once

#include "runtime/calls/callee.h"

#include <rchan/object.h>

struct object;

/* The caller holds `object`, and needs no lock. */
rchan_status user_object_find_method(struct callable *out, const struct object *object,
                                     const char *name);
