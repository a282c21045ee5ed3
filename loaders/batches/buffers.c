/* The memory of batches; see buffers.h.
 *
 * Each array has a pool of buffers of one size. A buffer goes through these steps:
 * 1. batch_buffers_take removes it from the head of the pool's list of unused buffers, and wraps it
 *    in a new block, which the tensor and its DLPack exports retain.
 * 2. rchan_tensor_record_stream notes the GPU streams that use it.
 * 3. The last release of that block returns the buffer. If no stream was noted, it goes to the head
 *    of the list, so that it is reused while it is in the CPU's cache. Otherwise an event is
 *    recorded, and the buffer is pending: it goes to the tail, and is not reused or freed until
 *    the event is complete.
 *
 * A pool's lock guards its list, and is never held during a call to the GPU. A forked child touches
 * neither the lock, which another thread may have held, nor the GPU, which it cannot use. */
#include "loaders/batches/buffers.h"

#include "loaders/base/support.h"
#include "loaders/load/tensor.h"

#include <pthread.h>
#include <utlist.h>

enum {
    BUFFER_ALIGNMENT = 256,
    /* A host buffer smaller than a huge page comes from the heap. */
    SMALLEST_MAPPED_BUFFER = 2 << 20,
    /* The loop may queue work on this many released batches before a take waits for the GPU. */
    MOST_PENDING_BUFFERS = 4,
    /* Freeing GPU memory waits for the whole GPU. A pool therefore shrinks only after this many
     * takes in a row have found more unused buffers than it should keep. */
    TAKES_BEFORE_SHRINKING = 64,
};

struct batch_buffer {
    char *data;
    struct block *block; /* owns `data`, unless that is from the heap */
    void *event;         /* on a GPU */
    bool is_pending;
    struct batch_buffer *prev, *next;
};

/* It is a counted handle. It has its own copy of the array's name and dtype, so that a batch that
 * is kept does not keep the table's caches and open files. */
struct buffer_pool {
    struct device device;
    char *name, *dtype;
    rchan_layout layout; /* of the latest batch */
    int64_t shape[RCHAN_MAX_NDIM];
    size_t buffer_bytes, spare;
    unsigned forks; /* `fork_depth` in the process that made the pool */

    pthread_mutex_t lock;
    struct batch_buffer *unused;
    size_t unused_count, takes_with_surplus;
    bool is_closed;
};

struct batch_buffers {
    size_t count;
    struct buffer_pool *pools[];
};

/* One use of a buffer. It is a counted handle. */
struct pooled_block {
    struct block block; /* first, so that a pointer to it is also the handle */
    struct buffer_pool *pool;
    struct batch_buffer *buffer;
    atomic_uint streams;
};

static unsigned fork_depth;

static void deepen_fork(void) { fork_depth++; }

__attribute__((constructor)) static void count_forks(void) {
    pthread_atfork(NULL, NULL, deepen_fork);
}

static bool is_inherited(const struct buffer_pool *pool) { return pool->forks != fork_depth; }

static void batch_buffer_free(struct batch_buffer *buffer, struct device device) {
    if (!buffer)
        return;
    PRESERVE_CURRENT_GPU(device);
    if (buffer->event && !device.gpu->use(device.index)) {
        if (buffer->is_pending)
            device.gpu->event_wait(buffer->event);
        device.gpu->event_close(buffer->event);
    }
    if (buffer->block)
        rchan_release(buffer->block);
    else
        free(buffer->data);
    free(buffer);
}

static rchan_status batch_buffer_allocate(struct batch_buffer *buffer, struct device device,
                                          size_t size) {
    if (!device.gpu && size < SMALLEST_MAPPED_BUFFER)
        return posix_memalign((void **)&buffer->data, BUFFER_ALIGNMENT, MAX(size, 1))
                   ? fail_memory()
                   : RCHAN_OK;
    TRY(block_new(&buffer->block, device, size, BLOCK_PRIVATE));
    buffer->data = buffer->block->data;
    return device_check(device, "make an event",
                        device.gpu ? device.gpu->event_open(&buffer->event) : NULL);
}

