/* Orders names that have decimal fractions; see fractions.h.
 *
 * One name cannot say whether 1.10 is a fraction or the counter after 1.9. So the choice is made
 * for each group of names that are the same up to the start of a number. The numbers of a group are
 * fractions, unless the parts after the dot count up without a gap, or two of them would have the
 * same value, as 1.1 and 1.10 would, or they are round numbers in equal steps, as in 0.500, 0.1000
 * and 0.1500. A number with two dots, such as 1.2.10, is a version. */
#include "loaders/source/fractions.h"

#include "loaders/base/support.h"
#include "loaders/source/names.h"

#include <ctype.h>
#include <limits.h>
#include <locale.h>
#include <math.h>

enum { MAX_NUMBER_LENGTH = 63, MAX_EXPONENT_DIGITS = 3, MIN_HASH_LENGTH = 3 };

/* How a number such as -12.50e+03 is written. */
struct number {
    const char *text;
    size_t whole_length; /* of the sign and the digits before the dot */
    size_t length;
    size_t decimals; /* how many digits follow the dot */
    bool has_exponent, is_version;
};

static size_t digits_at(const char *text) { return strspn(text, "0123456789"); }

static bool is_sign(char character) { return character == '-' || character == '+'; }

static size_t decimals_at(const char *text) { return *text == '.' ? digits_at(text + 1) : 0; }

/* A dot starts a number only after a separator, as in t_.25, which is how bc writes a quarter. */
static bool starts_number(const char *name, size_t at) {
    size_t first = at + is_sign(name[at]);
    return isdigit((uint8_t)name[first]) ||
           (first && decimals_at(name + first) && strchr("_=-+", name[first - 1]));
}

/* Returns the length of the exponent at `text`, or 0. A hash can look much like an exponent, so one
 * needs a sign unless it follows decimals, and no hexadecimal digit may follow it. */
static size_t exponent_at(const char *text, bool follows_decimals) {
    if ((*text != 'e' && *text != 'E') || !(follows_decimals || is_sign(text[1])))
        return 0;
    size_t start = 1 + is_sign(text[1]);
    size_t digits = digits_at(text + start);
    bool is_exponent =
        digits && digits <= MAX_EXPONENT_DIGITS && !isxdigit((uint8_t)text[start + digits]);
    return is_exponent ? start + digits : 0;
}

/* Whether the word that runs up to `end` is hexadecimal, as in pyarrow's 3fa2b71e-0.parquet. */
static bool ends_hash(const char *name, size_t end) {
    size_t word = end;
    while (word && isxdigit((uint8_t)name[word - 1]))
        word--;
    return end - word >= MIN_HASH_LENGTH && !(word && isalpha((uint8_t)name[word - 1]));
}

/* Whether the digits at `at` end a suffix, as the 5 does in data.h5.10. */
static bool ends_suffix(const char *name, size_t at) {
    size_t word = at;
    while (word && isalpha((uint8_t)name[word - 1]))
        word--;
    return word && word < at && name[word - 1] == '.';
}

static struct number number_at(const char *name, size_t at) {
    const char *text = name + at;
    size_t whole = is_sign(*text) + digits_at(text + is_sign(*text));
    size_t decimals = decimals_at(text + whole);
    size_t length = whole + (decimals ? decimals + 1 : 0);
    bool follows_number = at > 1 && name[at - 1] == '.' && isdigit((uint8_t)name[at - 2]);
    bool is_version = follows_number || (decimals && decimals_at(text + length));
    size_t exponent = exponent_at(text + length, decimals);
    if (exponent && !decimals && ends_hash(name, at + whole))
        exponent = 0;
    if (is_version || length + exponent > MAX_NUMBER_LENGTH ||
        (!text[length] && ends_suffix(name, at)))
        return (struct number){text, whole, whole, .is_version = is_version};
    return (struct number){text, whole, length + exponent, decimals, exponent > 0};
}

/* Gives the value of the number's first `length` characters, whatever the program's locale is.
 * glibc's "C" locale is a constant, so making it cannot fail and it need not be freed. */
static long double value_of(const char *text, size_t length) {
    char copy[MAX_NUMBER_LENGTH + 1] = "";
    memcpy(copy, text, MIN(length, MAX_NUMBER_LENGTH));
    return strtold_l(copy, NULL, newlocale(LC_ALL_MASK, "C", NULL));
}

static long double whole_of(struct number number) {
    return value_of(number.text, number.whole_length);
}

/* Gives the part after the dot as a whole number, or -1 if there is none. */
static long double counter_of(struct number number) {
    return number.decimals ? value_of(number.text + number.whole_length + 1, number.decimals) : -1;
}

