/* Who a process is and where it listens. Any thread may call these. */
#pragma once

#include "runtime/links/link.h"

#include <rchan/process.h>

struct card {
    rchan_process_info info;
    uint64_t machine;                       /* the same for those that are local to each other */
    char address[ADDRESS_CAPACITY];         /* for those */
    char network_address[ADDRESS_CAPACITY]; /* for the rest, or "" */
};

rchan_status card_pack(rchan_value **out, const struct card *card);
rchan_status card_unpack(struct card *out, const rchan_value *value);
