/* Runs the command of `rchan work` on one item. Any thread may call these functions. */
#pragma once

#include <rchan/rchan.h>

enum { JOB_DESCRIPTORS = 4 }; /* the most file descriptors that one job_run has open at a time */

/* Sets the error to say why `program` could not be started, given the errno of its exec. */
rchan_status job_fail_to_start(const char *program, int error);

/* Runs the command on the item, waits for it to end, and makes *result from its stdout. While the
 * system is short of processes, descriptors or memory, it keeps trying to start the command. If
 * this process ends first, the command's process group gets SIGTERM. If the output passes an
 * item's limit or the memory, that group gets SIGKILL at once, and the run has failed.
 *
 * Three statuses mean that the job has not been run, and should not count as failed:
 *   RCHAN_NOT_FOUND    the command cannot be started, whatever the item is
 *   RCHAN_UNSUPPORTED  the item cannot be printed as an argument (see item_print)
 *   RCHAN_NO_MEMORY    there is no memory to make it one
 * Any other failure is a failed run of the job. Its message calls the job "it". After RCHAN_LIMIT,
 * the output was too large, and the job should not be run again. */
rchan_status job_run(rchan_value **result, const char *const *command, const rchan_value *item,
                     bool as_json);
