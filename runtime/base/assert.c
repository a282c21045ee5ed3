#include "runtime/base/assert.h"

#include <stdio.h>
#include <stdlib.h>

void assertion_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "rchan: %s:%d: assertion failed: %s. This is a bug in rchan.\n", file, line,
            condition);
    abort();
}
