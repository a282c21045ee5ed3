/* A command with placeholders, and the making of one job's arguments from it. */
#pragma once

#include "cli/jobs/placeholder.h"

#include <rchan/status.h>

struct template {
    const char *const *words; /* It ends with NULL. */
    enum dialect dialect;
    bool is_shell_line;      /* its one word is for sh: see shell_line.h */
    bool has_placeholder;    /* otherwise the input is added after the last word */
    bool program_is_input;   /* the first word has a placeholder of the input */
    size_t columns_needed;   /* how many columns an input must have */
    struct span last_column; /* the placeholder that needs that many */
};

/* The template borrows the words. */
struct template template_of(const char *const *words, enum dialect dialect, bool is_shell_line);

/* Fails, and says why, if an input could be run as code, or if a placeholder can have no text. */
rchan_status template_check(const struct template *template);

/* Makes a job's argv. The pointers and their text are one block, which the caller frees. The input
 * must have the columns that are needed, and no NUL. Returns NULL if there is no memory. */
char **template_expand(const struct template *template, const struct job_input *input);
