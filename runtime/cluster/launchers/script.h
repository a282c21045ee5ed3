/* The shell script that runs this program on another host, as a keeper. */
#pragma once

#include <rchan/status.h>

/* What it prints on stderr if the program fails, before the status and the host. */
#define SCRIPT_FAILURE "rchan: the program exited with status "

/* Both are counted text. The second is the first as one word of a shell's. `arguments` ends with
 * NULL. */
rchan_status script_write(const char **script, const char **quoted, const char *program,
                          char *const *arguments);
