/* `rchan inspect`: describes the arrays in some files, from their headers alone. */
#include "cli/json.h"
#include "cli/options.h"
#include "cli/summary.h"
#include "common/try.h"

#include <stdio.h>

enum { ALL = AFTER_FORMAT_FLAGS, NAMES, JSON };

/* Opens the files both as the shards of one array and as a set of named arrays, and succeeds if
 * either works. If both fail, it reports the second failure. The exception is a format that has no
 * named arrays (RCHAN_INVALID), where only the first failure says anything about the files. */
static rchan_status open_both_ways(rchan_source **one, rchan_source **all,
                                   const struct arguments *arguments) {
    rchan_status as_one = open_source(one, arguments);
    char error[4096];
    snprintf(error, sizeof error, "%s", rchan_error());
    rchan_status as_all = open_all_arrays(all, arguments, NAMES);
    if (!as_one || !as_all)
        return RCHAN_OK;
    return as_all == RCHAN_INVALID ? rchan_fail_with(as_one, "%s", error) : as_all;
}

static rchan_status inspect(const struct arguments *arguments) {
    RCHAN_AUTO rchan_source *one = NULL;
    RCHAN_AUTO rchan_source *all = NULL;
    if (arguments->values[ALL] || arguments->values[NAMES])
        TRY(open_all_arrays(&all, arguments, NAMES));
    else
        TRY(open_both_ways(&one, &all, arguments));
    print_warning(one ? one : all);
    if (arguments->values[JSON])
        return print_source_json(one, all);
    print_source(one, all);
    return RCHAN_OK;
}

static int run(const struct arguments *arguments) { return exit_status(inspect(arguments)); }

const struct command inspect_command = {
    "inspect",
    "SOURCE...",
    "Describe the arrays in some files, folders or globs, from their headers",
    run,
    {
        FORMAT_FLAGS,
        [ALL] = {"all", NULL, "describe only the named arrays, as `rchan load --all` sees them"},
        [NAMES] = NAMES_FLAG,
        [JSON] = {"json", NULL, "print one JSON object"},
    },
    .example = "rchan inspect shards",
};
