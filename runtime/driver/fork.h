/* The child of a fork has copies of its parent's links and handles, but none of its threads. It is
 * not a member of the cluster, so it must never use those links. Any thread may call these. */
#pragma once

#include <rchan/status.h>

#include <stdbool.h>

/* Installs the fork handlers. driver_start calls it, once the core has been made. */
void fork_install_handlers(void);

/* Returns whether this process was forked from one that had started rchan. It makes no system
 * call. */
bool fork_is_child(void);

/* Fails with RCHAN_INVALID in such a child. */
rchan_status fork_check(void);
