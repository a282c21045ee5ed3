/* Reads tiles with several threads: the driving thread, which runs the session, and threads of the
 * pool.
 *
 * A tile goes through these steps:
 * 1. reader_start cuts it into tasks, appends it to `readings`, and asks the pool for threads.
 * 2. Pool threads take tasks from the oldest tile that has any, and go straight on to the next
 *    tile. The driving thread takes one task in each call of reader_help.
 * 3. A task ends when its bytes have been read. Its copy to a GPU may still be under way. If a task
 *    fails, the tile's remaining tasks are dropped.
 * 4. reader_finish waits for the running tasks and then for the copies, and removes the tile.
 *
 * Locks: `lock` guards `readings`, the borrowing of thread states, and each tile's counts, runs and
 * counters. It is released while a task reads. Only the driving thread waits on `task_ended`. The
 * locks of the pool and of the staging are never taken while `lock` is held. */
#include "loaders/load/reader.h"

#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"
#include "loaders/load/destination.h"
#include "loaders/source/order.h"

#include <pthread.h>
#include <utlist.h>

/* One thread's open file and buffers. The driving thread uses the first state. A pool thread
 * borrows one of the others for as long as it finds tasks. */
struct thread_state {
    struct source_reader source_reader;
    bool is_borrowed;
};

struct reader {
    struct pool_work work; /* first, so that take_tasks can cast it to the reader */
    const struct load_spec *spec;
    struct device device;
    struct staging *staging;
    size_t task_bytes;
    int threads;

    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t task_ended;
    struct tile_read *readings; /* the tiles being read, oldest first */
    int borrowed;               /* how many states pool threads are using */
    struct thread_state states[];
};

static void reader_destroy(void *handle) {
    struct reader *reader = handle;
    thread_pool_withdraw(&reader->work);
    for (int i = 0; i < reader->threads; i++)
        source_reader_clear(&reader->states[i].source_reader);
    rchan_release(reader->staging);
    pthread_cond_destroy(&reader->task_ended);
    pthread_mutex_destroy(&reader->lock);
}

/* A task is one thread's share of a tile, at least 1 MiB if the tile is that large, and at most
 * `task_size`. That limit is lifted for a source in Fortran order, where each task makes one read
 * for every column, so fewer and larger tasks are cheaper. */
static size_t choose_task_bytes(const struct load_spec *spec, int threads) {
    size_t granularity = source_granularity(spec->source);
    size_t tile = spec->tiling.max_rows * spec->source->layout.row_bytes;
    size_t most = spec->source->any_column_major ? SIZE_MAX : spec->io.task_size;
    size_t share = MAX(divide_up(tile, threads), MIN(tile, MIB));
    return MAX(divide_up(MIN(share, most), granularity), 1) * granularity;
}

/* Returns a task's offset within its tile. The offset is rounded up to the start of a chunk, so
 * that no two threads decode the same chunk. A task can therefore be empty. */
static size_t task_start(const struct reader *reader, const struct region *region, size_t task) {
    const rchan_source *source = reader->spec->source;
    size_t start = MIN(task * reader->task_bytes, region->size);
    if (!source_has_chunks(source) || !start || start == region->size)
        return start;
    size_t row_bytes = source->layout.row_bytes;
    int64_t end = order_next_cut(source, (int64_t)((region->in_source + start) / row_bytes) - 1);
    return MIN(end * row_bytes - region->in_source, region->size);
}

static rchan_status read_parts(struct source_reader *source_reader, const struct load_spec *spec,
                               const struct region *region, size_t start, size_t end) {
    while (start < end) {
        struct region part = region_part(region, spec, start, end);
        TRY(block_populate(part.block, part.in_block, part.size));
        TRY(source_read(source_reader, spec->source, &spec->io, part.in_source, part.size,
                        part.block->data + part.in_block));
        start += part.size;
    }
    return RCHAN_OK;
}

static rchan_status read_task(const struct reader *reader, struct source_reader *source_reader,
                              struct tile_read *reading, size_t task) {
    const struct load_spec *spec = reader->spec;
    const struct region *region = &reading->region;
    size_t start = task_start(reader, region, task);
    size_t end = task_start(reader, region, task + 1);
    struct read_context *context = &source_reader->context;
    context->copies = &reading->copies;
    context->cache_is_full = region->in_load + start >= spec->cache_budget;
    TRY(device_select(reader->device));
    int64_t begun = rchan_span_begin();
    rchan_status status = read_parts(source_reader, spec, region, start, end);
    rchan_span_end(begun, "read", NULL);
    rchan_status sent = context_flush(context);
    return sent ? sent : status;
}

static size_t run_length(const struct task_run *run) { return run->end - run->next; }

/* Takes the thread's next task. Each thread works through a run of consecutive tasks, because the
 * kernel reads ahead only when a file is read in order. A thread whose run is empty steals the
 * later half of the longest run. The caller holds the lock. */
static size_t take_task(struct tile_read *reading, size_t thread) {
    struct task_run *own = &reading->runs[thread % MAX_RUNS];
    if (!run_length(own)) {
        struct task_run *longest = reading->runs;
        for (size_t i = 1; i < MAX_RUNS; i++)
            if (run_length(&reading->runs[i]) > run_length(longest))
                longest = &reading->runs[i];
        *own = (struct task_run){longest->next + run_length(longest) / 2, longest->end};
        longest->end = own->next;
    }
    reading->taken++;
    return own->next++;
}

