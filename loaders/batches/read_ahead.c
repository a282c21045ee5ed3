/* Reads tiles into the shuffle buffer; see read_ahead.h. */
#include "loaders/batches/read_ahead.h"

#include "loaders/base/support.h"
#include "loaders/table/table.h"

void array_rows_clear(struct array_rows *room) {
    free(room->arrays);
    free(room->memory);
    *room = (struct array_rows){0};
}

/* The memory starts on a page, because the kernel copies into that fastest. */
rchan_status array_rows_reserve(struct array_rows *room, const rchan_table *table, int64_t rows) {
    if (rows <= room->rows)
        return RCHAN_OK;
    array_rows_clear(room);
    size_t bytes = rows * table->row_bytes + table->array_count * CACHE_LINE_BYTES;
    room->arrays = calloc(table->array_count, sizeof *room->arrays);
    room->memory = aligned_alloc(DIRECT_ALIGNMENT, roundup(bytes, DIRECT_ALIGNMENT));
    if (!room->arrays || !room->memory)
        return fail_memory();
    for (size_t i = 0, offset = 0; i < table->array_count; i++) {
        room->arrays[i] = room->memory + offset;
        offset += roundup(rows * table->arrays[i].source->layout.row_bytes, CACHE_LINE_BYTES);
    }
    room->rows = rows;
    return RCHAN_OK;
}

/* The part of a tile that a thread has still to store. */
struct tile_rest {
    rchan_range positions;
    int64_t first_row;
    rchan_range block;
};

static struct tile_rest wanted_part(const struct read_ahead *shared, size_t id) {
    const struct order_tile *tile = &shared->order.tiles[id];
    int64_t first = MAX(tile->position, shared->positions.first);
    int64_t end = MIN(tile->position + (tile->rows.end - tile->rows.first), shared->positions.end);
    return (struct tile_rest){
        {first, end}, tile->rows.first + (first - tile->position), tile->block};
}

/* Returns the table's rows for some positions at the start of the rest. */
static rchan_range rows_at(const struct tile_rest *rest, rchan_range positions) {
    return (rchan_range){rest->first_row, rest->first_row + (positions.end - positions.first)};
}

/* Waits for room, and gives the next step. Gives RCHAN_CLOSED if its rows are no longer wanted. */
static rchan_status next_step(rchan_range *out, struct shuffle_buffer *buffer,
                              const struct tile_rest *rest) {
    *out = shuffle_buffer_step(buffer, rest->positions);
    return shuffle_buffer_await_room(buffer, *out) ? RCHAN_OK : RCHAN_CLOSED;
}

static void store_step(struct shuffle_buffer *buffer, struct tile_rest *rest, rchan_range step,
                       void *const *arrays) {
    shuffle_buffer_store(buffer, step, arrays);
    rest->first_row += step.end - step.first;
    rest->positions.first = step.end;
}

static rchan_status read_tile_here(struct read_ahead *shared, struct table_reader *reader,
                                   struct array_rows *room, struct tile_rest *rest) {
    for (rchan_range step; rest->positions.first < rest->positions.end;) {
        TRY(next_step(&step, shared->buffer, rest));
        void *in_place = shuffle_buffer_in_place(shared->buffer, step);
        if (!in_place)
            TRY(array_rows_reserve(room, shared->table, shuffle_buffer_step_rows(shared->buffer)));
        TRY(table_reader_read(reader, rows_at(rest, step), rest->block,
                              in_place ? &in_place : room->arrays));
        store_step(shared->buffer, rest, step, in_place ? NULL : room->arrays);
    }
    return RCHAN_OK;
}

/* A worker sends a whole tile at once, so that it decodes each chunk only once. If it fails in any
 * way, the thread reads this tile and its later ones itself, and so finds any fault in the file. */
static rchan_status read_tile_on_worker(struct tile_thread *self, struct array_rows *room,
                                        struct tile_rest *rest) {
    const rchan_table *table = self->shared->table;
    rchan_range rows = rows_at(rest, rest->positions);
    FREE_AUTO void **arrays = calloc(table->array_count, sizeof *arrays);
    TRY(arrays ? array_rows_reserve(room, table, rows.end - rows.first) : fail_memory());
    if (table_read_on_worker(self->worker, table, rows, room->arrays)) {
        self->worker = 0;
        return RCHAN_OK;
    }
    for (rchan_range step; rest->positions.first < rest->positions.end;) {
        TRY(next_step(&step, self->shared->buffer, rest));
        for (size_t i = 0; i < table->array_count; i++)
            arrays[i] = (char *)room->arrays[i] +
                        (rest->first_row - rows.first) * table->arrays[i].source->layout.row_bytes;
        store_step(self->shared->buffer, rest, step, arrays);
    }
    return RCHAN_OK;
}

/* `*rest` says how far it got. */
static rchan_status read_jobs(struct tile_thread *self, struct tile_rest *rest) {
    struct read_ahead *shared = self->shared;
    RCHAN_AUTO struct table_reader *reader = NULL;
    ARRAY_ROWS_AUTO struct array_rows room = {0};
    for (size_t id = 0;;) {
        TRY(rchan_take(shared->jobs, &id));
        *rest = wanted_part(shared, id);
        if (self->worker)
            TRY(read_tile_on_worker(self, &room, rest));
        if (rest->positions.first == rest->positions.end)
            continue;
        TRY(idle_readers_take(&reader, &shared->idle, shared->table, rest->first_row));
        TRY(read_tile_here(shared, reader, &room, rest));
        idle_readers_offer(&reader, &shared->idle, shared->table, rest->first_row - 1);
    }
}

static bool epoch_is_stopping(void *shared) { return ((struct read_ahead *)shared)->is_stopping; }

void *tile_thread_run(void *tile_thread) {
    struct tile_thread *self = tile_thread;
    struct tile_rest rest = {0};
    pthread_setname_np(pthread_self(), "rchan-tiles");
    if (self->worker)
        rchan_set_interrupt(epoch_is_stopping, self->shared);
    rchan_status status = read_jobs(self, &rest);
    if (status != RCHAN_CLOSED)
        shuffle_buffer_fail(self->shared->buffer, rest.positions.first, status);
    return NULL;
}
