#include "runtime/values/pattern.h"

#include "runtime/base/error.h"
#include "runtime/values/value.h"

#include <inttypes.h>

/* The rules that no tag stands for. */
enum { RULE_NIL = LAST_TAG + 1, RULE_INT, RULE_BYTES, RULE_LIST, RULE_MAP, RULE_COUNT };

static const struct rule {
    const char *word; /* in a channel's type */
    bool anything;
    rchan_kind kind;
    int64_t lowest; /* of the integers that it accepts, if `highest` is not 0 */
    uint64_t highest;
} rules[RULE_COUNT] = {
    [RCHAN_TAG_NONE] = {"any", .anything = true},
    [RCHAN_TAG_VALUE] = {NULL, .anything = true},
    [RULE_NIL] = {"nil", .kind = RCHAN_KIND_NIL},
    [RCHAN_TAG_BOOL] = {"bool", .kind = RCHAN_KIND_BOOL, 0, 1},
    [RULE_INT] = {"int", .kind = RCHAN_KIND_INT, INT64_MIN, UINT64_MAX},
    [RCHAN_TAG_INT8] = {NULL, .kind = RCHAN_KIND_INT, INT8_MIN, INT8_MAX},
    [RCHAN_TAG_INT16] = {NULL, .kind = RCHAN_KIND_INT, INT16_MIN, INT16_MAX},
    [RCHAN_TAG_INT32] = {NULL, .kind = RCHAN_KIND_INT, INT32_MIN, INT32_MAX},
    [RCHAN_TAG_INT64] = {NULL, .kind = RCHAN_KIND_INT, INT64_MIN, INT64_MAX},
    [RCHAN_TAG_UINT8] = {NULL, .kind = RCHAN_KIND_INT, 0, UINT8_MAX},
    [RCHAN_TAG_UINT16] = {NULL, .kind = RCHAN_KIND_INT, 0, UINT16_MAX},
    [RCHAN_TAG_UINT32] = {NULL, .kind = RCHAN_KIND_INT, 0, UINT32_MAX},
    [RCHAN_TAG_UINT64] = {NULL, .kind = RCHAN_KIND_INT, 0, UINT64_MAX},
    [RCHAN_TAG_FLOAT] = {NULL, .kind = RCHAN_KIND_FLOAT, INT64_MIN, UINT64_MAX},
    [RCHAN_TAG_DOUBLE] = {"float", .kind = RCHAN_KIND_FLOAT, INT64_MIN, UINT64_MAX},
    [RCHAN_TAG_TEXT] = {"text", .kind = RCHAN_KIND_TEXT},
    [RULE_BYTES] = {"bytes", .kind = RCHAN_KIND_BYTES},
    [RULE_LIST] = {"list", .kind = RCHAN_KIND_LIST},
    [RULE_MAP] = {"map", .kind = RCHAN_KIND_MAP},
    [RCHAN_TAG_ARRAY] = {"array", .kind = RCHAN_KIND_ARRAY},
    [RCHAN_TAG_SEGMENT] = {"segment", .kind = RCHAN_KIND_SEGMENT},
    [RCHAN_TAG_CHANNEL] = {"channel", .kind = RCHAN_KIND_CHANNEL},
    [RCHAN_TAG_FUTURE] = {"future", .kind = RCHAN_KIND_FUTURE},
    [RCHAN_TAG_OBJECT] = {"object", .kind = RCHAN_KIND_OBJECT},
    [RCHAN_TAG_POOL] = {"pool", .kind = RCHAN_KIND_POOL},
    [RCHAN_TAG_SHARED_ARRAY] = {"shared_array", .kind = RCHAN_KIND_SHARED_ARRAY},
};

static char letter_of(int rule) { return (char)('a' + rule); }

static const struct rule *rule_of(char letter) {
    int rule = letter ? letter - 'a' : RULE_NIL;
    return &rules[rule >= 0 && rule < RULE_COUNT ? rule : RULE_NIL];
}

