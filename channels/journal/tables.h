/* The journal's own tables, which docs/journal.md describes: reading them at the start, and writing
 * each group of changes. They need the same care as database.h asks for. */
#pragma once

#include "channels/journal/changes.h"
#include "channels/journal/database.h"

#define TABLES_SCHEMA                                                                            \
    "CREATE TABLE items(id INTEGER PRIMARY KEY, channel TEXT NOT NULL, text TEXT, msgpack BLOB," \
    " arrays BLOB, failures INTEGER NOT NULL, checksum INTEGER NOT NULL);"                       \
    "CREATE TABLE inputs(channel TEXT NOT NULL, hash BLOB NOT NULL, checksum INTEGER NOT NULL);"

/* The prepared statements. database_close finalizes them. */
struct tables {
    struct database *database;
    sqlite3_stmt *begin, *commit, *add, *remove, *set_aside, *add_input;
};

/* Gives the journal all the items and inputs, and fails if a row is damaged. It changes nothing. */
rchan_status tables_restore(struct database *database, struct journal *journal, bool retry_failed);

/* Call it after tables_restore and database_begin_writing, with the same `retry_failed`. */
rchan_status tables_prepare(struct tables *tables, struct database *database, bool retry_failed);

/* Stores all of the group, or none of it. */
rchan_status tables_commit(const struct tables *tables, const struct group *group);
