/* NumPy's `descr`: the literal in a .npy header that gives the element's type. */
#pragma once

#include "loaders/formats/element.h"
#include "loaders/formats/literal.h"

/* Clear `out` whatever this returns. RCHAN_UNSUPPORTED for objects, RCHAN_IO if it is no descr. */
rchan_status descr_parse(struct element *out, struct literal *literal);
