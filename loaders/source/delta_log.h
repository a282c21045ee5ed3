/* Reads the log of a Delta table, which says what has become of each of the table's files. */
#pragma once

#include <rchan/status.h>

#include <jansson.h>

enum delta_state { DELTA_UNKNOWN, DELTA_LIVE, DELTA_REMOVED, DELTA_ROWS_DELETED };

/* A zeroed struct is no log. */
struct delta_log {
    char *root; /* the table's real path, with a final slash */
    /* It maps each folder to an object that maps its files' names to their delta_state. A folder's
     * path starts below the root, and is empty or ends with a slash. */
    json_t *folders;
    bool has_lost_history; /* a checkpoint stands for the first commits, so it names no old file */
    bool is_checked;       /* the caller has looked for all the files that the log names */
};

/* Reads the log of the table at `root` into `log`, unless `log` has it already. If the log is
 * empty, `folders` is NULL. Fails with RCHAN_IO if the log is damaged. */
rchan_status delta_log_read(struct delta_log *log, const char *root);

void delta_log_clear(struct delta_log *log);
