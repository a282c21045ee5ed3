/* What the commands print on stdout: summary.c for people, and json.c for programs. */
#pragma once

#include <rchan/rchan.h>

struct finished_load {
    const rchan_dataset *dataset;
    const rchan_load_options *options;
    const rchan_source *source;
    double seconds; /* from discovery on */
};

static inline const char *device_name(rchan_device device) {
    return device == RCHAN_DEVICE_GPU ? "gpu" : "cpu";
}

/* The bytes of all the arrays of a source, without the padding between them. */
static inline size_t bytes_of_arrays(const rchan_source *source) {
    size_t bytes = 0;
    for (size_t i = 0; i < rchan_source_arrays(source); i++)
        bytes += rchan_source_array_layout(source, i)->bytes;
    return bytes;
}

/* "128 MB". */
struct size_text {
    char text[24];
};
struct size_text size_text(size_t bytes);

/* A source is shown as one array, as all its arrays, or as both; one of the two may be NULL. */
void print_source(const rchan_source *one, const rchan_source *all);
rchan_status print_load(const struct finished_load *load);

rchan_status describe_source(rchan_value **out, const rchan_source *one, const rchan_source *all);
rchan_status describe_load(rchan_value **out, const struct finished_load *load);

/* Sends whatever else is printed to stderr: cuFile, for one, prints its errors on stdout. */
void reserve_stdout_for_json(void);

rchan_status print_json(const rchan_value *value);
rchan_status print_source_json(const rchan_source *one, const rchan_source *all);
rchan_status print_load_json(const struct finished_load *load);
