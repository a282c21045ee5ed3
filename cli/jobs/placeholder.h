/* The placeholders of GNU parallel, such as {}, {2}, {/.} and {#}: finding them in a word, and
 * giving the text that each stands for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `rchan work` knows only {}. To `rchan map`, braces after a $ are the shell's, as in ${1}. */
enum dialect { ONLY_EMPTY_BRACES, ALL_PLACEHOLDERS };

enum placeholder_kind {
    WHOLE,                      /* {} */
    WITHOUT_EXTENSION,          /* {.} */
    BASENAME,                   /* {/} */
    DIRNAME,                    /* {//} */
    BASENAME_WITHOUT_EXTENSION, /* {/.} */
    JOB_NUMBER,                 /* {#} */
    SLOT_NUMBER,                /* {%} */
};

struct placeholder {
    enum placeholder_kind kind;
    bool has_column; /* otherwise it stands for every column, each as a word of its own */
    int column;      /* from 1, or from -1 for the last */
    int length;      /* of the placeholder as it is written */
};

/* Text that has no terminator. */
struct span {
    const char *bytes;
    size_t size;
};

/* What the placeholders stand for in one run. */
struct job_input {
    const struct span *columns;
    size_t column_count;
    int64_t number;
    int slot;
};

/* Returns whether a placeholder starts at `at`, which points into `word`. */
bool placeholder_at(struct placeholder *out, const char *word, const char *at,
                    enum dialect dialect);

/* Returns the first placeholder of `word` at or after `from`, or NULL. */
const char *placeholder_find(struct placeholder *out, const char *word, const char *from,
                             enum dialect dialect);

/* Whether the placeholder stands for text from the input, and not for a number. */
static inline bool is_input(const struct placeholder *placeholder) {
    return placeholder->kind < JOB_NUMBER;
}

/* The number that {#} or {%} stands for. */
static inline long long placeholder_number(const struct placeholder *placeholder,
                                           const struct job_input *input) {
    return placeholder->kind == JOB_NUMBER ? input->number : input->slot;
}

/* For a placeholder of the input, these give how many texts it stands for, and one of them. The
 * input must have the placeholder's column. */
size_t placeholder_count(const struct placeholder *placeholder, const struct job_input *input);
struct span placeholder_text(const struct placeholder *placeholder, const struct job_input *input,
                             size_t index);
