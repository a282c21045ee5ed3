/* The journal's file: opening and checking it, its lock, and making commits last. tables.h has what
 * is in it. Only one thread at a time may use a database. A call that fails sets the thread's
 * error.
 */
#pragma once

#include <rchan/status.h>

#include <sqlite3.h>

struct database {
    sqlite3 *connection;
    char *path; /* as the user gave it */
};

/* Opens or creates the file, locks it, and checks it, without changing one that exists. It fails as
 * rchan_journal_open does. Call database_close even if it fails. */
rchan_status database_open(struct database *database, const char *path);

/* Call it once the content has been read and found good, and before the first commit. */
rchan_status database_begin_writing(struct database *database);

/* Makes the commits so far survive a crash of the host. They survive the process's death at once.
 */
rchan_status database_sync(struct database *database);

/* Makes the file whole and small, so that it needs no other file beside it. */
rchan_status database_end_writing(struct database *database);

/* Closes the file as it is, and with it every statement. */
void database_close(struct database *database);

/* Fails with SQLite's last error. `verb` says what could not be done to the journal. */
rchan_status database_fail(const struct database *database, const char *verb);

rchan_status database_fail_damaged(const struct database *database, const char *how);

/* Runs statements that have no parameters. */
rchan_status database_run(struct database *database, const char *statements);

/* Finalizes the statement in a variable when that goes out of scope. */
static inline void statement_finalize_at(sqlite3_stmt **statement) { sqlite3_finalize(*statement); }
#define STATEMENT_AUTO __attribute__((cleanup(statement_finalize_at)))
