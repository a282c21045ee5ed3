/* Any bytes as a cluster file: they are either refused, or can be written and read again. */
#include "runtime/cluster/remote/cluster_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct invitation first;
    struct invitation again;
    char text[INVITATION_CAPACITY];
    if (invitation_parse(&first, (const char *)data, size, "it") || invitation_print(text, &first))
        return 0;
    REQUIRE(!invitation_parse(&again, text, strlen(text), "it"));
    REQUIRE(first.port == again.port && !memcmp(first.secret, again.secret, SECRET_BYTES) &&
            first.addresses.count == again.addresses.count);
    return 0;
}
