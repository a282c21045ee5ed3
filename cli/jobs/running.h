/* The table of the commands that are running, and how all that they have started is ended.
 *
 * Each command leads a session of its own, and has a value of RUN_VARIABLE that no other has. A
 * process belongs to the command if it is in that session, or has that value, or descends from a
 * process that belongs. So a new process group, setsid or `env -i` does not hide it.
 *
 * The table is in memory that a watchdog process shares. If this process dies, even by SIGKILL, the
 * watchdog ends the commands in the table. */
#pragma once

#include <rchan/status.h>

#include <sys/types.h>

#define RUN_VARIABLE "RCHAN_RUN"

enum { RUN_VARIABLE_CAPACITY = 80 };

/* Starts the watchdog. Call it before any thread starts. */
rchan_status running_watch(void);

/* Enters a command that is about to start at this index of the table, and gives the "NAME=value" of
 * RUN_VARIABLE for its environment. */
void running_add(size_t index, char variable[static RUN_VARIABLE_CAPACITY]);

/* Gives the entry the id of its command, once that has started. */
void running_set_pid(size_t index, pid_t pid);

/* What the command has left running is not ended from now on. Call it before the command is reaped,
 * because its id can then be used again. */
void running_remove(size_t index);

/* What a caller does for a while, instead of sleeping. */
struct pause {
    void (*call)(void *context, int timeout_ms);
    void *context;
};

/* These end the processes of every entry or of one, and wait for that. They get SIGTERM, and
 * whatever is left after TERMINATE_MS gets SIGKILL. With no `pause`, the one entry's get SIGKILL at
 * once. */
void running_end_all(void);
void running_end(size_t index, const struct pause *pause);
