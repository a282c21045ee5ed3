/* Running the command of `rchan work` on one item. Any thread may call these. */
#pragma once

#include <rchan/rchan.h>

enum { JOB_DESCRIPTORS = 4 }; /* the most that one has open */

/* A word that has a {} and may be code, so that no item is to be put in it; or NULL. */
const char *job_unsafe_word(const char *const *command);

/* Fails with why a program could not be started, from the errno of its exec. */
rchan_status job_fail_to_start(const char *program, int error);

/* The command, and all that it has started, get SIGTERM if this process ends first. It waits
 * out a lack of processes, descriptors or memory. RCHAN_NOT_FOUND if it could not be started and
 * the item is not to blame; RCHAN_UNSUPPORTED as for item_print. */
rchan_status job_run(rchan_value **result, const char *const *command, const rchan_value *item,
                     bool as_json);
