/* What put, take, close and work share: opening a named channel, and converting between its items
 * and the text that the shell sees. An item is plain text, or with --json one line of JSON. */
#pragma once

#include "cli/command.h"
#include "common/buffer.h"

#define NULL_FLAG \
    { "null", NULL, "each item ends with a NUL instead of a newline", '0' }

/* Opens the channel that arguments->words[word] names, and makes it if there is none. The first
 * call also connects this process, as a guest, to the cluster of RCHAN_CLUSTER. */
rchan_status open_channel(rchan_channel **out, const struct arguments *arguments, size_t word);

/* Calls open_channel, and then sets the channel's capacity if the flag `flag` was given. */
rchan_status open_with_capacity(rchan_channel **out, const struct arguments *arguments, size_t word,
                                int flag);

/* Makes an item from text, which needs no terminator. An error's message calls the text "it", so
 * the caller must say first which text is meant. */
rchan_status item_parse(rchan_value **out, const char *text, size_t size, bool as_json);

enum { ITEM_READ_BYTES = 256 << 10 }; /* the most that item_read reads, if `text` has the room */

/* Reads once from the descriptor, and appends the bytes to `text`, which holds the start of one
 * item. *got is 0 at the end of the input. Fails as soon as the text is too long for an item or for
 * the memory. An error's message calls the text "it". */
rchan_status item_read(struct buffer *text, int descriptor, size_t *got);

struct item_text {
    const char *bytes; /* has no terminator, and points into the value or into `json` */
    size_t size;
    char *json; /* NULL, or a block for the caller to free */
};

/* Gives an item's text. Without `as_json`, text and bytes are given unchanged. Everything else is
 * printed as JSON. Returns RCHAN_UNSUPPORTED if JSON would lose part of the item. */
rchan_status item_print(struct item_text *out, const rchan_value *value, bool as_json);

/* If this thread's error says that items were set aside, rewords it for a shell user and adds the
 * command that lists them. `jobs` names the channel that has them, or is NULL if unknown. */
void explain_set_aside(const char *jobs);
