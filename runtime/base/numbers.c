#include "runtime/base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { SHORTEST_MS = 100, LONGEST_MS = 2000000000 };

static bool is_digit(char character) { return character >= '0' && character <= '9'; }

bool parse_int(const char **at, int *out, int highest) {
    int64_t number = 0;
    if (!is_digit(**at))
        return false;
    for (; is_digit(**at); ++*at)
        if ((number = 10 * number + **at - '0') > highest)
            return false;
    *out = (int)number;
    return true;
}

bool parse_range(const char **at, int *first, int *last, int highest) {
    if (!parse_int(at, first, highest))
        return false;
    *last = *first;
    return **at != '-' || (++*at, parse_int(at, last, highest) && *first <= *last);
}

rchan_status seconds_from_variable(int *out_ms, const char *name) {
    const char *text = getenv(name);
    if (!text || !*text)
        return RCHAN_OK;
    const char *at = text;
    double ms = 0;
    for (; is_digit(*at); at++)
        ms = 10 * ms + 1000 * (*at - '0');
    at += *at == '.';
    for (double unit = 1000; is_digit(*at); at++)
        ms += (unit /= 10) * (*at - '0');
    if (*at || !strcmp(text, ".") || (ms > 0 && ms < SHORTEST_MS) || ms > LONGEST_MS)
        return rchan_fail_with(RCHAN_INVALID,
                               "%s wants seconds, from 0.1 to 2000000, or 0 for never, not '%s'",
                               name, text);
    *out_ms = (int)ms;
    return RCHAN_OK;
}
