/* Compares the attributes of shards, and words the warnings about them; see findings.h. */
#include "loaders/source/findings.h"

#include "loaders/base/support.h"

enum { MAX_SUBJECTS = 20, MAX_VALUE_BYTES = 80 };

/* All that was found about one attribute. */
struct finding {
    char *name;
    char *detail; /* about the first shard that it was found in; may be NULL */
    /* The arrays, columns or files that it concerns. One more than MAX_SUBJECTS is kept, to show
     * that there are others. */
    struct string_list subjects;
};

void attribute_list_clear(struct attribute_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free((char *)list->at[i].name);
        free((char *)list->at[i].value);
        free((char *)list->at[i].field);
    }
    free(list->at);
    free(list->title);
    *list = (struct attribute_list){0};
}

static rchan_status keep_attribute(const struct attribute *attribute, void *context) {
    struct attribute_list *list = context;
    TRY(grow(&list->at, list->count, sizeof *list->at));
    struct attribute *copy = &list->at[list->count++];
    *copy = (struct attribute){strdup(attribute->name), strdup(attribute->value),
                               attribute->field ? strdup(attribute->field) : NULL,
                               attribute->is_unapplied};
    return copy->name && copy->value && (copy->field || !attribute->field) ? RCHAN_OK
                                                                           : fail_memory();
}

static bool texts_equal(const char *a, const char *b) { return a && b ? !strcmp(a, b) : a == b; }

/* Returns the list's value for the same attribute, or NULL. The search starts at `hint`, because
 * shards usually list the same attributes in the same order. */
static const char *value_in(const struct attribute_list *list, const struct attribute *wanted,
                            size_t hint) {
    for (size_t i = 0; i < list->count; i++) {
        const struct attribute *attribute = &list->at[(hint + i) % list->count];
        if (!strcmp(attribute->name, wanted->name) && texts_equal(attribute->field, wanted->field))
            return attribute->value;
    }
    return NULL;
}

static struct finding *find(const struct finding_list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (!strcmp(list->at[i].name, name))
            return &list->at[i];
    return NULL;
}

/* Adds the subject to the finding of that name. Only a new finding takes the detail. */
static rchan_status record(struct finding_list *list, const char *name, const char *detail,
                           const char *subject) {
    struct finding *finding = find(list, name);
    if (!finding) {
        TRY(grow(&list->at, list->count, sizeof *list->at));
        finding = &list->at[list->count++];
        *finding = (struct finding){strdup(name), detail ? strdup(detail) : NULL};
        if (!finding->name || (detail && !finding->detail))
            return fail_memory();
    }
    if (!subject || finding->subjects.count > MAX_SUBJECTS)
        return RCHAN_OK;
    for (size_t i = 0; i < finding->subjects.count; i++)
        if (!strcmp(finding->subjects.at[i], subject))
            return RCHAN_OK;
    return string_list_add(&finding->subjects, subject);
}

/* Appends a value, or "none". Of a long list, such as 1,000 labels, it appends only a few items,
 * from the first that differs from those of `other`. */
static rchan_status append_value(char **text, const char *value, const char *other) {
    if (!value)
        return string_append(text, "none");
    size_t start = 0;
    for (size_t i = 0; other && value[i] && value[i] == other[i]; i++)
        if (value[i] == ' ' && i > MAX_VALUE_BYTES / 2)
            start = i + 1;
    size_t length = strnlen(value + start, MAX_VALUE_BYTES);
    while ((value[start + length] & 0xc0) == 0x80 && length) /* inside a character of UTF-8 */
        length--;
    return string_append(text, "'%s%.*s%s'", start ? "..." : "", (int)length, value + start,
                         value[start + length] ? "..." : "");
}

/* One shard, while it is compared with the first shard of its array. */
struct comparison {
    struct findings *findings;
    const struct attribute_list *first, *shard;
    const char *array; /* its name, if the warnings must give it */
};

static rchan_status compare_attribute(const struct comparison *comparison,
                                      const struct attribute *attribute, size_t hint) {
    const char *before = value_in(comparison->first, attribute, hint);
    const char *now = value_in(comparison->shard, attribute, hint);
    if (texts_equal(before, now))
        return RCHAN_OK;
    FREE_AUTO char *detail = NULL;
    TRY(append_value(&detail, before, now));
    TRY(string_append(&detail, " in %s, but ", comparison->first->title));
    TRY(append_value(&detail, now, before));
    TRY(string_append(&detail, " in %s", comparison->shard->title));
    return record(&comparison->findings->differences, attribute->name, detail,
                  comparison->array ? comparison->array : attribute->field);
}

static rchan_status compare(const struct comparison *comparison) {
    for (size_t i = 0; i < comparison->first->count; i++)
        TRY(compare_attribute(comparison, &comparison->first->at[i], i));
    for (size_t i = 0; i < comparison->shard->count; i++)
        if (!value_in(comparison->first, &comparison->shard->at[i], i))
            TRY(compare_attribute(comparison, &comparison->shard->at[i], i));
    return RCHAN_OK;
}

/* An array with no name, such as that of a .npy, agrees with any name. */
static rchan_status compare_name(struct findings *findings, const struct container *container) {
    if (!findings->compares_names || !container->name)
        return RCHAN_OK;
    if (!findings->first_name) {
        findings->first_name = strdup(container->name);
        findings->first_named_file = strdup(container->file.path);
        return findings->first_name && findings->first_named_file ? RCHAN_OK : fail_memory();
    }
    if (!strcmp(findings->first_name, container->name))
        return RCHAN_OK;
    FREE_AUTO char *detail = string_format(
        "'%s' in %s, but '%s' in %s; if that is meant, give --dataset '*'", findings->first_name,
        findings->first_named_file, container->name, container->file.path);
    return detail ? record(&findings->differences, "the array's name", detail, NULL)
                  : fail_memory();
}

