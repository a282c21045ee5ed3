/* Where the {} that stands for an item may be, in the command of a job. */
#pragma once

#include <rchan/status.h>

#define PLACEHOLDER "{}"

/* Fails, and says why, if it is unsafe to replace {} by an item in some word of the command. A
 * word with blanks, quotes or shell operators may be a script, and would run the item as code. Such
 * a word is safe only if it is plainly a path. */
rchan_status check_scripts(const char *const *command);

/* The check of `rchan map`. It fails, and says why, if a program is known to run a word that has a
 * {} as code, as in `ssh host ls {}`, or if such a word looks like a script and follows a flag like
 * -c. */
rchan_status check_map_command(const char *const *command);
