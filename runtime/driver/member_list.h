/* The living processes, as this one knows them. Call these without the core's lock. */
#pragma once

#include "runtime/driver/driver.h"

struct member_list {
    size_t count;
    int ids[]; /* in ascending order */
};

enum member_scope {
    MEMBERS_ALIVE,     /* the master, the workers and the guests */
    MEMBERS_CONTACTED, /* those of them to which this process has sent a message */
    MEMBERS_FOR_WORK,  /* the master and the public workers, with replacements that are starting */
};

/* Makes a list of the members at this moment. The list is a handle, which the caller releases. */
rchan_status member_list_get(struct member_list **out, enum member_scope scope);

/* Waits until the other members have read all that this process has sent them, or until the
 * timeout. After a join or a removal, the master waits MEMBER_SYNC_MS for all to hear of it. */
void member_list_sync(int timeout_ms);
enum { MEMBER_SYNC_MS = 2000 };

/* An endpoint travels as a value, which the core passes on without reading it. */
rchan_status endpoint_pack(rchan_value **out, const struct endpoint *endpoint);
rchan_status endpoint_unpack(struct endpoint *out, const rchan_value *value);
