/* The tables that `rchan map` keeps in its journal: the command, and a row for each job that has
 * ended. docs/journal.md describes their columns. Every row that is read is checked for damage. */
#pragma once

#include "cli/map/record.h"

/* Opens the journal, and creates the tables if they are new. `command` is the text that tells one
 * sweep from another. The call fails if the journal has successes of another command, unless
 * `is_forced`. *was_used tells whether an earlier run has used the journal. */
rchan_status result_table_open(bool *was_used, const char *path, const char *command,
                               bool is_forced);

/* From now on, a put of a job's last record into the channel also stores that record in its row. */
rchan_status result_table_attach(rchan_channel *results);

/* Stores a job's last record that has not passed through the channel. */
rchan_status result_table_store(const struct record *record);

/* What is needed to match an input with a row. It borrows its texts. */
struct row_summary {
    int64_t id, number;
    struct span input, column_bytes;
    bool has_failed;
    size_t size; /* about how many bytes the row has */
};

typedef rchan_status row_handler(const struct row_summary *row);

/* Calls `on_row` for each row, in the order of their ids. */
rchan_status result_table_scan(row_handler *on_row);

/* A stored success that is to be printed. */
struct wanted_row {
    int64_t id;
    int64_t number; /* that of the job in this run, or 0 to keep the stored one */
};

/* Calls `on_record` for each of these rows, in this order. They are all in memory at once. */
rchan_status result_table_read(const struct wanted_row *wanted, size_t count,
                               record_handler *on_record, void *context);
