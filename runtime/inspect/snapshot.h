/* Every process's report, put together. */
#pragma once

#include <rchan/status.h>

#include <jansson.h>

/* As rchan_snapshot, before it is text. */
rchan_status snapshot_take(json_t **out, int timeout_ms);
