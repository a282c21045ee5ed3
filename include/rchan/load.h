/* Loading. A source is cut into tiles of whole rows. Their ids go in a jobs channel, and the
 * workers lease them, read them into GPU or host memory, and reply on a results channel. */
#ifndef RCHAN_LOAD_H
#define RCHAN_LOAD_H

#include <rchan/array.h>
#include <rchan/io.h>
#include <rchan/source.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Rows that have been loaded. The last release frees them, wherever they are. */
typedef struct rchan_dataset rchan_dataset;

typedef enum rchan_device {
    RCHAN_DEVICE_AUTO, /* a GPU if there is one, or else the host */
    RCHAN_DEVICE_CPU,
    RCHAN_DEVICE_GPU,
} rchan_device;

typedef enum rchan_destination {
    RCHAN_INTO_TILES, /* each tile stays on the worker that read it */
    RCHAN_INTO_ARRAY, /* one array of the caller's, which the caller helps to read */
    RCHAN_INTO_NONE,  /* each tile is dropped after its function, so any size streams through */
} rchan_destination;

/* A tile as its function sees it, until that returns. */
typedef struct rchan_tile {
    size_t index;
    int64_t first_row; /* in the source */
    rchan_layout layout;
    rchan_device device; /* CPU or GPU */
    void *data;          /* on a GPU, a device pointer; that GPU is the thread's current one */
    const void *memory;  /* for rchan_tile_export */
} rchan_tile;

/* Runs on the worker once the tile is in place, and may change it. `args`, *result and failures are
 * as for rchan_function. It must wait for any kernel that it starts. If the worker dies, the
 * function runs again for the tiles that are read again. */
typedef rchan_status rchan_tile_function(const rchan_tile *tile, const rchan_value *args,
                                         rchan_value **result, void *context);

/* What came back on the results channel for one tile. */
typedef struct rchan_tile_report {
    size_t index;
    int64_t first_row;
    int64_t rows;
    size_t bytes;
    int worker;
    double seconds;           /* spent reading */
    const char *io;           /* the name of the I/O path that most of it took */
    const rchan_value *value; /* the tile function's result, or nil */
    rchan_io_counters counters;
} rchan_tile_report;

/* Runs in the loading thread as each tile arrives. Any status but RCHAN_OK ends the load
 * with it. */
typedef rchan_status rchan_load_progress(const rchan_tile_report *tile, size_t bytes_done,
                                         size_t bytes, void *context);

typedef struct rchan_load_options {
    rchan_device device;
    rchan_destination into;
    const rchan_range *rows; /* default all */

    int64_t tile_rows;    /* overrides the next three */
    int tiles_per_worker; /* default 8, or one tile per file for equal shards, as many as workers */
    size_t smallest_tile; /* bytes; default 1 MiB */
    size_t largest_tile;  /* bytes; by default only for RCHAN_INTO_NONE, and arrays across hosts */
    int threads;          /* in each worker; default io.read_threads, or its share of the cores */

    const char *function;    /* a registered tile function */
    const rchan_value *args; /* for that function */
    bool stats;
    bool checksum;
    const char *out; /* also write the rows to this .npy file, whole or not at all */

    rchan_load_progress *progress;
    void *progress_context;

    rchan_io_options io; /* the variables are those of the loading process */

    int gpu; /* the one that holds RCHAN_INTO_ARRAY's array; default 0 */

    /* On the host, that array is otherwise shared memory. Private memory is faster to fill, and a
     * forked child gets its own copy, but workers must send their rows to the caller. */
    bool private_memory;
} rchan_load_options;

typedef struct rchan_load_plan {
    rchan_device device; /* CPU or GPU */
    int workers;         /* how many suit it: one per GPU or core, or 0 if the caller reads */
    char fallback[256];  /* why RCHAN_DEVICE_AUTO chose the host, or "" */
} rchan_load_plan;

/* Computed in double precision. With no number but NaN, min, max and mean are NaN. */
typedef struct rchan_stats {
    uint64_t count; /* every element */
    uint64_t nan;   /* those left out of the rest */
    double sum, min, max, mean;
} rchan_stats;

typedef struct rchan_load_report {
    rchan_layout layout;
    rchan_device device; /* CPU or GPU */
    void *data;          /* RCHAN_INTO_ARRAY: the array, if there is only one; see rchan_tensor */
    size_t workers;      /* at the start */
    size_t tiles;
    size_t retried_tiles;    /* read again because a worker died */
    double seconds;          /* until every row was in place */
    uint32_t crc32;          /* if asked for: zlib's, read back from where the rows were loaded */
    rchan_stats stats;       /* if asked for */
    rchan_io_counters io;    /* the sum of the tiles' */
    const char *io_fallback; /* what did without cuFile, O_DIRECT or a worker, and why; or "" */
} rchan_load_report;

/* One array in the caller's memory. It is a handle that keeps that memory, so it can outlive its
 * dataset. Arrays that were loaded together share a few allocations, each of which is freed with
 * the last of its arrays. */
