/* The master's care of its workers: starting them, noticing their end, and replacing them. */
#pragma once

/* Removes every worker and waits until all are gone. None can be added afterwards. */
void workers_end_all(void);
