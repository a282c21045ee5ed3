/* Starting rchan's own threads, and waiting until a deadline on the monotonic clock. */
#pragma once

#include "common/clock.h"

#include <pthread.h>
#include <stdbool.h>

/* Makes a mutex for short critical sections. A thread that finds it taken spins before it sleeps.
 */
void mutex_init(pthread_mutex_t *mutex);

void condition_init(pthread_cond_t *condition);

/* Waits for a signal on the condition. Returns false if the deadline passed first. */
bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);

/* Starts a thread with all signals blocked, so that signals reach the program's own threads.
 * If `out` is NULL, the thread is detached. Returns 0, or an errno. */
int thread_start(pthread_t *out, void *(*run)(void *argument), void *argument);

/* Works as thread_start does, but returns a status and sets the error message. */
rchan_status thread_start_or_fail(pthread_t *out, void *(*run)(void *argument), void *argument);

/* Joins a thread, or detaches it if it has not ended by the deadline, which must be finite. */
void thread_join_until(pthread_t thread, int64_t deadline);

/* Sets a handler for a signal, unless the program has set one or ignores the signal. To ignore a
 * signal, set a handler that does nothing, because child processes would inherit SIG_IGN. */
void signal_catch_if_default(int signal_number, void (*handler)(int signal_number));
