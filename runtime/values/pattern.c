#include "runtime/values/pattern.h"

#include "runtime/base/error.h"

#include <inttypes.h>

static const struct rule {
    bool anything;
    rchan_kind kind;
    int64_t lowest; /* it accepts the integers in this range, unless `highest` is 0 */
    uint64_t highest;
} rules[RULE_COUNT] = {
    [RCHAN_TAG_NONE] = {.anything = true},
    [RCHAN_TAG_VALUE] = {.anything = true},
    [RULE_NIL] = {.kind = RCHAN_KIND_NIL},
    [RCHAN_TAG_BOOL] = {.kind = RCHAN_KIND_BOOL, 0, 1},
    [RULE_INT] = {.kind = RCHAN_KIND_INT, INT64_MIN, UINT64_MAX},
    [RCHAN_TAG_INT8] = {.kind = RCHAN_KIND_INT, INT8_MIN, INT8_MAX},
    [RCHAN_TAG_INT16] = {.kind = RCHAN_KIND_INT, INT16_MIN, INT16_MAX},
    [RCHAN_TAG_INT32] = {.kind = RCHAN_KIND_INT, INT32_MIN, INT32_MAX},
    [RCHAN_TAG_INT64] = {.kind = RCHAN_KIND_INT, INT64_MIN, INT64_MAX},
    [RCHAN_TAG_UINT8] = {.kind = RCHAN_KIND_INT, 0, UINT8_MAX},
    [RCHAN_TAG_UINT16] = {.kind = RCHAN_KIND_INT, 0, UINT16_MAX},
    [RCHAN_TAG_UINT32] = {.kind = RCHAN_KIND_INT, 0, UINT32_MAX},
    [RCHAN_TAG_UINT64] = {.kind = RCHAN_KIND_INT, 0, UINT64_MAX},
    [RCHAN_TAG_FLOAT] = {.kind = RCHAN_KIND_FLOAT, INT64_MIN, UINT64_MAX},
    [RCHAN_TAG_DOUBLE] = {.kind = RCHAN_KIND_FLOAT, INT64_MIN, UINT64_MAX},
    [RCHAN_TAG_TEXT] = {.kind = RCHAN_KIND_TEXT},
    [RULE_BYTES] = {.kind = RCHAN_KIND_BYTES},
    [RULE_LIST] = {.kind = RCHAN_KIND_LIST},
    [RULE_MAP] = {.kind = RCHAN_KIND_MAP},
    [RCHAN_TAG_ARRAY] = {.kind = RCHAN_KIND_ARRAY},
    [RCHAN_TAG_SEGMENT] = {.kind = RCHAN_KIND_SEGMENT},
    [RCHAN_TAG_CHANNEL] = {.kind = RCHAN_KIND_CHANNEL},
    [RCHAN_TAG_FUTURE] = {.kind = RCHAN_KIND_FUTURE},
    [RCHAN_TAG_OBJECT] = {.kind = RCHAN_KIND_OBJECT},
    [RCHAN_TAG_POOL] = {.kind = RCHAN_KIND_POOL},
    [RCHAN_TAG_SHARED_ARRAY] = {.kind = RCHAN_KIND_SHARED_ARRAY},
};

/* A letter may have come from a peer. One that stands for no rule matches only nil. */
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
        out->letters[i] = rule_letter(outs[i].tag);
    }
    out->letters[count] = '\0';
    return RCHAN_OK;
}

/* Writes the reason for a mismatch, and evaluates to false. */
#define REFUSE(out, ...) ((void)snprintf((out)->reason, sizeof(out)->reason, __VA_ARGS__), false)

uint64_t tag_highest(rchan_tag tag) { return rules[tag].highest; }

bool token_fits(char letter, const struct token *token) {
    const struct rule *rule = rule_of(letter);
    if (token->kind != RCHAN_KIND_INT || !rule->highest)
        return rule->anything || token->kind == rule->kind;
    return token->is_negative ? token->int64 >= rule->lowest : token->uint64 <= rule->highest;
}

/* Says why a token does not fit a letter. `index` is the position of the item in its tuple, or -1
 * if it is the whole value. Returns false. */
__attribute__((cold)) static bool refuse_item(struct mismatch *mismatch, char letter,
                                              rchan_kind kind, int index) {
    const struct rule *rule = rule_of(letter);
    char subject[40] = "the value";
    if (index >= 0)
        snprintf(subject, sizeof subject, "item %d of the value", index);
    if (kind == RCHAN_KIND_INT && rule->kind == RCHAN_KIND_INT)
        return REFUSE(mismatch, "%s is outside the range %" PRId64 " to %" PRIu64, subject,
                      rule->lowest, rule->highest);
    return REFUSE(mismatch, "%s is %s, not %s", subject, kind_phrase(kind),
                  kind_phrase(rule->kind));
}

bool pattern_fits_at(const char *letters, struct cursor cursor, struct mismatch *mismatch) {
    struct token token;
    cursor_next(&cursor, &token);
    if (!letters[0] || !letters[1])
        return token_fits(letters[0], &token) || refuse_item(mismatch, letters[0], token.kind, -1);

    size_t count = strlen(letters);
    if (token.kind != RCHAN_KIND_LIST)
        return REFUSE(mismatch, "the value is %s, not a tuple of %zu", kind_phrase(token.kind),
                      count);
    if (token.children != count)
        return REFUSE(mismatch, "the value is a tuple of %zu, not of %zu", token.children, count);
    for (size_t i = 0; i < count; i++) {
        cursor_next(&cursor, &token);
        if (!token_fits(letters[i], &token))
            return refuse_item(mismatch, letters[i], token.kind, (int)i);
        for (size_t child = 0; i + 1 < count && child < token.children; child++)
            cursor_skip(&cursor);
    }
    return true;
}

bool pattern_fits(const char *letters, const rchan_value *value, struct mismatch *mismatch) {
    return !letters || pattern_fits_at(letters, cursor_of(value), mismatch);
}
