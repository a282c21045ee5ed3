/* The file is written through SQLite's write-ahead log. A commit only appends to that log, and a
 * checkpoint syncs it to the disk. The connection keeps an exclusive lock, which keeps a second
 * master out, and lets the log work without shared memory, which network file systems lack. */
#include "channels/journal/database.h"

#include "channels/journal/tables.h"
#include "common/clock.h"
#include "common/errors.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { APPLICATION_ID = 1919117422 /* "rchn" */, FORMAT_VERSION = 1 };

enum { LOCK_WAIT_MS = 2000, LOCK_RETRY_MS = 20 };

rchan_status database_fail_damaged(const struct database *database, const char *how) {
    return rchan_fail_with(RCHAN_IO,
                           "the journal '%s' is damaged: %s; it was left as it is, so name another "
                           "file to start again, or remove any '%s-wal' and restore a copy",
                           database->path, how, database->path);
}

static rchan_status fail_foreign(const struct database *database) {
    return rchan_fail_with(RCHAN_IO,
                           "'%s' is not a journal of rchan's, or its start is damaged; it was left "
                           "as it is, so name another file",
                           database->path);
}

/* SQLite does not record the system's error for a commit that fails, so this reads errno itself. */
rchan_status database_fail(const struct database *database, const char *verb) {
    int error = errno;
    const char *cause = sqlite3_errmsg(database->connection);
    switch (sqlite3_errcode(database->connection)) {
    case SQLITE_BUSY:
        return rchan_fail_with(RCHAN_TIMEOUT,
                               "the journal '%s' is in use by another master, or is open in a "
                               "program such as sqlite3; end that one, or name another file",
                               database->path);
    case SQLITE_CORRUPT:
        return database_fail_damaged(database, cause);
    case SQLITE_NOTADB:
        return fail_foreign(database);
    case SQLITE_NOMEM:
        return fail_memory();
    case SQLITE_FULL:
        cause = "the disk is full";
        break;
    case SQLITE_READONLY:
        cause = "its folder is read-only";
        break;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        cause = error ? strerror(error) : cause;
        break;
    default:
        break;
    }
    return rchan_fail_with(RCHAN_IO, "cannot %s the journal '%s': %s", verb, database->path, cause);
}

rchan_status database_run(struct database *database, const char *statements) {
    return sqlite3_exec(database->connection, statements, NULL, NULL, NULL)
               ? database_fail(database, "write")
               : RCHAN_OK;
}

/* Leaves the statement at its first row. */
static rchan_status query(sqlite3_stmt **out, const struct database *database, const char *text) {
    if (sqlite3_prepare_v2(database->connection, text, -1, out, NULL) ||
        sqlite3_step(*out) != SQLITE_ROW)
        return database_fail(database, "read");
    return RCHAN_OK;
}

static rchan_status query_number(int *out, const struct database *database, const char *text) {
    STATEMENT_AUTO sqlite3_stmt *statement = NULL;
    TRY(query(&statement, database, text));
    *out = sqlite3_column_int(statement, 0);
    return RCHAN_OK;
}

/* rchan_checksum, which is a part of the format. SQLite itself checks only a file's structure. */
static void checksum(sqlite3_context *context, int count, sqlite3_value **arguments) {
    uint64_t hash = 0;
    for (int i = 0; i < count; i++) {
        sqlite3_value *argument = arguments[i];
        int type = sqlite3_value_type(argument);
        union {
            int64_t integer;
            double real;
        } number = {0};
        const void *bytes = &number;
        size_t size = sizeof number;
        if (type == SQLITE_INTEGER) {
            number.integer = sqlite3_value_int64(argument);
        } else if (type == SQLITE_FLOAT) {
            number.real = sqlite3_value_double(argument);
        } else {
            bytes = sqlite3_value_blob(argument);
            size = bytes ? sqlite3_value_bytes(argument) : 0;
        }
        hash = XXH3_64bits_withSeed(bytes, size, hash + type);
    }
    sqlite3_result_int(context, (int32_t)hash);
}

/* The name gets a folder, because SQLite gives names such as ":memory:" a meaning of their own. */
static rchan_status connect_to_file(struct database *database) {
    char *name = sqlite3_mprintf("%s%s", *database->path == '/' ? "" : "./", database->path);
    if (!name)
        return fail_memory();
    int code =
        sqlite3_open_v2(name, &database->connection,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
    sqlite3_free(name);
    sqlite3 *connection = database->connection;
    if (code || sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL) ||
        sqlite3_create_function(connection, "rchan_checksum", -1,
                                SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, checksum, NULL, NULL))
        return database_fail(database, "open");
    return database_run(database, "PRAGMA locking_mode = EXCLUSIVE");
}

