/* rchan: remote channels, futures and sharded loading. This header includes all the others.
 *
 * These rules hold for every call, unless its comment says otherwise.
 *
 * 1. Any thread may make any call.
 * 2. A call that can fail returns an rchan_status. On failure it leaves its outputs unchanged, and
 *    sets the message that rchan_error() returns. On success it leaves that message unchanged.
 * 3. Arguments are borrowed: the caller still owns them after the call. A handle or a text that a
 *    call stores through a pointer belongs to the caller, who releases it with rchan_release().
 *    Releasing also works after shutdown. A result that is described as borrowed must not be
 *    released.
 * 4. timeout_ms is the longest time to wait, in milliseconds. RCHAN_FOREVER sets no limit, and 0
 *    makes one attempt.
 * 5. ITEMS and OUTS in a comment stand for up to 16 type-checked arguments. See items.h.
 * 6. In an options struct, a field that is zero has its default. A NULL pointer to options selects
 *    all the defaults.
 *
 * Besides the statuses that its comment lists, any call can give RCHAN_INVALID or RCHAN_NO_MEMORY.
 * A call that needs another process can give RCHAN_DIED, and a call that waits can give
 * RCHAN_CANCELLED, as rchan_cancel describes. */
#ifndef RCHAN_H
#define RCHAN_H

#include <rchan/array.h>
#include <rchan/batches.h>
#include <rchan/call.h>
#include <rchan/channel.h>
#include <rchan/custom_channel.h>
#include <rchan/doctor.h>
#include <rchan/format.h>
#include <rchan/gc.h>
#include <rchan/handle.h>
#include <rchan/inspect.h>
#include <rchan/io.h>
#include <rchan/items.h>
#include <rchan/journal.h>
#include <rchan/launch.h>
#include <rchan/lease.h>
#include <rchan/load.h>
#include <rchan/names.h>
#include <rchan/object.h>
#include <rchan/parallel.h>
#include <rchan/placement.h>
#include <rchan/pmap.h>
#include <rchan/pool.h>
#include <rchan/process.h>
#include <rchan/segment.h>
#include <rchan/shared_array.h>
#include <rchan/source.h>
#include <rchan/status.h>
#include <rchan/table.h>
#include <rchan/tokens.h>
#include <rchan/value.h>
#include <rchan/version.h>

#endif
