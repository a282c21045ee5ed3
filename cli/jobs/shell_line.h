/* A command of `rchan map` that is one line for the shell, such as 'gzip <{} >{.}.gz'.
 *
 * No input is ever pasted into the line. Each becomes an argument of sh, and its placeholder
 * becomes a quoted reference to that argument:
 *
 *     sh -c 'gzip <"${1}" >"${2}".gz' sh a.txt a
 *
 * The line is scanned only to choose the quotes for each reference, and to refuse the places where
 * the shell, or a program that it runs, would evaluate the argument. */
#pragma once

#include "cli/jobs/placeholder.h"

#include <rchan/status.h>

#include <stdio.h>

/* Whether a command is such a line: it is one word, has a blank or an operator, and is not the name
 * of a program. */
bool is_shell_line(const char *const *words);

/* Fails, and says why, if an input could be run as code. The line's only placeholder is {}. */
rchan_status shell_line_check(const char *line);

/* Writes the words that run the line on this input, each followed by a NUL. If the line has no
 * placeholder, it ends with "$@", and the caller writes the input's columns after these words. */
void shell_line_write(FILE *out, const char *line, const struct job_input *input);
