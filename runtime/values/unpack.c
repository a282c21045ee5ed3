/* Reading values into outs, whole or one item at a time. */
#include "runtime/base/error.h"
#include "runtime/values/future_proxy.h"
#include "runtime/values/pattern.h"
#include "runtime/values/value.h"

#include <stdatomic.h>

/* An out's new content, held back until all of them are ready. */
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

static double real_of(const msgpack_object *number) {
    if (number->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        return (double)number->via.u64;
    return number->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ? (double)number->via.i64
                                                           : number->via.f64;
}

static struct staged stage(rchan_tag tag, const rchan_value *value, struct cursor at) {
    struct cursor after = at;
    struct token token;
    cursor_next(&after, &token);
    const msgpack_object_union *content = &token.scalar.via;
    switch (tag) {
    case RCHAN_TAG_NONE:
        return (struct staged){0};
    case RCHAN_TAG_BOOL:
        return STAGED(truth, token.kind == RCHAN_KIND_BOOL ? content->boolean : content->u64 != 0);
    case RCHAN_TAG_INT8:
    case RCHAN_TAG_UINT8:
        return STAGED(bits8, content->u64);
    case RCHAN_TAG_INT16:
    case RCHAN_TAG_UINT16:
        return STAGED(bits16, content->u64);
    case RCHAN_TAG_INT32:
    case RCHAN_TAG_UINT32:
        return STAGED(bits32, content->u64);
    case RCHAN_TAG_INT64:
    case RCHAN_TAG_UINT64:
        return STAGED(bits64, content->u64);
    case RCHAN_TAG_FLOAT:
        return STAGED(single, (float)real_of(&token.scalar));
    case RCHAN_TAG_DOUBLE:
        return STAGED(real, real_of(&token.scalar));
    case RCHAN_TAG_TEXT:
        return STAGED(handle, text_new(content->str.ptr, content->str.size));
    case RCHAN_TAG_VALUE:
        return STAGED(handle, value_slice(value, at));
    case RCHAN_TAG_FUTURE:
        return STAGED(handle, future_proxy_unpack(value, at));
    default:
        return STAGED(handle, handle_share(value->attachments[at.attachment]));
    }
}

static rchan_status check_value(const rchan_value *value) {
    if (handle_type(value) != HANDLE_VALUE)
        return rchan_fail_with(RCHAN_INVALID, "the value is %s",
                               value ? "another kind of handle" : "NULL");
    return RCHAN_OK;
}

rchan_status rchan_unpack_outs(const rchan_value *value, const rchan_out *outs, size_t count) {
    struct pattern pattern;
    struct mismatch mismatch;
    rchan_status status = check_value(value);
    if (status || (status = pattern_of_outs(&pattern, outs, count)))
        return status;
    if (!pattern_fits(pattern.letters, value, &mismatch))
        return rchan_fail_with(RCHAN_TYPE, "%s", mismatch.reason);

    struct staged staged[RCHAN_MAX_ITEMS];
    struct cursor cursor = cursor_of(value);
    if (count > 1)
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
        return token.scalar.via.str.size;
    case RCHAN_KIND_BYTES:
        return token.scalar.via.bin.size;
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
    if (token.kind == RCHAN_KIND_TEXT)
        return token.scalar.via.str.ptr;
    return token.kind == RCHAN_KIND_BYTES ? token.scalar.via.bin.ptr : NULL;
}

/* Where each child of a list or map that is not empty starts. NULL when out of memory. */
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
    rchan_status status = check_value(value);
    if (!status && rchan_value_kind(value) != wanted)
        return rchan_fail_with(RCHAN_TYPE, "the value is %s, not %s",
                               kind_phrase(rchan_value_kind(value)), kind_phrase(wanted));
    return status;
}

static rchan_status check_index(const rchan_value *value, rchan_kind wanted, size_t index) {
    rchan_status status = check_kind(value, wanted);
    if (!status && index >= rchan_value_length(value))
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no item %zu in %s of %zu", index,
                               kind_phrase(wanted), rchan_value_length(value));
    return status;
}

rchan_status rchan_value_at_outs(const rchan_value *value, size_t index, const rchan_out *outs,
                                 size_t count) {
    bool map = rchan_value_kind(value) == RCHAN_KIND_MAP;
    rchan_status status = check_index(value, map ? RCHAN_KIND_MAP : RCHAN_KIND_LIST, index);
    return status ? status : unpack_child(value, map ? 2 * index + 1 : index, outs, count);
}

rchan_status rchan_value_key(const rchan_value *map, size_t index, const char **out) {
    rchan_status status = check_index(map, RCHAN_KIND_MAP, index);
    return status ? status : unpack_child(map, 2 * index, &(rchan_out){RCHAN_TAG_TEXT, out}, 1);
}

rchan_status rchan_value_get_outs(const rchan_value *map, const char *key, const rchan_out *outs,
                                  size_t count) {
    rchan_status status = key ? check_kind(map, RCHAN_KIND_MAP) : fail_null("key");
    if (status)
        return status;
    size_t length = rchan_value_length(map);
    const struct cursor *children = length ? children_of(map) : NULL;
    if (length && !children)
        return fail_memory();
    for (size_t i = 0; i < length; i++) {
        struct cursor cursor = children[2 * i];
        struct token token;
        cursor_next(&cursor, &token);
        const msgpack_object_str *name = &token.scalar.via.str;
        if (token.kind == RCHAN_KIND_TEXT && name->size == strlen(key) &&
            !memcmp(name->ptr, key, name->size))
            return unpack_child(map, 2 * i + 1, outs, count);
    }
    return rchan_fail_with(RCHAN_NOT_FOUND, "the map has no key \"%s\"", key);
}
