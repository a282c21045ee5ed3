/* What each thread is doing. A thread keeps its own record, and is listed from its first use of
 * rchan until it ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct json_t;
struct waits_for;

void activity_register(void);

void activity_begin_call(int caller);
int activity_caller(void);

/* Around a function, whose name must last for good. The first gives what the second wants. */
const char *activity_set_function(const char *function);
void activity_resume(const char *outer);

/* Around a wait, after which it is given NULL. With the core's lock held. */
void activity_wait(const struct waits_for *waits_for, int64_t deadline);

/* The same, around a wait for room to call a process; afterwards it is given 0. */
void activity_wait_for_credit(int callee);

/* The other threads, but for a pool's idle ones. With the core's lock held. */
struct json_t *activities_describe(void);
