#include "cli/options.h"
#include "cli/report.h"

#include <stdio.h>

enum { ALL = AFTER_FORMAT_FLAGS, NAMES, JSON };

/* Files that make no one array may still be a checkpoint. If they are neither, the second error is
 * the one to give, unless their format has no named arrays. */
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

static int run(const struct arguments *arguments) {
    RCHAN_AUTO rchan_source *one = NULL;
    RCHAN_AUTO rchan_source *all = NULL;
    rchan_status status = arguments->values[ALL] || arguments->values[NAMES]
                              ? open_all_arrays(&all, arguments, NAMES)
                              : open_both_ways(&one, &all, arguments);
    if (!status)
        print_warning(one ? one : all);
    if (!status && arguments->values[JSON])
        status = print_source_json(one, all);
    else if (!status)
        print_source(one, all);
    return exit_status(status);
}

const struct command inspect_command = {
    "inspect",
    "SOURCE...",
    "Describe the arrays in some files, folders or globs, from their headers",
    run,
    {
        FORMAT_FLAGS,
        [ALL] = {"all", NULL, "only as `rchan load --all` sees them"},
        [NAMES] = NAMES_FLAG,
        [JSON] = {"json", NULL, "print one JSON object"},
    },
    .example = "rchan inspect shards",
};
