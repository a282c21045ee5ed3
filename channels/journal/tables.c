#include "channels/journal/tables.h"

#include "channels/journal/statements.h"
#include "channels/journal/stored_arrays.h"
#include "channels/support.h"

static const char select_items[] =
    "SELECT checksum = rchan_checksum(id, channel, text, msgpack, arrays, failures), channel, id, "
    "text, msgpack, arrays, failures * ?1 FROM items ORDER BY id";
static const char set_item_aside[] =
    "UPDATE items SET failures = ?2, "
    "checksum = rchan_checksum(id, channel, text, msgpack, arrays, ?2) WHERE id = ?1";
static const char return_failed_items[] =
    "UPDATE items SET failures = 0, "
    "checksum = rchan_checksum(id, channel, text, msgpack, arrays, 0) WHERE failures > 0";

/* The JSON of an item is only for people to read, so a larger item has none. */
enum { MAX_JSON_ITEM_BYTES = 64 << 10 };

/* Reading. Each query's first column says whether the row is intact. */

enum { IS_INTACT, CHANNEL, HASH, ID = HASH, TEXT, MSGPACK, ARRAYS, FAILURES };

static rchan_value view_of(sqlite3_stmt *row, int column) {
    char *bytes = (char *)sqlite3_column_blob(row, column);
    return (rchan_value){bytes ? bytes : "", bytes ? sqlite3_column_bytes(row, column) : 0};
}

static rchan_status read_value(rchan_value **out, sqlite3_stmt *row) {
    if (sqlite3_column_type(row, MSGPACK) == SQLITE_NULL) {
        rchan_value text = view_of(row, TEXT);
        return rchan_text_new(out, text.bytes, text.size);
    }
    return stored_arrays_join(out, view_of(row, MSGPACK), view_of(row, ARRAYS));
}

static rchan_status restore_item(struct journal *journal, const char *name, sqlite3_stmt *row) {
    RCHAN_AUTO rchan_value *value = NULL;
    TRY(read_value(&value, row));
    return journal_restore_item(journal, name, sqlite3_column_int64(row, ID), value,
                                sqlite3_column_int(row, FAILURES))
               ? RCHAN_OK
               : fail_memory();
}

static rchan_status restore_input(struct journal *journal, const char *name, sqlite3_stmt *row) {
    struct input_hash hash;
    rchan_value stored = view_of(row, HASH);
    if (stored.size != sizeof hash)
        return rchan_fail_with(RCHAN_INVALID, "an input's hash has %zu bytes", stored.size);
    memcpy(&hash, stored.bytes, sizeof hash);
    return journal_restore_input(journal, name, hash) ? RCHAN_OK : fail_memory();
}

static rchan_status
restore_rows(const struct database *database, struct journal *journal, sqlite3_stmt *rows,
             rchan_status (*restore)(struct journal *, const char *, sqlite3_stmt *)) {
    int code = 0;
    while ((code = sqlite3_step(rows)) == SQLITE_ROW) {
        if (!sqlite3_column_int(rows, IS_INTACT))
            return database_fail_damaged(database, "a row does not match its checksum");
        const char *name = (const char *)sqlite3_column_text(rows, CHANNEL);
        rchan_status status = name ? restore(journal, name, rows) : fail_memory();
        if (status == RCHAN_NO_MEMORY)
            return rchan_fail_with(status, "there is no memory for the items of the journal '%s'",
                                   database->path);
        if (status)
            return database_fail_damaged(database, rchan_error());
    }
    return code == SQLITE_DONE ? RCHAN_OK : database_fail(database, "read");
}

/* These statements are right, so one that SQLite cannot prepare shows that a table has changed. */
static rchan_status prepare(sqlite3_stmt **out, const struct database *database, const char *text) {
    int code = sqlite3_prepare_v2(database->connection, text, -1, out, NULL);
    if (code == SQLITE_ERROR)
        return database_fail_damaged(database, sqlite3_errmsg(database->connection));
    return code ? database_fail(database, "read") : RCHAN_OK;
}

rchan_status tables_restore(struct database *database, struct journal *journal, bool retry_failed) {
    STATEMENT_AUTO sqlite3_stmt *items = NULL;
    STATEMENT_AUTO sqlite3_stmt *inputs = NULL;
    TRY(prepare(&items, database, select_items));
    TRY(prepare(&inputs, database,
                "SELECT checksum = rchan_checksum(channel, hash), channel, hash FROM inputs"));
    sqlite3_bind_int(items, 1, !retry_failed);
    TRY(restore_rows(database, journal, items, restore_item));
    TRY(restore_rows(database, journal, inputs, restore_input));
    journal_end_restore(journal);
    return RCHAN_OK;
}

