/* Looking at a running cluster: snapshots, and the report of leaked objects. */
#pragma once

#include <rchan/status.h>

#include <jansson.h>

/* Does what rchan_snapshot does, but gives a JSON tree in place of text. */
rchan_status snapshot_take(json_t **out, int timeout_ms);

/* With RCHAN_DEBUG=objects, the master lists the objects that are still alive when it shuts down.
 * It reads the variable as it starts. leak_report_print writes to stderr, and waits a few seconds
 * at most. */
rchan_status leak_report_read_variable(void);
void leak_report_print(void);
