/* Resolves the I/O options. Each takes its value from its field in rchan_io_options if that is not
 * zero, or else from an environment variable, or else from its default. */
#pragma once

#include <rchan/io.h>

enum { SETTINGS = 7, MAX_DEFAULT_THREADS = 16 };

/* Checks `given`, which may be NULL, and fills in every field of `out`. */
rchan_status settings_resolve(rchan_io_options *out, const rchan_io_options *given,
                              int default_threads);

/* The default number of reading threads for a process that does not share its cores with
 * workers. */
int settings_default_threads(void);

/* Gives a map from each option's name to its value and where that came from, for the doctor. */
rchan_status settings_describe(rchan_value **out, const rchan_io_options *given);

/* These two convert resolved options to and from a value, to send them to workers. */
rchan_status settings_pack(rchan_value **out, const rchan_io_options *options);
rchan_status settings_unpack(rchan_io_options *out, const rchan_value *packed);
