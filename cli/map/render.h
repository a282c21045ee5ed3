/* The text that `rchan map` prints for a record: tagged lines, JSON, and messages. */
#pragma once

#include "cli/map/record.h"

#include <stdio.h>

/* Writes the job's number and input, as in `job 3 (a.txt)`. The input is sanitized and cut short.
 */
void render_job_name(FILE *out, const struct record *record);

/* Writes one line that says how a try failed, and what happens to the job. */
void render_failure(FILE *out, const struct record *record, int tries);

/* Writes the text with the record's columns and a tab before each line. For a terminal, the columns
 * are sanitized. */
rchan_status render_tagged(FILE *out, const struct record *record, struct span text,
                           bool is_for_terminal);

/* Writes the record as one line of JSON. */
rchan_status render_json(FILE *out, const struct record *record);
