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

/* A copy of an attribute that shards are compared by. */
struct kept_attribute {
    char *name, *value, *field;
    char *origin; /* the title of the shard or source that gave it, if not that of its list */
    enum attribute_comparison comparison;
};

void attribute_list_clear(struct attribute_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->at[i].name);
        free(list->at[i].value);
        free(list->at[i].field);
        free(list->at[i].origin);
    }
    free(list->at);
    free(list->title);
    *list = (struct attribute_list){0};
}

#define ATTRIBUTES_AUTO __attribute__((cleanup(attribute_list_clear)))

static rchan_status keep(struct attribute_list *list, const struct attribute *attribute,
                         const char *origin) {
    TRY(grow(&list->at, list->count, sizeof *list->at));
    struct kept_attribute *copy = &list->at[list->count++];
    *copy = (struct kept_attribute){strdup(attribute->name), strdup(attribute->value),
                                    attribute->field ? strdup(attribute->field) : NULL,
                                    origin ? strdup(origin) : NULL, attribute->comparison};
    bool is_whole = copy->name && copy->value && (copy->field || !attribute->field) &&
                    (copy->origin || !origin);
    return is_whole ? RCHAN_OK : fail_memory();
}

/* `kept` is one of the list's attributes, or NULL. */
static const char *origin_of(const struct attribute_list *list, const struct kept_attribute *kept) {
    return kept && kept->origin ? kept->origin : list->title;
}

/* Copies an attribute from one list to another. */
static rchan_status adopt(struct attribute_list *to, const struct attribute_list *from,
                          const struct kept_attribute *kept) {
    struct attribute attribute = {kept->name, kept->value, kept->field,
                                  .comparison = kept->comparison};
    return keep(to, &attribute, origin_of(from, kept));
}

static bool texts_equal(const char *a, const char *b) { return a && b ? !strcmp(a, b) : a == b; }

/* Returns the list's copy of the same attribute, or NULL. The search starts at `hint`, because
 * shards usually list the same attributes in the same order. */
