/* Steps that many tests take. They fail the test if anything goes wrong.
 *
 * Every test program also has these functions for calls:
 *   echo(value)            gives it back        fail(text)          fails with it
 *   take(channel)          gives the item       put(target, value)  puts it
 *   fetch(target)          gives the value      spin()              computes until it is killed
 *   hold(value)            keeps it             drop()              lets go of what is kept
 *   held()                 gives what is kept     myid()              gives the process's id */
#pragma once

#include "tests/support/harness.h"

#include <sys/types.h>

rchan_channel *channel_on(int owner, size_t capacity);
int take_int(rchan_channel *channel);
int fetch_int(void *target);
bool is_ready(void *target);

/* Each starts a take or a put on process `id`, and returns once that waits at the owner. */
rchan_future *blocked_take(int id, rchan_channel *channel);
rchan_future *blocked_put(int id, rchan_channel *channel, int item);

/* Returns once every earlier call on that process has ended or is waiting at the
 * channel's owner. */
void await_blocked(int id, rchan_channel *channel);

/* Kills a worker with SIGKILL, and returns once every process knows of the death. */
void kill_worker(int id);

/* Stops a worker with SIGSTOP, and returns once all its threads have stopped. */
void stop_worker(int id);

pid_t pid_of(int id);

/* Does what `start` does, with a failure timeout of one second. */
void start_impatient(int workers);

/* These first wait for the reference counts to settle. Holders are written as "1,3". */
size_t owned_by(int id);
void expect_holders(const void *handle, const char *wanted);

void expect_json(const rchan_value *value, const char *wanted);

/* Counts the entries of a folder, such as /proc/self/fd, as process `id` sees it. */
int entries_in(int id, const char *folder);

/* Returns the list of the integers from 0 to count - 1. */
rchan_value *list_to(int count);

/* This process's memory, in bytes. */
struct memory {
    size_t mapped, resident;
};
struct memory memory_of_self(void);
