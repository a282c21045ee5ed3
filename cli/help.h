/* Prints --help, the manual page and bash completion, all from the tables of struct command. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

void print_commands(FILE *out);
void print_help(const struct command *command);

/* Prints the manual page, in roff. */
void print_manual(void);

/* Prints a script for bash to source. */
void print_completion(void);