/* Takes one of the tile's tasks and runs it. The caller holds the lock, which is released during
 * the read. */
static void do_task(struct reader *reader, struct thread_state *state, struct tile_read *reading) {
    size_t task = take_task(reading, state - reader->states);
    reading->running++;
    pthread_mutex_unlock(&reader->lock);
    rchan_status status = read_task(reader, &state->source_reader, reading, task);
    failure_keep(&reading->failure, status);
    pthread_mutex_lock(&reader->lock);
    read_counters_move(&reading->counters, &state->source_reader.context.counters);
    if (status)
        reading->taken = reading->tasks;
    if (!--reading->running)
        pthread_cond_signal(&reader->task_ended);
}

static struct tile_read *first_with_tasks(const struct reader *reader) {
    struct tile_read *reading = reader->readings;
    while (reading && reading->taken == reading->tasks)
        reading = reading->next;
    return reading;
}

/* The pool's threads run this. It returns when no tile has a task left, or at once if all the
 * states are borrowed. */
static void take_tasks(struct pool_work *work) {
    struct reader *reader = (struct reader *)work;
    pthread_mutex_lock(&reader->lock);
    if (reader->borrowed < reader->threads - 1) {
        struct thread_state *state = &reader->states[1];
        while (state->is_borrowed)
            state++;
        state->is_borrowed = true;
        reader->borrowed++;
        for (struct tile_read *reading = first_with_tasks(reader); reading;
             reading = first_with_tasks(reader))
            do_task(reader, state, reading);
        state->is_borrowed = false;
        reader->borrowed--;
    }
    pthread_mutex_unlock(&reader->lock);
}

rchan_status reader_new(struct reader **out, const struct load_spec *spec, struct device device,
                        int threads) {
    RCHAN_AUTO struct reader *reader = NULL;
    TRY(rchan_handle_new((void **)&reader, sizeof *reader + threads * sizeof(struct thread_state),
                         reader_destroy));
    *reader = (struct reader){.work.run = take_tasks,
                              .spec = spec,
                              .device = device,
                              .task_bytes = choose_task_bytes(spec, threads),
                              .threads = threads,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .task_ended = PTHREAD_COND_INITIALIZER};
    rchan_io_options settings = spec->io;
    settings.read_threads = threads;
    TRY(staging_get(&reader->staging, device, &settings));
    for (int i = 0; i < threads; i++)
        reader->states[i].source_reader.context =
            (struct read_context){device, reader->staging, staging_slot_bytes(&settings)};
    return retain_into(out, reader);
}

void reader_start(struct reader *reader, struct tile_read *reading, struct region region) {
    *reading =
        (struct tile_read){.region = region, .tasks = divide_up(region.size, reader->task_bytes)};
    reading->runs[0].end = reading->tasks;
    pthread_mutex_lock(&reader->lock);
    size_t for_others = reader->readings || !reading->tasks ? reading->tasks : reading->tasks - 1;
    int wanted = (int)MIN(for_others, (size_t)(reader->threads - 1 - reader->borrowed));
    int in_all = reader->borrowed + wanted;
    LL_APPEND(reader->readings, reading);
    pthread_mutex_unlock(&reader->lock);
    if (wanted) {
        thread_pool_reserve(in_all);
        thread_pool_submit(&reader->work, wanted);
    }
}

/* The driving thread can start a tile only between its own tasks. During one of those, each other
 * thread may take two tasks, so at least that many should be queued. */
bool reader_wants_more(struct reader *reader) {
    if (reader->threads == 1 && !reader->device.gpu)
        return false;
    size_t untaken = 0;
    pthread_mutex_lock(&reader->lock);
    for (const struct tile_read *reading = reader->readings; reading; reading = reading->next)
        untaken += reading->tasks - reading->taken;
    pthread_mutex_unlock(&reader->lock);
    return untaken <= 2 * (size_t)(reader->threads - 1);
}

bool reader_help(struct reader *reader, struct tile_read *reading) {
    pthread_mutex_lock(&reader->lock);
    bool has_task = reading->taken < reading->tasks;
    if (has_task)
        do_task(reader, &reader->states[0], reading);
    pthread_mutex_unlock(&reader->lock);
    return has_task;
}

/* Waits for the tile's tasks and copies. The caller holds the lock, and this function releases
 * it. */
static rchan_status await_tile_read(struct reader *reader, struct tile_read *reading) {
    while (reading->running)
        pthread_cond_wait(&reader->task_ended, &reader->lock);
    LL_DELETE(reader->readings, reading);
    pthread_mutex_unlock(&reader->lock);
    rchan_status copied = staging_await(reader->staging, &reading->copies);
    rchan_status status = copied ? copied : failure_raise(&reading->failure);
    free(reading->failure.error);
    return status;
}

/* If it would have to wait for this tile's last tasks or copies, the driving thread first runs a
 * task of the next tile. That task's copies keep the GPU's bus busy while the session replies. */
rchan_status reader_finish(struct reader *reader, struct tile_read *reading) {
    pthread_mutex_lock(&reader->lock);
    struct tile_read *next = first_with_tasks(reader);
    if (next && (reading->running || reader->device.gpu))
        do_task(reader, &reader->states[0], next);
    return await_tile_read(reader, reading);
}

void reader_abandon(struct reader *reader, struct tile_read *reading) {
    PRESERVE_ERROR();
    pthread_mutex_lock(&reader->lock);
    reading->taken = reading->tasks;
    await_tile_read(reader, reading);
}