/* Writing. */

rchan_status tables_prepare(struct tables *tables, struct database *database, bool retry_failed) {
    tables->database = database;
    TRY(prepare(&tables->begin, database, "BEGIN"));
    TRY(prepare(&tables->commit, database, "COMMIT"));
    TRY(prepare(&tables->add, database,
                "INSERT INTO items VALUES (?1, ?2, ?3, ?4, ?5, 0,"
                " rchan_checksum(?1, ?2, ?3, ?4, ?5, 0))"));
    TRY(prepare(&tables->remove, database, "DELETE FROM items WHERE id = ?1"));
    TRY(prepare(&tables->set_aside, database, set_item_aside));
    TRY(prepare(&tables->add_input, database,
                "INSERT INTO inputs VALUES (?1, ?2, rchan_checksum(?1, ?2))"));
    return retry_failed ? database_run(database, return_failed_items) : RCHAN_OK;
}

/* Runs a statement that gives no rows, and lets go of its parameters. */
static rchan_status run(const struct tables *tables, sqlite3_stmt *statement) {
    rchan_status status = sqlite3_step(statement) == SQLITE_DONE
                              ? RCHAN_OK
                              : database_fail(tables->database, "write");
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}

/* No call that binds a parameter can fail here: none copies, and the items' sizes are limited. */
static rchan_status add_item(const struct tables *tables, const struct change *change) {
    const rchan_value *value = change->value;
    RCHAN_AUTO const char *json = NULL;
    RCHAN_AUTO rchan_value *arrays = NULL;
    sqlite3_stmt *add = tables->add;
    sqlite3_bind_int64(add, 1, change->id);
    sqlite3_bind_text(add, 2, change->channel->name, -1, SQLITE_STATIC);
    if (rchan_value_kind(value) == RCHAN_KIND_TEXT) {
        sqlite3_bind_text(add, 3, rchan_value_bytes(value), (int)rchan_value_length(value),
                          SQLITE_STATIC);
        return run(tables, add);
    }
    if (value->size <= MAX_JSON_ITEM_BYTES && !rchan_value_json(value, &json))
        sqlite3_bind_text(add, 3, json, -1, SQLITE_STATIC);
    sqlite3_bind_blob(add, 4, value->bytes, (int)value->size, SQLITE_STATIC);
    if (value->attachment_count) {
        TRY(stored_arrays_pack(&arrays, value));
        sqlite3_bind_blob(add, 5, arrays->bytes, (int)arrays->size, SQLITE_STATIC);
    }
    return run(tables, add);
}

static rchan_status apply(const struct tables *tables, const struct change *change) {
    switch (change->type) {
    case CHANGE_ADD:
        return add_item(tables, change);
    case CHANGE_REMOVE:
        sqlite3_bind_int64(tables->remove, 1, change->id);
        return run(tables, tables->remove);
    case CHANGE_SET_ASIDE:
        sqlite3_bind_int64(tables->set_aside, 1, change->id);
        sqlite3_bind_int(tables->set_aside, 2, change->attempts);
        return run(tables, tables->set_aside);
    case CHANGE_INPUT:
        sqlite3_bind_text(tables->add_input, 1, change->channel->name, -1, SQLITE_STATIC);
        sqlite3_bind_blob(tables->add_input, 2, &change->hash, sizeof change->hash, SQLITE_STATIC);
        return run(tables, tables->add_input);
    default:
        return statement_run(NULL, tables->database, change->statement, change->value);
    }
}

static rchan_status write_group(const struct tables *tables, const struct group *group) {
    if (group->is_incomplete)
        return rchan_fail_with(RCHAN_NO_MEMORY, "there is no memory to write the journal '%s'",
                               tables->database->path);
    TRY(run(tables, tables->begin));
    for (size_t i = 0; i < group_length(group); i++)
        TRY(apply(tables, group_change(group, i)));
    return run(tables, tables->commit);
}

rchan_status tables_commit(const struct tables *tables, const struct group *group) {
    rchan_status status = write_group(tables, group);
    if (status)
        sqlite3_exec(tables->database->connection, "ROLLBACK", NULL, NULL, NULL);
    return status;
}