static int sign_of(long double difference) { return (difference > 0) - (difference < 0); }

static int compare_values(struct number a, struct number b) {
    return sign_of(value_of(a.text, a.length) - value_of(b.text, b.length));
}

static int by_value(const void *left, const void *right, void *at) {
    const char *a = *(char *const *)left;
    const char *b = *(char *const *)right;
    int order = compare_values(number_at(a, *(size_t *)at), number_at(b, *(size_t *)at));
    return order ? order : names_compare(a, b);
}

static int by_counter(const void *left, const void *right, void *at) {
    struct number a = number_at(*(char *const *)left, *(size_t *)at);
    struct number b = number_at(*(char *const *)right, *(size_t *)at);
    int order = sign_of(whole_of(a) - whole_of(b));
    if (!order)
        order = sign_of(counter_of(a) - counter_of(b));
    return order ? order : names_compare(*(char *const *)left, *(char *const *)right);
}

/* Whether the parts after the dot count up without a gap, and grow by a digit as they do so. If
 * they never grow, their order is that of their values anyway. The names are sorted by_counter. */
static bool count_up(char *const *names, size_t count, size_t at) {
    bool grows = false;
    for (size_t i = 1; i < count; i++) {
        struct number a = number_at(names[i - 1], at);
        struct number b = number_at(names[i], at);
        if (!a.decimals || !b.decimals || whole_of(a) != whole_of(b))
            continue;
        long double step = counter_of(b) - counter_of(a);
        if (step > 1)
            return false;
        if (a.decimals == b.decimals)
            continue;
        if (step < 1 || b.decimals < a.decimals || b.text[b.whole_length + 1] == '0')
            return false;
        grows = true;
    }
    return grows;
}

/* Whether two numbers are as 1.1 and 1.10 are. The names are sorted by_value. */
static bool repeat_a_value(char *const *names, size_t count, size_t at) {
    for (size_t i = 1; i < count; i++) {
        struct number a = number_at(names[i - 1], at);
        struct number b = number_at(names[i], at);
        if (a.decimals && b.decimals && a.text[a.whole_length + 1] != '0' &&
            a.decimals != b.decimals && !compare_values(a, b))
            return true;
    }
    return false;
}

/* The steps between neighbours that have the same digits before the dot. */
struct steps {
    size_t count;
    long double least, most;
};

static struct steps measure_steps(char *const *names, size_t count, size_t at, bool as_counters) {
    struct steps steps = {.least = HUGE_VALL};
    for (size_t i = 1; i < count; i++) {
        struct number a = number_at(names[i - 1], at);
        struct number b = number_at(names[i], at);
        long double step = as_counters ? counter_of(b) - counter_of(a)
                                       : value_of(b.text, b.length) - value_of(a.text, a.length);
        if (a.decimals && whole_of(a) == whole_of(b) && step > 0)
            steps = (struct steps){steps.count + 1, MIN(steps.least, step), MAX(steps.most, step)};
    }
    return steps;
}

/* Whether the parts after the dot could be counters, and their order as such is not that of their
 * values. It also says whether one of them ends in a zero that a fraction would not need. The names
 * are sorted by_counter. */
static bool could_be_counters(bool *has_round, char *const *names, size_t count, size_t at) {
    bool orders_differ = false;
    for (size_t i = 0; i < count; i++) {
        struct number number = number_at(names[i], at);
        if (number.decimals > 1 && number.text[number.whole_length + 1] == '0')
            return false;
        *has_round |= number.decimals > 1 && number.text[number.length - 1] == '0';
        orders_differ |= i && compare_values(number_at(names[i - 1], at), number) > 0;
    }
    return orders_differ;
}

/* BY_VALUE_IN_DOUBT is for numbers that look more like counters, though not enough to be sure. */
enum order { NATURAL, BY_COUNTER, BY_VALUE, BY_VALUE_IN_DOUBT };

/* Counters with a few gaps have at least MIN_STEPS steps, which vary by at most MAX_STEP_RATIO. */
enum { MIN_STEPS = 3, MAX_STEP_RATIO = 4 };

