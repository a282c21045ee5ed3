/* For --keep-order: the output of jobs that have finished before an earlier one. It is held in
 * temporary files, so that one slow job neither stops the others nor makes the memory grow. */
#pragma once

#include "cli/jobs/placeholder.h"

#include <rchan/status.h>

/* Writes some of a job's output to STDOUT_FILENO or STDERR_FILENO. */
typedef rchan_status output_writer(int descriptor, struct span text);

/* Writes the job's stdout and stderr if every earlier job's have been written, and then those of
 * the held jobs that follow. Otherwise it holds them. Jobs are numbered from 1. */
rchan_status write_in_order(int64_t number, struct span output, struct span errors,
                            output_writer *write);

/* Writes all that is held, in order, passing over the jobs that never finished. */
rchan_status write_held(output_writer *write);
