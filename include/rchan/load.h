/* Loading a source into GPU or host memory. A load cuts the source into tiles of whole rows, and
 * puts the tiles' ids in a jobs channel. Each worker leases an id, reads that tile, and replies on
 * a results channel. */
#ifndef RCHAN_LOAD_H
#define RCHAN_LOAD_H

#include <rchan/array.h>
#include <rchan/io.h>
#include <rchan/source.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A handle to the rows of a finished load. The last release frees them, on whichever processes they
 * are. */
typedef struct rchan_dataset rchan_dataset;

/* Which memory the rows are loaded into. */
typedef enum rchan_device {
    RCHAN_DEVICE_AUTO, /* a GPU if there is one, or else the host */
    RCHAN_DEVICE_CPU,
    RCHAN_DEVICE_GPU,
} rchan_device;

/* Where the rows are kept after they have been read. */
typedef enum rchan_destination {
    RCHAN_INTO_TILES, /* each tile stays on the worker that read it */
    RCHAN_INTO_ARRAY, /* one array in the caller's memory, which the caller helps to read */
    RCHAN_INTO_NONE,  /* each tile is dropped after its function, so the source need not fit */
} rchan_destination;

/* A tile, as a tile function sees it. It is borrowed until the function returns. */
typedef struct rchan_tile {
    size_t index;
    int64_t first_row; /* in the source */
    rchan_layout layout;
    rchan_device device; /* CPU or GPU */
    void *data;          /* on a GPU, a device pointer; that GPU is the thread's current one */
    const void *memory;  /* for rchan_tile_tensor and rchan_tile_export */
} rchan_tile;

/* A function that runs on the worker once a tile is in memory, and may change the tile. `args`,
 * *result and failures work as for rchan_function. It must wait for any GPU kernel that it starts.
 * If the worker dies, its tiles are read again, and the function runs on them again. */
typedef rchan_status rchan_tile_function(const rchan_tile *tile, const rchan_value *args,
                                         rchan_value **result, void *context);

/* What a worker reported about one tile. */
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

/* A callback that runs in the thread that called rchan_load, as each tile is reported. `tile` is
 * borrowed. If it returns a failure, the load ends with that status. */
typedef rchan_status rchan_load_progress(const rchan_tile_report *tile, size_t bytes_done,
                                         size_t bytes, void *context);

/* Options for rchan_load. */
typedef struct rchan_load_options {
    rchan_device device;
    rchan_destination into;
    const rchan_range *rows; /* the rows to load; by default all */

    int64_t tile_rows; /* the rows in each tile; overrides the next three fields */

    /* The default is 8. It is 1 if there is exactly one shard for each worker, the shards are
     * equal, all rows are loaded and the caller does not read. */
    int tiles_per_worker;
    size_t smallest_tile; /* in bytes; default 1 MiB */

    /* In bytes. By default there is a limit only for RCHAN_INTO_NONE, and for an array whose rows
     * the workers must send to the caller. */
    size_t largest_tile;
    int threads; /* in each worker; default io.read_threads, or the worker's share of the cores */

    const char *function;    /* the name of a registered tile function to run on each tile */
    const rchan_value *args; /* the arguments for that function */
    bool stats;              /* compute rchan_stats of the elements */
    bool checksum;           /* compute the CRC-32 of the rows */
    const char *out;         /* also write the rows to this .npy file, completely or not at all */

    rchan_load_progress *progress;
    void *progress_context;

    rchan_io_options io; /* zero fields come from the caller's environment, not the workers' */

    int gpu; /* the GPU that holds the array of RCHAN_INTO_ARRAY; default 0 */

    /* Put the array of RCHAN_INTO_ARRAY in private host memory instead of shared memory. Private
     * memory is faster to fill, and a forked child gets its own copy of it. But workers cannot
     * write to it, so they must send their rows to the caller. */
    bool private_memory;
} rchan_load_options;

/* What rchan_load_check recommends. */
typedef struct rchan_load_plan {
    rchan_device device; /* CPU or GPU */
    int workers;         /* how many to start: one per GPU or core, or 0 if the caller reads */
    char fallback[256];  /* why RCHAN_DEVICE_AUTO chose the host, or "" */
} rchan_load_plan;

/* Statistics of the elements, computed in double precision. If there is no element other than NaN,
 * then min, max and mean are NaN. */
