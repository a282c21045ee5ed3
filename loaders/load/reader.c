#include "loaders/load/reader.h"

#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"
#include "loaders/source/source.h"

#include <pthread.h>
#include <utlist.h>

/* What one thread reads with. The first is the owner's, and the pool's threads borrow the rest. */
struct thread_state {
    struct source_reader source_reader;
    bool is_borrowed;
};

struct reader {
    struct pool_work work; /* first, so that the pool's pointer to it is one to the reader */
    const struct job *job;
    struct site site;
    struct staging *staging;
    size_t task_bytes;
    int threads;

    pthread_mutex_t lock; /* guards what follows, and the counts and tally of each reading */
    pthread_cond_t task_ended;
    struct reading *readings; /* the oldest first */
    int borrowed;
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

/* A task in a column-major shard takes a read for each column, so it had better be tall. */
static size_t choose_task_bytes(const struct job *job, int threads) {
    size_t grain = source_granularity(job->source);
    size_t tile = job->tiling.max_rows * job->source->layout.row_bytes;
    size_t most = job->source->any_column_major ? SIZE_MAX : job->io.task_size;
    size_t share = MAX(divide_up(tile, threads), MIN(tile, MIB));
    return MAX(divide_up(MIN(share, most), grain), 1) * grain;
}

/* Within the tile. A task starts on a chunk, so that no two threads decode the same one. */
static size_t task_start(const struct reader *reader, const struct span *span, size_t task) {
    const rchan_source *source = reader->job->source;
    size_t start = MIN(task * reader->task_bytes, span->size);
    if (!source_has_chunks(source) || !start || start == span->size)
        return start;
    size_t row_bytes = source->layout.row_bytes;
    int64_t end = source_chunk_of(source, (int64_t)((span->in_source + start) / row_bytes) - 1).end;
    return MIN(end * row_bytes - span->in_source, span->size);
}

static rchan_status read_task(const struct reader *reader, struct source_reader *source_reader,
                              struct reading *reading, size_t task) {
    const struct job *job = reader->job;
    const struct span *span = &reading->span;
    size_t start = task_start(reader, span, task);
    size_t size = task_start(reader, span, task + 1) - start;
    struct read_context *read_context = &source_reader->read_context;
    read_context->copies = &reading->copies;
    read_context->cache_is_full = span->in_load + start >= job->cache_budget;
    TRY(device_select(reader->site));
    TRY(block_populate(span->block, span->in_block + start, size));
    int64_t begun = rchan_span_begin();
    rchan_status status = source_read(source_reader, job->source, &job->io, span->in_source + start,
                                      size, span->block->data + span->in_block + start);
    rchan_span_end(begun, "read", NULL);
    rchan_status sent = context_flush(read_context);
    return sent ? sent : status;
}

static size_t run_length(const struct task_run *run) { return run->end - run->next; }

/* A thread reads consecutive tasks, since the kernel reads ahead only for a reader that moves
 * through a file in order. When its run is done, it takes the later half of the longest one. */
static size_t take_task(struct reading *reading, size_t thread) {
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

/* Takes one of the reading's tasks and does it. The lock is held before and after, but not during.
 */
static void do_task(struct reader *reader, struct thread_state *state, struct reading *reading) {
    size_t task = take_task(reading, state - reader->states);
    reading->running++;
    pthread_mutex_unlock(&reader->lock);
    rchan_status status = read_task(reader, &state->source_reader, reading, task);
    failure_keep(&reading->failure, status);
    pthread_mutex_lock(&reader->lock);
    read_counters_move(&reading->read_counters, &state->source_reader.read_context.read_counters);
    if (status)
        reading->taken = reading->tasks;
    if (!--reading->running)
        pthread_cond_signal(&reader->task_ended);
}

static struct reading *first_with_tasks(const struct reader *reader) {
    struct reading *reading = reader->readings;
    while (reading && reading->taken == reading->tasks)
        reading = reading->next;
    return reading;
}

/* What a thread of the pool does. */
static void take_tasks(struct pool_work *work) {
    struct reader *reader = (struct reader *)work;
    pthread_mutex_lock(&reader->lock);
    if (reader->borrowed < reader->threads - 1) {
        struct thread_state *state = &reader->states[1];
        while (state->is_borrowed)
            state++;
        state->is_borrowed = true;
        reader->borrowed++;
        for (struct reading *reading = NULL; (reading = first_with_tasks(reader));)
            do_task(reader, state, reading);
        state->is_borrowed = false;
        reader->borrowed--;
    }
    pthread_mutex_unlock(&reader->lock);
}

rchan_status reader_new(struct reader **out, const struct job *job, struct site site, int threads) {
    RCHAN_AUTO struct reader *reader = NULL;
    TRY(rchan_handle_new((void **)&reader, sizeof *reader + threads * sizeof(struct thread_state),
                         reader_destroy));
    *reader = (struct reader){.work.run = take_tasks,
                              .job = job,
                              .site = site,
                              .task_bytes = choose_task_bytes(job, threads),
                              .threads = threads,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .task_ended = PTHREAD_COND_INITIALIZER};
    rchan_io_options settings = job->io;
    settings.read_threads = threads;
    TRY(staging_get(&reader->staging, site, &settings));
    for (int i = 0; i < threads; i++)
        reader->states[i].source_reader.read_context =
            (struct read_context){site, reader->staging, staging_slot_bytes(&settings)};
    return hand_out(out, reader);
}

void reader_start(struct reader *reader, struct reading *reading, struct span span) {
    *reading = (struct reading){.span = span, .tasks = divide_up(span.size, reader->task_bytes)};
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

/* While the owner does one task, each other thread may take two. */
bool reader_wants_more(struct reader *reader) {
    if (reader->threads == 1 && !reader->site.gpu)
        return false;
    size_t untaken = 0;
    pthread_mutex_lock(&reader->lock);
    for (const struct reading *reading = reader->readings; reading; reading = reading->next)
        untaken += reading->tasks - reading->taken;
    pthread_mutex_unlock(&reader->lock);
    return untaken <= 2 * (size_t)(reader->threads - 1);
}

bool reader_help(struct reader *reader, struct reading *reading) {
    pthread_mutex_lock(&reader->lock);
    bool has_task = reading->taken < reading->tasks;
    if (has_task)
        do_task(reader, &reader->states[0], reading);
    pthread_mutex_unlock(&reader->lock);
    return has_task;
}

/* The lock is held before, and released here. */
static rchan_status await_tile_read(struct reader *reader, struct reading *reading) {
    while (reading->running)
        pthread_cond_wait(&reader->task_ended, &reader->lock);
    LL_DELETE(reader->readings, reading);
    pthread_mutex_unlock(&reader->lock);
    rchan_status copied = staging_await(reader->staging, &reading->copies);
    rchan_status status = copied ? copied : failure_raise(&reading->failure);
    free(reading->failure.error);
    return status;
}

/* The owner does a task of the next tile rather than wait for this one's last tasks or copies. That
 * task's copies keep the bus busy while the owner replies. */
rchan_status reader_finish(struct reader *reader, struct reading *reading) {
    pthread_mutex_lock(&reader->lock);
    struct reading *next = first_with_tasks(reader);
    if (next && (reading->running || reader->site.gpu))
        do_task(reader, &reader->states[0], next);
    return await_tile_read(reader, reading);
}

void reader_abandon(struct reader *reader, struct reading *reading) {
    FREE_AUTO char *error = strdup(rchan_error());
    pthread_mutex_lock(&reader->lock);
    reading->taken = reading->tasks;
    await_tile_read(reader, reading);
    restore_error(RCHAN_OK, error);
}
