/* The output of --json for inspect, load, doctor, status and map: one value, on one line of stdout.
 */
#pragma once

#include "report/describe.h"

#include <stdio.h>

/* From now on only the functions below write to the real stdout, and all else that is printed there
 * goes to stderr. cuFile, for example, prints its errors on stdout, which would spoil the JSON. */
void reserve_stdout_for_json(void);

/* These escape every control character. `json` is valid JSON on one line. */
rchan_status print_json(const rchan_value *value);
rchan_status print_json_text(const char *json);
void write_json_escaped(FILE *out, const char *json);

/* These print the maps of describe_source and describe_load. */
rchan_status print_source_json(const rchan_source *one, const rchan_source *all);
rchan_status print_load_json(const struct finished_load *load);
