/* Prints a snapshot, the JSON that rchan_snapshot gives, as text for people. */
#pragma once

#include "cli/json_fields.h"

#include <stdio.h>

/* Prints three tables: the processes and their threads, the channels, and all the objects. */
void print_tables(FILE *out, const json_t *snapshot);

/* For a cluster that is stuck, says what each thread waits for, and why that does not come. */
void print_deadlock(FILE *out, const json_t *snapshot);
