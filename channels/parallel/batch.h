/* The call that runs one batch of a pmap on a worker. */
#pragma once

/* Its arguments are:
 * - the name of the user's function;
 * - whether it may stop early;
 * - whether the caller wants a run queue (run_queue.h) on this worker;
 * - the list of items.
 *
 * Its result is:
 * - the seconds that it took;
 * - the run queue, or nil;
 * - a list with (position in the batch, status) for each item that failed, in order;
 * - a list with one outcome for each item that ran, which is its result or its error message.
 *
 * The long lists come last, because rchan_unpack does not need to read through a last item. */
#define BATCH_FUNCTION "rchan.pmap.batch"

/* A batch that may stop early does so after this long. Its other items go back to the task table,
 * for idle workers to share. */
enum { MAX_BATCH_MS = 20 };
