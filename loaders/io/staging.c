/* The pinned host memory through which bytes are copied to a GPU.
 *
 * A process keeps one staging for each GPU. Pinning is slow, so a staging is reused by later loads.
 * It is replaced when a load needs more or larger slots, or when the program has reset the GPU.
 *
 * A slot goes through these steps:
 * 1. staging_take removes it from the head of the queue, and the thread fills it.
 * 2. staging_send starts its copy and appends it to the queue at once, without waiting.
 * 3. The next thread to dequeue the slot waits for that copy and marks it as ended in its group.
 *    That happens in staging_take, or in staging_await if the group is awaited first. A copy can
 *    therefore outlive the task that started it, and reading overlaps with copying.
 *
 * Locks: `stagings_lock` guards the list of stagings. Each staging's `lock` guards its queue, its
 * slots' `copies` fields, and the groups that those point to. It is never held during a call to the
 * GPU, and the two locks are never held together. */
#include "loaders/io/staging.h"

#include "loaders/base/support.h"

#include <pthread.h>
#include <sys/mman.h>
#include <utlist.h>

/* Each thread needs two slots, so that it can fill one while the other is being copied. */
enum { SLOTS_PER_THREAD = 2, PAGE_BYTES = 4096 };

struct staging {
    struct device device;
    char *block;
    size_t slot_bytes, slot_count;
    struct staging *next; /* the staging of another GPU */

    pthread_mutex_t lock;
    pthread_cond_t changed; /* a slot came back, or a copy was seen to end */
    struct slot *queue;
    struct slot slots[];
};

static pthread_mutex_t stagings_lock = PTHREAD_MUTEX_INITIALIZER;
static struct staging *stagings;

/* Empties the list in the child of a fork, which cannot use its parent's GPU context. */
static void forget_stagings(void) {
    pthread_mutex_init(&stagings_lock, NULL);
    stagings = NULL;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_stagings);
}

/* A slot is a quarter of a task, because a small slot is quick to pin and is still in the CPU's
 * cache when it is copied. It is not made smaller than 1 MiB, the size at which a copy reaches
 * about the bus's full speed, unless task_size or bounce_buffer_size is smaller. */
size_t staging_slot_bytes(const rchan_io_options *settings) {
    size_t wanted = MIN(settings->task_size, MAX(settings->task_size / 4, MIB));
    return MIN(wanted, settings->bounce_buffer_size);
}

/* Returns false if the program has reset its GPU, which unpins the memory and destroys the
 * streams. */
static bool is_pinned(const struct staging *staging) {
    return staging->block && staging->device.gpu->is_pinned(staging->block);
}

static void staging_destroy(void *handle) {
    struct staging *staging = handle;
    const struct gpu_driver *gpu = staging->device.gpu;
    PRESERVE_CURRENT_GPU(staging->device);
    if (!gpu->use(staging->device.index) && is_pinned(staging)) {
        for (size_t i = 0; i < staging->slot_count && staging->slots[i].stream; i++)
            gpu->stream_close(staging->slots[i].stream);
        gpu->unpin(staging->block);
    }
    pages_free(staging->block, staging->slot_count * staging->slot_bytes);
    pthread_cond_destroy(&staging->changed);
    pthread_mutex_destroy(&staging->lock);
}

