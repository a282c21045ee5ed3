/* How a `rchan work` that has failed ends the waits that depend on it, in the script of
 * `rchan serve`.
 *
 * If it can, work closes RESULTS with its error. It also appends the names of its channels and its
 * error to the script's failure log. The log is a file, so that this needs no connection. serve
 * reads it, and closes those channels if they are deserted: see deserted.h.
 *
 * A work that cannot close RESULTS also leaves the error in the file that SCRIPT_VARIABLE names.
 * From then on no take of the script waits long for an item, even if its channel is not deserted.
 */
#pragma once

#include <rchan/status.h>

#include <limits.h>
#include <stdbool.h>

/* Gives the path of the failure log. `script` is the value of SCRIPT_VARIABLE. Returns false if the
 * path is too long. */
bool work_failure_log_path(char path[static PATH_MAX], const char *script);

/* Appends this thread's error to the failure log. A name is "" if the command line does not give
 * it. Does nothing outside a script. */
void work_failure_log(const char *jobs, const char *results);

/* If a work in the log of `script` may have been meant to serve a process that waits on `channel`,
 * sets this thread's error to that work's, and returns true. `wait` names the operation as a
 * snapshot does. */
bool work_failure_explains(const char *script, const char *channel, const char *wait);

/* Records this thread's error for the script's takes. It does nothing outside a script, or if a
 * failure has been recorded already. */
void work_failure_record(void);

bool work_failure_exists(void);

/* Sets this thread's error to the failure that was recorded, and returns RCHAN_FAILED. */
rchan_status work_failure_read(void);