typedef struct rchan_stats {
    uint64_t count; /* all the elements, including NaNs */
    uint64_t nan;   /* the NaNs, which the next four fields leave out */
    double sum, min, max, mean;
} rchan_stats;

/* The summary of a finished load. */
typedef struct rchan_load_report {
    rchan_layout layout;
    rchan_device device; /* CPU or GPU */
    void *data;          /* RCHAN_INTO_ARRAY: the array, if there is only one; see rchan_tensor */
    size_t workers;      /* how many there were at the start */
    size_t tiles;
    size_t retried_tiles;    /* read again because a worker died */
    double seconds;          /* until every row was in place */
    uint32_t crc32;          /* with `checksum`: zlib's CRC-32 of the rows, as they are in memory */
    rchan_stats stats;       /* with `stats` */
    rchan_io_counters io;    /* the sum of the tiles' counters */
    const char *io_fallback; /* why cuFile, O_DIRECT or a worker could not be used, or "" */
} rchan_load_report;

/* One loaded array in the caller's memory. A tensor is a handle that keeps that memory alive, so it
 * can outlive its dataset. Arrays that were loaded together share a few large allocations, and each
 * allocation is freed when the last of its arrays is released. */
typedef struct rchan_tensor {
    const char *name;    /* "" unless the source came from rchan_source_open_all */
    rchan_layout layout; /* with no axes for a scalar */
    rchan_device device; /* CPU or GPU */
    int gpu;
    void *data;        /* in C order, and aligned to 256 bytes unless it is a tile on the host */
    uint32_t crc32;    /* with the load's `checksum` */
    rchan_stats stats; /* with the load's `stats`; its count is 0 unless the elements are real */
} rchan_tensor;

/* Registers a tile function under a name. As with rchan_register, call it before rchan_init, and
 * once for each name. */
rchan_status rchan_register_tile_function(const char *name, rchan_tile_function *function,
                                          void *context);

/* Checks a load before any worker is started, and recommends a device and a number of workers. It
 * checks for `workers` workers or, if that is 0, for the number that it recommends. Workers on
 * other hosts must have been started already, because the check asks them what devices and memory
 * they have. It fails with:
 *
 *   RCHAN_UNSUPPORTED  if a GPU is required and there is none.
 *   RCHAN_NOT_FOUND    if there is no GPU with the number `gpu`.
 *   RCHAN_NO_MEMORY    if the rows would not fit.
 *   RCHAN_TYPE         if `stats` is set and the elements are not real numbers.
 *   RCHAN_IO           if the file `out` cannot be written. */
rchan_status rchan_load_check(rchan_load_plan *out, const rchan_source *source,
                              const rchan_load_options *options, int workers);
rchan_status rchan_load_check_sized(rchan_load_plan *out, const rchan_source *source,
                                    const rchan_load_options *options, int workers,
                                    size_t options_size);
#define rchan_load_check(...) rchan_load_check_sized(__VA_ARGS__, sizeof(rchan_load_options))

/* Loads a source on the workers, including any that join meanwhile, and waits until the load is
 * done. If a worker dies, the others read its tiles again. If a worker's memory is full, it leaves
 * the remaining tiles to the others.
 *
 * In a load into an array with no tile function, the calling thread reads tiles too. Such a load
 * needs no workers, and if there are none when it begins, it uses none. A source from
 * rchan_source_open_all is always loaded in this way, and does not accept `rows`, `tile_rows`,
 * `function` or `out`.
 *
 * It fails as rchan_load_check does, and also with:
 *
 *   RCHAN_IO      if a shard changes or cannot be read.
 *   RCHAN_FAILED  if the tile function fails, or three workers die on the same tile.
 *   RCHAN_DIED    if no process is left to read. */
rchan_status rchan_load(rchan_dataset **out, const rchan_source *source,
                        const rchan_load_options *options);
rchan_status rchan_load_sized(rchan_dataset **out, const rchan_source *source,
                              const rchan_load_options *options, size_t options_size);
#define rchan_load(...) rchan_load_sized(__VA_ARGS__, sizeof(rchan_load_options))

/* Gives one array of a load into RCHAN_INTO_ARRAY, as a tensor that the caller releases. Nothing is
 * copied. `name` chooses the array if the source came from rchan_source_open_all, and must
 * otherwise be NULL. Gives RCHAN_NOT_FOUND if there is no such array, and RCHAN_INVALID for any
 * other kind of load. */
