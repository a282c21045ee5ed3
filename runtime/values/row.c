#include "runtime/values/row.h"

#include "runtime/values/value.h"

static void row_destroy(void *handle) {
    struct row *row = handle;
    for (size_t i = 0; i < row->count; i++)
        rchan_release(row->at[i]);
}

rchan_status row_new(struct row **out, size_t count) {
    rchan_status status =
        rchan_handle_new((void **)out, sizeof **out + count * sizeof(rchan_value *), row_destroy);
    if (!status)
        (*out)->count = count;
    return status;
}

static void write_list(struct writer *writer, const void *subject) {
    const struct row *row = subject;
    size_t present = 0;
    for (size_t i = 0; i < row->count; i++)
        present += row->at[i] != NULL;
    msgpack_pack_array(&writer->packer, present);
    for (size_t i = 0; i < row->count; i++)
        if (row->at[i])
            write_value(writer, row->at[i]);
}

rchan_status list_builder_finish(rchan_value **out, const struct row *row) {
    return value_build(out, write_list, row);
}