static const struct kept_attribute *kept_in(const struct attribute_list *list,
                                            const struct kept_attribute *wanted, size_t hint) {
    for (size_t i = 0; i < list->count; i++) {
        const struct kept_attribute *attribute = &list->at[(hint + i) % list->count];
        if (!strcmp(attribute->name, wanted->name) && texts_equal(attribute->field, wanted->field))
            return attribute;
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

/* A shard, or a source of a virtual array, while its attributes are listed. */
struct examination {
    struct findings *findings;
    const char *array; /* its name, if the warnings must give it */
    bool is_empty;     /* it adds no numbers that could be misread */
    struct attribute_list *own, *first_source;
};

static rchan_status compare_attribute(const struct examination *examination,
                                      const struct attribute_list *first,
                                      const struct attribute_list *other,
                                      const struct kept_attribute *attribute, size_t hint) {
    const struct kept_attribute *in_first = kept_in(first, attribute, hint);
    const struct kept_attribute *in_other = kept_in(other, attribute, hint);
    const char *before = in_first ? in_first->value : NULL;
    const char *now = in_other ? in_other->value : NULL;
    if (texts_equal(before, now) || (attribute->comparison != COMPARE_ALWAYS && !now))
        return RCHAN_OK;
    FREE_AUTO char *detail = NULL;
    TRY(append_value(&detail, before, now));
    TRY(string_append(&detail, " in %s, but ", origin_of(first, in_first)));
    TRY(append_value(&detail, now, before));
    TRY(string_append(&detail, " in %s", origin_of(other, in_other)));
    const char *subject = examination->array ? examination->array : attribute->field;
    if (attribute->comparison != COMPARE_STRICTLY)
        return record(&examination->findings->differences, attribute->name, detail, subject);
    return rchan_fail_with(RCHAN_TYPE, "the shards cannot be joined: they differ in %s%s%s (%s)%s",
                           attribute->name, subject ? " of " : "", subject ? subject : "", detail,
                           strcmp(attribute->name, COUNTED_TIME)
                               ? ""
                               : "; give --astype one time type in place of int64");
}

/* Compares a shard with the first. An attribute that may be absent is compared with that of the
 * first shard to have it, so `first` adopts it. */
static rchan_status compare(const struct examination *examination, struct attribute_list *first) {
    const struct attribute_list *own = examination->own;
    for (size_t i = 0; i < first->count; i++)
        TRY(compare_attribute(examination, first, own, &first->at[i], i));
    for (size_t i = 0; i < own->count; i++)
        if (!kept_in(first, &own->at[i], i))
            TRY(own->at[i].comparison != COMPARE_ALWAYS
                    ? adopt(first, own, &own->at[i])
                    : compare_attribute(examination, first, own, &own->at[i], i));
    return RCHAN_OK;
}

/* A virtual array takes from its sources the attributes that it lacks, and must agree with them on
 * the rest. It may lay out its axes anew, so its own names for them stand. */
static rchan_status inherit(const struct examination *examination) {
    const struct attribute_list *source = examination->first_source;
    for (size_t i = 0; i < source->count; i++)
        if (!kept_in(examination->own, &source->at[i], i))
            TRY(adopt(examination->own, source, &source->at[i]));
        else if (source->at[i].comparison == COMPARE_ALWAYS)
            TRY(compare_attribute(examination, examination->own, source, &source->at[i], i));
    return RCHAN_OK;
}

static rchan_status take_attribute(const struct attribute *attribute, void *context) {
    const struct examination *examination = context;
    struct findings *findings = examination->findings;
    if (attribute->comparison == COMPARE_NEVER)
        return findings_add_unapplied(findings, attribute->name, attribute->value,
                                      examination->own->title);
    if (examination->is_empty)
        return RCHAN_OK;
    if (attribute->is_unapplied)
        TRY(findings_add_unapplied(findings, attribute->name, attribute->value,
                                   examination->array ? examination->array : attribute->field));
    return keep(examination->own, attribute, NULL);
}

static rchan_status take_source(const char *title, attribute_lister *list, void *source,
                                void *context);

/* Lists the attributes of a shard or source. Compares them with `first`, or moves them there if it
 * is the first. */
static rchan_status examine(struct examination examination, struct attribute_list *first,
                            const char *title, attribute_lister *list, void *array) {
    ATTRIBUTES_AUTO struct attribute_list own = {.title = strdup(title)};
    ATTRIBUTES_AUTO struct attribute_list first_source = {0};
    if (!own.title)
        return fail_memory();
    examination.own = &own;
    examination.first_source = &first_source;
    TRY(list(array, &(struct attribute_taker){take_attribute, take_source, &examination}));
    if (examination.is_empty)
        return RCHAN_OK;
    TRY(inherit(&examination));
    if (first->title)
        return compare(&examination, first);
    *first = own;
    own = (struct attribute_list){0};
    return RCHAN_OK;
}

/* The sources of a virtual array are compared with each other as shards are. */
static rchan_status take_source(const char *title, attribute_lister *list, void *source,
                                void *context) {
    const struct examination *parent = context;
    FREE_AUTO char *full = string_format("source %s of %s", title, parent->own->title);
    return full ? examine(*parent, parent->first_source, full, list, source) : fail_memory();
}

static rchan_status list_container(void *container, const struct attribute_taker *taker) {
    return container_list_attributes(container, taker);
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
    FREE_AUTO char *title = container_title(container);
    struct examination examination = {findings, findings->has_many_arrays ? container->name : NULL,
                                      .is_empty = !container->array.description.shape[0]};
    TRY(title ? check_end(findings, container, title) : fail_memory());
    if (!examination.is_empty)
        TRY(compare_name(findings, container));
    return examine(examination, first, title, list_container, container);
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
                               "format's own library would apply: %s%s",
                               make_printable(*text),
                               find(&findings->unapplied, HIVE_COLUMNS)
                                   ? "; name the keys with --columns, or load the table with --all"
                                   : "")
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
