/* Splits an input of `rchan map` into columns, for --colsep. */
#pragma once

#include "cli/jobs/placeholder.h"

#include <rchan/status.h>

struct separator {
    char text[64]; /* "" if inputs are not split */
};

/* Reads the value of --colsep, in which \t is a tab. */
rchan_status separator_parse(struct separator *out, const char *value);

/* The column is borrowed. */
typedef rchan_status column_handler(struct span column, void *context);

/* Calls `add` with each column of the text, without the blanks around it. A single blank as the
 * separator stands for any run of blanks and tabs. With a comma or a semicolon, a column may be
 * quoted as in a CSV file. An error's message calls the text "it". */
rchan_status split_columns(const struct separator *separator, struct span text, column_handler *add,
                           void *context);
