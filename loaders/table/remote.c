/* Reads rows of a table on a worker. The call carries the shards that have the rows, and its result
 * is one array of bytes, which has those rows of each of the table's arrays in turn. */
#include "loaders/base/support.h"
#include "loaders/table/table.h"

#define TABLE_READ_FUNCTION "rchan.table.read"

enum { RESULT_ALIGNMENT = 64 };

/* Returns the room that one array's rows take in the result. */
static size_t room_in_result(const rchan_table *table, size_t index, rchan_range rows) {
    return roundup((rows.end - rows.first) * table->arrays[index].source->layout.row_bytes,
                   RESULT_ALIGNMENT);
}

static size_t table_result_bytes(const rchan_table *table, rchan_range rows) {
    size_t bytes = 0;
    for (size_t i = 0; i < table->array_count; i++)
        bytes += room_in_result(table, i, rows);
    return bytes;
}

static rchan_status read_table_for_caller(const rchan_value *args, rchan_value **result,
                                          void *context) {
    (void)context;
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO rchan_table *table = NULL;
    RCHAN_AUTO struct table_reader *reader = NULL;
    RCHAN_AUTO rchan_array *bytes = NULL;
    rchan_range rows = {0};
    TRY(rchan_unpack(args, &packed, &rows.first, &rows.end));
    TRY(rchan_table_unpack(&table, packed));
    TRY(table_reader_new(&reader, table));
    TRY(rchan_array_new(&bytes, "uint8", 1, &(int64_t){(int64_t)table_result_bytes(table, rows)}));
    FREE_AUTO void **buffers = calloc(table->array_count, sizeof *buffers);
    if (!buffers)
        return fail_memory();
    char *next = rchan_array_mutable(bytes);
    for (size_t i = 0; i < table->array_count; next += room_in_result(table, i++, rows))
        buffers[i] = next;
    rchan_status status = table_reader_read(reader, rows, (rchan_range){0, table->rows}, buffers);
    /* A failure is sent as a result, so that the caller gets its own status and message. */
    return status ? rchan_pack(result, (int)status, rchan_error()) : rchan_pack(result, 0, bytes);
}

__attribute__((constructor)) static void register_table_read(void) {
    rchan_register(TABLE_READ_FUNCTION, read_table_for_caller, NULL);
}

rchan_status table_read_on_worker(int worker, const rchan_table *table, rchan_range rows,
                                  void *const *buffers) {
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO rchan_value *result = NULL;
    RCHAN_AUTO const char *message = NULL;
    RCHAN_AUTO rchan_array *bytes = NULL;
    int status = 0;
    if (!table_result_bytes(table, rows))
        return RCHAN_OK;
    TRY(table_pack_rows(&packed, table, &rows));
    TRY(rchan_remotecall_fetch(&result, worker, TABLE_READ_FUNCTION, packed, rows.first, rows.end));
    TRY(rchan_value_at(result, 0, &status));
    if (status) {
        TRY(rchan_value_at(result, 1, &message));
        return rchan_fail_with(status, "%s", message);
    }
    TRY(rchan_value_at(result, 1, &bytes));
    if (rchan_array_nbytes(bytes) != table_result_bytes(table, rows))
        return rchan_fail_with(RCHAN_TYPE, "worker %d sent the wrong number of bytes", worker);
    const char *next = rchan_array_data(bytes);
    for (size_t i = 0; i < table->array_count; next += room_in_result(table, i++, rows))
        if (table->arrays[i].source->layout.row_bytes)
            memcpy(buffers[i], next,
                   (rows.end - rows.first) * table->arrays[i].source->layout.row_bytes);
    return RCHAN_OK;
}
