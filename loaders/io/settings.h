/* The I/O options, each settled from its field, its variables or its default. */
#pragma once

#include <rchan/io.h>

enum { SETTINGS = 7, MAX_DEFAULT_THREADS = 16 };

/* No field of `out` is left at zero. `given` may be NULL. */
rchan_status settings_resolve(rchan_io_options *out, const rchan_io_options *given,
                              int default_threads);

/* For a process that has the machine to itself. */
int settings_default_threads(void);

/* A map of each setting's value, and where that came from. */
rchan_status settings_describe(rchan_value **out, const rchan_io_options *given);

rchan_status settings_pack(rchan_value **out, const rchan_io_options *options);
rchan_status settings_unpack(rchan_io_options *out, const rchan_value *packed);