static rchan_status staging_new(struct staging **out, struct device device, size_t slot_count,
                                size_t slot_bytes) {
    RCHAN_AUTO struct staging *staging = NULL;
    TRY(rchan_handle_new((void **)&staging, sizeof *staging + slot_count * sizeof(struct slot),
                         staging_destroy));
    *staging = (struct staging){.device = device,
                                .slot_bytes = slot_bytes,
                                .slot_count = slot_count,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    if (slot_bytes > SIZE_MAX / 2 / slot_count)
        return fail_memory();
    TRY(pages_new(&staging->block, slot_count * slot_bytes));
    /* Keep the memory out of forked children. Copy-on-write could otherwise move this process off
     * the pages that are pinned. */
    madvise(staging->block, slot_count * slot_bytes, MADV_DONTFORK);
    TRY(device_check(device, "pin a buffer",
                     device.gpu->pin(staging->block, slot_count * slot_bytes)));
    for (size_t i = 0; i < slot_count; i++) {
        struct slot *slot = &staging->slots[i];
        slot->buffer = staging->block + i * slot_bytes;
        TRY(device_check(device, "make a stream", device.gpu->stream_open(&slot->stream)));
        DL_APPEND(staging->queue, slot);
    }
    return retain_into(out, staging);
}

/* The caller holds stagings_lock. A staging that is replaced stays alive until the reads that are
 * using it release it. */
static rchan_status find_or_replace(struct staging **out, struct device device, size_t slot_count,
                                    size_t slot_bytes) {
    struct staging *staging = NULL;
    LL_SEARCH_SCALAR(stagings, staging, device.index, device.index);
    if (staging) {
        if (staging->slot_count >= slot_count && staging->slot_bytes >= slot_bytes &&
            is_pinned(staging))
            return retain_into(out, staging);
        slot_count = MAX(slot_count, staging->slot_count);
        slot_bytes = MAX(slot_bytes, staging->slot_bytes);
        LL_DELETE(stagings, staging);
        rchan_release(staging);
    }
    TRY(staging_new(&staging, device, slot_count, slot_bytes));
    LL_PREPEND(stagings, staging);
    return retain_into(out, staging);
}

rchan_status staging_get(struct staging **out, struct device device,
                         const rchan_io_options *settings) {
    *out = NULL;
    if (!device.gpu)
        return RCHAN_OK;
    pthread_mutex_lock(&stagings_lock);
    rchan_status status =
        find_or_replace(out, device, (size_t)SLOTS_PER_THREAD * settings->read_threads,
                        roundup(staging_slot_bytes(settings), PAGE_BYTES));
    pthread_mutex_unlock(&stagings_lock);
    return status;
}

/* Removes the slot from the queue, and waits for its copy if one is under way. The caller holds the
 * lock, which is released during the wait. */
static void dequeue_slot(struct staging *staging, struct slot *slot) {
    struct copy_group *copies = slot->copies;
    DL_DELETE(staging->queue, slot);
    if (!copies)
        return;
    pthread_mutex_unlock(&staging->lock);
    const char *problem = staging->device.gpu->stream_wait(slot->stream);
    rchan_span_end(slot->copy_began, "copy", NULL);
    pthread_mutex_lock(&staging->lock);
    slot->copies = NULL;
    copies->pending--;
    if (!copies->problem)
        copies->problem = problem;
    pthread_cond_broadcast(&staging->changed);
}

struct slot *staging_take(struct staging *staging) {
    pthread_mutex_lock(&staging->lock);
    while (!staging->queue)
        pthread_cond_wait(&staging->changed, &staging->lock);
    struct slot *slot = staging->queue;
    dequeue_slot(staging, slot);
    pthread_mutex_unlock(&staging->lock);
    return slot;
}

rchan_status staging_send(struct staging *staging, struct slot *slot, char *to, size_t size,
                          struct copy_group *copies) {
    slot->copy_began = rchan_span_begin();
    const char *problem = staging->device.gpu->upload(slot->stream, to, slot->buffer, size);
    pthread_mutex_lock(&staging->lock);
    if (!problem) {
        slot->copies = copies;
        copies->pending++;
    }
    DL_APPEND(staging->queue, slot);
    pthread_cond_broadcast(&staging->changed);
    pthread_mutex_unlock(&staging->lock);
    return device_check(staging->device, "receive the rows", problem);
}

/* If a pending copy's slot is not in the queue, another thread has dequeued it and is waiting for
 * that copy. That thread signals `changed` when the copy has ended. */
rchan_status staging_await(struct staging *staging, struct copy_group *copies) {
    if (!staging)
        return RCHAN_OK;
    pthread_mutex_lock(&staging->lock);
    while (copies->pending) {
        struct slot *slot = NULL;
        DL_SEARCH_SCALAR(staging->queue, slot, copies, copies);
        if (slot) {
            dequeue_slot(staging, slot);
            DL_PREPEND(staging->queue, slot);
        } else {
            pthread_cond_wait(&staging->changed, &staging->lock);
        }
    }
    const char *problem = copies->problem;
    pthread_mutex_unlock(&staging->lock);
    return device_check(staging->device, "receive the rows", problem);
}
