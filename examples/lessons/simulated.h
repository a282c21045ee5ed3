/* A simulated cluster of three processes, for lesson 5. Each process runs the real protocol core,
 * but all three share one thread, and the links and the clock are those of tests/sim/. A race
 * therefore goes the same way in every run.
 *
 * The public calls block, so they cannot be used on one thread. Each function here sends the
 * message that a public call would send, on behalf of the process `caller`, and returns at once.
 * No message moves until sim_deliver_all. A run can make one channel, one call and one put. */
#pragma once

#include <rchan/handle.h>

/* Starts processes 1, 2 and 3. A message takes 20 ms from `slow_from` to `slow_to`, and 1 ms on
 * every other link. The run is recorded if RCHAN_TRACE is set. */
void sim_start(int slow_from, int slow_to);

/* Runs the clock until every message has arrived, including those that the arrivals cause. */
void sim_deliver_all(void);

/* Delivers the remaining messages, and ends the processes. */
void sim_stop(void);

/* Stands for rchan_channel_new, with a capacity of 1. Release the handle with rchan_release. */
rchan_channel *sim_channel_new(int caller, int owner);

/* Stands for rchan_remote_do. `function` runs when the call arrives, and traces call it `name`. */
void sim_remote_do(int caller, int callee, const char *name,
                   void (*function)(const rchan_value *args), const rchan_channel *argument);

/* Stands for rchan_put. */
void sim_put(int caller, const rchan_channel *channel, const char *text);

/* Returns the error message with which the owner answered the put, or NULL if it has not failed. */
const char *sim_put_error(void);

/* Stands for rchan_gc_owned: returns how many objects a process stores. */
size_t sim_owned(int id);
