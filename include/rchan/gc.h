/* Reference counting, made visible. Programs need none of this to be correct. */
#ifndef RCHAN_GC_H
#define RCHAN_GC_H

#include <rchan/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Waits until no process has counting left to do and every destructor that is due has run.
 * It does not wait for calls, which hold their arguments until they end. RCHAN_TIMEOUT. */
rchan_status rchan_gc_settle(int timeout_ms);

/* Asks a process how many channels, futures and objects it stores. RCHAN_NOT_FOUND. */
rchan_status rchan_gc_owned(int id, size_t *out);

/* Asks the owner which processes hold a channel, future or object. It stores up to `capacity` ids,
 * ascending, and in *count how many there are. A fetched future has none. */
rchan_status rchan_gc_holders(const void *handle, int *ids, size_t capacity, size_t *count);

#ifdef __cplusplus
}
#endif
#endif
