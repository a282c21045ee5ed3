/* rchan_unpack, and the public calls that read one item of a list or a map. */
#include "runtime/base/error.h"
#include "runtime/values/c_memory.h"
#include "runtime/values/future_proxy.h"
#include "runtime/values/list.h"
#include "runtime/values/pattern.h"

#include <rchan/array.h>

static double real_of(const struct token *number) {
    if (number->kind == RCHAN_KIND_FLOAT)
        return number->real;
    return number->is_negative ? (double)number->int64 : (double)number->uint64;
}

static bool is_scalar(rchan_tag tag) { return tag >= RCHAN_TAG_BOOL && tag <= RCHAN_TAG_DOUBLE; }

#define STORE(to, type, content) memcpy(to, &(type){(type)(content)}, sizeof(type))

/* Writes a token to a scalar out, whose rule it fits. */
__attribute__((always_inline)) static inline void store_scalar(rchan_out out,
                                                               const struct token *token) {
    switch (out.tag) {
    case RCHAN_TAG_BOOL:
        STORE(out.to, bool, token->uint64);
        break;
    case RCHAN_TAG_INT8:
    case RCHAN_TAG_UINT8:
        STORE(out.to, uint8_t, token->uint64);
        break;
    case RCHAN_TAG_INT16:
    case RCHAN_TAG_UINT16:
        STORE(out.to, uint16_t, token->uint64);
        break;
    case RCHAN_TAG_INT32:
    case RCHAN_TAG_UINT32:
        STORE(out.to, uint32_t, token->uint64);
        break;
    case RCHAN_TAG_FLOAT:
        STORE(out.to, float, real_of(token));
        break;
    case RCHAN_TAG_DOUBLE:
        STORE(out.to, double, real_of(token));
        break;
    default:
        STORE(out.to, uint64_t, token->uint64);
    }
}

/* Copies the item at the cursor to an out that is C memory, which it fits. */
static void store_memory(rchan_out out, const rchan_value *value, struct cursor at) {
    size_t count = memory_count(out.tag);
    size_t size = memory_element_size(out.tag);
    struct token token;
    cursor_next(&at, &token);
    if (!count)
        return;
    if (token.kind == RCHAN_KIND_BYTES) {
        memcpy(out.to, token.bytes, count);
    } else if (token.kind == RCHAN_KIND_ARRAY) {
        memcpy(out.to, rchan_array_data(value->attachments[at.attachment - 1]), count * size);
    } else {
        for (size_t i = 0; i < count; i++) {
            cursor_next(&at, &token);
            store_scalar((rchan_out){memory_element(out.tag), (char *)out.to + i * size}, &token);
        }
    }
}

/* One item that has been read for an out. All the outs of a call are staged before any is written,
 * so that a failure leaves them untouched. */
struct staged {
    struct cursor at, end;
    struct token token;
    const void *handle; /* if the out takes one */
};

/* Reads the items for the outs, and returns false if the value does not match them. The last item
 * ends where the value does, so its children are not read. */
static bool stage_items(struct staged *staged, const rchan_value *value, const rchan_out *outs,
                        size_t count, struct cursor cursor, struct cursor end) {
    if (count != 1) {
        struct token token;
        cursor_next(&cursor, &token);
        if (token.kind != (count ? RCHAN_KIND_LIST : RCHAN_KIND_NIL) || token.children != count)
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        staged[i].at = cursor;
        cursor_next(&cursor, &staged[i].token);
        if (!(is_memory(outs[i].tag) ? memory_fits(outs[i].tag, value, staged[i].at)
                                     : token_fits(outs[i].tag, &staged[i].token)))
            return false;
        for (size_t child = 0; i + 1 < count && child < staged[i].token.children; child++)
            cursor_skip(&cursor);
        staged[i].end = i + 1 < count ? cursor : end;
    }
    return true;
}

/* Returns NULL when out of memory. */
static const void *handle_for(rchan_tag tag, const rchan_value *value, const struct staged *item) {
    switch (tag) {
    case RCHAN_TAG_TEXT:
        return text_new(item->token.bytes, item->token.size);
    case RCHAN_TAG_VALUE:
        return value_between(value, item->at, item->end);
    case RCHAN_TAG_FUTURE:
        return future_proxy_unpack(value, item->at);
    default:
        return retained(value->attachments[item->at.attachment]);
    }
}

static rchan_status stage_handles(struct staged *staged, const rchan_value *value,
                                  const rchan_out *outs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool takes_handle = outs[i].tag >= RCHAN_TAG_TEXT && outs[i].tag <= LAST_TAG;
        staged[i].handle = takes_handle ? handle_for(outs[i].tag, value, &staged[i]) : NULL;
        if (takes_handle && !staged[i].handle) {
            while (i > 0)
                rchan_release(staged[--i].handle);
            return fail_memory();
        }
    }
    return RCHAN_OK;
}

/* Unpacks the part of a value between two cursors. */
static rchan_status unpack_at(const rchan_value *value, struct cursor at, struct cursor end,
                              const rchan_out *outs, size_t count) {
    struct pattern pattern;
    struct staged staged[RCHAN_MAX_ITEMS];
    TRY(pattern_of_outs(&pattern, outs, count));
    if (!stage_items(staged, value, outs, count, at, end)) {
        struct mismatch mismatch;
        pattern_fits_at(pattern.letters, value, at, &mismatch);
        return rchan_fail_with(RCHAN_TYPE, "%s", mismatch.reason);
    }
    TRY(stage_handles(staged, value, outs, count));
    for (size_t i = 0; i < count; i++) {
        if (staged[i].handle)
            memcpy(outs[i].to, &staged[i].handle, sizeof staged[i].handle);
        else if (is_scalar(outs[i].tag))
            store_scalar(outs[i], &staged[i].token);
        else if (is_memory(outs[i].tag))
            store_memory(outs[i], value, staged[i].at);
    }
    return RCHAN_OK;
}

