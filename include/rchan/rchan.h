/* rchan: remote channels, futures and sharded loading. This header includes all the others.
 *
 * 1. A call that can fail returns rchan_status, leaves its outputs alone on failure, and puts one
 *    sentence in rchan_error(); success leaves that sentence be. Every call is thread-safe.
 * 2. Arguments are borrowed. Whatever comes out through a pointer, text included, is the caller's
 *    and goes back with rchan_release(), which also works after shutdown.
 * 3. timeout_ms works as in zmq_poll: RCHAN_FOREVER waits, 0 only tries.
 * 4. ITEMS and OUTS in a comment stand for up to 16 type-checked arguments: see items.h.
 * 5. In every options struct zero is the default, and NULL stands for all defaults.
 *
 * Besides the statuses that its comment lists, any call can give RCHAN_INVALID or RCHAN_NO_MEMORY,
 * and one that needs another process can give RCHAN_DIED. */
#ifndef RCHAN_H
#define RCHAN_H

#include <rchan/array.h>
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
#include <rchan/value.h>
#include <rchan/version.h>

#endif
