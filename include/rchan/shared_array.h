/* Shared arrays: one C-ordered array in the memory of several processes on one host. Sending one
 * passes a descriptor, and any process that gets it can read and write it. It lives until the last
 * holder releases it or ends. Its members are the processes that divide its elements among them.
 *
 * rchan does not order accesses: a write is seen by whoever then hears from the writer. */
#ifndef RCHAN_SHARED_ARRAY_H
#define RCHAN_SHARED_ARRAY_H

#include <rchan/array.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Which memory nodes its pages come from. See placement.h. */
typedef enum rchan_pages {
    RCHAN_PAGES_FIRST_TOUCH, /* each member's local indices from that member's node */
    RCHAN_PAGES_INTERLEAVED,
    RCHAN_PAGES_BOUND,
} rchan_pages;

typedef struct rchan_shared_array_options {
    const int *ids; /* the members, in order; default the workers on this host */
    size_t count;

    /* A function that runs on each member. Its argument is the array, followed by `init_arg` if
     * there is one. */
    const char *init;
    const rchan_value *init_arg;

    /* The array is this file's bytes from `offset`, a multiple of the element's alignment. The file
     * is made or lengthened if it must be, unless it is read-only. It must not shrink meanwhile. */
    const char *file;
    size_t offset;
    bool read_only;

    rchan_pages pages; /* not with a file */
    int node;          /* for RCHAN_PAGES_BOUND */
} rchan_shared_array_options;

/* A zeroed array, unless it is a file's. With `init`, or to take the pages of 2 MiB or more, it
 * makes a call on each member and waits, so also for any call that is ahead of that one.
 * RCHAN_NO_MEMORY or RCHAN_LIMIT if it is too large; RCHAN_INVALID for a member on another host;
 * RCHAN_NOT_FOUND for an unknown member, function, file or node; RCHAN_FAILED if `init` fails;
 * RCHAN_IO for the file; RCHAN_UNSUPPORTED if the policy cannot be set. */
rchan_status rchan_shared_array_new(rchan_shared_array **out, const char *dtype, int ndim,
                                    const int64_t *shape,
                                    const rchan_shared_array_options *options);
rchan_status rchan_shared_array_new_sized(rchan_shared_array **out, const char *dtype, int ndim,
                                          const int64_t *shape,
                                          const rchan_shared_array_options *options,
                                          size_t options_size);
#define rchan_shared_array_new(...) \
    rchan_shared_array_new_sized(__VA_ARGS__, sizeof(rchan_shared_array_options))

/* The elements, for as long as this handle is held. NULL, and an error, if they cannot
 * be mapped. */
void *rchan_sdata(rchan_shared_array *array);

/* What these return is borrowed from the array. */
const char *rchan_shared_array_dtype(const rchan_shared_array *array);
int rchan_shared_array_ndim(const rchan_shared_array *array);
const int64_t *rchan_shared_array_shape(const rchan_shared_array *array);
int64_t rchan_shared_array_length(const rchan_shared_array *array); /* in elements */
size_t rchan_shared_array_nbytes(const rchan_shared_array *array);

/* Stores up to `capacity` members, in order, and returns how many there are. */
size_t rchan_shared_array_procs(const rchan_shared_array *array, int *ids, size_t capacity);

/* This process's place among the members, from 0; or -1. */
int rchan_indexpids(const rchan_shared_array *array);

/* This process's share of the elements, counted flat; empty for one that is no member. Each gets
 * the same number, and the last the rest. With fewer elements than members, the first get
 * one each. */
rchan_range rchan_localindices(const rchan_shared_array *array);

/* Where the pages of some elements really are: stores the bytes on each of the first `nodes` nodes
 * of rchan_topology. Pages that nobody has touched are on none. RCHAN_UNSUPPORTED. */
rchan_status rchan_shared_array_locate(rchan_shared_array *array, rchan_range elements,
                                       size_t *bytes, int nodes);

#ifdef __cplusplus
}
#endif
#endif
