/* A command of `rchan map` that is one line for bash, such as 'gzip <{} >{.}.gz'.
 *
 * No input is ever pasted into the line. Each becomes an argument of bash, is moved to a variable,
 * and has a quoted reference to that variable in the place of its placeholder:
 *
 *     bash -c '_1=${1}; _2=${2}; set --; gzip <"${_1}" >"${_2}".gz' bash a.txt a
 *
 * So bash never parses an input, even if the scanner misreads the line's quotes. shell_check.h
 * refuses the lines that would hand an input to something that does. */
#pragma once

#include "cli/jobs/placeholder.h"

#include <stdio.h>

/* Whether a command is such a line: it is one word, and either has a blank or an operator and is
 * not the name of a program, or names a function that bash has exported. */
bool is_shell_line(const char *const *words);

/* Writes the words that run the line on this input, each followed by a NUL. A line that has no
 * placeholder is taken to end with {}. */
void shell_line_write(FILE *out, const char *line, const struct job_input *input);
