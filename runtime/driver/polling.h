/* Reading the link. Sleeping and being woken cost far more than a message does, so a thread that is
 * about to wait first reads the link itself, for a short while. The service thread reads it
 * otherwise. Any thread may call these, with no lock held unless it says so. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Gives the core a batch of what has arrived. False if there was nothing. */
bool polling_read(void);

/* Says that this thread is about to poll, so that the answer to what it sends wakes nobody. It may
 * hold the core's lock. polling_run must follow. */
void polling_announce(void);

/* Reads the link until *done is set, or for a short while. */
void polling_run(const atomic_bool *done);

/* For the service thread, which stops when another thread polls, or when there is a backlog. True
 * if anything arrived. */
bool polling_run_for_service(void);

/* With the link's lock held: tells the link if it is being polled. */
void polling_tell_links(void);

/* Whether this thread is in any of these. */
bool polling_is_entered(void);