static rchan_status batch_buffer_new(struct batch_buffer **out, const struct buffer_pool *pool) {
    struct batch_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return fail_memory();
    rchan_status status = batch_buffer_allocate(buffer, pool->device, pool->buffer_bytes);
    if (status)
        batch_buffer_free(buffer, pool->device);
    else
        *out = buffer;
    return status;
}

/* Adds the buffer to the unused ones, or frees it if the pool has no use for it. */
static void buffer_pool_put(struct buffer_pool *pool, struct batch_buffer *buffer) {
    pthread_mutex_lock(&pool->lock);
    bool is_kept = !pool->is_closed && (pool->device.gpu || pool->unused_count < pool->spare);
    if (is_kept && buffer->is_pending)
        DL_APPEND(pool->unused, buffer);
    else if (is_kept)
        DL_PREPEND(pool->unused, buffer);
    pool->unused_count += is_kept;
    pthread_mutex_unlock(&pool->lock);
    if (!is_kept)
        batch_buffer_free(buffer, pool->device);
}

/* Removes and returns the first unused buffer, or NULL. `left` is how many others there are. */
static struct batch_buffer *buffer_pool_pop(struct buffer_pool *pool, size_t *left) {
    pthread_mutex_lock(&pool->lock);
    struct batch_buffer *buffer = pool->unused;
    if (buffer) {
        DL_DELETE(pool->unused, buffer);
        pool->unused_count--;
    }
    *left = pool->unused_count;
    pthread_mutex_unlock(&pool->lock);
    return buffer;
}

/* Puts back the oldest pending buffer, behind any free ones that have been returned since it was
 * removed. At the head it would hide those, and a take would wait for the GPU needlessly. */
static void buffer_pool_push(struct buffer_pool *pool, struct batch_buffer *buffer) {
    struct batch_buffer *next_pending = NULL;
    pthread_mutex_lock(&pool->lock);
    DL_SEARCH_SCALAR(pool->unused, next_pending, is_pending, true);
    DL_PREPEND_ELEM(pool->unused, next_pending, buffer);
    pool->unused_count++;
    pthread_mutex_unlock(&pool->lock);
}

/* Frees one buffer if the pool has had too many for a long time. */
static void buffer_pool_shrink(struct buffer_pool *pool, size_t left) {
    bool has_surplus = left > pool->spare + MOST_PENDING_BUFFERS;
    pool->takes_with_surplus = has_surplus ? pool->takes_with_surplus + 1 : 0;
    if (pool->takes_with_surplus > TAKES_BEFORE_SHRINKING)
        batch_buffer_free(buffer_pool_pop(pool, &left), pool->device);
}

/* Gives a buffer that nothing uses. It waits for a pending one only if there are too many of those,
 * or the GPU is full. That wait ends, because it is for work that the GPU has already been given.
 */
static rchan_status buffer_pool_get(struct batch_buffer **out, struct buffer_pool *pool) {
    const struct gpu_driver *gpu = pool->device.gpu;
    size_t left = 0;
    struct batch_buffer *buffer = buffer_pool_pop(pool, &left);
    buffer_pool_shrink(pool, left);
    if (!buffer)
        return batch_buffer_new(out, pool);
    if (buffer->is_pending && !gpu->event_is_complete(buffer->event)) {
        if (left + 1 < MOST_PENDING_BUFFERS && !batch_buffer_new(out, pool)) {
            buffer_pool_push(pool, buffer);
            return RCHAN_OK;
        }
        const char *problem = gpu->event_wait(buffer->event);
        if (problem) {
            buffer_pool_push(pool, buffer);
            return device_check(pool->device, "finish the work on an earlier batch", problem);
        }
    }
    buffer->is_pending = false;
    *out = buffer;
    return RCHAN_OK;
}

