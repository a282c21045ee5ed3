/* Any bytes as a cluster file: they are either refused, or can be written and read again. */
#include "runtime/cluster/remote/cluster_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct cluster_file first;
    struct cluster_file again;
    char text[CLUSTER_FILE_CAPACITY];
    if (cluster_file_parse(&first, (const char *)data, size, "it") ||
        cluster_file_format(text, &first))
        return 0;
    REQUIRE(!cluster_file_parse(&again, text, strlen(text), "it"));
    REQUIRE(first.port == again.port && !memcmp(first.secret, again.secret, SECRET_BYTES) &&
            first.addresses.count == again.addresses.count);
    return 0;
}
