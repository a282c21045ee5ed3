/* Asks the kernel about a child process that has not been reaped. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { EXIT_REASON_CAPACITY = 160 };

/* Waits for the child to exit, but does not reap it. `reason` gets a phrase such as "exited with
 * status 1". Returns true if the status was 0. */
bool child_await_exit(pid_t pid, char reason[static EXIT_REASON_CAPACITY]);

/* Returns whether the child has been stopped by a signal, such as SIGSTOP. */
bool child_is_stopped(pid_t pid);

/* Like child_is_stopped, for a process that need not be a child. */
bool process_is_stopped(pid_t pid);

/* Returns whether any of the process's threads is running on a CPU, or waiting for one. The process
 * need not be a child. */
bool child_is_computing(pid_t pid);

/* Returns a descriptor that becomes readable when a process exits, whether or not it is a child.
 * Returns -1 on failure, as it always does before Linux 5.3. */
int pidfd_for(pid_t pid);