/* Makes the buffer pending, and returns whether that worked. */
static bool batch_buffer_record(struct batch_buffer *buffer, struct device device,
                                unsigned streams) {
    PRESERVE_CURRENT_GPU(device);
    buffer->is_pending = !device.gpu->use(device.index) &&
                         !device.gpu->event_record(buffer->event, streams != BLOCK_DEFAULT_STREAM);
    return buffer->is_pending;
}

static void pooled_block_destroy(void *handle) {
    struct pooled_block *used = handle;
    RCHAN_AUTO struct buffer_pool *pool = used->pool;
    if (!used->buffer || (is_inherited(pool) && pool->device.gpu))
        return;
    if (is_inherited(pool) ||
        (used->streams && !batch_buffer_record(used->buffer, pool->device, used->streams)))
        batch_buffer_free(used->buffer, pool->device);
    else
        buffer_pool_put(pool, used->buffer);
}

static void buffer_pool_destroy(void *handle) {
    struct buffer_pool *pool = handle;
    free(pool->name);
    free(pool->dtype);
}

static rchan_status buffer_pool_new(struct buffer_pool **out, const struct table_array *array,
                                    struct device device, int64_t rows, size_t spare) {
    const rchan_layout *layout = rchan_source_layout(array->source);
    RCHAN_AUTO struct buffer_pool *pool = NULL;
    TRY(rchan_handle_new((void **)&pool, sizeof *pool, buffer_pool_destroy));
    *pool = (struct buffer_pool){.device = device,
                                 .name = strdup(array->name),
                                 .dtype = strdup(layout->dtype),
                                 .layout = *layout,
                                 .spare = spare,
                                 .forks = fork_depth,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    pool->layout.dtype = pool->dtype;
    pool->layout.shape = pool->shape;
    memcpy(pool->shape, layout->shape, layout->ndim * sizeof *pool->shape);
    if (!pool->name || !pool->dtype ||
        __builtin_mul_overflow(rows, layout->row_bytes, &pool->buffer_bytes))
        return fail_memory();
    return retain_into(out, pool);
}

static void buffer_pool_close(struct buffer_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->is_closed = true;
    pthread_mutex_unlock(&pool->lock);
    size_t left = 0;
    for (struct batch_buffer *buffer; (buffer = buffer_pool_pop(pool, &left));)
        batch_buffer_free(buffer, pool->device);
}

static void batch_buffers_destroy(void *handle) {
    struct batch_buffers *buffers = handle;
    for (size_t i = 0; i < buffers->count; i++) {
        if (!is_inherited(buffers->pools[i]))
            buffer_pool_close(buffers->pools[i]);
        rchan_release(buffers->pools[i]);
    }
}

rchan_status batch_buffers_new(struct batch_buffers **out, const rchan_table *table,
                               struct device device, int64_t rows, size_t spare) {
    RCHAN_AUTO struct batch_buffers *buffers = NULL;
    TRY(rchan_handle_new((void **)&buffers,
                         sizeof *buffers + table->array_count * sizeof(struct buffer_pool *),
                         batch_buffers_destroy));
    for (size_t i = 0; i < table->array_count; i++) {
        TRY(buffer_pool_new(&buffers->pools[i], &table->arrays[i], device, rows, spare));
        buffers->count++;
    }
    return retain_into(out, buffers);
}

rchan_status batch_buffers_take(const rchan_tensor **out, struct batch_buffers *buffers,
                                size_t array, int64_t rows) {
    struct buffer_pool *pool = buffers->pools[array];
    RCHAN_AUTO struct pooled_block *used = NULL;
    TRY(rchan_handle_new((void **)&used, sizeof *used, pooled_block_destroy));
    rchan_retain(pool);
    used->pool = pool;
    TRY(buffer_pool_get(&used->buffer, pool));
    pool->shape[0] = rows;
    pool->layout.bytes = rows * pool->layout.row_bytes;
    used->block = (struct block){.device = pool->device,
                                 .data = used->buffer->data,
                                 .size = pool->layout.bytes,
                                 .streams = pool->device.gpu ? &used->streams : NULL};
    rchan_tensor fields = {.name = pool->name, .layout = pool->layout};
    return tensor_new(out, fields, pool, &used->block, 0);
}
