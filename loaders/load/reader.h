/* Fills a worker's tiles, one at a time, with several threads. A reader is a handle.
 *
 * A tile is cut into chunks, which the threads share. On the host a chunk is read straight into
 * its place. For a GPU each thread has two pinned buffers, and reads into one while the other is
 * being copied. */
#pragma once

#include "loaders/load/job.h"

struct reader;

/* It borrows the job. */
rchan_status reader_new(struct reader **out, const struct job *job, struct site site);

/* When it returns, with any status, no copy is under way. */
rchan_status reader_fill(struct reader *reader, struct span span);
