/* Inspecting a running program. These calls read or add to what `rchan status` shows and what
 * RCHAN_TRACE records. A program needs none of them to be correct. */
#ifndef RCHAN_INSPECT_H
#define RCHAN_INSPECT_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Sets the name under which snapshots and traces show a channel, future, object or pool. The label
 * is copied, and is cut to 200 bytes. The call does not wait for the owner. */
rchan_status rchan_set_label(const void *handle, const char *label);

/* Asks every process what it is doing and what it owns, and waits for the answers. It gives the
 * JSON that `rchan status --json` prints, as text that the caller releases. A process that has not
 * answered within the timeout is listed as silent.
 *
 * If the caller is a guest that holds no reference, it leaves itself out of the snapshot. Only such
 * a caller can report that the cluster is stuck, because any other caller could itself still wake
 * the others. */
rchan_status rchan_snapshot(const char **json, int timeout_ms);

/* Records a span of this thread's work on the trace's timeline. Call rchan_span_begin before the
 * work, and pass its result to rchan_span_end afterwards. Spans with the same name are drawn in the
 * same colour. `label` may be NULL. If no trace is being recorded, rchan_span_begin returns 0 and
 * rchan_span_end does nothing. */
int64_t rchan_span_begin(void);
void rchan_span_end(int64_t begun, const char *name, const char *label);

#ifdef __cplusplus
}
#endif
#endif
