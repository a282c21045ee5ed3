#include "cli/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads each --astype and --fill. The result is made once, and lasts as long as the process. */
static const rchan_conversion *read_conversions(const struct arguments *arguments, size_t *out) {
    static rchan_conversion *conversions;
    static size_t count;
    if (!conversions) {
        conversions = calloc(arguments->given_count + 1, sizeof *conversions);
        for (size_t i = 0; i < arguments->given_count; i++) {
            struct given_flag given = arguments->given[i];
            if (given.flag != ASTYPE && given.flag != FILL)
                continue;
            const char *equals = strrchr(given.value, '=');
            const char *value = equals ? equals + 1 : given.value;
            char *name = equals ? strndup(given.value, equals - given.value) : NULL;
            if (!conversions || (equals && !name))
                exit(exit_status(fail_memory()));
            conversions[count++] = (rchan_conversion){name, given.flag == ASTYPE ? value : NULL,
                                                      given.flag == FILL ? value : NULL};
        }
    }
    *out = count;
    return conversions;
}

rchan_source_options source_options(const struct arguments *arguments,
                                    int64_t row_shape[static RCHAN_MAX_NDIM]) {
    const char *const *values = arguments->values;
    for (int flag = 0; flag < AFTER_FORMAT_FLAGS; flag++)
        if (values[flag] && !values[flag][0])
            flag_error(arguments, flag, arguments->command->flags[flag].value_name);
    bool has_offset = values[OFFSET] && strcmp(values[OFFSET], "0") != 0;
    size_t conversion_count = 0;
    const rchan_conversion *conversions = read_conversions(arguments, &conversion_count);
    return (rchan_source_options){values[FORMAT],
                                  values[DATASET],
                                  values[COLUMNS],
                                  values[RAW_DTYPE],
                                  flag_shape(arguments, ROW_SHAPE, row_shape),
                                  row_shape,
                                  has_offset ? flag_bytes(arguments, OFFSET) : 0,
                                  conversions,
                                  conversion_count};
}

void print_warning(const rchan_source *source) {
    for (const char *line = rchan_source_warning(source); *line;) {
        size_t length = strcspn(line, "\n");
        print_message("rchan: %.*s", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

rchan_status open_source(rchan_source **out, const struct arguments *arguments) {
    int64_t row_shape[RCHAN_MAX_NDIM];
    rchan_source_options options = source_options(arguments, row_shape);
    return rchan_source_open_with(out, arguments->words, arguments->word_count, &options);
}

rchan_status open_all_arrays(rchan_source **out, const struct arguments *arguments,
                             int names_flag) {
    int64_t row_shape[RCHAN_MAX_NDIM];
    rchan_source_options options = source_options(arguments, row_shape);
    const char *given = arguments->values[names_flag] ? arguments->values[names_flag] : "";
    char *text = strdup(given);
    const char **names = calloc(strlen(given) + 1, sizeof *names);
    size_t count = 0;
    for (char *rest = text; names && rest && *rest;)
        names[count++] = strsep(&rest, ",");
    if (text && names && arguments->values[names_flag] && !count)
        flag_error(arguments, names_flag, "a name or a glob");
    rchan_status status = text && names
                              ? rchan_source_open_all(out, arguments->words, arguments->word_count,
                                                      &options, names, count)
                              : fail_memory();
    free(names);
    free(text);
    return status;
}

rchan_device device_option(const struct arguments *arguments, int flag) {
    return flag_choice(arguments, flag, (const char *const[]){"auto", "cpu", "gpu", NULL});
}

rchan_io_options io_options(const struct arguments *arguments) {
    rchan_io_options options = {0};
    for (int flag = AFTER_FORMAT_FLAGS; flag < AFTER_IO_FLAGS; flag++) {
        const char *name = arguments->command->flags[flag].name;
        char field[32];
        snprintf(field, sizeof field, "%s", name);
        for (char *at = field; *at; at++)
            if (*at == '-')
                *at = '_';
        /* The library's message starts with the field's name, which the flag's name replaces. */
        if (arguments->values[flag] &&
            rchan_io_option_parse(&options, field, arguments->values[flag]))
            usage_error(arguments->command, "--%s%s", name, rchan_error() + strlen(field));
    }
    return options;
}
