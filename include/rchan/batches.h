/* Batches: one epoch over a table's rows, in order or shuffled, and divided among ranks. The ids of
 * tiles go into a jobs channel, threads read those tiles ahead, and finished batches wait in a
 * bounded results channel.
 *
 * Which rows each batch has depends only on the files, the table's arrays and the options from
 * `size` to `window`. It is the same on every machine, and in every later version of rchan. */
#ifndef RCHAN_BATCHES_H
#define RCHAN_BATCHES_H

#include <rchan/load.h>
#include <rchan/table.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One rank's epoch that is under way. It is a handle, and the last release stops its threads and
 * frees what they have read ahead. */
typedef struct rchan_batches rchan_batches;

/* Options for rchan_batches_new. Only `size` is required. */
typedef struct rchan_batches_options {
    int64_t size; /* the rows in a full batch */
    bool shuffle;
    bool drop_last; /* leave out the last rows, so that every batch is full */
    uint64_t seed, epoch;
    int rank, world; /* this is rank `rank` of `world`, which is 1 by default */

    /* The rows that are in memory together, and that a shuffle mixes. The default is an eighth of
     * the table, but from 32 MiB to 1 GiB. It is raised to the largest row group or chunk. */
    int64_t window;

    int64_t start; /* the number of the first batch to give */
    rchan_device device;
    int gpu;     /* the GPU that holds the batches; default 0 */
    int threads; /* how many threads read; by default one for each core, up to 16 */
} rchan_batches_options;

/* What rchan_batches_check gives. */
typedef struct rchan_batches_plan {
    int64_t batches;      /* in each rank's whole epoch, including those before `start` */
    int64_t window;       /* in rows */
    int64_t window_tiles; /* about how many runs of neighbouring rows a window mixes */
    int workers;          /* how many would help to decode, or 0 if threads are enough */
} rchan_batches_plan;

/* Checks the options and says what an epoch would be like. It reads no file, and does not need
 * rchan_init.
 *
 * Each rank gets ceil(rows / (world * size)) batches, of which the last two may be short and none
 * is empty. It gives RCHAN_INVALID if there are too few rows for that, or if an option is out of
 * range. With `drop_last`, each rank gets floor(rows / (world * size)) full batches. */
rchan_status rchan_batches_check_sized(rchan_batches_plan *out, const rchan_table *table,
                                       const rchan_batches_options *options, size_t options_size);
#define rchan_batches_check(...) \
    rchan_batches_check_sized(__VA_ARGS__, sizeof(rchan_batches_options))

/* Starts reading an epoch, and returns at once. If only processes can decode the table in parallel,
 * as for compressed HDF5, the workers on this host help. If one dies, this process does its work.
 *
 * It fails as rchan_batches_check does, with RCHAN_UNSUPPORTED or RCHAN_NOT_FOUND if the GPU is
 * missing, and with RCHAN_NO_MEMORY if the window does not fit. */
rchan_status rchan_batches_new_sized(rchan_batches **out, const rchan_table *table,
                                     const rchan_batches_options *options, size_t options_size);
#define rchan_batches_new(...) rchan_batches_new_sized(__VA_ARGS__, sizeof(rchan_batches_options))

/* Waits for the next batch, and stores one tensor for each of the table's arrays in `out`. The
 * caller releases them, and their memory is not used again until then. They may outlive the epoch.
 * One thread at a time may call it.
 *
 * Gives RCHAN_CLOSED after the last batch. If rows cannot be read, it gives the batches of the
 * earlier windows, and then fails as rchan_table_read does. After RCHAN_CANCELLED no batch is lost,
 * and it may be called again. */
rchan_status rchan_batches_next(rchan_batches *batches, const rchan_tensor **out);

#ifdef __cplusplus
}
#endif
#endif
