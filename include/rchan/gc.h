/* Calls that show the distributed reference counts, for tests and for learning. A program needs
 * none of them to be correct. */
#ifndef RCHAN_GC_H
#define RCHAN_GC_H

#include <rchan/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Waits until no process has reference counting left to do, and every destructor that is due has
 * run. It does not wait for running calls, which hold their arguments until they end. Gives
 * RCHAN_TIMEOUT if that has not happened in time. */
rchan_status rchan_gc_settle(int timeout_ms);

/* Asks a process how many channels, futures and other objects it owns, and waits for the answer.
 * Gives RCHAN_NOT_FOUND if the id is unknown. */
rchan_status rchan_gc_owned(int id, size_t *out);

/* Asks the owner of a channel, future or object which processes hold it, and waits for the answer.
 * It stores up to `capacity` ids in ascending order, and the number of holders in *count. A future
 * that has been fetched has no holders. */
rchan_status rchan_gc_holders(const void *handle, int *ids, size_t capacity, size_t *count);

#ifdef __cplusplus
}
#endif
#endif
