/* Where the {} that stands for an item may be, in the command of `rchan work`. */
#pragma once

#define PLACEHOLDER "{}"

/* Returns the first word of the command in which it is unsafe to replace {} by an item, or NULL. A
 * word with blanks, quotes or shell operators may be a script, and would run the item as code. Such
 * a word is safe only if it is plainly a path. */
const char *find_unsafe_word(const char *const *command);
