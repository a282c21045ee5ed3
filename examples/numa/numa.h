/* A lesson on where memory is, and what that costs. Each function prints one part of it. */
#pragma once

#include <stddef.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

/* These measure the machine that they run on. */
void show_topology(void);
void show_reads(size_t largest_bytes);
void show_first_touch(size_t bytes);

/* These compute a model of four nodes in a ring, so they print the same on every machine. */
void show_mix(void);
void show_placements(void);
