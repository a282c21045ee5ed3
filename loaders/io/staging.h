/* The pinned memory through which bytes reach a GPU.
 *
 * A process has one pinned block for each GPU. Pinning is slow, so the block is kept between loads,
 * and is replaced only when one asks for more or larger slots. A thread takes a slot, fills it and
 * sends it, which starts its copy and returns it to the back of the queue. Whoever takes it next
 * first waits for that copy. So a copy outlives the task and the thread that began it.
 *
 * Any thread may call these once it has entered the GPU. A thread holds one slot at most. */
#pragma once

#include "loaders/devices/device.h"

#include <rchan/io.h>

/* A pinned block and its queue of slots. It is a handle. */
struct staging;

/* Copies that are waited for together, such as those of one tile. It starts zeroed, and must be
 * waited for before it goes. The staging's lock guards it. */
struct copies {
    int pending;
    const char *problem; /* of the first that failed */
};

struct slot {
    char *buffer; /* aligned to a page */
    void *stream;
    struct copies *copies; /* those that its copy belongs to, or NULL if none is under way */
    int64_t copy_began;    /* for a trace */
    struct slot *prev, *next;
};

/* The most that one copy moves with these settings. */
size_t staging_slot_bytes(const rchan_io_options *settings);

/* Gives the GPU's staging, with enough slots for the settings' threads. For the host it gives NULL.
 */
rchan_status staging_get(struct staging **out, struct site site, const rchan_io_options *settings);

/* Waits for the slot that has been in the queue longest. */
struct slot *staging_take(struct staging *staging);

/* Starts copying the slot's first `size` bytes to `to`, as one of `copies`, and gives it back. */
rchan_status staging_send(struct staging *staging, struct slot *slot, char *to, size_t size,
                          struct copies *copies);

/* Waits until all these copies have ended, and fails if any did. */
rchan_status staging_await(struct staging *staging, struct copies *copies);