typedef struct rchan_tensor {
    const char *name;    /* "" unless the source has all the arrays */
    rchan_layout layout; /* with no axes for a scalar */
    rchan_device device; /* CPU or GPU */
    int gpu;
    void *data;        /* in C order, and aligned to 256 bytes */
    uint32_t crc32;    /* if the load was asked for it */
    rchan_stats stats; /* likewise, and of no elements unless they are real numbers */
} rchan_tensor;

/* Names a tile function, under the rules of rchan_register. */
rchan_status rchan_register_tile_function(const char *name, rchan_tile_function *function,
                                          void *context);

/* Checks all that can be checked before any worker is started, for that many workers or, with
 * 0, for as many as it suggests. Workers on other hosts must be there first, to be asked what they
 * have. RCHAN_UNSUPPORTED if a GPU is required and there is none, RCHAN_NO_MEMORY if the rows would
 * not fit, RCHAN_TYPE for stats of what is not real numbers, RCHAN_IO if `out` cannot be written,
 * RCHAN_NOT_FOUND if there is no GPU of that number. */
rchan_status rchan_load_check(rchan_load_plan *out, const rchan_source *source,
                              const rchan_load_options *options, int workers);
rchan_status rchan_load_check_sized(rchan_load_plan *out, const rchan_source *source,
                                    const rchan_load_options *options, int workers,
                                    size_t options_size);
#define rchan_load_check(...) rchan_load_check_sized(__VA_ARGS__, sizeof(rchan_load_options))

/* Loads on the workers, and any that join, and waits until it is done. The tiles of a worker that
 * dies are read again by the others, and one whose memory is full leaves the rest to them.
 *
 * In a load into an array with no tile function, the calling thread reads too. Such a load needs no
 * worker, and if it begins with none it uses none. A source of all the arrays is always loaded
 * so; it takes no `rows`, `tile_rows`, `function` or `out`.
 *
 * Statuses of rchan_load_check; RCHAN_IO if a shard changes or cannot be read; RCHAN_FAILED if the
 * tile function fails, or a tile ends three workers; RCHAN_DIED if no reader is left. */
rchan_status rchan_load(rchan_dataset **out, const rchan_source *source,
                        const rchan_load_options *options);
rchan_status rchan_load_sized(rchan_dataset **out, const rchan_source *source,
                              const rchan_load_options *options, size_t options_size);
#define rchan_load(...) rchan_load_sized(__VA_ARGS__, sizeof(rchan_load_options))

/* Gives the array of this name from a load of all the arrays or, for NULL, the one array of a load
 * into RCHAN_INTO_ARRAY. Nothing is copied. RCHAN_NOT_FOUND, RCHAN_INVALID. */
rchan_status rchan_dataset_tensor(const rchan_tensor **out, const rchan_dataset *dataset,
                                  const char *name);

/* Copies it into memory of its own: the host's for RCHAN_DEVICE_CPU, or where it is for
 * RCHAN_DEVICE_AUTO. */
rchan_status rchan_tensor_copy(const rchan_tensor **out, const rchan_tensor *tensor,
                               rchan_device device);

/* Both are borrowed from the dataset. A tile past the last is NULL. */
const rchan_load_report *rchan_dataset_report(const rchan_dataset *dataset);
const rchan_tile_report *rchan_dataset_tile(const rchan_dataset *dataset, size_t index);

/* Copies rows, counted from the first one loaded, into host memory, and waits for the workers that
 * have them. On failure the buffer may be partly written. RCHAN_INVALID after RCHAN_INTO_NONE. */
rchan_status rchan_dataset_read(const rchan_dataset *dataset, rchan_range rows, void *buffer);

/* Runs a tile function on each tile where it lives, waits, and gives the list of its results.
 * Workers run at once; an array's tiles run in turn in this thread. RCHAN_FAILED if it fails,
 * RCHAN_DIED if tiles have gone with their worker, RCHAN_INVALID after RCHAN_INTO_NONE. */
rchan_status rchan_dataset_map(rchan_value **out, const rchan_dataset *dataset,
                               const char *function, const rchan_value *args);

/* The same, but it combines the results from left to right. `reducer` is a registered function of
 * two arguments, and runs in this process. RCHAN_INVALID if there are no tiles. */
rchan_status rchan_dataset_reduce(rchan_value **out, const rchan_dataset *dataset,
                                  const char *function, const rchan_value *args,
                                  const char *reducer);

/* DLPack, with no copy. The tensor holds the memory until its deleter is called, which any thread
 * may do. A tile can be exported by its function, unless that runs during a load into an array or
 * into none; a dataset, if it was loaded into an array. RCHAN_TYPE if DLPack lacks the dtype. */
struct DLManagedTensor;
rchan_status rchan_tile_export(struct DLManagedTensor **out, const rchan_tile *tile);
rchan_status rchan_dataset_export(struct DLManagedTensor **out, const rchan_dataset *dataset);
rchan_status rchan_tensor_export(struct DLManagedTensor **out, const rchan_tensor *tensor);

#ifdef __cplusplus
}
#endif
#endif
