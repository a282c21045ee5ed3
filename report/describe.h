/* Describes a source or a finished load as a map value. `rchan inspect --json` and
 * `rchan load --json` print the map, and Python's load returns it as its report. */
#pragma once

#include <rchan/rchan.h>

struct finished_load {
    const rchan_dataset *dataset;
    const rchan_load_options *options;
    const rchan_source *source;
    double seconds; /* the time to report, which may include finding and opening the shards */
};

static inline const char *device_name(rchan_device device) {
    return device == RCHAN_DEVICE_GPU ? "gpu" : "cpu";
}

/* Adds up the bytes of a source's named arrays, without the padding between them. */
size_t bytes_of_arrays(const rchan_source *source);

/* The same files can be opened in two ways: `one` has them as the shards of one array, and `all` as
 * a set of named arrays. Either may be NULL, but not both. */
rchan_status describe_source(rchan_value **out, const rchan_source *one, const rchan_source *all);

rchan_status describe_load(rchan_value **out, const struct finished_load *load);
