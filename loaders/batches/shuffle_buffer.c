/* Implements the shuffle buffer; see shuffle_buffer.h.
 *
 * A slot holds one row of every array, side by side, so that a row costs few cache misses. `slots`
 * is a ring, whose entry for a position is the number of the slot that holds that position's row.
 * Shuffling a window exchanges those numbers, and moves no row. Once a position has been taken, its
 * entry names a free slot, and serves the position that is one turn of the ring later.
 *
 * Locks: `lock` guards the last group of fields. The rows and the ring need no lock, because the
 * threads that store use only windows that are not yet full, each its own positions, and the thread
 * that takes uses only a full one. */
#include "loaders/batches/shuffle_buffer.h"

#include "loaders/base/streaming_copy.h"
#include "loaders/base/support.h"
#include "loaders/table/table.h"

#include <inttypes.h>
#include <pthread.h>

/* A step stays in the CPU's cache while it is copied. The spare steps are room beyond one window,
 * which lets the next window be full by the time that it is needed. */
#define STEP_BYTES (256 * KIB)
enum { SPARE_STEPS = 8 };

enum { MOST_GROUP_ROWS = 8, MOST_PREFETCH_BYTES = 512 };

/* In a buffer of this size, a row has left the CPU's cache by the time that it is taken. */
#define SMALLEST_UNCACHED_BUFFER (32 * MIB)

/* A step has at least this many bytes of each array on average, to repay the cost of a read. */
#define STEP_BYTES_PER_ARRAY (8 * KIB)

struct shuffle_buffer {
    const struct order *order;
    const rchan_table *table;
    int64_t first;    /* the position of the ring's first entry, in its first turn */
    int64_t capacity; /* in rows */
    int64_t step_rows;
    bool streams_stores;
    char *rows;
    uint32_t *slots;
    int64_t full_until; /* the end of the last window that the taking thread has seen full */

    pthread_mutex_t lock;
    pthread_cond_t has_room, has_rows;
    int64_t room;      /* positions before this one have a free slot, or have had one */
    uint32_t *stored;  /* for each window, how many of its rows have been stored */
    int64_t failed_at; /* the first position that will never be stored, or INT64_MAX */
    rchan_status failure;
    struct saved_error error;
};

static size_t bytes_of_rows(const struct shuffle_buffer *buffer) {
    return buffer->capacity * buffer->table->row_bytes;
}

static void shuffle_buffer_destroy(void *handle) {
    struct shuffle_buffer *buffer = handle;
    pages_free(buffer->rows, bytes_of_rows(buffer));
    free(buffer->slots);
    free(buffer->stored);
}

/* Without a shuffle, the room that is useful is that for the tiles that are being read. */
static int64_t choose_capacity(const struct shuffle_buffer *buffer, int threads) {
    const struct order *order = buffer->order;
    int64_t rows = order->plan.window;
    if (!order->is_shuffled && order->largest_block < rows / (threads + 1))
        rows = order->largest_block * (threads + 1);
    return MIN(rows + MIN(SPARE_STEPS * buffer->step_rows, rows), order->share - buffer->first);
}

/* Non-temporal stores suit a large buffer whose slots are mostly one long row. */
static bool suits_streaming(const struct shuffle_buffer *buffer) {
    const rchan_table *table = buffer->table;
    size_t longest = 0;
    for (size_t i = 0; i < table->array_count; i++)
        longest = MAX(longest, table->arrays[i].source->layout.row_bytes);
    return bytes_of_rows(buffer) >= SMALLEST_UNCACHED_BUFFER &&
           longest > MAX(MOST_PREFETCH_BYTES, table->row_bytes / 2);
}

static rchan_status allocate_slots(struct shuffle_buffer *buffer) {
    size_t bytes = bytes_of_rows(buffer);
    size_t available = rchan_memory_available();
    if (bytes > available)
        return rchan_fail_with(RCHAN_NO_MEMORY,
                               "a window of %" PRId64 " rows needs %.3g GB, but %.3g GB of memory "
                               "are available; %s",
                               buffer->order->plan.window, gigabytes(bytes), gigabytes(available),
                               buffer->order->plan.window > buffer->order->largest_block
                                   ? "give a smaller window"
                                   : "write the files with smaller row groups or chunks");
    TRY(pages_new(&buffer->rows, bytes));
    buffer->slots = malloc(buffer->capacity * sizeof *buffer->slots);
    buffer->stored = calloc(buffer->order->window_count, sizeof *buffer->stored);
    if (!buffer->slots || !buffer->stored)
        return fail_memory();
    for (int64_t i = 0; i < buffer->capacity; i++)
        buffer->slots[i] = (uint32_t)i;
    return RCHAN_OK;
}

