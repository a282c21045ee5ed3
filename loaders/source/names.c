/* Matches and sorts names, and finds gaps in numbered names; see names.h. A series is a set of
 * names that differ only in their numbers, such as part-1.npy and part-2.npy. */
#include "loaders/source/names.h"

#include "loaders/base/support.h"
#include "loaders/source/fractions.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

/* Gaps are expected in two kinds of series. One that starts at FIRST_DATE or above is taken for
 * dates or times. One whose steps are all at least WIDE_STEP is taken for offsets or epochs. */
enum { FIRST_DATE = 100000, WIDE_STEP = 10 };

enum { MAX_NAMES_SHOWN = 20 };

bool name_is(const char *wanted, const char *name) {
    return !strcmp(wanted, name) || (*wanted == '/' && !strcmp(wanted + 1, name));
}

bool name_matches(const char *wanted, const char *name) {
    if (name_is(wanted, name))
        return true;
    return strpbrk(wanted, "*?[\\") &&
           (!fnmatch(wanted, name, 0) || (*wanted == '/' && !fnmatch(wanted + 1, name, 0)));
}

void names_append_to_error(const struct string_list *names) {
    size_t shown = 0;
    for (; shown < MIN(names->count, MAX_NAMES_SHOWN) && strlen(rchan_error()) < 700; shown++)
        rchan_fail("%s%s %s", rchan_error(), shown ? "," : "", names->at[shown]);
    if (shown < names->count)
        rchan_fail("%s and %zu more", rchan_error(), names->count - shown);
}

static size_t digits_at(const char *text) { return strspn(text, "0123456789"); }

static int compare_numbers(const char *a, const char *b) {
    a += strspn(a, "0");
    b += strspn(b, "0");
    if (digits_at(a) != digits_at(b))
        return digits_at(a) < digits_at(b) ? -1 : 1;
    return memcmp(a, b, digits_at(a));
}

/* Compares in natural order. If `numbers` is false, all numbers count as equal, so the names of one
 * series compare equal. */
static int compare(const char *a, const char *b, bool numbers) {
    while (*a || *b) {
        bool both = digits_at(a) && digits_at(b);
        int order = !both ? (uint8_t)*a - (uint8_t)*b : numbers ? compare_numbers(a, b) : 0;
        if (order)
            return order;
        a += both ? digits_at(a) : 1;
        b += both ? digits_at(b) : 1;
    }
    return 0;
}

int names_compare(const char *a, const char *b) {
    int order = compare(a, b, true);
    return order ? order : strcmp(a, b);
}

static int by_number(const void *left, const void *right) {
    return names_compare(*(char *const *)left, *(char *const *)right);
}

static int by_series(const void *left, const void *right) {
    int order = compare(*(char *const *)left, *(char *const *)right, false);
    return order ? order : by_number(left, right);
}

const char *names_sort(char **names, size_t count) {
    if (count)
        qsort(names, count, sizeof *names, by_number);
    return fractions_sort(names, count);
}

bool names_differ_only_in_numbers(char *const *names, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (compare(names[0], names[i], false))
            return false;
    return true;
}

/* Whether the first difference between two names is inside a number. */
static bool differ_at_number(const char *a, const char *b) {
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    while (at && digits_at(a + at - 1))
        at--;
    return digits_at(a + at) && digits_at(b + at);
}

/* Approximates the order of a shell's glob in most locales, which ignore punctuation and case. */
static int compare_unpunctuated(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "-_./ ");
        b += strspn(b, "-_./ ");
        int order = tolower((uint8_t)*a) - tolower((uint8_t)*b);
        if (order || !*a)
            return order;
    }
}

bool names_are_in_text_order(char *const *names, size_t count) {
    bool by_bytes = true;
    bool by_locale = true;
    for (size_t i = 1; i < count; i++) {
        by_bytes = by_bytes && strcmp(names[i - 1], names[i]) < 0;
        by_locale = by_locale && compare_unpunctuated(names[i - 1], names[i]) <= 0;
    }
    return by_bytes || by_locale;
}

void names_sort_globbed(char **names, size_t count) {
    if (names_are_in_text_order(names, count)) {
        names_sort(names, count);
        return;
    }
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && differ_at_number(names[end - 1], names[end]))
            end++;
        if (names_are_in_text_order(names + first, end - first))
            names_sort(names + first, end - first);
    }
}

/* Returns the offset of the one number that varies in a series, or -1 if there is not exactly
 * one. */
static int counter_position(char *const *series, size_t count) {
    size_t at = 0;
    while (series[0][at] && series[0][at] == series[count - 1][at])
        at++;
    while (at && digits_at(series[0] + at - 1))
        at--;
    const char *rest = series[0] + at + digits_at(series[0] + at);
    for (size_t i = 0; i < count; i++)
        if (strncmp(series[i], series[0], at) != 0 || !digits_at(series[i] + at) ||
            strcmp(series[i] + at + digits_at(series[i] + at), rest) != 0)
            return -1;
    return (int)at;
}

char *names_escape(const char *folder) {
    char *escaped = calloc(2 * strlen(folder) + 1, 1);
    for (char *to = escaped; to && *folder; *to++ = *folder++)
        if (strchr("*?[{\\", *folder))
            *to++ = '\\';
    return escaped;
}

static uint64_t number_at(const char *text) { return strtoull(text, NULL, 10); }

rchan_status names_fail_missing(const char *sibling, int at, uint64_t number, const char *folder) {
    int width = (int)digits_at(sibling + at);
    const char *suffix = strrchr(sibling + at + width, '.');
    rchan_fail("%.*s%0*" PRIu64 "%s is missing from the numbered shards", at, sibling, width,
               number, sibling + at + width);
    if (folder)
        rchan_fail("%s; to load those that are there, give the pattern '%s/*%s'", rchan_error(),
                   folder, suffix ? suffix : "");
    return RCHAN_NOT_FOUND;
}

/* Looks for a gap between the numbers of one series among all the `names`. */
static rchan_status check_series(char *const *series, size_t count, char *const *names,
                                 size_t name_count, const char *folder) {
    int at = count > 1 ? counter_position(series, count) : -1;
    if (at < 0 || number_at(series[0] + at) >= FIRST_DATE)
        return RCHAN_OK;
    const char *before_hole = NULL;
    bool plain = false;
    for (size_t i = 1; i < count; i++) {
        uint64_t step = number_at(series[i] + at) - number_at(series[i - 1] + at);
        plain = plain || step < WIDE_STEP;
        if (step > 1 && !before_hole)
            before_hole = series[i - 1];
    }
    if (!plain || !before_hole || fractions_include(names, name_count, before_hole, at))
        return RCHAN_OK;
    return names_fail_missing(before_hole, at, number_at(before_hole + at) + 1, folder);
}

rchan_status names_check_sequences(char *const *names, size_t count, const char *folder) {
    FREE_AUTO char **sorted = malloc(count * sizeof *sorted);
    if (!sorted)
        return fail_memory();
    memcpy(sorted, names, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_series);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !compare(sorted[first], sorted[end], false))
            end++;
        TRY(check_series(sorted + first, end - first, names, count, folder));
    }
    return RCHAN_OK;
}
