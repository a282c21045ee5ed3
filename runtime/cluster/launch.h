/* The master's workers as a whole: rchan_addprocs, and their beginning and end. */
#pragma once

#include <rchan/status.h>

/* Before the master starts: reads and checks the variables. */
rchan_status launch_prepare(void);

/* Once it has: does what they ask for. */
rchan_status launch_first(void);

/* Removes every worker and waits until all are gone. None can be added afterwards. */
void launch_end_all(void);
