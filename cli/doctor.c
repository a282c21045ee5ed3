/* `rchan doctor`: prints the report of rchan_doctor, as JSON or as an indented list. */
#include "cli/json.h"
#include "cli/options.h"
#include "report/size.h"

#include <stdio.h>
#include <string.h>

enum { DEVICE = AFTER_IO_FLAGS, JSON };
enum { VALUE_COLUMN = 24, ON_ONE_LINE = -1 };

static bool is_nested(const rchan_value *value) {
    return rchan_value_kind(value) == RCHAN_KIND_MAP || rchan_value_kind(value) == RCHAN_KIND_LIST;
}

static rchan_status print_plain(const char *key, const rchan_value *value) {
    RCHAN_AUTO const char *text = NULL;
    size_t bytes = 0;
    if (rchan_value_kind(value) == RCHAN_KIND_NIL ||
        (is_nested(value) && !rchan_value_length(value)))
        printf("none");
    else if (!strcmp(key, "bytes") && !rchan_unpack(value, &bytes))
        printf("%s", size_text(bytes).text);
    else if (!rchan_unpack(value, &text) || !rchan_value_json(value, &text))
        print_sanitized(stdout, text);
    else
        return RCHAN_FAILED;
    return RCHAN_OK;
}

/* Prints each entry of a map or a list on a line of its own, indented by `depth`. A nested entry at
 * the top level, or a list at any level, becomes a heading with its entries below it. Other nested
 * entries are printed ON_ONE_LINE. A key with "problem" in its name is left out when its value is
 * nil. */
static rchan_status print_items(const rchan_value *items, int depth) {
    for (size_t i = 0; i < rchan_value_length(items); i++) {
        RCHAN_AUTO const char *name = NULL;
        RCHAN_AUTO rchan_value *item = NULL;
        char number[24];
        snprintf(number, sizeof number, "%zu", i);
        if (rchan_value_kind(items) == RCHAN_KIND_MAP)
            TRY(rchan_value_key(items, i, &name));
        const char *key = name ? name : number;
        TRY(rchan_value_at(items, i, &item));
        if (strstr(key, "problem") && rchan_value_kind(item) == RCHAN_KIND_NIL)
            continue;
        bool has_items = is_nested(item) && rchan_value_length(item);
        bool is_heading = has_items && (!depth || rchan_value_kind(item) == RCHAN_KIND_LIST);
        if (depth == ON_ONE_LINE)
            printf("%s%s ", i ? ", " : "", key);
        else
            printf("%*s%-*s%s", 2 * depth, "", is_heading ? 0 : VALUE_COLUMN - 2 * depth, key,
                   is_heading ? "\n" : "");
        if (has_items)
            TRY(print_items(item, is_heading ? depth + 1 : ON_ONE_LINE));
        else
            TRY(print_plain(key, item));
        if (depth != ON_ONE_LINE && !is_heading)
            putchar('\n');
    }
    return RCHAN_OK;
}

static int run(const struct arguments *arguments) {
    int64_t row_shape[RCHAN_MAX_NDIM];
    rchan_source_options source = source_options(arguments, row_shape);
    rchan_load_options load = {.device = device_option(arguments, DEVICE),
                               .io = io_options(arguments)};
    RCHAN_AUTO rchan_value *report = NULL;
    if (arguments->values[JSON])
        reserve_stdout_for_json();
    rchan_status status =
        rchan_doctor(&report, arguments->word_count ? arguments->words[0] : ".", &source, &load);
    if (!status && arguments->values[JSON])
        status = print_json(report);
    else if (!status)
        status = print_items(report, 0);
    return exit_status(status);
}

const struct command doctor_command = {
    "doctor",
    "[SOURCE]",
    "Describe this machine, and the I/O path that a load from a source or folder would take",
    run,
    {FORMAT_FLAGS,
     IO_FLAGS, [DEVICE] = DEVICE_FLAG, [JSON] = {"json", NULL, "print one JSON object"}},
    .example = "rchan doctor shards",
};