/* Unpacks the commonest case, which is one small integer for one scalar out. In any other case it
 * returns false, and does nothing. */
__attribute__((always_inline)) static inline bool
unpack_small(struct cursor at, const rchan_out *outs, size_t count) {
    struct token token = {.kind = RCHAN_KIND_INT};
    if (count != 1 || !outs || !outs->to || !is_scalar(outs->tag))
        return false;
    if (!cursor_next_small(&at, &token.uint64) || token.uint64 > tag_highest(outs->tag))
        return false;
    store_scalar(*outs, &token);
    return true;
}

rchan_status rchan_unpack_outs(const rchan_value *value, const rchan_out *outs, size_t count) {
    if (handle_type(value) != HANDLE_VALUE)
        return handle_check(value, HANDLE_VALUE, "the value");
    if (unpack_small(cursor_of(value), outs, count))
        return RCHAN_OK;
    return unpack_at(value, cursor_of(value), cursor_at_end(value), outs, count);
}

static struct token first_token(const rchan_value *value) {
    struct token token = {0};
    if (handle_type(value) == HANDLE_VALUE) {
        struct cursor cursor = cursor_of(value);
        cursor_next(&cursor, &token);
    }
    return token;
}

rchan_kind rchan_value_kind(const rchan_value *value) { return first_token(value).kind; }

size_t rchan_value_length(const rchan_value *value) {
    struct token token = first_token(value);
    switch (token.kind) {
    case RCHAN_KIND_TEXT:
    case RCHAN_KIND_BYTES:
        return token.size;
    case RCHAN_KIND_LIST:
        return token.children;
    case RCHAN_KIND_MAP:
        return token.children / 2;
    default:
        return 0;
    }
}

const void *rchan_value_bytes(const rchan_value *value) {
    struct token token = first_token(value);
    return token.kind == RCHAN_KIND_TEXT || token.kind == RCHAN_KIND_BYTES ? token.bytes : NULL;
}

__attribute__((noinline)) static rchan_status unpack_child(const rchan_value *value, size_t child,
                                                           const rchan_out *outs, size_t count) {
    const struct child_index *index = child_index_of(value);
    if (!index)
        return fail_memory();
    return unpack_at(value, cursor_at_child(value, index, child),
                     cursor_at_child(value, index, child + 1), outs, count);
}

static rchan_status check_kind(const rchan_value *value, rchan_kind wanted) {
    TRY(handle_check(value, HANDLE_VALUE, "the value"));
    if (rchan_value_kind(value) != wanted)
        return rchan_fail_with(RCHAN_TYPE, "the value is %s, not %s",
                               kind_phrase(rchan_value_kind(value)), kind_phrase(wanted));
    return RCHAN_OK;
}

static rchan_status check_index(const rchan_value *value, rchan_kind wanted, size_t index) {
    TRY(check_kind(value, wanted));
    if (index >= rchan_value_length(value))
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no item %zu in %s of %zu", index,
                               kind_phrase(wanted), rchan_value_length(value));
    return RCHAN_OK;
}

__attribute__((noinline)) static rchan_status unpack_item(const rchan_value *value, size_t index,
                                                          const rchan_out *outs, size_t count) {
    bool map = rchan_value_kind(value) == RCHAN_KIND_MAP;
    TRY(check_index(value, map ? RCHAN_KIND_MAP : RCHAN_KIND_LIST, index));
    return unpack_child(value, map ? 2 * index + 1 : index, outs, count);
}

/* A list that has been indexed needs no decoding to check its kind and its length. */
rchan_status rchan_value_at_outs(const rchan_value *value, size_t index, const rchan_out *outs,
                                 size_t count) {
    const struct child_index *known =
        handle_type(value) == HANDLE_VALUE ? atomic_load(&value->children) : NULL;
    if (!known || known->kind != RCHAN_KIND_LIST || index >= known->count)
        return unpack_item(value, index, outs, count);
    if (unpack_small(cursor_at_child(value, known, index), outs, count))
        return RCHAN_OK;
    return unpack_child(value, index, outs, count);
}

rchan_status rchan_value_key(const rchan_value *map, size_t index, const char **out) {
    TRY(check_index(map, RCHAN_KIND_MAP, index));
    return unpack_child(map, 2 * index, &(rchan_out){RCHAN_TAG_TEXT, out}, 1);
}

rchan_status rchan_value_get_outs(const rchan_value *map, const char *key, const rchan_out *outs,
                                  size_t count) {
    TRY(key ? check_kind(map, RCHAN_KIND_MAP) : fail_null("key"));
    size_t length = rchan_value_length(map);
    const struct child_index *index = length ? child_index_of(map) : NULL;
    if (length && !index)
        return fail_memory();
    for (size_t i = 0; i < length; i++) {
        struct cursor cursor = cursor_at_child(map, index, 2 * i);
        struct token token;
        cursor_next(&cursor, &token);
        if (token.kind == RCHAN_KIND_TEXT && token.size == strlen(key) &&
            !memcmp(token.bytes, key, token.size))
            return unpack_child(map, 2 * i + 1, outs, count);
    }
    return rchan_fail_with(RCHAN_NOT_FOUND, "the map has no key \"%s\"", key);
}
