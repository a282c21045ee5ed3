#include "runtime/driver/card.h"

rchan_status card_pack(rchan_value **out, const struct card *card) {
    return rchan_pack(out, card->info.pid, card->info.rank, card->info.node, card->info.host,
                      card->machine, card->address, card->network_address);
}

rchan_status card_unpack(struct card *out, const rchan_value *value) {
    RCHAN_AUTO const char *host = NULL;
    RCHAN_AUTO const char *address = NULL;
    RCHAN_AUTO const char *network_address = NULL;
    rchan_status status = rchan_unpack(value, &out->info.pid, &out->info.rank, &out->info.node,
                                       &host, &out->machine, &address, &network_address);
    if (!status) {
        snprintf(out->info.host, sizeof out->info.host, "%s", host);
        snprintf(out->address, sizeof out->address, "%s", address);
        snprintf(out->network_address, sizeof out->network_address, "%s", network_address);
    }
    return status;
}
