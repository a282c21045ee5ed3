/* The statements that a program gives to rchan_journal_sql and rchan_journal_on_put.
 * rchan/journal.h says what they may do, and how values become parameters. They need the same care
 * as database.h asks for. */
#pragma once

#include "channels/journal/database.h"

#include <rchan/value.h>

/* The caller finalizes *out, even after a failure. */
rchan_status statement_prepare(sqlite3_stmt **out, struct database *database, const char *text);

/* Runs the statement to its end, and leaves it ready to run again. `rows` and `parameters` may be
 * NULL. */
rchan_status statement_run(rchan_value **rows, const struct database *database,
                           sqlite3_stmt *statement, const rchan_value *parameters);
