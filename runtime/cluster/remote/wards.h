/* A keeper's workers. Only its main thread calls these. */
#pragma once

#include "runtime/cluster/remote/orders.h"

/* `signal` is an eventfd, which is written when one ends. */
void wards_open(int signal);

/* Starts those that are new, kills those that are doomed, and forgets those whose end the master
 * has heard of. */
void wards_obey(const struct orders *orders);

/* Fills in the report's list, and gives how many have not ended. */
int wards_describe(struct report *report);

void wards_kill(void);

/* Waits for them and their last output. True if each that was ever started exited with 0. */
bool wards_finish(void);
