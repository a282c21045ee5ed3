/* Staging is the pinned host memory through which bytes are copied to a GPU. It is divided into
 * slots, each with its own CUDA stream. staging.c describes the life cycle and the locks.
 *
 * Any thread may call these functions after device_select. A thread may hold only one slot at a
 * time. */
#pragma once

#include "loaders/devices/device.h"

#include <rchan/io.h>

/* One GPU's pinned memory and its queue of slots. It is a counted handle. */
struct staging;

/* Copies that are awaited together, such as those of one tile. A group starts zeroed, and must be
 * passed to staging_await before it is freed. The staging's lock guards it. */
struct copy_group {
    int pending;
    const char *problem; /* why the first failed copy failed, or NULL */
};

struct slot {
    char *buffer; /* aligned to a page */
    void *stream;
    struct copy_group *copies; /* the group of this slot's unfinished copy, or NULL */
    int64_t copy_began;        /* the start of the copy's span in a trace */
    struct slot *prev, *next;
};

/* Returns the size of a slot, which is the most that one copy moves. */
size_t staging_slot_bytes(const rchan_io_options *settings);

/* Gives a reference to the GPU's staging, with enough slots for `settings->read_threads` threads.
 * For the host it gives NULL. */
rchan_status staging_get(struct staging **out, struct device device,
                         const rchan_io_options *settings);

/* Takes the slot at the head of the queue. Blocks until there is one, and until its previous copy
 * has ended. */
struct slot *staging_take(struct staging *staging);

/* Starts copying the slot's first `size` bytes to `to`, and adds that copy to the group. The slot
 * goes back in the queue even on failure. */
rchan_status staging_send(struct staging *staging, struct slot *slot, char *to, size_t size,
                          struct copy_group *copies);

/* Waits until every copy in the group has ended, and fails if any of them failed. Does nothing if
 * `staging` is NULL. */
rchan_status staging_await(struct staging *staging, struct copy_group *copies);