rchan_status shuffle_buffer_new(struct shuffle_buffer **out, const struct order *order,
                                const rchan_table *table, int64_t window, int threads) {
    RCHAN_AUTO struct shuffle_buffer *buffer = NULL;
    TRY(rchan_handle_new((void **)&buffer, sizeof *buffer, shuffle_buffer_destroy));
    size_t step_bytes = MAX(STEP_BYTES, table->array_count * STEP_BYTES_PER_ARRAY);
    int64_t step_rows = (int64_t)(step_bytes / MAX(table->row_bytes, 1));
    *buffer = (struct shuffle_buffer){.order = order,
                                      .table = table,
                                      .first = order_window(order, window).first,
                                      .step_rows = MAX(MIN(step_rows, order->plan.window), 1),
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .has_room = PTHREAD_COND_INITIALIZER,
                                      .has_rows = PTHREAD_COND_INITIALIZER,
                                      .failed_at = INT64_MAX};
    buffer->capacity = choose_capacity(buffer, threads);
    buffer->room = buffer->first + buffer->capacity;
    buffer->streams_stores = suits_streaming(buffer);
    TRY(allocate_slots(buffer));
    return retain_into(out, buffer);
}

int64_t shuffle_buffer_step_rows(const struct shuffle_buffer *buffer) { return buffer->step_rows; }

int64_t shuffle_buffer_room(const struct shuffle_buffer *buffer) { return buffer->room; }

static int64_t ring_index(const struct shuffle_buffer *buffer, int64_t position) {
    return (position - buffer->first) % buffer->capacity;
}

static rchan_range window_around(const struct shuffle_buffer *buffer, int64_t position) {
    return order_window(buffer->order, order_window_of(buffer->order, position));
}

/* A step lies within one window and one turn of the ring. */
rchan_range shuffle_buffer_step(const struct shuffle_buffer *buffer, rchan_range positions) {
    int64_t rows = MIN(buffer->step_rows, buffer->capacity - ring_index(buffer, positions.first));
    int64_t end = MIN(positions.end, window_around(buffer, positions.first).end);
    return (rchan_range){positions.first, MIN(end, positions.first + rows)};
}

bool shuffle_buffer_await_room(struct shuffle_buffer *buffer, rchan_range step) {
    pthread_mutex_lock(&buffer->lock);
    while (step.first < buffer->failed_at && step.end > buffer->room)
        pthread_cond_wait(&buffer->has_room, &buffer->lock);
    bool is_wanted = step.first < buffer->failed_at;
    pthread_mutex_unlock(&buffer->lock);
    return is_wanted;
}

/* The slots are in order in the ring's first turn, and always if there is no shuffle. */
void *shuffle_buffer_in_place(const struct shuffle_buffer *buffer, rchan_range step) {
    bool are_in_order = !buffer->order->is_shuffled || step.end <= buffer->first + buffer->capacity;
    if (!are_in_order || buffer->table->array_count != 1)
        return NULL;
    return buffer->rows + ring_index(buffer, step.first) * buffer->table->row_bytes;
}

/* A few rows that are copied together, one array at a time. */
struct slot_group {
    char *slots[MOST_GROUP_ROWS];
    size_t count;
    bool stores, streams;
};

/* It is inlined, so that the compiler makes a single move of a small constant size. */
static inline __attribute__((always_inline)) void
copy_rows_of_size(const struct slot_group *group, size_t in_slot, char *rows, size_t size) {
    size_t count = group->count;
    if (group->stores)
        for (size_t i = 0; i < count; i++)
            memcpy(group->slots[i] + in_slot, rows + i * size, size);
    else
        for (size_t i = 0; i < count; i++)
            memcpy(rows + i * size, group->slots[i] + in_slot, size);
}

static void copy_slot_group(const rchan_table *table, const struct slot_group *group,
                            void *const *arrays, size_t first) {
    for (size_t i = 0, in_slot = 0, size = 0; i < table->array_count; i++, in_slot += size) {
        size = table->arrays[i].source->layout.row_bytes;
        char *rows = (char *)arrays[i] + first * size;
        if (size == sizeof(uint8_t))
            copy_rows_of_size(group, in_slot, rows, sizeof(uint8_t));
        else if (size == sizeof(uint16_t))
            copy_rows_of_size(group, in_slot, rows, sizeof(uint16_t));
        else if (size == sizeof(uint32_t))
            copy_rows_of_size(group, in_slot, rows, sizeof(uint32_t));
        else if (size == sizeof(uint64_t))
            copy_rows_of_size(group, in_slot, rows, sizeof(uint64_t));
        else if (group->streams && size > MOST_PREFETCH_BYTES)
            for (size_t row = 0; row < group->count; row++)
                streaming_copy(group->slots[row] + in_slot, rows + row * size, size);
        else if (size)
            copy_rows_of_size(group, in_slot, rows, size);
    }
}

/* The slots are scattered through memory, so each group's are fetched into the CPU's cache while
 * the group before it is copied, unless the copy bypasses the cache. */
