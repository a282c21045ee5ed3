/* The operations that the loader needs from a GPU. A plugin exports this table under the name
 * `rchan_gpu_driver`, so the library itself links no GPU runtime. cuda/plugin.cu is the real
 * plugin, and the tests have a fake one. This header is compiled both as C and as CUDA.
 *
 * An operation that can fail returns NULL on success, and otherwise a static message. When the GPU
 * is full, that message must be "out of memory". Any thread may call any operation. The operations
 * listed after `use` act on the thread's current GPU, which `use` sets. */
#pragma once

#include "loaders/devices/sums.h"

enum { GPU_DRIVER_VERSION = 4 };

/* Identifies a GPU allocation to other processes on the same host. */
struct gpu_ipc_handle {
    char bytes[64];
};

struct gpu_driver {
    int version;
    const char *(*count)(int *out);
    const char *(*capacity)(size_t *out, int device);
    const char *(*pci_address)(char *out, int capacity, int device);
    const char *(*name)(char *out, int capacity, int device);
    int (*cuda_version)(void);         /* the newest CUDA that the driver supports; 13000 is 13.0 */
    int (*locate)(const void *memory); /* the GPU that holds this address, or -1 */

    /* `save` returns the thread's current GPU context, which may be none, and `restore` makes it
     * current again. Neither creates a context. */
    void *(*save)(void);
    void (*restore)(void *saved);
    const char *(*use)(int device);

    const char *(*available)(size_t *out); /* the bytes that no process has allocated */
    const char *(*allocate)(void **out, size_t size);
    void (*release)(void *memory);

    /* `share` exports an allocation, and another process maps it with `attach`. The allocating
     * process must not attach, and must not release the memory until all others have detached. */
    const char *(*share)(struct gpu_ipc_handle *out, void *memory);
    const char *(*attach)(void **out, const struct gpu_ipc_handle *handle);
    void (*detach)(void *memory);

    /* Pins whole pages of host memory, so that the GPU can copy from them by itself. */
    const char *(*pin)(void *memory, size_t size);
    int (*is_pinned)(const void *memory);
    void (*unpin)(void *memory);

    /* `upload` starts a copy from pinned memory and returns at once. Until `stream_wait` returns,
     * `from` must not be changed and `to` is not yet filled. */
    const char *(*stream_open)(void **out);
    const char *(*upload)(void *stream, void *to, const void *from, size_t size);
    const char *(*stream_wait)(void *stream);
    void (*stream_close)(void *stream);

    /* `event_record` makes the event stand for the work that has been queued so far, either on the
     * legacy default stream or on all of this GPU's streams. It may wait for that work. An event
     * whose work has failed is not complete, and `event_wait` gives the reason. */
    const char *(*event_open)(void **out);
    const char *(*event_record)(void *event, int on_all_streams);
    int (*event_is_complete)(void *event);
    const char *(*event_wait)(void *event);
    void (*event_close)(void *event);

    /* These three return when the work is done. `copy` copies within the GPU, and `download` copies
     * to the host. `add` does what sums_add does, for elements of up to 8 bytes. */
    const char *(*copy)(void *to, const void *from, size_t size);
    const char *(*download)(void *to, const void *from, size_t size);
    const char *(*add)(struct sums *sums, const void *data, size_t count, char kind, size_t size);
};
