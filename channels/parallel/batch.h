/* The call that runs one batch of a pmap on a worker. */
#pragma once

/* Its arguments are:
 * - the name of the user's function;
 * - whether that is given the whole batch, as rchan_pmap_options.whole_batches describes;
 * - whether it may stop early;
 * - whether the caller wants a run queue (run_queue.h) on this worker;
 * - the list of items.
 *
 * Its result is:
 * - the seconds that it took;
 * - the run queue, or nil;
 * - a list with (position in the batch, status, message, value) for each failure, in order;
 * - a list with one outcome for each item that ran, which is its result, or nil if it failed.
 *
 * The long lists come last, because rchan_unpack does not need to read through a last item. */
#define BATCH_FUNCTION "rchan.pmap.batch"

/* A batch that may stop early does so after this long. Its other items go back to the task table,
 * for idle workers to share. */
enum { MAX_BATCH_MS = 20 };
