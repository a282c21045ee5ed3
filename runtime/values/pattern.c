#include "runtime/values/pattern.h"

#include "runtime/base/error.h"
#include "runtime/values/c_memory.h"

#include <rchan/array.h>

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

static char *write_memory_letters(char *at, rchan_tag tag) {
    *at++ = '#';
    for (int i = 1; i < MEMORY_LETTERS; i++, tag >>= 6)
        *at++ = (char)('0' + tag % 64);
    return at;
}

/* What a pattern asks of one item. */
struct demand {
    char letter;
    rchan_tag memory; /* RCHAN_TAG_NONE unless the out is C memory */
};

/* Returns RCHAN_TAG_NONE if the letters after the '#' are malformed. */
__attribute__((noinline)) static rchan_tag read_memory_letters(const char *at) {
    unsigned tag = RCHAN_TAG_MEMORY;
    for (int i = 1; i < MEMORY_LETTERS; i++) {
        if (!at[i])
            return RCHAN_TAG_NONE;
        tag |= (unsigned)(at[i] - '0') % 64 << 6 * (i - 1);
    }
    return is_known_memory(tag) ? tag : RCHAN_TAG_NONE;
}

/* Reads the next demand, which must be there, and moves *letters past it. */
static struct demand read_demand(const char **letters) {
    struct demand demand = {**letters};
    if (demand.letter == '#')
        demand.memory = read_memory_letters(*letters);
    *letters += demand.memory ? MEMORY_LETTERS : 1;
    return demand;
}

/* Writes the letters for an out that is C memory or keeps nothing, and refuses any other. */
static rchan_status write_unusual_out(char **next, rchan_out out, size_t index) {
    if (is_known_memory(out.tag)) {
        *next = write_memory_letters(*next, out.tag);
        return memory_check(out.tag, out.to, "out", index);
    }
    if ((unsigned)out.tag > LAST_TAG || out.to)
        return rchan_fail_with(RCHAN_INVALID, "out %zu points to no known type", index);
    if (out.tag)
        return rchan_fail_with(RCHAN_INVALID, "out %zu is NULL", index);
    *(*next)++ = rule_letter(RCHAN_TAG_NONE);
    return RCHAN_OK;
}

rchan_status pattern_of_outs(struct pattern *out, const rchan_out *outs, size_t count) {
    if (count > RCHAN_MAX_ITEMS)
        return rchan_fail_with(RCHAN_LIMIT, "%zu outs are past the limit of %d", count,
                               RCHAN_MAX_ITEMS);
    if (count && !outs)
        return fail_null("the array of outs");
    char *next = out->letters;
    for (size_t i = 0; i < count; i++) {
        if (outs[i].tag && (unsigned)outs[i].tag <= LAST_TAG && outs[i].to)
            *next++ = rule_letter(outs[i].tag);
        else
            TRY(write_unusual_out(&next, outs[i], i));
    }
    *next = '\0';
    return RCHAN_OK;
}

/* Writes the reason for a mismatch, and evaluates to false. */
#define REFUSE(out, ...) ((void)snprintf((out)->reason, sizeof(out)->reason, __VA_ARGS__), false)

uint64_t tag_highest(rchan_tag tag) { return rules[tag].highest; }

__attribute__((always_inline)) static inline bool obeys(const struct rule *rule,
                                                        const struct token *token) {
    if (token->kind != RCHAN_KIND_INT || !rule->highest)
        return rule->anything || token->kind == rule->kind;
    return token->is_negative ? token->int64 >= rule->lowest : token->uint64 <= rule->highest;
}

bool token_fits(rchan_tag tag, const struct token *token) { return obeys(&rules[tag], token); }

/* Returns the position of the first of `count` items that does not fit a tag, or `count`. */
static size_t first_misfit(rchan_tag tag, struct cursor at, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct token token;
        cursor_next(&at, &token);
        if (!token_fits(tag, &token))
            return i;
    }
    return count;
}

bool memory_fits(rchan_tag tag, const rchan_value *value, struct cursor at) {
    size_t count = memory_count(tag);
    struct token token;
    cursor_next(&at, &token);
    if (!memory_element(tag))
        return token.kind == RCHAN_KIND_BYTES && token.size == count;
    if (token.kind == RCHAN_KIND_LIST)
        return token.children == count && first_misfit(memory_element(tag), at, count) == count;
    if (token.kind != RCHAN_KIND_ARRAY)
        return false;
    const rchan_array *array = value->attachments[at.attachment - 1];
    return !strcmp(rchan_array_dtype(array), memory_dtype(tag)) &&
           rchan_array_nbytes(array) == count * memory_element_size(tag);
}

