/* rchan_unpack, and the public calls that read one item of a list or a map. */
#include "runtime/base/error.h"
#include "runtime/values/future_proxy.h"
#include "runtime/values/pattern.h"
#include "runtime/values/value.h"

#include <stdatomic.h>

/* The new content of one out. All the outs of a call are staged before any is written, so that a
 * failure leaves them untouched. The first `size` bytes of `as` are copied to the out. */
struct staged {
    size_t size;
    union {
        bool truth;
        uint8_t bits8;
        uint16_t bits16;
        uint32_t bits32;
        uint64_t bits64;
        float single;
        double real;
        const void *handle;
    } as;
};

#define STAGED(member, content) \
    ((struct staged){sizeof(((struct staged *)0)->as.member), {.member = (content)}})

static double real_of(const struct token *number) {
    if (number->kind == RCHAN_KIND_FLOAT)
        return number->real;
    return number->is_negative ? (double)number->int64 : (double)number->uint64;
}

/* Converts the item at the cursor, which pattern_fits has accepted for this tag. A staged handle is
 * NULL when out of memory. */
static struct staged stage(rchan_tag tag, const rchan_value *value, struct cursor at) {
    struct cursor after = at;
    struct token token;
    cursor_next(&after, &token);
    switch (tag) {
    case RCHAN_TAG_NONE:
        return (struct staged){0};
    case RCHAN_TAG_BOOL:
        return STAGED(truth, token.uint64 != 0);
    case RCHAN_TAG_INT8:
    case RCHAN_TAG_UINT8:
        return STAGED(bits8, token.uint64);
    case RCHAN_TAG_INT16:
    case RCHAN_TAG_UINT16:
        return STAGED(bits16, token.uint64);
    case RCHAN_TAG_INT32:
    case RCHAN_TAG_UINT32:
        return STAGED(bits32, token.uint64);
    case RCHAN_TAG_INT64:
    case RCHAN_TAG_UINT64:
        return STAGED(bits64, token.uint64);
    case RCHAN_TAG_FLOAT:
        return STAGED(single, (float)real_of(&token));
    case RCHAN_TAG_DOUBLE:
        return STAGED(real, real_of(&token));
    case RCHAN_TAG_TEXT:
        return STAGED(handle, text_new(token.bytes, token.size));
    case RCHAN_TAG_VALUE:
        return STAGED(handle, value_slice(value, at));
    case RCHAN_TAG_FUTURE:
        return STAGED(handle, future_proxy_unpack(value, at));
    default:
        return STAGED(handle, retained(value->attachments[at.attachment]));
    }
}

rchan_status rchan_unpack_outs(const rchan_value *value, const rchan_out *outs, size_t count) {
    struct pattern pattern;
    struct mismatch mismatch;
    TRY(handle_check(value, HANDLE_VALUE, "the value"));
    TRY(pattern_of_outs(&pattern, outs, count));
    if (!pattern_fits(pattern.letters, value, &mismatch))
        return rchan_fail_with(RCHAN_TYPE, "%s", mismatch.reason);

    struct staged staged[RCHAN_MAX_ITEMS];
    struct cursor cursor = cursor_of(value);
    if (count > 1) /* several outs take the items of a list */
        cursor_next(&cursor, &(struct token){0});
    bool complete = true;
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            cursor_skip(&cursor);
        staged[i] = stage(outs[i].tag, value, cursor);
        complete = complete && (outs[i].tag < RCHAN_TAG_TEXT || staged[i].as.handle);
    }
    for (size_t i = 0; i < count; i++) {
        if (complete && outs[i].to)
            memcpy(outs[i].to, &staged[i].as, staged[i].size);
        else if (outs[i].tag >= RCHAN_TAG_TEXT)
            rchan_release(staged[i].as.handle);
    }
    return complete ? RCHAN_OK : fail_memory();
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

/* Returns where each child of a non-empty list or map starts, or NULL when out of memory. The index
 * is built once and kept in the value. If two threads build it at once, one copy wins. */
static const struct cursor *children_of(const rchan_value *value) {
    struct cursor *known = atomic_load(&value->children);
    if (known)
        return known;
    struct cursor cursor = cursor_of(value);
    struct token token;
    cursor_next(&cursor, &token);
    struct cursor *children = malloc(token.children * sizeof *children);
    if (!children)
        return NULL;
    for (size_t i = 0; i < token.children; i++, cursor_skip(&cursor))
        children[i] = cursor;
    if (atomic_compare_exchange_strong(&((rchan_value *)value)->children, &known, children))
        return children;
    free(children);
    return known;
}

static rchan_status unpack_child(const rchan_value *value, size_t child, const rchan_out *outs,
                                 size_t count) {
    const struct cursor *children = children_of(value);
    RCHAN_AUTO rchan_value *item = children ? value_slice(value, children[child]) : NULL;
    return item ? rchan_unpack_outs(item, outs, count) : fail_memory();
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

rchan_status rchan_value_at_outs(const rchan_value *value, size_t index, const rchan_out *outs,
                                 size_t count) {
    bool map = rchan_value_kind(value) == RCHAN_KIND_MAP;
    TRY(check_index(value, map ? RCHAN_KIND_MAP : RCHAN_KIND_LIST, index));
    return unpack_child(value, map ? 2 * index + 1 : index, outs, count);
}

rchan_status rchan_value_key(const rchan_value *map, size_t index, const char **out) {
    TRY(check_index(map, RCHAN_KIND_MAP, index));
    return unpack_child(map, 2 * index, &(rchan_out){RCHAN_TAG_TEXT, out}, 1);
}

rchan_status rchan_value_get_outs(const rchan_value *map, const char *key, const rchan_out *outs,
                                  size_t count) {
    TRY(key ? check_kind(map, RCHAN_KIND_MAP) : fail_null("key"));
    size_t length = rchan_value_length(map);
    const struct cursor *children = length ? children_of(map) : NULL;
    if (length && !children)
        return fail_memory();
    for (size_t i = 0; i < length; i++) {
        struct cursor cursor = children[2 * i];
        struct token token;
        cursor_next(&cursor, &token);
        if (token.kind == RCHAN_KIND_TEXT && token.size == strlen(key) &&
            !memcmp(token.bytes, key, token.size))
            return unpack_child(map, 2 * i + 1, outs, count);
    }
    return rchan_fail_with(RCHAN_NOT_FOUND, "the map has no key \"%s\"", key);
}
