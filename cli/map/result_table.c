#include "cli/map/result_table.h"

#include "cli/command.h"

#include <rchan/journal.h>

enum { SCANNED_ROWS = 1024 };

/* The outputs come last, so that a query of the other columns does not have to read them. */
static const char create_results[] =
    "CREATE TABLE IF NOT EXISTS results (id INTEGER PRIMARY KEY, number INTEGER, input TEXT, "
    "columns TEXT, failure TEXT, exit_code INTEGER, signal INTEGER, tries INTEGER, started REAL, "
    "seconds REAL, host TEXT, gpu TEXT, column_bytes BLOB, checksum INTEGER, output TEXT, "
    "errors TEXT)";

#define CHECKED_COLUMNS                                                                            \
    "id, number, input, columns, failure, exit_code, signal, tries, started, seconds, host, gpu, " \
    "column_bytes, output, errors"
#define IS_INTACT "checksum IS rchan_checksum(" CHECKED_COLUMNS ")"

/* Its parameters are the items of a record, in the order of record_pack. It stores nothing for any
 * other item of the results channel, since ?6 is then false or NULL. */
static const char store_record[] =
    "INSERT OR REPLACE INTO results (" CHECKED_COLUMNS ", checksum) "
    "SELECT " CHECKED_COLUMNS ", rchan_checksum(" CHECKED_COLUMNS ") FROM (SELECT "
    "?1 AS number, ?2 AS input, ?3 AS columns, ?4 AS tries, nullif(?7, '') AS failure, "
    "nullif(?10, '') AS host, nullif(?11, '') AS gpu, ?13 AS started, ?14 AS seconds, "
    "?15 AS exit_code, ?16 AS signal, ?19 AS output, ?20 AS errors, ?21 AS id, "
    "?22 AS column_bytes) WHERE ?6";

static const char select_summaries[] =
    "SELECT id, " IS_INTACT ", number, input, column_bytes, failure IS NOT NULL, "
    "2 * length(column_bytes) + length(CAST(output AS BLOB)) + length(CAST(errors AS BLOB)) "
    "FROM results WHERE id > ?1 ORDER BY id LIMIT ?2";

/* CROSS JOIN makes the list of ids the outer loop, so the rows come in its order. */
static const char select_records[] =
    "SELECT id, " IS_INTACT ", number, input, column_bytes, tries, seconds, ifnull(host, ''), "
    "ifnull(gpu, ''), output, errors FROM (SELECT value AS wanted FROM json_each(?1)) "
    "CROSS JOIN results ON id = wanted";

static const char *journal_path;

/* The command. */

static rchan_status check_command(bool *was_used, const char *command, bool is_forced) {
    RCHAN_AUTO rchan_value *rows = NULL;
    RCHAN_AUTO const char *stored = NULL;
    int has_success = 0;
    TRY(rchan_journal_sql(&rows,
                          "SELECT ifnull((SELECT CAST(line AS TEXT) FROM command), ''), "
                          "EXISTS (SELECT 1 FROM results WHERE failure IS NULL)",
                          NULL));
    TRY(rchan_value_at(rows, 0, &stored, &has_success));
    *was_used = *stored;
    if (is_forced || !has_success || !strcmp(stored, command))
        return RCHAN_OK;
    print_message("rchan: the command was: %s", stored);
    print_message("rchan:   and it is now: %s", command);
    return rchan_fail(
        "the journal '%s' has the results of another command; to start afresh, remove "
        "it or name another file, or give --force to keep those results",
        journal_path);
}

rchan_status result_table_open(bool *was_used, const char *path, const char *command,
                               bool is_forced) {
    RCHAN_AUTO rchan_value *line = NULL;
    journal_path = path;
    TRY(rchan_journal_open(path, &(rchan_journal_options){0}));
    TRY(rchan_journal_sql(NULL, "CREATE TABLE IF NOT EXISTS command (line TEXT)", NULL));
    TRY(rchan_journal_sql(NULL, create_results, NULL));
    TRY(check_command(was_used, command, is_forced));
    TRY(rchan_pack(&line, command));
    return rchan_journal_sql(NULL, "INSERT OR REPLACE INTO command (rowid, line) VALUES (1, ?1)",
                             line);
}

/* Storing. */

rchan_status result_table_attach(rchan_channel *results) {
    return rchan_journal_on_put(results, store_record);
}

rchan_status result_table_store(const struct record *record) {
    RCHAN_AUTO rchan_value *packed = NULL;
    TRY(record_pack(&packed, record));
    return rchan_journal_sql(NULL, store_record, packed);
}