static void copy_step(const struct shuffle_buffer *buffer, rchan_range step, void *const *arrays,
                      bool stores) {
    const uint32_t *numbers = buffer->slots + ring_index(buffer, step.first);
    size_t slot_bytes = buffer->table->row_bytes;
    size_t fetched_bytes = MIN(slot_bytes, MOST_PREFETCH_BYTES);
    size_t count = step.end - step.first;
    bool has_long_copies = slot_bytes > MOST_PREFETCH_BYTES * buffer->table->array_count;
    size_t group_rows = has_long_copies ? 1 : MOST_GROUP_ROWS;
    bool streams = stores && buffer->streams_stores;
    struct slot_group group = {.stores = stores, .streams = streams};
    for (size_t first = 0; slot_bytes && first < count; first += group_rows) {
        group.count = MIN(group_rows, count - first);
        for (size_t i = 0; i < group.count; i++)
            group.slots[i] = buffer->rows + numbers[first + i] * slot_bytes;
        for (size_t i = first + group_rows; !streams && i < MIN(first + 2 * group_rows, count);
             i++) {
            const char *slot = buffer->rows + numbers[i] * slot_bytes;
            for (size_t at = 0; at < fetched_bytes; at += CACHE_LINE_BYTES)
                __builtin_prefetch(slot + at);
            __builtin_prefetch(slot + fetched_bytes - 1);
        }
        copy_slot_group(buffer->table, &group, arrays, first);
    }
    if (streams)
        streaming_copies_end();
}

void shuffle_buffer_store(struct shuffle_buffer *buffer, rchan_range step, void *const *arrays) {
    if (arrays)
        copy_step(buffer, step, arrays, true);
    int64_t window = order_window_of(buffer->order, step.first);
    rchan_range positions = order_window(buffer->order, window);
    pthread_mutex_lock(&buffer->lock);
    buffer->stored[window] += step.end - step.first;
    if (buffer->stored[window] == positions.end - positions.first)
        pthread_cond_signal(&buffer->has_rows);
    pthread_mutex_unlock(&buffer->lock);
}

void shuffle_buffer_fail(struct shuffle_buffer *buffer, int64_t position, rchan_status status) {
    pthread_mutex_lock(&buffer->lock);
    if (position < buffer->failed_at) {
        buffer->failed_at = position;
        buffer->failure = status;
        error_save(&buffer->error);
    }
    pthread_cond_broadcast(&buffer->has_room);
    pthread_cond_signal(&buffer->has_rows);
    pthread_mutex_unlock(&buffer->lock);
}

static rchan_status await_window(struct shuffle_buffer *buffer, int64_t window) {
    rchan_range positions = order_window(buffer->order, window);
    rchan_status status = RCHAN_OK;
    pthread_mutex_lock(&buffer->lock);
    while (buffer->failed_at >= positions.end &&
           buffer->stored[window] < positions.end - positions.first)
        pthread_cond_wait(&buffer->has_rows, &buffer->lock);
    if (buffer->failed_at < positions.end)
        status = rchan_fail_with(buffer->failure, "%s", buffer->error.message);
    pthread_mutex_unlock(&buffer->lock);
    buffer->full_until = positions.end;
    return status;
}

/* Does the exchanges of the window's Fisher-Yates shuffle that decide these positions. It draws a
 * group of them first, so that their cache misses overlap. */
static void shuffle_step(struct shuffle_buffer *buffer, rchan_range step) {
    uint32_t *own = buffer->slots + ring_index(buffer, step.first);
    for (int64_t first = step.first; first < step.end; first += MOST_GROUP_ROWS) {
        int64_t count = MIN(MOST_GROUP_ROWS, step.end - first);
        uint32_t *others[MOST_GROUP_ROWS];
        for (int64_t i = 0; i < count; i++) {
            int64_t index = own - buffer->slots +
                            (order_draw(buffer->order->key, first + i, buffer->full_until) - first);
            others[i] =
                buffer->slots + (index < buffer->capacity ? index : index - buffer->capacity);
            __builtin_prefetch(others[i], 1);
        }
        for (int64_t i = 0; i < count; i++, own++) {
            uint32_t slot = *others[i];
            *others[i] = *own;
            *own = slot;
        }
    }
}

/* Room is given in whole steps, so that small batches do not each wake a thread. */
static void give_room(struct shuffle_buffer *buffer, int64_t taken) {
    int64_t room = taken + buffer->capacity;
    if (room - buffer->room < buffer->step_rows && taken < buffer->full_until)
        return;
    pthread_mutex_lock(&buffer->lock);
    buffer->room = room;
    pthread_mutex_unlock(&buffer->lock);
    pthread_cond_broadcast(&buffer->has_room);
}

rchan_status shuffle_buffer_take(struct shuffle_buffer *buffer, rchan_range step,
                                 void *const *arrays) {
    if (step.first >= buffer->full_until)
        TRY(await_window(buffer, order_window_of(buffer->order, step.first)));
    if (buffer->order->is_shuffled)
        shuffle_step(buffer, step);
    if (arrays)
        copy_step(buffer, step, arrays, false);
    give_room(buffer, step.end);
    return RCHAN_OK;
}
