/* What the kernel says of a child that has not been reaped. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { EXIT_REASON_CAPACITY = 160 };

/* Waits for its end, leaves it to be reaped, and says what that was: "exited with status 1". True
 * if it exited with 0. */
bool child_await_exit(pid_t pid, char fate[static EXIT_REASON_CAPACITY]);

bool child_is_stopped(pid_t pid);

/* Whether any of its threads is on a core, or waiting for one. */
bool child_is_computing(pid_t pid);

/* For any process: a descriptor that is readable once it has ended. -1 before Linux 5.3. */
int pidfd_for(pid_t pid);
