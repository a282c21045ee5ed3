/* Starting and joining rchan's own threads. */
#pragma once

#include "common/clock.h"

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with all signals blocked, so that signals reach the program's own threads.
 * If `out` is NULL, the thread is detached. Returns 0, or an errno. */
int thread_start(pthread_t *out, void *(*run)(void *argument), void *argument);

/* Works as thread_start does, but returns a status and sets the error message. */
rchan_status thread_start_or_fail(pthread_t *out, void *(*run)(void *argument), void *argument);

/* Joins a thread, or detaches it if it has not ended by the deadline, which must be finite. */
void thread_join_until(pthread_t thread, int64_t deadline);

/* Moves this thread off a CPU that it shares, if one of its other CPUs must be idle because the
 * whole system runs no more threads than it has CPUs. Its affinity is the same afterwards. It may
 * set the thread's error. */
void thread_move_if_cpu_is_idle(void);

/* Sets a handler for a signal, unless the program has set one or ignores the signal. */
void signal_catch_if_default(int signal_number, void (*handler)(int signal_number));

/* Does so with a handler that does nothing, because child processes would inherit SIG_IGN. */
void signal_ignore_if_default(int signal_number);
