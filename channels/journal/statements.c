#include "channels/journal/statements.h"

#include "channels/support.h"

#include <strings.h>

/* Tells a mistake in the statement from a failure of the file. */
static rchan_status fail_statement(const struct database *database, sqlite3_stmt *statement) {
    switch (sqlite3_errcode(database->connection)) {
    case SQLITE_AUTH:
        return rchan_fail_with(RCHAN_INVALID,
                               "a statement for the journal cannot begin or end a transaction, use "
                               "PRAGMA, ATTACH or a temporary table, or change `items`, `inputs` "
                               "or a table whose name starts with `rchan_`");
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
        return rchan_fail_with(RCHAN_INVALID, "a statement for the journal '%s' failed: %s",
                               database->path, sqlite3_errmsg(database->connection));
    default:
        return database_fail(database, sqlite3_stmt_readonly(statement) ? "read" : "write");
    }
}

/* Preparing. */

/* The prefix is kept free for the tables of later formats. */
static bool is_own_table(const char *name) {
    return name && (!strcasecmp(name, "items") || !strcasecmp(name, "inputs") ||
                    !strncasecmp(name, "rchan_", strlen("rchan_")));
}

/* `first` and `second` depend on the action, and are mostly the names of a table and a column. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *schema, const char *trigger) {
    (void)context, (void)schema, (void)trigger;
    switch (action) {
    case SQLITE_TRANSACTION:
    case SQLITE_SAVEPOINT:
    case SQLITE_PRAGMA:
    case SQLITE_ATTACH:
    case SQLITE_CREATE_TEMP_TABLE: /* It could be renamed, and hide one of the journal's. */
        return SQLITE_DENY;
    case SQLITE_READ:
        return SQLITE_OK;
    case SQLITE_ALTER_TABLE:
    case SQLITE_CREATE_INDEX:
    case SQLITE_CREATE_TRIGGER:
    case SQLITE_CREATE_TEMP_TRIGGER:
        return is_own_table(second) ? SQLITE_DENY : SQLITE_OK;
    default:
        return is_own_table(first) ? SQLITE_DENY : SQLITE_OK;
    }
}

rchan_status statement_prepare(sqlite3_stmt **out, struct database *database, const char *text) {
    const char *rest = NULL;
    sqlite3_set_authorizer(database->connection, authorize, NULL);
    int code = sqlite3_prepare_v2(database->connection, text, -1, out, &rest);
    rchan_status status = code ? fail_statement(database, NULL) : RCHAN_OK;
    sqlite3_set_authorizer(database->connection, NULL, NULL);
    if (!status && (!*out || rest[strspn(rest, " \t\r\n;")]))
        return rchan_fail_with(RCHAN_INVALID, "give the journal exactly one statement at a time");
    return status;
}

/* Parameters. */

static rchan_status bind_json(sqlite3_stmt *statement, int number, const rchan_value *value,
                              struct cursor at, struct cursor end) {
    RCHAN_AUTO rchan_value *part = NULL;
    RCHAN_AUTO const char *json = NULL;
    rchan_value parts = {(char *)at.at, end.at - at.at, value->attachments + at.attachment,
                         end.attachment - at.attachment};
    TRY(value_from_parts(&part, &parts));
    TRY(rchan_value_json(part, &json));
    return sqlite3_bind_text(statement, number, json, -1, SQLITE_TRANSIENT) ? fail_memory()
                                                                            : RCHAN_OK;
}

/* Binds the item at the cursor, and moves the cursor past it. The value must outlive the run. */
static rchan_status bind_item(sqlite3_stmt *statement, int number, const rchan_value *value,
                              struct cursor *cursor) {
    struct cursor start = *cursor;
    struct token token;
    int code = SQLITE_OK;
    cursor_next(cursor, &token);
    bool is_int64 =
        token.kind == RCHAN_KIND_INT && (token.is_negative || token.uint64 <= INT64_MAX);
    if (is_int64 || token.kind == RCHAN_KIND_BOOL) {
        code = sqlite3_bind_int64(statement, number, token.int64);
    } else if (token.kind == RCHAN_KIND_FLOAT) {
        code = sqlite3_bind_double(statement, number, token.real);
    } else if (token.kind == RCHAN_KIND_TEXT) {
        code = sqlite3_bind_text64(statement, number, token.bytes, token.size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    } else if (token.kind == RCHAN_KIND_BYTES) {
        code = sqlite3_bind_blob64(statement, number, token.bytes, token.size, SQLITE_STATIC);
    } else if (token.kind != RCHAN_KIND_NIL) {
        *cursor = start;
        cursor_skip(cursor);
        return bind_json(statement, number, value, start, *cursor);
    }
    return code ? rchan_fail_with(RCHAN_LIMIT, "parameter %d is too large for the journal", number)
                : RCHAN_OK;
}

static rchan_status bind_all(sqlite3_stmt *statement, const rchan_value *parameters) {
    struct cursor cursor = cursor_of(parameters);
    struct token list = {.children = 1};
    if (rchan_value_kind(parameters) == RCHAN_KIND_LIST)
        cursor_next(&cursor, &list);
    int count = sqlite3_bind_parameter_count(statement);
    for (int number = 1; number <= count && (size_t)number <= list.children; number++)
        TRY(bind_item(statement, number, parameters, &cursor));
    return RCHAN_OK;
}

/* Rows. */

static rchan_status read_column(rchan_value **out, sqlite3_stmt *row, int column) {
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_NULL)
        return rchan_pack_items(out, NULL, 0);
    if (type == SQLITE_INTEGER)
        return rchan_pack(out, (int64_t)sqlite3_column_int64(row, column));
    if (type == SQLITE_FLOAT)
        return rchan_pack(out, sqlite3_column_double(row, column));
    const char *bytes = sqlite3_column_blob(row, column);
    size_t size = sqlite3_column_bytes(row, column);
    if (!bytes && size)
        return fail_memory();
    return type == SQLITE_TEXT ? rchan_text_new(out, size ? bytes : "", size)
                               : rchan_bytes_new(out, size ? bytes : "", size);
}

static rchan_status append_row(struct growing_list *rows, sqlite3_stmt *statement) {
    LIST_AUTO struct growing_list columns = {0};
    RCHAN_AUTO rchan_value *row = NULL;
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        RCHAN_AUTO rchan_value *column = NULL;
        TRY(read_column(&column, statement, i));
        TRY(growing_list_append(&columns, column));
    }
    TRY(growing_list_pack(&row, &columns));
    return growing_list_append(rows, row);
}

static rchan_status step_to_end(rchan_value **out, const struct database *database,
                                sqlite3_stmt *statement) {
    LIST_AUTO struct growing_list rows = {0};
    int code = 0;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW)
        if (out)
            TRY(append_row(&rows, statement));
    if (code != SQLITE_DONE)
        return fail_statement(database, statement);
    return out ? growing_list_pack(out, &rows) : RCHAN_OK;
}

rchan_status statement_run(rchan_value **rows, const struct database *database,
                           sqlite3_stmt *statement, const rchan_value *parameters) {
    rchan_status status = parameters ? bind_all(statement, parameters) : RCHAN_OK;
    if (!status)
        status = step_to_end(rows, database, statement);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}
