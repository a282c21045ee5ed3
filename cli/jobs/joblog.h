/* The job log of --joblog: GNU parallel's header and columns, and a row for each try. */
#pragma once

#include "cli/jobs/run.h"

/* Opens the log, which is stdout for "-". A path that starts with + is appended to, and gets the
 * header only if it is empty.
 * A run that `resumes` appends too. */
rchan_status joblog_open(const char *path, bool resumes);

/* Returns the words as a shell would take them, on one line and with no control character. The
 * caller frees the text. Returns NULL if there is no memory. */
char *quote_words(char *const *words);

/* Adds a row in one write, so any thread may call it. It does nothing if no log is open. `host` is
 * NULL for this host. */
rchan_status joblog_add(int64_t number, const char *host, const struct run_summary *run,
                        const char *command);
