/* Any bytes as a value: they are either refused, or can be read in every way. */
#include "runtime/values/value.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    RCHAN_AUTO rchan_value *value = value_allocate(size, 0);
    memcpy(value->bytes, data, size);
    if (value_is_valid(value))
        explore(value, 0);
    return 0;
}
