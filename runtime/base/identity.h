/* What tells this host and this program from others. Any thread may call these. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* RCHAN_HOSTNAME, or else the system's. */
void host_name(char *out, size_t capacity);

/* The same for processes that can pass descriptors and see each other in /proc. */
uint64_t machine_key(void);

/* From the linker's build ids of the executable and of this library. */
uint32_t build_key(void);
