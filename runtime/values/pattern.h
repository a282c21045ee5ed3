/* A pattern says what types a value must have. A channel's type is a pattern, and so are the OUTS
 * of a take. The taker sends its pattern to the owner, which can then refuse an item without
 * removing it from the channel.
 *
 * A pattern is a string in which each letter stands for one rule of pattern.c. An empty pattern
 * matches nil. One letter applies to the value itself. Several letters match a list of that length,
 * item by item.
 *
 * An out that is C memory (c_memory.h) has, in place of a letter, a '#' and the low 30 bits of its
 * tag. Each of the five characters that follow holds six of those bits, added to '0'. */
#pragma once

#include "runtime/values/value.h"

/* Each rchan_tag has the rule with its own number. These further rules serve only channel types.
 * The letters travel in messages, so renumbering the rules changes the protocol. */
enum { RULE_NIL = LAST_TAG + 1, RULE_INT, RULE_BYTES, RULE_LIST, RULE_MAP, RULE_COUNT };

static inline char rule_letter(int rule) { return (char)('a' + rule); }

enum { MEMORY_LETTERS = 6 };

struct pattern {
    char letters[RCHAN_MAX_ITEMS * MEMORY_LETTERS + 1];
};

/* Why a value does not match a pattern, as an error message. */
struct mismatch {
    char reason[200];
};

rchan_status pattern_of_outs(struct pattern *out, const rchan_out *outs, size_t count);

/* Returns whether the value matches, and fills in *mismatch if it does not. If `letters` is NULL,
 * any value matches. It does not set the thread's error message, so the core may call it. */
bool pattern_fits(const char *letters, const rchan_value *value, struct mismatch *mismatch);

/* Works as pattern_fits does, for the part of a value that starts at the cursor. `letters` must not
 * be NULL. */
bool pattern_fits_at(const char *letters, const rchan_value *value, struct cursor cursor,
                     struct mismatch *mismatch);

/* Returns whether an item that starts with this token fits an out with this tag, which must be
 * valid and not of C memory. */
bool token_fits(rchan_tag tag, const struct token *token);

/* Returns whether the item at the cursor can be copied into the memory that a tag stands for. */
bool memory_fits(rchan_tag tag, const rchan_value *value, struct cursor at);

/* Returns the highest integer that an out with this valid tag accepts, or 0 if it takes none. */
uint64_t tag_highest(rchan_tag tag);
