/* Patterns say what a value must look like. A taker's OUTS and a channel's type are both patterns,
 * so the owner can refuse an item before it moves. A pattern is text with one letter for each
 * place: none stands for nil, one for the value itself, and several for a list of that length. */
#pragma once

#include <rchan/value.h>

struct pattern {
    char letters[RCHAN_MAX_ITEMS + 1];
};

struct mismatch {
    char reason[160];
};

rchan_status pattern_of_outs(struct pattern *out, const rchan_out *outs, size_t count);

/* From words such as "int,text". NULL accepts any value. */
rchan_status pattern_of_words(struct pattern *out, const char *words);

/* NULL letters accept any value. It leaves the thread's error alone, so the core can call it. */
bool pattern_fits(const char *letters, const rchan_value *value, struct mismatch *mismatch);