static rchan_status check_end(struct findings *findings, const struct container *container,
                              const char *title) {
    size_t bytes = container_trailing_bytes(container);
    if (!bytes)
        return RCHAN_OK;
    FREE_AUTO char *detail = string_format("%zu %s", bytes, bytes == 1 ? "byte" : "bytes");
    return detail ? record(&findings->trailing, "", detail, title) : fail_memory();
}

rchan_status findings_add_unapplied(struct findings *findings, const char *name, const char *value,
                                    const char *subject) {
    return record(&findings->unapplied, name, value, subject);
}

rchan_status findings_add_shard(struct findings *findings, struct attribute_list *first,
                                struct container *container) {
    __attribute__((cleanup(attribute_list_clear))) struct attribute_list shard = {
        .title = container_title(container)};
    const char *array = findings->has_many_arrays ? container->name : NULL;
    TRY(shard.title ? check_end(findings, container, shard.title) : fail_memory());
    if (!container->array.description.shape[0]) /* it adds no numbers that could be misread */
        return RCHAN_OK;
    TRY(compare_name(findings, container));
    TRY(container_list_attributes(container, &(struct attribute_taker){keep_attribute, &shard}));
    for (size_t i = 0; i < shard.count; i++)
        if (shard.at[i].is_unapplied)
            TRY(findings_add_unapplied(findings, shard.at[i].name, shard.at[i].value,
                                       array ? array : shard.at[i].field));
    if (first->title)
        return compare(&(struct comparison){findings, first, &shard, array});
    *first = shard;
    shard = (struct attribute_list){0};
    return RCHAN_OK;
}

/* Appends the subjects from index `from` on, between `before` and `after`, if there are any. */
static rchan_status append_subjects(char **text, const struct finding *finding, size_t from,
                                    const char *before, const char *after) {
    const struct string_list *subjects = &finding->subjects;
    if (from >= subjects->count)
        return RCHAN_OK;
    for (size_t i = from; i < MIN(subjects->count, MAX_SUBJECTS); i++)
        TRY(string_append(text, "%s%s", i == from ? before : ", ", subjects->at[i]));
    return string_append(text, "%s%s", subjects->count > MAX_SUBJECTS ? " and others" : "", after);
}

/* A file's text may have line ends and other control characters, but `unapplied` is one line. */
static char *make_printable(char *text) {
    for (char *at = text; *at; at++)
        if ((uint8_t)*at < ' ' || *at == 0x7f)
            *at = '?';
    return text;
}

static rchan_status report_differences(const struct finding_list *list, rchan_source *source) {
    FREE_AUTO char *text = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct finding *finding = &list->at[i];
        TRY(string_append(&text, "%sin %s", i ? ", and " : "", finding->name));
        if (finding->subjects.count)
            TRY(string_append(&text, " of %s", finding->subjects.at[0]));
        TRY(string_append(&text, " (%s", finding->detail));
        TRY(append_subjects(&text, finding, 1, "; likewise for ", ""));
        TRY(string_append(&text, ")"));
    }
    return text ? source_warn(source,
                              "the shards were joined, but the same number may not mean the same "
                              "in each: they differ %s",
                              text)
                : RCHAN_OK;
}

/* A value is given only if it holds for all that the finding concerns. */
static rchan_status report_unapplied(const struct findings *findings, rchan_source *source) {
    char **text = &source->unapplied;
    for (size_t i = 0; i < findings->unapplied.count; i++) {
        const struct finding *finding = &findings->unapplied.at[i];
        TRY(string_append(text, "%s%s", i ? ", " : "", finding->name));
        if (finding->detail && finding->subjects.count < 2 &&
            !find(&findings->differences, finding->name)) {
            TRY(string_append(text, " "));
            TRY(append_value(text, finding->detail, NULL));
        }
        TRY(append_subjects(text, finding, 0, " (", ")"));
    }
    return *text ? source_warn(source,
                               "the numbers are loaded as they are stored, without what the "
                               "format's own library would apply: %s",
                               make_printable(*text))
                 : RCHAN_OK;
}

static rchan_status report_trailing(const struct finding *finding, rchan_source *source) {
    FREE_AUTO char *text = NULL;
    TRY(string_append(&text,
                      "%s: it goes on for %s past the end of its array, as if more had been "
                      "appended, and that is not loaded; give each array a file of its own",
                      finding->subjects.at[0], finding->detail));
    TRY(append_subjects(&text, finding, 1, ". The same holds for ", ""));
    return source_warn(source, "%s", text);
}

rchan_status findings_report(const struct findings *findings, rchan_source *source) {
    if (findings->trailing.count)
        TRY(report_trailing(findings->trailing.at, source));
    TRY(report_differences(&findings->differences, source));
    return report_unapplied(findings, source);
}

static void finding_list_clear(const struct finding_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->at[i].name);
        free(list->at[i].detail);
        string_list_clear(&list->at[i].subjects);
    }
    free(list->at);
}

void findings_clear(struct findings *findings) {
    finding_list_clear(&findings->differences);
    finding_list_clear(&findings->unapplied);
    finding_list_clear(&findings->trailing);
    free(findings->first_name);
    free(findings->first_named_file);
    *findings = (struct findings){0};
}
