#include "cli/map/record.h"

#include "common/errors.h"

static rchan_status append_column(struct buffer *bytes, const rchan_value *columns, size_t index) {
    RCHAN_AUTO rchan_value *column = NULL;
    TRY(rchan_value_at(columns, index, &column));
    struct span text = span_of(column);
    if (text.size && !buffer_append(bytes, text.bytes, text.size))
        return fail_memory();
    return buffer_append(bytes, "", 1) ? RCHAN_OK : fail_memory();
}

rchan_status columns_to_bytes(rchan_value **out, const rchan_value *columns) {
    struct buffer bytes = {0};
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < rchan_value_length(columns); i++)
        status = append_column(&bytes, columns, i);
    status = status ? status : rchan_bytes_new(out, bytes.size ? bytes.bytes : "", bytes.size);
    free(bytes.bytes);
    return status;
}

rchan_status columns_from_bytes(rchan_value **out, struct span bytes) {
    size_t count = 0;
    for (size_t i = 0; i < bytes.size; i++)
        count += !bytes.bytes[i];
    rchan_item *items = calloc(count + 1, sizeof *items);
    const char *column = bytes.bytes;
    for (size_t i = 0; items && i < count; i++, column += strlen(column) + 1)
        items[i] = RCHAN_ITEM(column);
    rchan_status status = items ? rchan_list_new(out, items, count) : fail_memory();
    free(items);
    return status;
}

/* The fields in the order of a record's items, by which result_table.c finds them. The last item is
 * the columns as bytes, or nil if there is no journal. */
#define RECORD_FIELDS(f)                                                                        \
    f(number), f(input), f(columns), f(attempt), f(is_start), f(is_last), f(error), f(process), \
        f(slot), f(host), f(gpu), f(command), f(run.start), f(run.seconds), f(run.exit_code),   \
        f(run.signal), f(run.has_timed_out), f(run.output_bytes), f(output), f(errors), f(row)
#define FIELD_ITEM(field) RCHAN_ITEM(record->field)
#define FIELD_OUT(field) RCHAN_OUT(&out->field)

rchan_status record_pack(rchan_value **out, const struct record *record) {
    RCHAN_AUTO rchan_value *column_bytes = NULL;
    if (record->row)
        TRY(columns_to_bytes(&column_bytes, record->columns));
    rchan_item items[] = {RECORD_FIELDS(FIELD_ITEM),
                          column_bytes ? RCHAN_ITEM(column_bytes) : (rchan_item){RCHAN_TAG_NONE}};
    return rchan_list_new(out, items, sizeof items / sizeof *items);
}

/* A record has more items than one call of rchan_unpack can read. */
rchan_status record_unpack(struct record *out, const rchan_value *value) {
    rchan_out outs[] = {RECORD_FIELDS(FIELD_OUT)};
    for (size_t i = 0; i < sizeof outs / sizeof *outs; i++)
        TRY(rchan_value_at_outs(value, i, &outs[i], 1));
    return RCHAN_OK;
}

void record_release(struct record *record) {
    const void *held[] = {record->input, record->columns, record->error,  record->host,
                          record->gpu,   record->command, record->output, record->errors};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        rchan_release(held[i]);
}

rchan_status record_read_job(struct record *out, const rchan_value *job) {
    return rchan_unpack(job, &out->number, &out->input, &out->columns, &out->row);
}
