#include "cli/json_memory.h"

#include "common/errors.h"

#include <jansson.h>
#include <stdlib.h>

static _Thread_local enum { UNCHECKED, CHECKED, FAILED } state;

static void *allocate(size_t size) {
    void *block = state == FAILED ? NULL : malloc(size);
    if (!block && state == CHECKED)
        state = FAILED;
    return block;
}

void json_memory_install(void) { json_set_alloc_funcs(allocate, free); }

void json_memory_begin(void) { state = CHECKED; }

rchan_status json_memory_end(rchan_status status) {
    bool has_failed = state == FAILED;
    state = UNCHECKED;
    return has_failed ? fail_memory() : status;
}
