/* Where the {} that stands for an item may be, in the command of a job. */
#pragma once

#include <rchan/status.h>

#define PLACEHOLDER "{}"

/* Fails, and says why, if it is unsafe to replace {} by an item in some word of the command. A
 * word with blanks, quotes or shell operators may be a script, and would run the item as code. Such
 * a word is safe only if it is plainly a path. */
rchan_status check_scripts(const char *const *command);

/* Works as check_scripts does, and also refuses a plain word that the program is known to run as
 * code, such as the {} of `ssh host ls {}`. */
rchan_status check_map_command(const char *const *command);