rchan_status rchan_dataset_tensor(const rchan_tensor **out, const rchan_dataset *dataset,
                                  const char *name);

/* Gives a tile as a tensor, which the tile function may keep after it returns. Nothing is copied.
 * A load into RCHAN_INTO_NONE reads the next tile into new memory if the tensor is still held, and
 * always on a GPU, where a kernel may still use it. Gives RCHAN_INVALID if the function is running
 * as part of a load into RCHAN_INTO_ARRAY. */
rchan_status rchan_tile_tensor(const rchan_tensor **out, const rchan_tile *tile);

/* Copies a tensor into an allocation of its own, and waits for the copy. `device` is
 * RCHAN_DEVICE_CPU for host memory, or RCHAN_DEVICE_AUTO for the device that the tensor is on.
 * RCHAN_DEVICE_GPU gives RCHAN_INVALID. */
rchan_status rchan_tensor_copy(const rchan_tensor **out, const rchan_tensor *tensor,
                               rchan_device device);

/* Notes that a CUDA stream uses the tensor. A batch's GPU memory is reused once the batch and its
 * DLPack exports have been released. After this call, it is not reused until the work that was
 * queued on `stream` before that release has also finished. `stream` is a cudaStream_t, and may be
 * destroyed at any time. For any stream but cudaStreamLegacy, the reuse waits for all of the GPU's
 * streams, and with a driver older than CUDA 12.5 the release itself waits for them. The call does
 * not wait, and does nothing for a tensor that is on the host or is not a batch. */
rchan_status rchan_tensor_record_stream(const rchan_tensor *tensor, const void *stream);

/* These return the report of the whole load and the report of one tile. Both are borrowed from the
 * dataset. rchan_dataset_tile returns NULL if `index` is past the last tile. */
const rchan_load_report *rchan_dataset_report(const rchan_dataset *dataset);
const rchan_tile_report *rchan_dataset_tile(const rchan_dataset *dataset, size_t index);

/* Copies a range of rows into `buffer`, which is host memory, and waits for the workers that have
 * them. Row 0 is the first row that was loaded. Gives RCHAN_INVALID if the range is not within the
 * dataset, or if the load was into RCHAN_INTO_NONE. After a failure, the buffer may be partly
 * written. */
rchan_status rchan_dataset_read(const rchan_dataset *dataset, rchan_range rows, void *buffer);

/* Runs a tile function on every tile, waits, and gives the list of the results in tile order. Tiles
 * that are on workers run there, and the workers run in parallel. The tiles of a load into an array
 * run one after another in the calling thread.
 *
 * Gives RCHAN_FAILED if the function fails, RCHAN_DIED if tiles were lost with their worker, and
 * RCHAN_INVALID if the load was into RCHAN_INTO_NONE. */
rchan_status rchan_dataset_map(rchan_value **out, const rchan_dataset *dataset,
                               const char *function, const rchan_value *args);

/* Works as rchan_dataset_map does, and then combines the results from left to right. `reducer` is a
 * registered function of two arguments, and runs in this process. Gives RCHAN_INVALID if there are
 * no tiles. */
rchan_status rchan_dataset_reduce(rchan_value **out, const rchan_dataset *dataset,
                                  const char *function, const rchan_value *args,
                                  const char *reducer);

/* Gives the number of GPUs that this process can use, which is at least 1. The first call starts
 * CUDA. Gives RCHAN_UNSUPPORTED, with the reason, if no GPU can be used. */
rchan_status rchan_gpus_available(int *out);

/* These export memory as a DLPack tensor, without a copy. The DLPack tensor keeps the memory alive
 * until its deleter is called, which any thread may do. They give RCHAN_TYPE if DLPack has no such
 * dtype.
 *
 * rchan_tile_export is for a tile function, and follows the rules of rchan_tile_tensor.
 * rchan_dataset_export gives RCHAN_INVALID unless the load was of one array, into
 * RCHAN_INTO_ARRAY. */
struct DLManagedTensor;
rchan_status rchan_tile_export(struct DLManagedTensor **out, const rchan_tile *tile);
rchan_status rchan_dataset_export(struct DLManagedTensor **out, const rchan_dataset *dataset);
rchan_status rchan_tensor_export(struct DLManagedTensor **out, const rchan_tensor *tensor);

#ifdef __cplusplus
}
#endif
#endif