/* Sorts names whose numbers have decimals, but no sign or exponent. They come sorted by_value. */
static enum order sort_decimals(char **names, size_t count, size_t at) {
    bool repeats = repeat_a_value(names, count, at);
    qsort_r(names, count, sizeof *names, by_counter, &at);
    if (repeats || count_up(names, count, at))
        return BY_COUNTER;
    bool has_round = false;
    bool is_ambiguous = could_be_counters(&has_round, names, count, at);
    struct steps counters = measure_steps(names, count, at, true);
    if (is_ambiguous && has_round && counters.count > 1 && counters.least == counters.most)
        return BY_COUNTER;
    qsort_r(names, count, sizeof *names, by_value, &at);
    struct steps values = measure_steps(names, count, at, false);
    bool counters_are_more_even =
        counters.count >= MIN_STEPS &&
        counters.most / counters.least <= MIN(MAX_STEP_RATIO, values.most / values.least);
    return is_ambiguous && (has_round || counters_are_more_even) ? BY_VALUE_IN_DOUBT : BY_VALUE;
}

/* Sorts a group of names that each have a number at `at`, and says how. A NATURAL group is left as
 * it is. */
static enum order sort_group(char **names, size_t count, size_t at) {
    size_t negative = 0;
    bool has_decimals = false;
    bool has_exponent = false;
    for (size_t i = 0; i < count; i++) {
        struct number number = number_at(names[i], at);
        if (number.is_version)
            return NATURAL;
        negative += *number.text == '-';
        has_decimals = has_decimals || number.decimals;
        has_exponent = has_exponent || number.has_exponent;
    }
    if (!has_decimals && !has_exponent && (!negative || negative == count))
        return NATURAL;
    qsort_r(names, count, sizeof *names, by_value, &at);
    return negative || has_exponent ? BY_VALUE : sort_decimals(names, count, at);
}

/* Counts the first names that have a number at `at`. A hyphen after a letter or a digit only
 * separates words, as in part-1, unless another name shows that it is a sign, as t0.5 or t+1 does
 * for t-1.5. */
static size_t count_group(char *const *names, size_t count, size_t at) {
    bool has_signs = !at || !isalnum((uint8_t)names[0][at - 1]);
    bool has_hyphen = false;
    size_t end = 0;
    for (; end < count && starts_number(names[end], at); end++) {
        char first = names[end][at];
        has_hyphen = has_hyphen || first == '-';
        has_signs =
            has_signs || first == '+' || (first != '-' && number_at(names[end], at).decimals);
    }
    return has_signs || !has_hyphen ? end : 0;
}

static void sort_from(char **names, size_t count, size_t at, const char **doubtful);

/* Sorts a group, and then each run of it that has one number by what follows that number. */
static void sort_numbers(char **names, size_t count, size_t at, const char **doubtful) {
    enum order order = sort_group(names, count, at);
    bool is_whole = order == NATURAL;
    if (order == BY_VALUE_IN_DOUBT)
        *doubtful = names[0];
    for (size_t first = 0, end = 1; first < count; first = end++) {
        struct number number = number_at(names[first], at);
        size_t length = is_whole ? number.whole_length : number.length;
        for (; end < count; end++) {
            struct number next = number_at(names[end], at);
            if (length != (is_whole ? next.whole_length : next.length) ||
                memcmp(number.text, next.text, length) != 0)
                break;
        }
        sort_from(names + first, end - first, at + MAX(length, 1), doubtful);
    }
}

/* Sorts names that are the same up to `at`. The limit on `at` bounds the depth of the recursion. */
static void sort_from(char **names, size_t count, size_t at, const char **doubtful) {
    for (size_t first = 0, end = 0; count > 1 && at < PATH_MAX && first < count; first = end) {
        end = first + count_group(names + first, count - first, at);
        if (end > first) {
            sort_numbers(names + first, end - first, at, doubtful);
            continue;
        }
        while (end < count && names[end][at] == names[first][at])
            end++;
        if (names[first][at])
            sort_from(names + first, end - first, at + 1, doubtful);
    }
}

const char *fractions_sort(char **names, size_t count) {
    const char *doubtful = NULL;
    sort_from(names, count, 0, &doubtful);
    return doubtful;
}

bool fractions_include(char *const *names, size_t count, const char *name, size_t at) {
    FREE_AUTO char **group = calloc(count, sizeof *group);
    for (size_t start = at - MIN(at, MAX_NUMBER_LENGTH); group && start <= at; start++) {
        if (!starts_number(name, start) || (start && isdigit((uint8_t)name[start - 1])) ||
            start + number_at(name, start).length <= at)
            continue;
        size_t size = 0;
        for (size_t i = 0; i < count; i++)
            if (!strncmp(names[i], name, start) && starts_number(names[i], start))
                group[size++] = names[i];
        if (size && count_group(group, size, start) && sort_group(group, size, start) >= BY_VALUE)
            return true;
    }
    return false;
}
