/* What the loader asks of a GPU. A plugin exports one of these tables as `rchan_gpu_driver`, so
 * that the library links no GPU runtime. This header is also read as CUDA.
 *
 * An operation that can fail returns NULL, or static text that says why; for a full GPU it is
 * "out of memory". Any thread may call any of them, and those after `use` act on the GPU that the
 * thread has chosen with `use`. */
#pragma once

#include "loaders/devices/sums.h"

enum { GPU_DRIVER_VERSION = 3 };

/* Names an allocation to other processes on the host. */
struct gpu_ipc_handle {
    char bytes[64];
};

struct gpu_driver {
    int version;
    const char *(*count)(int *out);
    const char *(*capacity)(size_t *out, int device);
    const char *(*pci_address)(char *out, int capacity, int device);
    const char *(*name)(char *out, int capacity, int device);
    int (*cuda_version)(void);         /* the newest that the driver runs: 13000 is 13.0 */
    int (*locate)(const void *memory); /* the GPU that it is on, or -1 */

    /* What the thread has chosen, which may be nothing. Neither starts anything on a GPU. */
    void *(*save)(void);
    void (*restore)(void *saved);
    const char *(*use)(int device);

    const char *(*available)(size_t *out); /* the bytes that no process has allocated */
    const char *(*allocate)(void **out, size_t size);
    void (*release)(void *memory);

    /* The process that allocated may not attach, and may release only once all have detached. */
    const char *(*share)(struct gpu_ipc_handle *out, void *memory);
    const char *(*attach)(void **out, const struct gpu_ipc_handle *ticket);
    void (*detach)(void *memory);

    /* Pins whole pages of host memory, so that the GPU can copy from them by itself. */
    const char *(*pin)(void *memory, size_t size);
    int (*is_pinned)(const void *memory);
    void (*unpin)(void *memory);

    /* `upload` only starts a copy from pinned memory: `from` is in use, and `to` is not filled,
     * until `stream_wait` returns. */
    const char *(*stream_open)(void **out);
    const char *(*upload)(void *stream, void *to, const void *from, size_t size);
    const char *(*stream_wait)(void *stream);
    void (*stream_close)(void *stream);

    /* These three wait. `copy` is within the GPU, and `add` is as sums_add, for elements of up to
     * 8 bytes. */
    const char *(*copy)(void *to, const void *from, size_t size);
    const char *(*download)(void *to, const void *from, size_t size);
    const char *(*add)(struct sums *sums, const void *data, size_t count, char kind, size_t size);
};
