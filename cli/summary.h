/* Prints a source or a finished load on stdout, as text for people. */
#pragma once

#include "report/describe.h"

/* `one` and `all` are as for describe_source. */
void print_source(const rchan_source *one, const rchan_source *all);

void print_load(const struct finished_load *load);
