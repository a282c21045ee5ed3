/* Threads of rchan's own, and waiting until a deadline on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define DEADLINE_NEVER INT64_MAX

int64_t clock_ns(void);
int64_t clock_ms(void);

/* Deadlines are in nanoseconds. Any negative timeout gives DEADLINE_NEVER. */
int64_t deadline_after(int timeout_ms);

/* RCHAN_FOREVER for DEADLINE_NEVER, and 0 only once the deadline has passed. */
int deadline_remaining_ms(int64_t deadline);

/* For a lock that is held briefly: a thread that finds it taken spins a little before it sleeps. */
void mutex_init(pthread_mutex_t *mutex);

void condition_init(pthread_cond_t *condition);

/* False once the deadline has passed. */
bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);

/* Starts a thread that takes no signals, so that they reach the program's own. Returns an errno. */
int thread_start(pthread_t *out, void *(*run)(void *argument), void *argument);

/* Joins a thread, or detaches it if it has not ended by the deadline, which must be finite. */
void thread_join_until(pthread_t thread, int64_t deadline);
