/* Finds Hive partition keys in the paths of a table's files, and parses them; see hive.h. */
#include "loaders/source/hive.h"

#include "loaders/base/support.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <time.h>

#define DATE_DTYPE "datetime64[D]"

enum { SECONDS_PER_DAY = 86400 };

/* A folder in a path that is named KEY=VALUE. */
struct partition {
    const char *folder;
    size_t length;
    char key[NAME_MAX + 1], value[NAME_MAX + 1]; /* without their percent-encoding */
};

static void percent_decode(char to[static NAME_MAX + 1], const char *from, const char *end) {
    for (const char *last = to + NAME_MAX; from < end && to < last;) {
        bool is_escape = end - from > 2 && *from == '%' && isxdigit((uint8_t)from[1]) &&
                         isxdigit((uint8_t)from[2]) && strncmp(from, "%00", 3) != 0;
        *to++ = (char)(is_escape ? strtol((char[]){from[1], from[2], 0}, NULL, 16) : *from);
        from += is_escape ? 3 : 1;
    }
    *to = '\0';
}

/* Moves to the path's next such folder, and returns false if there is none. Start with only
 * `folder` set, to the path. */
static bool next_partition(struct partition *partition) {
    const char *at = partition->folder + partition->length;
    for (const char *slash = NULL; (slash = strchr(at, '/')); at = slash + 1) {
        const char *equals = memchr(at, '=', slash - at);
        if (equals && equals > at) {
            partition->folder = at;
            partition->length = slash - at;
            percent_decode(partition->key, at, equals);
            percent_decode(partition->value, equals + 1, slash);
            return true;
        }
    }
    return false;
}

/* Returns the path's innermost folder with this key. Its `folder` is NULL if there is none. */
static struct partition partition_of(const char *path, const char *key) {
    struct partition found = {0};
    for (struct partition partition = {path}; next_partition(&partition);)
        if (!strcmp(partition.key, key))
            found = partition;
    return found;
}

bool hive_has_only_keys(const char *folders) {
    struct partition partition = {folders};
    while (next_partition(&partition) && partition.folder == folders)
        folders += partition.length + 1;
    return !*folders;
}

/* Whether one of the parts that `separator` divides the text into equals the word. */
static bool has_part(const char *text, char separator, const char *word, size_t length) {
    for (const char *end = NULL;; text = end + 1) {
        end = strchrnul(text, separator);
        if ((size_t)(end - text) == length && !memcmp(text, word, length))
            return true;
        if (!*end)
            return false;
    }
}

static bool is_named_by_user(const struct partition *partition, const struct selection *found) {
    for (size_t i = 0; i < found->source_count; i++)
        if (has_part(found->sources[i], '/', partition->folder, partition->length))
            return true;
    return false;
}

static bool is_key(const char *name, const struct selection *found) {
    const struct string_list *files = &found->shards;
    struct partition first = partition_of(files->at[0], name);
    bool is_in_all = true;
    bool varies = false;
    for (size_t i = 0; i < files->count; i++) {
        struct partition partition = partition_of(files->at[i], name);
        is_in_all = is_in_all && partition.folder;
        varies = varies || strcmp(partition.value, first.value) != 0;
    }
    if (is_in_all && varies)
        return true;
    for (size_t i = 0; i < files->count; i++) {
        struct partition partition = partition_of(files->at[i], name);
        if (partition.folder && !is_named_by_user(&partition, found))
            return true;
    }
    return false;
}

rchan_status hive_find_keys(struct string_list *keys, const struct selection *found) {
    const struct string_list *files = &found->shards;
    STRING_LIST_AUTO struct string_list seen = {0};
    for (size_t i = 0; i < files->count; i++)
        for (struct partition partition = {files->at[i]}; next_partition(&partition);) {
            if (string_list_has(&seen, partition.key))
                continue;
            TRY(string_list_add(&seen, partition.key));
            if (is_key(partition.key, found))
                TRY(string_list_add(keys, partition.key));
        }
    return RCHAN_OK;
}

static bool is_null_partition(const struct partition *partition) {
    return !partition->folder || !strcmp(partition->value, "__HIVE_DEFAULT_PARTITION__");
}

/* timegm moves a day such as February 30 into the next month, which shows that it is no date. */
static bool parse_date(int64_t *days, const char *text) {
    struct tm date = {0};
    if (fnmatch("[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]", text, 0) ||
        !strptime(text, "%Y-%m-%d", &date))
        return false;
    int day = date.tm_mday;
    *days = timegm(&date) / SECONDS_PER_DAY;
    return date.tm_mday == day;
}

/* Writes the text as a value of the type. Returns false if it is not written as one. A float needs
 * a point or a signed exponent, so that a hexadecimal id such as 12e4 stays text. */
static bool parse_key(void *out, const struct number_type *type, const char *text) {
    if (type->kind == 'M')
        return parse_date(out, text);
    bool is_integer = !text[strspn(text, "-0123456789")];
    bool is_float = !text[strspn(text, "+-.0123456789eE")] &&
                    (strchr(text, '.') || !fnmatch("*[eE][-+]*", text, 0));
    bool is_plausible = type->kind == 'b' ? in_word_list(text, "true false")
                                          : is_integer || (type->kind == 'f' && is_float);
    return *text && is_plausible && !fill_parse(out, type, text);
}

static bool holds_every_value(const struct number_type *type, const struct string_list *files,
                              const char *key) {
    int64_t value = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct partition partition = partition_of(files->at[i], key);
        if (!is_null_partition(&partition) && !parse_key(&value, type, partition.value))
            return false;
    }
    return true;
}

rchan_status hive_key_dtype(const char **out, const struct string_list *files, const char *key) {
    static const char *const dtypes[] = {"int32", "int64",    "uint64", "float64",
                                         "bool",  DATE_DTYPE, NULL};
    for (size_t i = 0; (*out = dtypes[i]); i++) {
        struct converter converter;
        TRY(converter_init(&converter, *out, NULL));
        if (holds_every_value(&converter.from, files, key))
            break;
    }
    return RCHAN_OK;
}

rchan_status hive_key_value(void *out, const char *path, const char *key,
                            const struct converter *converter,
                            const rchan_source_options *options) {
    struct partition partition = partition_of(path, key);
    int64_t value = 0;
    if (is_null_partition(&partition))
        return conversion_null(out, &converter->to, key, options, "this partition's key");
    parse_key(&value, &converter->from, partition.value);
    return convert_run(converter, out, converter->to.size, &value, 1)
               ? RCHAN_OK
               : convert_fail(converter, &value, 0);
}

bool hive_key_equals(const void *value, const char *path, const char *key,
                     const struct converter *converter) {
    struct partition partition = partition_of(path, key);
    struct converter back = {converter->to, converter->from, converter->changes};
    int64_t own = 0;
    int64_t given = 0;
    return is_null_partition(&partition) ||
           (parse_key(&own, &converter->from, partition.value) &&
            convert_run(&back, &given, back.to.size, value, 1) && given == own);
}

rchan_status hive_note_unapplied(struct findings *findings, const struct selection *found,
                                 const char *loaded) {
    STRING_LIST_AUTO struct string_list keys = {0};
    TRY(hive_find_keys(&keys, found));
    for (size_t i = 0; i < keys.count; i++)
        if (!has_part(loaded, ',', keys.at[i], strlen(keys.at[i])))
            TRY(findings_add_unapplied(findings, HIVE_COLUMNS, NULL, keys.at[i]));
    return RCHAN_OK;
}
