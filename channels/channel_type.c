/* Parses a channel's type, such as "int,text", into the pattern that its items must match. */
#include "channels/channel.h"

/* The word for each rule of runtime/values/pattern.c that a type can name. */
static const char *const rule_words[RULE_COUNT] = {
    [RCHAN_TAG_NONE] = "any",
    [RULE_NIL] = "nil",
    [RCHAN_TAG_BOOL] = "bool",
    [RULE_INT] = "int",
    [RCHAN_TAG_DOUBLE] = "float",
    [RCHAN_TAG_TEXT] = "text",
    [RULE_BYTES] = "bytes",
    [RULE_LIST] = "list",
    [RULE_MAP] = "map",
    [RCHAN_TAG_ARRAY] = "array",
    [RCHAN_TAG_SEGMENT] = "segment",
    [RCHAN_TAG_CHANNEL] = "channel",
    [RCHAN_TAG_FUTURE] = "future",
    [RCHAN_TAG_OBJECT] = "object",
    [RCHAN_TAG_POOL] = "pool",
    [RCHAN_TAG_SHARED_ARRAY] = "shared_array",
};

/* Returns the letter for a word, or '\0' if it is not one of those. */
static char letter_of_word(const char *word, size_t length) {
    for (int rule = 0; rule < RULE_COUNT; rule++)
        if (rule_words[rule] && strlen(rule_words[rule]) == length &&
            !memcmp(rule_words[rule], word, length))
            return rule_letter(rule);
    return '\0';
}

rchan_status channel_type_parse(struct pattern *out, const char *words) {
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
