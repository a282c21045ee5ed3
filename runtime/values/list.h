/* Finding the children of a list or a map, and cutting and joining lists without decoding them. */
#pragma once

#include "common/buffer.h"
#include "runtime/values/value.h"

#include <stdatomic.h>

/* Where each child of a list or a map starts, and where the last one ends. */
struct child_index {
    rchan_kind kind;
    size_t count;          /* of the children; a map has two for each entry */
    uint32_t *attachments; /* for each offset, the number of handles before it; NULL if none has */
    uint32_t offsets[];    /* count + 1 of them */
};

/* Returns the index of a list or a map, or NULL when out of memory. The index is built once and
 * kept in the value, which must be a handle. */
const struct child_index *child_index_of(const rchan_value *value);

/* Returns a cursor at a child or, if `child` is the number of children, at the end. */
static inline struct cursor cursor_at_child(const rchan_value *value,
                                            const struct child_index *index, size_t child) {
    return (struct cursor){value->bytes + index->offsets[child], value->bytes + value->size,
                           index->attachments ? index->attachments[child] : 0};
}

static inline struct cursor cursor_at_end(const rchan_value *value) {
    const char *end = value->bytes + value->size;
    return (struct cursor){end, end, value->attachment_count};
}

/* Makes a list of `count` items of a list, from index `first` on. The list must have them all. */
rchan_status list_slice(rchan_value **out, const rchan_value *list, size_t first, size_t count);

/* Makes one list of the items of several, in order. */
rchan_status list_join(rchan_value **out, rchan_value *const *lists, size_t count);

/* Gives the items of a list in turn. Start it with only `list` set, and release `item` at the end.
 */
struct list_reader {
    const rchan_value *list;
    struct cursor next;
    rchan_value *item;
};

/* Replaces `item` with the next item, which the list must have. It reuses the last item's memory if
 * nothing else holds that value. */
rchan_status list_read(struct list_reader *reader);

/* A list that grows at its end. It keeps its items' bytes and handles, and not the items
 * themselves. It starts zeroed, and growing_list_free frees it. */
struct growing_list {
    size_t length;
    struct buffer bytes, attachments;
};

rchan_status growing_list_append(struct growing_list *list, const rchan_value *item);
rchan_status growing_list_pack(rchan_value **out, const struct growing_list *list);
void growing_list_free(struct growing_list *list);
