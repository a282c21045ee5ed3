/* Shared arrays: one array in C order, in memory that several processes of one host share. Sending
 * a shared array passes a file descriptor, and any process that receives it can read and write it.
 * It lives until its last holder releases it or exits. Its participants are the processes that
 * divide its elements among themselves.
 *
 * rchan does not synchronize access to the elements. A process is sure to see another's write once
 * it has received a message, such as an item or a result, that the writer sent afterwards. */
#ifndef RCHAN_SHARED_ARRAY_H
#define RCHAN_SHARED_ARRAY_H

#include <rchan/array.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Which memory nodes a shared array's pages come from. See placement.h. */
typedef enum rchan_pages {
    RCHAN_PAGES_FIRST_TOUCH, /* each participant's share comes from that participant's node */
    RCHAN_PAGES_INTERLEAVED, /* the pages come from all the nodes in turn */
    RCHAN_PAGES_BOUND,       /* all the pages come from one node */
} rchan_pages;

/* Options for rchan_shared_array_new. */
typedef struct rchan_shared_array_options {
    const int *ids; /* the participants, in order; by default the workers on this host */
    size_t count;

    /* The name of a function to run on each participant, or NULL. Its arguments are the array and
     * then `init_arg`, if that is not NULL. */
    const char *init;
    const rchan_value *init_arg;

    /* If `file` is set, the array maps that file's bytes from `offset`, which must be a multiple of
     * the element's alignment. Unless `read_only` is set, the file is created or lengthened as
     * needed. The file must not shrink while the array exists. */
    const char *file;
    size_t offset;
    bool read_only;

    rchan_pages pages; /* cannot be combined with `file` */
    int node;          /* for RCHAN_PAGES_BOUND */
} rchan_shared_array_options;

/* Creates a shared array, which is filled with zeros unless it maps a file.
 *
 * It makes a call on each participant if there is an `init`, or if the array has 2 MiB or more and
 * no file, so that each participant allocates its own pages. It waits for those calls, and
 * therefore also for any calls that are queued ahead of them. It fails with:
 *
 *   RCHAN_NO_MEMORY, RCHAN_LIMIT  if the array is too large.
 *   RCHAN_INVALID                 if a participant is on another host.
 *   RCHAN_NOT_FOUND               if a participant, the function, the file or the node is unknown.
 *   RCHAN_FAILED                  if `init` fails.
 *   RCHAN_IO                      if the file cannot be used.
 *   RCHAN_UNSUPPORTED             if the system does not allow the `pages` policy. */
rchan_status rchan_shared_array_new(rchan_shared_array **out, const char *dtype, int ndim,
                                    const int64_t *shape,
                                    const rchan_shared_array_options *options);
rchan_status rchan_shared_array_new_sized(rchan_shared_array **out, const char *dtype, int ndim,
                                          const int64_t *shape,
                                          const rchan_shared_array_options *options,
                                          size_t options_size);
#define rchan_shared_array_new(...) \
    rchan_shared_array_new_sized(__VA_ARGS__, sizeof(rchan_shared_array_options))

/* Returns the address of the elements, which is valid while this process holds the handle. If they
 * cannot be mapped, as on another host, it returns NULL and sets rchan_error(). */
void *rchan_sdata(rchan_shared_array *array);

/* These return the array's dtype, number of axes, shape, number of elements and size in bytes. The
 * pointers are borrowed from the array. */
const char *rchan_shared_array_dtype(const rchan_shared_array *array);
int rchan_shared_array_ndim(const rchan_shared_array *array);
const int64_t *rchan_shared_array_shape(const rchan_shared_array *array);
int64_t rchan_shared_array_length(const rchan_shared_array *array); /* in elements */
size_t rchan_shared_array_nbytes(const rchan_shared_array *array);

/* Stores the ids of up to `capacity` participants, in order, and returns how many participants
 * there are. */
size_t rchan_shared_array_procs(const rchan_shared_array *array, int *ids, size_t capacity);

/* Returns the index of this process among the participants, counted from 0, or -1 if it is not one
 * of them. */
int rchan_indexpids(const rchan_shared_array *array);

/* Returns this process's share of the elements, as indices into the flattened array. The range is
 * empty if this process is not a participant. The shares are equal, except that the last
 * participant also gets the remainder. If there are fewer elements than participants, the first
 * participants get one element each. */
rchan_range rchan_localindices(const rchan_shared_array *array);

/* Finds out which memory nodes a range of elements is really on. For each of the first `nodes`
 * nodes of rchan_topology, it stores in `bytes` how many bytes of the range are there. A page that
 * no process has touched is on no node. Gives RCHAN_UNSUPPORTED if the system does not tell, and
 * RCHAN_INVALID if the range is not within the array. */
rchan_status rchan_shared_array_locate(rchan_shared_array *array, rchan_range elements,
                                       size_t *bytes, int nodes);

#ifdef __cplusplus
}
#endif
#endif
