/* What tells this host and this build of the program from others. Any thread may call these. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Gives the value of RCHAN_HOSTNAME if that is set, and otherwise the system's host name. */
void host_name(char *out, size_t capacity);

/* Returns a number that is equal for processes which can pass each other descriptors and see each
 * other in /proc: those with the same kernel, namespaces, user and host name. */
uint64_t machine_key(void);

/* Returns a checksum of the linker's build ids for the executable and for this library. */
uint32_t build_key(void);
