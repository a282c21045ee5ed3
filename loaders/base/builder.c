/* Builds a map or a list value one item at a time; see builder.h. */
#include "loaders/base/builder.h"

#include "loaders/base/support.h"

static rchan_status add(struct builder *builder, const char *key, rchan_item item) {
    rchan_value *value = NULL;
    TRY(grow(&builder->entries, builder->count, sizeof *builder->entries));
    TRY(rchan_pack_items(&value, &item, 1));
    builder->entries[builder->count++] = (rchan_entry){key, RCHAN_ITEM(value)};
    return RCHAN_OK;
}

void builder_add(struct builder *builder, const char *key, rchan_item item) {
    if (!builder->status)
        builder->status = add(builder, key, item);
}

void builder_add_text(struct builder *builder, const char *key, const char *text) {
    builder_add(builder, key, text && *text ? RCHAN_ITEM(text) : (rchan_item){0});
}

void builder_nest(struct builder *whole, const char *key, struct builder *part) {
    RCHAN_AUTO rchan_value *value = NULL;
    rchan_status status = builder_finish(&value, part);
    whole->status = whole->status ? whole->status : status;
    BUILDER_ADD(whole, key, value);
}

static rchan_status make_list(rchan_value **out, const struct builder *builder) {
    FREE_AUTO rchan_item *items = calloc(builder->count + 1, sizeof *items);
    for (size_t i = 0; items && i < builder->count; i++)
        items[i] = builder->entries[i].item;
    return items ? rchan_list_new(out, items, builder->count) : fail_memory();
}

rchan_status builder_finish(rchan_value **out, struct builder *builder) {
    rchan_status status = builder->status;
    if (!status)
        status = builder->is_list ? make_list(out, builder)
                                  : rchan_map_new(out, builder->entries, builder->count);
    while (builder->count)
        rchan_release(builder->entries[--builder->count].item.as.pointer);
    free(builder->entries);
    return status;
}