static rchan_status check_structure(const struct database *database) {
    STATEMENT_AUTO sqlite3_stmt *statement = NULL;
    TRY(query(&statement, database, "PRAGMA quick_check(1)"));
    const char *finding = (const char *)sqlite3_column_text(statement, 0);
    if (!finding)
        return fail_memory();
    const char *last_line = strrchr(finding, '\n');
    return strcmp(finding, "ok")
               ? database_fail_damaged(database, last_line ? last_line + 1 : finding)
               : RCHAN_OK;
}

static rchan_status check_format(const struct database *database) {
    int application = 0;
    int version = 0;
    TRY(query_number(&application, database, "PRAGMA application_id"));
    TRY(query_number(&version, database, "PRAGMA user_version"));
    if (application != APPLICATION_ID)
        return fail_foreign(database);
    if (version > FORMAT_VERSION)
        return rchan_fail_with(
            RCHAN_UNSUPPORTED,
            "the journal '%s' has format %d, and this rchan reads only format %d; "
            "upgrade rchan to resume it",
            database->path, version, FORMAT_VERSION);
    return version < 1 ? database_fail_damaged(database, "it has no format version") : RCHAN_OK;
}

/* A commit writes whole pages, and most commits change a few small rows, so the pages are small. */
static rchan_status create_tables(struct database *database) {
    char statements[sizeof TABLES_SCHEMA + 200];
    snprintf(statements, sizeof statements,
             "PRAGMA page_size = 1024; PRAGMA auto_vacuum = INCREMENTAL; BEGIN EXCLUSIVE; "
             "PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT",
             APPLICATION_ID, FORMAT_VERSION, TABLES_SCHEMA);
    return database_run(database, statements);
}

static rchan_status try_to_open(struct database *database) {
    int pages = 0;
    TRY(connect_to_file(database));
    TRY(query_number(&pages, database, "PRAGMA page_count"));
    if (!pages)
        return create_tables(database);
    TRY(check_format(database));
    TRY(database_run(database, "BEGIN EXCLUSIVE; COMMIT"));
    return check_structure(database);
}

static void disconnect(struct database *database) {
    sqlite3_stmt *statement = NULL;
    while (database->connection && (statement = sqlite3_next_stmt(database->connection, NULL)))
        sqlite3_finalize(statement);
    sqlite3_close(database->connection);
    database->connection = NULL;
}

/* SQLite would quietly open for reading a file that it cannot write, and would take a file of one
 * byte for an empty one. */
static rchan_status check_access(const struct database *database) {
    const char *path = database->path;
    struct stat file = {0};
    if (!stat(path, &file) && !S_ISREG(file.st_mode))
        return rchan_fail_with(RCHAN_IO, "the journal '%s' must be a file, and is %s", path,
                               S_ISDIR(file.st_mode) ? "a folder" : "a device or a pipe");
    if (file.st_size == 1)
        return fail_foreign(database);
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0 || close(descriptor))
        return rchan_fail_with(RCHAN_IO, "cannot open the journal '%s': %s", path, strerror(errno));
    return RCHAN_OK;
}

/* Two masters that start together can each have a shared lock that keeps the other out. So a master
 * lets go of the file while it waits, and the waits have different lengths. */
rchan_status database_open(struct database *database, const char *path) {
    *database = (struct database){.path = strdup(path)};
    if (!database->path)
        return fail_memory();
    TRY(check_access(database));
    for (int64_t deadline = deadline_after(LOCK_WAIT_MS);;) {
        rchan_status status = try_to_open(database);
        if (status != RCHAN_TIMEOUT || !deadline_remaining_ms(deadline))
            return status;
        disconnect(database);
        sqlite3_sleep(1 + (int)(clock_ns() / 1000 % LOCK_RETRY_MS));
    }
}

/* A log that reaches 32 MiB is synced before its time. */
rchan_status database_begin_writing(struct database *database) {
    return database_run(database, "PRAGMA journal_mode = WAL;"
                                  "PRAGMA synchronous = NORMAL;"
                                  "PRAGMA secure_delete = FAST;"
                                  "PRAGMA wal_autocheckpoint = 32768");
}

/* The log is emptied too. SQLite reads a damaged log only up to the damage, and the older commits
 * in that part would otherwise undo newer ones in the file. */
rchan_status database_sync(struct database *database) {
    if (sqlite3_wal_checkpoint_v2(database->connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
                                  NULL))
        return database_fail(database, "write");
    return RCHAN_OK;
}

/* Freeing pages takes room in the log. If there is none, the file just stays larger. */
rchan_status database_end_writing(struct database *database) {
    TRY(database_sync(database));
    sqlite3_exec(database->connection, "PRAGMA incremental_vacuum; PRAGMA journal_mode = DELETE",
                 NULL, NULL, NULL);
    return RCHAN_OK;
}

void database_close(struct database *database) {
    disconnect(database);
    free(database->path);
    database->path = NULL;
}
