#include "common/parse.h"

#include <locale.h>
#include <stdlib.h>

static bool is_digit(char character) { return character >= '0' && character <= '9'; }

const char *parse_digits(const char *text, uint64_t highest, uint64_t *out) {
    if (!is_digit(*text))
        return NULL;
    uint64_t number = 0;
    for (; is_digit(*text); text++) {
        unsigned digit = *text - '0';
        if (digit > highest || number > (highest - digit) / 10)
            return NULL;
        number = 10 * number + digit;
    }
    *out = number;
    return text;
}

bool parse_int(const char **at, int *out, int highest) {
    uint64_t number = 0;
    const char *end = parse_digits(*at, highest, &number);
    if (!end)
        return false;
    *at = end;
    *out = (int)number;
    return true;
}

bool parse_range(const char **at, int *first, int *last, int highest) {
    if (!parse_int(at, first, highest))
        return false;
    *last = *first;
    if (**at != '-')
        return true;
    ++*at;
    return parse_int(at, last, highest) && *first <= *last;
}

/* Compares with a word of lower-case letters, ignoring case. strcasecmp would follow the locale,
 * and in Turkish the capital of i is not I. */
static bool matches_word(const char *text, const char *word) {
    for (; *word; text++, word++)
        if (*text != *word && *text != *word - 'a' + 'A')
            return false;
    return !*text;
}

bool parse_size(const char *text, uint64_t *out) {
    static const char *const units[][2] = {{"", "b"}, {"k", "kib"}, {"m", "mib"}, {"g", "gib"}};
    uint64_t number = 0;
    const char *unit = parse_digits(text, INT64_MAX, &number);
    if (!unit)
        return false;
    for (size_t power = 0; power < sizeof units / sizeof *units; power++) {
        bool is_unit = matches_word(unit, units[power][0]) || matches_word(unit, units[power][1]);
        if (is_unit && number <= UINT64_MAX >> 10 * power) {
            *out = number << 10 * power;
            return true;
        }
    }
    return false;
}

bool parse_seconds(const char *text, double *out_ms) {
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    if (!c_locale)
        return false;
    char *end = NULL;
    double seconds = strtod_l(text, &end, c_locale);
    freelocale(c_locale);
    double ms = 1000 * seconds;
    if (end == text || *end || !(ms >= 0 && ms < INT32_MAX))
        return false;
    /* In binary, 1000 * 1.001 falls just short of 1001, which a caller would round down to 1000. */
    double nearest = (double)(int64_t)(ms + 0.5); /* NOLINT(bugprone-incorrect-roundings) */
    *out_ms = nearest / 1000 == seconds ? nearest : ms;
    return true;
}
