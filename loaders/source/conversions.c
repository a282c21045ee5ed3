/* Checks that each astype and fill of a source applies to something, so that a misspelt name is not
 * ignored, and chooses the value of the nulls that no format reads. */
#include "loaders/base/support.h"
#include "loaders/source/names.h"
#include "loaders/source/source.h"

/* Only the Arrow plugin converts columns one by one. */
static rchan_status list_columns_converted(struct string_list *names, const rchan_source *source,
                                           const char *columns) {
    const struct format *format = NULL;
    FREE_AUTO char *copy = strdup(columns);
    TRY(copy ? format_named(&format, source->shards->format) : fail_memory());
    for (char *rest = copy; format->plugin && rest;)
        TRY(string_list_add(names, strsep(&rest, ",")));
    return RCHAN_OK;
}

static rchan_status list_convertible(struct string_list *names, const rchan_source *source) {
    for (size_t i = 0; i < source->array_count; i++)
        TRY(string_list_add(names, source->arrays[i].name));
    for (size_t i = 0; !source->is_all_arrays && i < source->shard_count; i++) {
        const char *name = source->shards[i].name;
        if (name && (!names->count || strcmp(name, names->at[names->count - 1]) != 0))
            TRY(string_list_add(names, name));
    }
    return RCHAN_OK;
}

static rchan_status check_conversion(const rchan_conversion *conversion,
                                     struct string_list *names) {
    for (size_t i = 0; i < names->count; i++)
        if (conversion_matches(conversion, names->at[i]))
            return RCHAN_OK;
    if (!names->count && conversion_matches(conversion, NULL))
        return RCHAN_OK;
    const char *flag = conversion->astype ? "--astype" : "--fill";
    if (!names->count)
        return rchan_fail_with(
            RCHAN_NOT_FOUND,
            "%s names '%s', but the array has no name; give it one value with no name", flag,
            conversion->name);
    names_sort(names->at, names->count);
    rchan_fail("%s names '%s', which is not among those being read:", flag, conversion->name);
    names_append_to_error(names);
    return RCHAN_NOT_FOUND;
}

rchan_status source_check_conversions(const rchan_source *source, const char *columns) {
    const rchan_source_options *options = &source->options;
    STRING_LIST_AUTO struct string_list names = {0};
    if (!options->conversion_count)
        return RCHAN_OK;
    TRY(list_convertible(&names, source));
    if (columns && !names.count)
        TRY(list_columns_converted(&names, source, columns));
    for (size_t i = 0; i < options->conversion_count; i++)
        if (options->conversions[i].name)
            TRY(check_conversion(&options->conversions[i], &names));
    if (source->is_all_arrays)
        return RCHAN_OK;
    struct converter trial;
    const char *astype = conversion_for(options, names.count ? names.at[0] : NULL).astype;
    return prefix_error(converter_init(&trial, source->element.name, astype), source->shards->path);
}

static bool has_named_fill(const rchan_source_options *options, const char *name) {
    for (size_t i = 0; i < options->conversion_count; i++) {
        const rchan_conversion *given = &options->conversions[i];
        if (given->name && given->fill && conversion_matches(given, name))
            return true;
    }
    return false;
}

/* As in any column, a fill with no name is only for types that have no null of their own. */
rchan_status conversion_null(void *out, const struct number_type *type, const char *name,
                             const rchan_source_options *options, const char *subject) {
    const char *fill = conversion_for(options, name).fill;
    if (fill && (!strchr("fcmM", type->kind) || has_named_fill(options, name)))
        return fill_parse(out, type, fill);
    if (type->kind == 'f' || type->kind == 'c')
        return fill_parse(out, type, "nan");
    if (type->kind == 'm' || type->kind == 'M')
        return fill_parse(out, type, "-9223372036854775808"); /* NaT */
    return rchan_fail_with(RCHAN_TYPE,
                           "%s is null, which %s cannot hold; give a value for it with --fill, or "
                           "a float's dtype with --astype",
                           subject, type->name);
}
