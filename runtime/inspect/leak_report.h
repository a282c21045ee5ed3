/* RCHAN_DEBUG=objects: the master lists the objects that are still alive when it shuts down. */
#pragma once

#include <rchan/status.h>

rchan_status leftovers_read_variable(void);

/* On stderr, if that was asked for. It waits a few seconds at most. */
void leak_report_print(void);
