#include "loaders/io/staging.h"

#include "loaders/base/support.h"

#include <pthread.h>
#include <sys/mman.h>
#include <utlist.h>

/* A thread fills one slot while its last is being copied. */
enum { SLOTS_PER_THREAD = 2, PAGE_BYTES = 4096 };

struct staging {
    struct site site;
    char *block;
    size_t slot_bytes, slot_count;
    struct staging *next; /* that of another GPU */

    pthread_mutex_t lock;
    pthread_cond_t changed; /* a slot came back, or a copy was seen to end */
    struct slot *queue;
    struct slot slots[];
};

static pthread_mutex_t stagings_lock = PTHREAD_MUTEX_INITIALIZER;
static struct staging *kept;

/* A child of fork cannot use its parent's GPU. */
static void forget_stagings(void) {
    pthread_mutex_init(&stagings_lock, NULL);
    kept = NULL;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_stagings);
}

/* A slot is a quarter of a task, but no less than the 1 MiB at which a copy runs at about the
 * bus's speed. A small slot is quick to pin, and is still in the CPU's cache when it is copied. */
size_t staging_slot_bytes(const rchan_io_options *settings) {
    size_t wanted = MIN(settings->task_size, MAX(settings->task_size / 4, MIB));
    return MIN(wanted, settings->bounce_buffer_size);
}

/* A program that has reset its GPU has unpinned the block, and destroyed the streams too. */
static bool is_pinned(const struct staging *staging) {
    return staging->block && staging->site.gpu->is_pinned(staging->block);
}

static void staging_destroy(void *handle) {
    struct staging *staging = handle;
    const struct gpu_driver *gpu = staging->site.gpu;
    PRESERVE_CURRENT_GPU(staging->site);
    if (!gpu->use(staging->site.device) && is_pinned(staging)) {
        for (size_t i = 0; i < staging->slot_count && staging->slots[i].stream; i++)
            gpu->stream_close(staging->slots[i].stream);
        gpu->unpin(staging->block);
    }
    pages_free(staging->block, staging->slot_count * staging->slot_bytes);
    pthread_cond_destroy(&staging->changed);
    pthread_mutex_destroy(&staging->lock);
}

static rchan_status staging_new(struct staging **out, struct site site, size_t slot_count,
                                size_t slot_bytes) {
    RCHAN_AUTO struct staging *staging = NULL;
    TRY(rchan_handle_new((void **)&staging, sizeof *staging + slot_count * sizeof(struct slot),
                         staging_destroy));
    *staging = (struct staging){.site = site,
                                .slot_bytes = slot_bytes,
                                .slot_count = slot_count,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    if (slot_bytes > SIZE_MAX / 2 / slot_count)
        return fail_allocation();
    TRY(pages_new(&staging->block, slot_count * slot_bytes));
    /* After a fork, copy-on-write could give this process other pages than those that are pinned.
     */
    madvise(staging->block, slot_count * slot_bytes, MADV_DONTFORK);
    TRY(device_check(site, "pin a buffer", site.gpu->pin(staging->block, slot_count * slot_bytes)));
    for (size_t i = 0; i < slot_count; i++) {
        struct slot *slot = &staging->slots[i];
        slot->buffer = staging->block + i * slot_bytes;
        TRY(device_check(site, "make a stream", site.gpu->stream_open(&slot->stream)));
        DL_APPEND(staging->queue, slot);
    }
    return hand_out(out, staging);
}

/* One that is replaced lasts until the reads that hold it have ended. */
static rchan_status find_or_replace(struct staging **out, struct site site, size_t slot_count,
                                    size_t slot_bytes) {
    struct staging *staging = NULL;
    LL_SEARCH_SCALAR(kept, staging, site.device, site.device);
    if (staging) {
        if (staging->slot_count >= slot_count && staging->slot_bytes >= slot_bytes &&
            is_pinned(staging))
            return hand_out(out, staging);
        slot_count = MAX(slot_count, staging->slot_count);
        slot_bytes = MAX(slot_bytes, staging->slot_bytes);
        LL_DELETE(kept, staging);
        rchan_release(staging);
    }
    TRY(staging_new(&staging, site, slot_count, slot_bytes));
    LL_PREPEND(kept, staging);
    return hand_out(out, staging);
}

rchan_status staging_get(struct staging **out, struct site site, const rchan_io_options *settings) {
    *out = NULL;
    if (!site.gpu)
        return RCHAN_OK;
    pthread_mutex_lock(&stagings_lock);
    rchan_status status =
        find_or_replace(out, site, (size_t)SLOTS_PER_THREAD * settings->read_threads,
                        roundup(staging_slot_bytes(settings), PAGE_BYTES));
    pthread_mutex_unlock(&stagings_lock);
    return status;
}

/* Removes the slot from the queue and waits for its copy, if it has one. The lock is held before
 * and after, but not during the wait. */
static void claim(struct staging *staging, struct slot *slot) {
    struct copies *copies = slot->copies;
    DL_DELETE(staging->queue, slot);
    if (!copies)
        return;
    pthread_mutex_unlock(&staging->lock);
    const char *problem = staging->site.gpu->stream_wait(slot->stream);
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
    claim(staging, slot);
    pthread_mutex_unlock(&staging->lock);
    return slot;
}

rchan_status staging_send(struct staging *staging, struct slot *slot, char *to, size_t size,
                          struct copies *copies) {
    slot->copy_began = rchan_span_begin();
    const char *problem = staging->site.gpu->upload(slot->stream, to, slot->buffer, size);
    pthread_mutex_lock(&staging->lock);
    if (!problem) {
        slot->copies = copies;
        copies->pending++;
    }
    DL_APPEND(staging->queue, slot);
    pthread_cond_broadcast(&staging->changed);
    pthread_mutex_unlock(&staging->lock);
    return device_check(staging->site, "take the rows", problem);
}

/* A pending copy whose slot is not in the queue is being waited for by another thread. */
rchan_status staging_await(struct staging *staging, struct copies *copies) {
    if (!staging)
        return RCHAN_OK;
    pthread_mutex_lock(&staging->lock);
    while (copies->pending) {
        struct slot *slot = NULL;
        DL_SEARCH_SCALAR(staging->queue, slot, copies, copies);
        if (slot) {
            claim(staging, slot);
            DL_PREPEND(staging->queue, slot);
        } else {
            pthread_cond_wait(&staging->changed, &staging->lock);
        }
    }
    const char *problem = copies->problem;
    pthread_mutex_unlock(&staging->lock);
    return device_check(staging->site, "take the rows", problem);
}
