#include "loaders/base/builder.h"

#include "loaders/base/support.h"

static rchan_status add(struct record *record, const char *key, rchan_item item) {
    rchan_value *value = NULL;
    rchan_status status = grow(&record->entries, record->count, sizeof *record->entries);
    if (!status && !(status = rchan_pack_items(&value, &item, 1)))
        record->entries[record->count++] = (rchan_entry){key, RCHAN_ITEM(value)};
    return status;
}

void builder_add(struct record *record, const char *key, rchan_item item) {
    if (!record->status)
        record->status = add(record, key, item);
}

void builder_add_text(struct record *record, const char *key, const char *text) {
    builder_add(record, key, text && *text ? RCHAN_ITEM(text) : (rchan_item){0});
}

void builder_nest(struct record *whole, const char *key, struct record *part) {
    RCHAN_AUTO rchan_value *value = NULL;
    rchan_status status = builder_finish(&value, part);
    whole->status = whole->status ? whole->status : status;
    BUILDER_ADD(whole, key, value);
}

static rchan_status make_list(rchan_value **out, const struct record *record) {
    FREE_AUTO rchan_item *items = calloc(record->count + 1, sizeof *items);
    for (size_t i = 0; items && i < record->count; i++)
        items[i] = record->entries[i].item;
    return items ? rchan_list_new(out, items, record->count) : fail_allocation();
}

rchan_status builder_finish(rchan_value **out, struct record *record) {
    rchan_status status = record->status;
    if (!status)
        status = record->is_list ? make_list(out, record)
                                 : rchan_map_new(out, record->entries, record->count);
    while (record->count)
        rchan_release(record->entries[--record->count].item.as.pointer);
    free(record->entries);
    return status;
}
