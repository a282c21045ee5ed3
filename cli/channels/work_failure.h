/* How a `rchan work` that has failed ends the `rchan take` that waits for its results, in the
 * script of `rchan serve`.
 *
 * If it can, work closes RESULTS with its error. It cannot if it is unable to connect, or if its
 * command line is too wrong to tell which word is RESULTS. It then leaves the error in the file
 * that SCRIPT_VARIABLE names, and from then on no take of the script waits long for an item. */
#pragma once

#include <rchan/status.h>

#include <stdbool.h>

/* Records this thread's error as the script's failure. It does nothing outside a script, or if a
 * failure has been recorded already. */
void work_failure_record(void);

bool work_failure_exists(void);

/* Sets this thread's error to the failure that was recorded, and returns RCHAN_FAILED. */
rchan_status work_failure_read(void);
