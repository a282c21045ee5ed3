#include "runtime/values/list.h"

#include "runtime/base/assert.h"
#include "runtime/base/error.h"

/* An offset fits in 32 bits because of VALUE_MAX_BYTES. */
static struct child_index *build_index(const rchan_value *value) {
    struct cursor cursor = cursor_of(value);
    struct token token;
    cursor_next(&cursor, &token);
    size_t positions = token.children + 1;
    size_t arrays = value->attachment_count ? 2 : 1;
    struct child_index *index = malloc(sizeof *index + arrays * positions * sizeof(uint32_t));
    if (!index)
        return NULL;
    uint32_t *attachments = value->attachment_count ? index->offsets + positions : NULL;
    *index = (struct child_index){token.kind, token.children, attachments};
    for (size_t i = 0; i < positions; i++) {
        if (i > 0)
            cursor_skip(&cursor);
        index->offsets[i] = (uint32_t)(cursor.at - value->bytes);
        if (attachments)
            attachments[i] = (uint32_t)cursor.attachment;
    }
    return index;
}

/* If two threads build the index at once, one copy wins. */
const struct child_index *child_index_of(const rchan_value *value) {
    struct child_index *known = atomic_load(&value->children);
    if (known)
        return known;
    struct child_index *index = build_index(value);
    if (!index || atomic_compare_exchange_strong(&((rchan_value *)value)->children, &known, index))
        return index;
    free(index);
    return known;
}

/* Consecutive items of a list. `content` borrows their bytes and handles, and is no handle. */
struct span {
    size_t length;
    rchan_value content;
};

static struct span span_between(const rchan_value *list, size_t length, struct cursor first,
                                struct cursor end) {
    return (struct span){length,
                         {.bytes = (char *)first.at,
                          .size = end.at - first.at,
                          .attachments = list->attachments + first.attachment,
                          .attachment_count = end.attachment - first.attachment}};
}

static struct span span_of_all(const rchan_value *list) {
    struct cursor first = cursor_of(list);
    struct token token;
    cursor_next(&first, &token);
    ASSERT(token.kind == RCHAN_KIND_LIST);
    return span_between(list, token.children, first, cursor_at_end(list));
}

static void write_span(struct writer *writer, const void *subject) {
    const struct span *span = subject;
    write_list_start(writer, span->length);
    write_value(writer, &span->content);
}

rchan_status list_slice(rchan_value **out, const rchan_value *list, size_t first, size_t count) {
    size_t length = span_of_all(list).length;
    ASSERT(first <= length && count <= length - first);
    if (count == length) {
        *out = retained(list);
        return RCHAN_OK;
    }
    const struct child_index *index = child_index_of(list);
    if (!index)
        return fail_memory();
    struct span span = span_between(list, count, cursor_at_child(list, index, first),
                                    cursor_at_child(list, index, first + count));
    return value_build(out, write_span, &span);
}

struct lists {
    rchan_value *const *at;
    size_t count;
};

static void write_joined(struct writer *writer, const void *subject) {
    const struct lists *lists = subject;
    size_t length = 0;
    for (size_t i = 0; i < lists->count; i++)
        length += span_of_all(lists->at[i]).length;
    write_list_start(writer, length);
    for (size_t i = 0; i < lists->count; i++) {
        struct span span = span_of_all(lists->at[i]);
        write_value(writer, &span.content);
    }
}

rchan_status list_join(rchan_value **out, rchan_value *const *lists, size_t count) {
    return value_build(out, write_joined, &(struct lists){lists, count});
}

static bool can_overwrite(const rchan_value *item, size_t size) {
    return item && item->size == size && !item->attachment_count && handle_is_sole(item) &&
           !atomic_load(&item->children);
}

rchan_status list_read(struct list_reader *reader) {
    if (!reader->next.at) {
        reader->next = cursor_of(reader->list);
        cursor_next(&reader->next, &(struct token){0});
    }
    struct cursor at = reader->next;
    ASSERT(at.at < at.end);
    cursor_skip(&reader->next);
    if (at.attachment == reader->next.attachment &&
        can_overwrite(reader->item, reader->next.at - at.at)) {
        memcpy(reader->item->bytes, at.at, reader->item->size);
        return RCHAN_OK;
    }
    rchan_release(reader->item);
    reader->item = value_between(reader->list, at, reader->next);
    return reader->item ? RCHAN_OK : fail_memory();
}

rchan_status growing_list_append(struct growing_list *list, const rchan_value *item) {
    if (!buffer_reserve(&list->bytes, item->size) ||
        !buffer_reserve(&list->attachments, item->attachment_count * sizeof(void *)))
        return fail_memory();
    memcpy(list->bytes.bytes + list->bytes.size, item->bytes, item->size);
    list->bytes.size += item->size;
    for (size_t i = 0; i < item->attachment_count; i++) {
        const void *handle = retained(item->attachments[i]);
        memcpy(list->attachments.bytes + list->attachments.size, &handle, sizeof handle);
        list->attachments.size += sizeof handle;
    }
    list->length++;
    return RCHAN_OK;
}

static struct span span_of_growing(const struct growing_list *list) {
    return (struct span){list->length,
                         {.bytes = list->bytes.bytes,
                          .size = list->bytes.size,
                          .attachments = (const void **)list->attachments.bytes,
                          .attachment_count = list->attachments.size / sizeof(void *)}};
}

rchan_status growing_list_pack(rchan_value **out, const struct growing_list *list) {
    struct span span = span_of_growing(list);
    return value_build(out, write_span, &span);
}

void growing_list_free(struct growing_list *list) {
    struct span span = span_of_growing(list);
    for (size_t i = 0; i < span.content.attachment_count; i++)
        rchan_release(span.content.attachments[i]);
    free(list->bytes.bytes);
    free(list->attachments.bytes);
}