static size_t array_length(const rchan_array *array) {
    size_t length = 1;
    for (int axis = 0; axis < rchan_array_ndim(array); axis++)
        length *= rchan_array_shape(array)[axis];
    return length;
}

/* Says why the item at the cursor does not fit C memory. Returns false. */
static bool refuse_memory(struct mismatch *mismatch, const char *subject, rchan_tag tag,
                          const rchan_value *value, struct cursor at) {
    size_t count = memory_count(tag);
    char found[80];
    struct token token;
    cursor_next(&at, &token);
    if (token.kind == RCHAN_KIND_LIST && token.children == count && memory_element(tag))
        return REFUSE(mismatch, "%s is a list whose item %zu does not fit %s", subject,
                      first_misfit(memory_element(tag), at, count), memory_dtype(tag));
    if (token.kind == RCHAN_KIND_ARRAY) {
        const rchan_array *array = value->attachments[at.attachment - 1];
        snprintf(found, sizeof found, "an array of %zu %s", array_length(array),
                 rchan_array_dtype(array));
    } else if (token.kind == RCHAN_KIND_BYTES) {
        snprintf(found, sizeof found, "%zu bytes", token.size);
    } else if (token.kind == RCHAN_KIND_LIST) {
        snprintf(found, sizeof found, "a list of %zu", token.children);
    } else {
        snprintf(found, sizeof found, "%s", kind_phrase(token.kind));
    }
    return REFUSE(mismatch, "%s is %s, not %s of %zu %s", subject, found,
                  memory_element(tag) ? "an array" : "a struct", count, memory_dtype(tag));
}

/* Says why the item at the cursor does not meet a demand. `index` is the position of the item in
 * its tuple, or -1 if it is the whole value. Returns false. */
__attribute__((cold)) static bool refuse_item(struct mismatch *mismatch, struct demand demand,
                                              const rchan_value *value, struct cursor at,
                                              int index) {
    const struct rule *rule = rule_of(demand.letter);
    char subject[40] = "the value";
    struct token token;
    if (index >= 0)
        snprintf(subject, sizeof subject, "item %d of the value", index);
    if (demand.memory)
        return refuse_memory(mismatch, subject, demand.memory, value, at);
    cursor_next(&at, &token);
    if (token.kind == RCHAN_KIND_INT && rule->kind == RCHAN_KIND_INT)
        return REFUSE(mismatch, "%s is outside the range %" PRId64 " to %" PRIu64, subject,
                      rule->lowest, rule->highest);
    return REFUSE(mismatch, "%s is %s, not %s", subject, kind_phrase(token.kind),
                  kind_phrase(rule->kind));
}

static size_t count_demands(const char *letters) {
    size_t count = (size_t)(strchrnul(letters, '#') - letters);
    for (letters += count; *letters; count++)
        read_demand(&letters);
    return count;
}

/* Checks a pattern of several letters, which is a tuple or one piece of C memory. */
static bool demands_fit(const char *letters, const rchan_value *value, struct cursor cursor,
                        struct mismatch *mismatch) {
    struct token token;
    size_t count = count_demands(letters);
    if (count > 1) {
        cursor_next(&cursor, &token);
        if (token.kind != RCHAN_KIND_LIST)
            return REFUSE(mismatch, "the value is %s, not a tuple of %zu", kind_phrase(token.kind),
                          count);
        if (token.children != count)
            return REFUSE(mismatch, "the value is a tuple of %zu, not of %zu", token.children,
                          count);
    }
    for (size_t i = 0; i < count; i++) {
        struct demand demand = read_demand(&letters);
        struct cursor at = cursor;
        cursor_next(&cursor, &token);
        if (!(demand.memory ? memory_fits(demand.memory, value, at)
                            : obeys(rule_of(demand.letter), &token)))
            return refuse_item(mismatch, demand, value, at, count > 1 ? (int)i : -1);
        for (size_t child = 0; i + 1 < count && child < token.children; child++)
            cursor_skip(&cursor);
    }
    return true;
}

bool pattern_fits_at(const char *letters, const rchan_value *value, struct cursor cursor,
                     struct mismatch *mismatch) {
    if (letters[0] && letters[1])
        return demands_fit(letters, value, cursor, mismatch);
    struct cursor next = cursor;
    struct token token;
    cursor_next(&next, &token);
    return obeys(rule_of(letters[0]), &token) ||
           refuse_item(mismatch, (struct demand){letters[0]}, value, cursor, -1);
}

bool pattern_fits(const char *letters, const rchan_value *value, struct mismatch *mismatch) {
    return !letters || pattern_fits_at(letters, value, cursor_of(value), mismatch);
}
