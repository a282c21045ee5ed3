/* Records what each thread is doing, so that a snapshot can show it. A thread writes only its own
 * record, which is listed from the thread's first use of rchan until the thread ends. */
#pragma once

#include <stdint.h>

struct json_t;
struct waiter;

/* Lists this thread, unless it is listed already. */
void activity_register(void);

/* Records that this thread starts to run a call from the process `caller`. */
void activity_begin_call(int caller);

/* Returns that caller, or this process's id if the thread has run no call. */
int activity_caller(void);

/* Records the function that this thread runs now, or NULL, and returns the previous one. The name
 * must never be freed. */
const char *activity_set_function(const char *function);

/* The rest need the core's lock held. */

/* Records that this thread waits for the requests of `waiter`. NULL ends the wait. */
void activity_wait(const struct waiter *waiter, int64_t deadline);

/* Records that this thread waits for credit from the process `callee`. 0 ends the wait. */
void activity_wait_for_credit(int callee);

/* Describes every thread as JSON, except this one and the idle threads of the pools. */
struct json_t *activities_describe(void);
