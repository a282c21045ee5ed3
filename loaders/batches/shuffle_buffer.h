/* The shuffle buffer, which holds the rows that have been read and are not yet in a batch. Several
 * threads store rows in it, and one thread takes them out. Positions and windows are those of
 * order.h.
 *
 * It has room for little more than one window. Each row that is taken frees its slot for a row of
 * the next window, so reading goes on while the present window is being used up. */
#pragma once

#include "loaders/batches/order.h"

enum { CACHE_LINE_BYTES = 64 };

/* It is a counted handle, and borrows the order and the table. */
struct shuffle_buffer;

/* Makes a buffer whose first row is the first of a window. `threads` will store rows in it. */
rchan_status shuffle_buffer_new(struct shuffle_buffer **out, const struct order *order,
                                const rchan_table *table, int64_t window, int threads);

/* Returns the longest step: the most rows that one call stores or takes. */
int64_t shuffle_buffer_step_rows(const struct shuffle_buffer *buffer);

/* Returns the first of some positions that one call can store or take. */
rchan_range shuffle_buffer_step(const struct shuffle_buffer *buffer, rchan_range positions);

/* Returns the position up to which there is room. Only the thread that takes rows may call it. */
int64_t shuffle_buffer_room(const struct shuffle_buffer *buffer);

/* Waits until there is room for a step. Returns false if its rows are no longer wanted. */
bool shuffle_buffer_await_room(struct shuffle_buffer *buffer, rchan_range step);

/* If a step's rows can be read straight into their slots, returns where. Otherwise it is NULL. */
void *shuffle_buffer_in_place(const struct shuffle_buffer *buffer, rchan_range step);

/* Stores a step for which there is room. `arrays` has a pointer to each array's rows, or is NULL if
 * they were read in place. */
void shuffle_buffer_store(struct shuffle_buffer *buffer, rchan_range step, void *const *arrays);

/* Records that the rows from a position on will never be stored, with this thread's error. The
 * windows before that position are still filled. */
void shuffle_buffer_fail(struct shuffle_buffer *buffer, int64_t position, rchan_status status);

/* Waits until the window of the next step is full, and copies the step's rows out, in their final
 * order. If `arrays` is NULL, it skips them. It fails if that window will never be full. */
rchan_status shuffle_buffer_take(struct shuffle_buffer *buffer, rchan_range step,
                                 void *const *arrays);
