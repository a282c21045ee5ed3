#include "runtime/cluster/launchers/flags.h"

#include "common/parse.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t"

static const char *find_last(const char *flags, const char *pattern) {
    const char *found = NULL;
    for (const char *at = flags; at && *(at += strspn(at, BLANKS)); at += strcspn(at, BLANKS)) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(at, BLANKS "="), at);
        if (!fnmatch(pattern, name, FNM_EXTMATCH))
            found = at;
    }
    return found;
}

bool flags_have(const char *flags, const char *pattern) { return find_last(flags, pattern); }

int flags_number(const char *flags, const char *pattern) {
    const char *flag = find_last(flags, pattern);
    const char *digits = flag ? strpbrk(flag, "0123456789") : NULL;
    int number = 0;
    return digits && parse_int(&digits, &number, INT16_MAX) ? number : 0;
}

rchan_status flags_check_count(const char *flags, const char *pattern, int workers) {
    int tasks = flags_number(flags, pattern);
    if (!tasks || tasks == workers)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID,
                           "the launch flags set the number of tasks to %d, but the number of "
                           "workers is %d; each worker is one task, so give just one number",
                           tasks, workers);
}
