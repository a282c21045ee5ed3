/* Any bytes as a host file: they are either refused, or give hosts that are safe on a command line.
 */
#include "runtime/cluster/launchers/hosts.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    HOSTS_AUTO struct hosts hosts = {0};
    if (hosts_parse(&hosts, (const char *)data, size, "it"))
        return 0;
    hosts_distribute(&hosts, 3, 20);
    REQUIRE(hosts_slots(&hosts) == 20);
    for (const rchan_host *host = hosts.at; host < hosts.at + hosts.count; host++)
        REQUIRE(*host->name && *host->name != '-' && !strpbrk(host->name, " '\"$;[]@:,") &&
                (!host->user || *host->user != '-'));
    return 0;
}
