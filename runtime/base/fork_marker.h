/* Detects a fork that runs no fork handlers, as _Fork and the raw system call do. The marker is a
 * byte in a page that the kernel fills with zeros in every child. */
#pragma once

#include <stdbool.h>

/* Call it before any of rchan's threads starts. Without MADV_WIPEONFORK, which came with
 * Linux 4.14, the marker is never wiped. */
void fork_marker_set(void);

/* Returns whether this process was forked since fork_marker_set. It makes no system call. */
bool fork_marker_is_wiped(void);