rchan_status pattern_of_outs(struct pattern *out, const rchan_out *outs, size_t count) {
    if (count > RCHAN_MAX_ITEMS)
        return rchan_fail_with(RCHAN_LIMIT, "%zu outs are past the limit of %d", count,
                               RCHAN_MAX_ITEMS);
    if (count && !outs)
        return fail_null("the array of outs");
    for (size_t i = 0; i < count; i++) {
        if ((unsigned)outs[i].tag > LAST_TAG || (!outs[i].tag && outs[i].to))
            return rchan_fail_with(RCHAN_INVALID, "out %zu points to no known type", i);
        if (outs[i].tag && !outs[i].to)
            return rchan_fail_with(RCHAN_INVALID, "out %zu is NULL", i);
        out->letters[i] = letter_of(outs[i].tag);
    }
    out->letters[count] = '\0';
    return RCHAN_OK;
}

static char letter_of_word(const char *word, size_t length) {
    for (int i = 0; i < RULE_COUNT; i++)
        if (rules[i].word && strlen(rules[i].word) == length &&
            !memcmp(rules[i].word, word, length))
            return letter_of(i);
    return '\0';
}

rchan_status pattern_of_words(struct pattern *out, const char *words) {
    const char *at = words ? words : "any";
    *out = (struct pattern){0};
    for (size_t count = 0; count < RCHAN_MAX_ITEMS; count++, at++) {
        at += strspn(at, " ");
        size_t length = strcspn(at, ", ");
        out->letters[count] = letter_of_word(at, length);
        at += length + strspn(at + length, " ");
        if (!out->letters[count] || (*at && *at != ','))
            return rchan_fail_with(
                RCHAN_INVALID,
                "\"%s\" is not a channel type; join these with commas: any, nil, bool, int, float, "
                "text, bytes, list, map, array, segment, channel, future, object, pool, "
                "shared_array",
                words);
        if (!*at)
            return RCHAN_OK;
    }
    return rchan_fail_with(RCHAN_LIMIT, "a channel's type can have at most %d words",
                           RCHAN_MAX_ITEMS);
}

static bool in_range(const struct rule *rule, const msgpack_object *integer) {
    if (integer->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
        return integer->via.i64 >= rule->lowest;
    return integer->via.u64 <= rule->highest;
}

/* `place` is the index in a tuple, or -1 for the value itself. */
static bool item_fits(char letter, struct cursor at, int place, struct mismatch *mismatch) {
    const struct rule *rule = rule_of(letter);
    struct token token;
    cursor_next(&at, &token);
    bool integer = token.kind == RCHAN_KIND_INT && rule->highest;
    if (rule->anything || (integer ? in_range(rule, &token.scalar) : token.kind == rule->kind))
        return true;

    char subject[40] = "the value";
    if (place >= 0)
        snprintf(subject, sizeof subject, "item %d of the value", place);
    if (integer && rule->kind == RCHAN_KIND_INT)
        snprintf(mismatch->reason, sizeof mismatch->reason,
                 "%s is outside the range %" PRId64 " to %" PRIu64, subject, rule->lowest,
                 rule->highest);
    else
        snprintf(mismatch->reason, sizeof mismatch->reason, "%s is %s, not %s", subject,
                 kind_phrase(token.kind), kind_phrase(rule->kind));
    return false;
}

bool pattern_fits(const char *letters, const rchan_value *value, struct mismatch *mismatch) {
    if (!letters)
        return true;
    struct cursor cursor = cursor_of(value);
    size_t count = strlen(letters);
    if (count <= 1)
        return item_fits(letters[0], cursor, -1, mismatch);

    struct token list;
    cursor_next(&cursor, &list);
    if (list.kind != RCHAN_KIND_LIST) {
        snprintf(mismatch->reason, sizeof mismatch->reason, "the value is %s, not a tuple of %zu",
                 kind_phrase(list.kind), count);
        return false;
    }
    if (list.children != count) {
        snprintf(mismatch->reason, sizeof mismatch->reason, "the value is a tuple of %zu, not of %zu",
                 list.children, count);
        return false;
    }
    for (size_t i = 0; i < count; i++, cursor_skip(&cursor))
        if (!item_fits(letters[i], cursor, (int)i, mismatch))
            return false;
    return true;
}