/* Reading. */

/* Gives one row of a query whose first two columns are the id and IS_INTACT. */
static rchan_status intact_row(rchan_value **out, const rchan_value *rows, size_t index) {
    long long id = 0;
    int is_intact = 0;
    TRY(rchan_value_at(rows, index, out));
    TRY(rchan_value_at(*out, 1, &is_intact));
    if (is_intact)
        return RCHAN_OK;
    TRY(rchan_value_at(*out, 0, &id));
    return rchan_fail_with(RCHAN_IO,
                           "the journal '%s' has a damaged result; to have its job run again, use "
                           "sqlite3 to DELETE FROM results WHERE id = %lld",
                           journal_path, id);
}

static rchan_status scan_row(int64_t *id, const rchan_value *rows, size_t index,
                             row_handler *on_row) {
    RCHAN_AUTO rchan_value *row = NULL;
    RCHAN_AUTO rchan_value *input = NULL;
    RCHAN_AUTO rchan_value *column_bytes = NULL;
    struct row_summary summary = {0};
    int is_intact = 0;
    int has_failed = 0;
    TRY(intact_row(&row, rows, index));
    TRY(rchan_unpack(row, &summary.id, &is_intact, &summary.number, &input, &column_bytes,
                     &has_failed, &summary.size));
    summary.input = span_of(input);
    summary.column_bytes = span_of(column_bytes);
    summary.has_failed = has_failed;
    *id = summary.id;
    return on_row(&summary);
}

rchan_status result_table_scan(row_handler *on_row) {
    int64_t last_id = INT64_MIN;
    for (size_t count = SCANNED_ROWS; count == SCANNED_ROWS;) {
        RCHAN_AUTO rchan_value *parameters = NULL;
        RCHAN_AUTO rchan_value *rows = NULL;
        TRY(rchan_pack(&parameters, last_id, SCANNED_ROWS));
        TRY(rchan_journal_sql(&rows, select_summaries, parameters));
        count = rchan_value_length(rows);
        for (size_t i = 0; i < count; i++)
            TRY(scan_row(&last_id, rows, i, on_row));
    }
    return RCHAN_OK;
}

static rchan_status read_record(struct record *out, struct wanted_row wanted,
                                const rchan_value *rows, size_t index) {
    RCHAN_AUTO rchan_value *row = NULL;
    RCHAN_AUTO rchan_value *column_bytes = NULL;
    int is_intact = 0;
    if (index < rchan_value_length(rows)) {
        TRY(intact_row(&row, rows, index));
        TRY(rchan_unpack(row, &out->row, &is_intact, &out->number, &out->input, &column_bytes,
                         &out->attempt, &out->run.seconds, &out->host, &out->gpu, &out->output,
                         &out->errors));
    }
    if (!row || out->row != wanted.id)
        return rchan_fail_with(RCHAN_IO, "the journal '%s' is damaged: the result %lld is missing",
                               journal_path, (long long)wanted.id);
    out->number = wanted.number ? wanted.number : out->number;
    out->is_last = true;
    return columns_from_bytes(&out->columns, span_of(column_bytes));
}

static rchan_status select_wanted(rchan_value **rows, const struct wanted_row *wanted,
                                  size_t count) {
    RCHAN_AUTO rchan_value *ids = NULL;
    RCHAN_AUTO rchan_value *parameters = NULL;
    rchan_item *items = calloc(count + 1, sizeof *items);
    for (size_t i = 0; items && i < count; i++)
        items[i] = RCHAN_ITEM(wanted[i].id);
    rchan_status status = items ? rchan_list_new(&ids, items, count) : fail_memory();
    free(items);
    TRY(status);
    TRY(rchan_list_new(&parameters, (rchan_item[]){RCHAN_ITEM(ids)}, 1));
    return rchan_journal_sql(rows, select_records, parameters);
}

rchan_status result_table_read(const struct wanted_row *wanted, size_t count,
                               record_handler *on_record, void *context) {
    RCHAN_AUTO rchan_value *rows = NULL;
    TRY(select_wanted(&rows, wanted, count));
    for (size_t i = 0; i < count; i++) {
        __attribute__((cleanup(record_release))) struct record stored = {0};
        TRY(read_record(&stored, wanted[i], rows, i));
        struct record record = stored;
        record.error = "";
        TRY(on_record(&record, context));
    }
    return RCHAN_OK;
}
