/* Runs one rank's epoch: rchan_batches, and the thread that assembles its batches.
 *
 * Life cycle:
 * 1. order_make decides which rows go where, and rchan_batches_new starts the threads.
 * 2. The assembling thread puts a tile's id in the jobs channel once the shuffle buffer has room
 *    for its first rows. The threads of read_ahead.c read those tiles.
 * 3. The assembling thread takes rows from the shuffle buffer into tensors, uploads them if they
 *    are for a GPU, and leaves them in the ring `ready`. After each group of batches, it puts the
 *    number of the next batch in the results channel.
 * 4. rchan_batches_next takes such a number, and then hands out the batches before it.
 * 5. The assembling thread closes both channels after the last batch, or after a failure. The last
 *    release closes them too, and joins the threads.
 *
 * Back-pressure: the results channel is bounded. While it is full, no rows leave the shuffle
 * buffer, so no room is freed and no tile is read.
 *
 * Locks: there are none. The results channel orders the two threads' uses of `ready` and
 * `failure`. The ring has room for the groups in the channel, and for one in each thread. */
#include "abi/sized.h"
#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"
#include "loaders/batches/buffers.h"
#include "loaders/batches/read_ahead.h"
#include "loaders/io/settings.h"
#include "loaders/load/plan.h"

#include <signal.h>
#include <unistd.h>

/* Small batches are handed over in groups, since each handover may wake a thread. The results
 * channel holds about READ_AHEAD_BYTES. */
#define GROUP_BYTES (1 * MIB)
#define READ_AHEAD_BYTES (4 * MIB)
enum { MOST_GROUP_TENSORS = 256, FEWEST_GROUPS = 2, MOST_GROUPS = 4 };

/* Starting a worker takes about as long as decoding this many bytes. */
#define BYTES_PER_DECODER (64 * MIB)

struct rchan_batches {
    struct read_ahead shared;
    pid_t process; /* that has the threads */
    struct tile_thread *threads;
    size_t thread_count;
    pthread_t assembler;
    bool has_assembler;

    struct device device;
    struct staging *staging;
    size_t slot_bytes;
    struct batch_buffers *buffers;

    rchan_channel *results;
    int64_t start, group, ring_batches;
    const rchan_tensor **ready; /* for each of `ring_batches` batches, a tensor for each array */
    struct first_failure failure;

    int64_t next, ready_end; /* the caller's next batch, and the first that it has not heard of */
};

/* The assembling thread's own state. */
struct assembler {
    rchan_batches *batches;
    size_t next_tile; /* the first that is not yet in the jobs channel */
    void **arrays;    /* where the next step of each array goes */
    struct array_rows on_host;
    struct read_context context;
    struct copy_group copies;
};

static const rchan_tensor **tensors_of(const rchan_batches *batches, int64_t batch) {
    return batches->ready + batch % batches->ring_batches * batches->shared.table->array_count;
}

static rchan_status queue_tiles(struct assembler *self) {
    const struct read_ahead *shared = &self->batches->shared;
    int64_t end = MIN(shuffle_buffer_room(shared->buffer), shared->positions.end);
    for (; self->next_tile < shared->order.tile_count &&
           shared->order.tiles[self->next_tile].position < end;
         self->next_tile++)
        TRY(rchan_put(shared->jobs, self->next_tile));
    return RCHAN_OK;
}

/* Takes a step's rows through host memory to `self->arrays`, which are on the GPU. */
static rchan_status upload_step(struct assembler *self, rchan_range step) {
    const struct read_ahead *shared = &self->batches->shared;
    const rchan_table *table = shared->table;
    rchan_status status = RCHAN_OK;
    TRY(array_rows_reserve(&self->on_host, table, shuffle_buffer_step_rows(shared->buffer)));
    TRY(shuffle_buffer_take(shared->buffer, step, self->on_host.arrays));
    for (size_t i = 0; !status && i < table->array_count; i++)
        status = context_write(&self->context, self->arrays[i], self->on_host.arrays[i],
                               (step.end - step.first) * table->arrays[i].source->layout.row_bytes);
    rchan_status sent = context_flush(&self->context);
    return status ? status : sent;
}

/* Takes some positions out of the shuffle buffer into a batch's tensors, or skips them if `tensors`
 * is NULL. */
static rchan_status take_positions(struct assembler *self, rchan_range positions,
                                   const rchan_tensor *const *tensors) {
    const struct read_ahead *shared = &self->batches->shared;
    for (rchan_range step = {0, positions.first}; step.end < positions.end;) {
        step = shuffle_buffer_step(shared->buffer, (rchan_range){step.end, positions.end});
        for (size_t i = 0; tensors && i < shared->table->array_count; i++)
            self->arrays[i] = (char *)tensors[i]->data +
                              (step.first - positions.first) * tensors[i]->layout.row_bytes;
        TRY(queue_tiles(self));
        TRY(tensors && self->context.device.gpu
                ? upload_step(self, step)
                : shuffle_buffer_take(shared->buffer, step, tensors ? self->arrays : NULL));
    }
    return queue_tiles(self);
}

static rchan_status assemble_batch(struct assembler *self, int64_t batch) {
    const rchan_batches *batches = self->batches;
    const struct order *order = &batches->shared.order;
    const rchan_tensor **tensors = tensors_of(batches, batch);
    rchan_range positions = {order_batch_start(order, batch), order_batch_start(order, batch + 1)};
    for (size_t i = 0; i < batches->shared.table->array_count; i++)
        TRY(batch_buffers_take(&tensors[i], batches->buffers, i, positions.end - positions.first));
    return take_positions(self, positions, tensors);
}

/* If a batch fails, those before it in the group are still handed over. */
static rchan_status assemble_group(struct assembler *self, int64_t first) {
    rchan_batches *batches = self->batches;
    int64_t end = MIN(first + batches->group, batches->shared.order.plan.batches);
    int64_t batch = first;
    rchan_status status = RCHAN_OK;
    while (batch < end && !(status = assemble_batch(self, batch)))
        batch++;
    failure_keep(&batches->failure, status);
    TRY(staging_await(batches->staging, &self->copies));
    if (batch > first)
        TRY(rchan_put(batches->results, batch));
    return status;
}

static rchan_status assemble_epoch(struct assembler *self) {
    const rchan_batches *batches = self->batches;
    const struct read_ahead *shared = &batches->shared;
    TRY(self->arrays ? device_select(batches->device) : fail_memory());
    rchan_range earlier = {shared->positions.first,
                           order_batch_start(&shared->order, batches->start)};
    TRY(take_positions(self, earlier, NULL));
    for (int64_t batch = batches->start; batch < shared->order.plan.batches;
         batch += batches->group)
        TRY(assemble_group(self, batch));
    return RCHAN_OK;
}

static void *assembler_run(void *handle) {
    rchan_batches *batches = handle;
    const struct read_ahead *shared = &batches->shared;
    struct assembler self = {
        .batches = batches,
        .next_tile = order_tile_of(&shared->order, shared->positions.first),
        .arrays = calloc(shared->table->array_count, sizeof *self.arrays),
        .context = {batches->device, batches->staging, batches->slot_bytes, &self.copies}};
    pthread_setname_np(pthread_self(), "rchan-batches");
    failure_keep(&batches->failure, assemble_epoch(&self));
    rchan_close(shared->jobs, NULL);
    rchan_close(batches->results, NULL);
    array_rows_clear(&self.on_host);
    free(self.arrays);
    return NULL;
}

static void stop_threads(rchan_batches *batches) {
    struct read_ahead *shared = &batches->shared;
    shared->is_stopping = true;
    shuffle_buffer_fail(shared->buffer, 0, RCHAN_CANCELLED);
    rchan_close(shared->jobs, NULL);
    rchan_close(batches->results, NULL);
    if (batches->has_assembler)
        pthread_join(batches->assembler, NULL);
    for (size_t i = 0; i < batches->thread_count; i++)
        pthread_join(batches->threads[i].thread, NULL);
}

/* A forked child has none of the threads, which may have held locks, so it frees nothing. */
static void batches_destroy(void *handle) {
    rchan_batches *batches = handle;
    struct read_ahead *shared = &batches->shared;
    if (batches->process != getpid())
        return;
    PRESERVE_ERROR();
    if (batches->thread_count)
        stop_threads(batches);
    for (size_t i = 0; batches->ready && i < batches->ring_batches * shared->table->array_count;
         i++)
        rchan_release(batches->ready[i]);
    free(batches->ready);
    free(batches->threads);
    free(batches->failure.error);
    rchan_release(batches->results);
    rchan_release(batches->buffers);
    rchan_release(batches->staging);
    idle_readers_clear(&shared->idle);
    rchan_release(shared->jobs);
    rchan_release(shared->buffer);
    rchan_release(shared->table);
    order_clear(&shared->order);
}

static rchan_status find_batch_device(struct device *out, const rchan_batches_options *options) {
    struct device device = {.index = options->gpu};
    int gpus = 0;
    if (options->device == RCHAN_DEVICE_CPU)
        return RCHAN_OK;
    rchan_status status = gpus_find(&device.gpu, &gpus);
    if (status && options->device == RCHAN_DEVICE_AUTO)
        return RCHAN_OK;
    if (status)
        return rchan_fail_with(status, "%s; load into host memory with --device cpu",
                               rchan_error());
    if (options->gpu >= gpus)
        return rchan_fail_with(RCHAN_NOT_FOUND, "there is no GPU %d, as this process sees only %d",
                               options->gpu, gpus);
    *out = device;
    return RCHAN_OK;
}

static rchan_status open_staging(rchan_batches *batches) {
    rchan_io_options settings;
    PRESERVE_CURRENT_GPU(batches->device);
    TRY(settings_resolve(&settings, &(rchan_io_options){.read_threads = 1}, 1));
    TRY(device_select(batches->device));
    batches->slot_bytes = staging_slot_bytes(&settings);
    return staging_get(&batches->staging, batches->device, &settings);
}

/* Makes the channels, the ring and the memory of the batches. */
static rchan_status open_results(rchan_batches *batches) {
    struct read_ahead *shared = &batches->shared;
    const rchan_table *table = shared->table;
    int64_t rows = MIN(shared->order.size, shared->order.share);
    size_t batch_bytes = MAX(rows * table->row_bytes, 1);
    size_t group = MAX(MIN(GROUP_BYTES / batch_bytes, MOST_GROUP_TENSORS / table->array_count), 1);
    size_t groups = MIN(MAX(READ_AHEAD_BYTES / (group * batch_bytes), FEWEST_GROUPS), MOST_GROUPS);
    batches->group = (int64_t)group;
    batches->ring_batches = (int64_t)(group * (groups + 2));
    batches->ready = calloc(batches->ring_batches * table->array_count, sizeof(rchan_tensor *));
    if (!batches->ready)
        return fail_memory();
    TRY(batch_buffers_new(&batches->buffers, table, batches->device, rows, batches->ring_batches));
    TRY(rchan_channel_new(&shared->jobs, rchan_myid(), RCHAN_UNBOUNDED, "int"));
    TRY(rchan_channel_new(&batches->results, rchan_myid(), groups, "int"));
    rchan_set_label(shared->jobs, "tile ids");
    rchan_set_label(batches->results, "batches");
    return RCHAN_OK;
}

/* Gives the number of threads. If only processes can decode in parallel, each worker on this host
 * gets a thread, and one more thread decodes in this process. */
static rchan_status choose_tile_threads(int *out, rchan_batches *batches, int wanted) {
    int most = wanted ? wanted : settings_default_threads();
    batches->threads = calloc(most, sizeof *batches->threads);
    if (!batches->threads)
        return fail_memory();
    *out = most;
    if (!batches->shared.table->needs_processes)
        return RCHAN_OK;
    FREE_AUTO int *workers = NULL;
    size_t count = 0;
    TRY(list_workers(&workers, &count));
    *out = 1;
    for (size_t i = 0; i < count && *out < most; i++)
        if (workers[i] != rchan_myid() && rchan_process_is_local(workers[i]))
            batches->threads[(*out)++].worker = workers[i];
    return RCHAN_OK;
}

/* The thread blocks every signal, so that the program's signals go to its own threads. */
static rchan_status start_epoch_thread(pthread_t *out, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(out, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? rchan_fail_with(RCHAN_LIMIT, "cannot start a thread: %s", strerror(error))
                 : RCHAN_OK;
}

static rchan_status start_epoch(rchan_batches *batches, int wanted_threads) {
    struct read_ahead *shared = &batches->shared;
    const struct order *order = &shared->order;
    int64_t first = order_window_of(order, order_batch_start(order, batches->start));
    int64_t last = order_window_of(order, order->end - 1);
    int threads = 0;
    shared->positions =
        (rchan_range){order_window(order, first).first, order_window(order, last).end};
    TRY(open_staging(batches));
    TRY(open_results(batches));
    TRY(choose_tile_threads(&threads, batches, wanted_threads));
    TRY(shuffle_buffer_new(&shared->buffer, order, shared->table, first, threads));
    for (struct tile_thread *it = batches->threads; it < batches->threads + threads; it++) {
        it->shared = shared;
        TRY(start_epoch_thread(&it->thread, tile_thread_run, it));
        batches->thread_count++;
    }
    TRY(start_epoch_thread(&batches->assembler, assembler_run, batches));
    batches->has_assembler = true;
    return RCHAN_OK;
}

static rchan_status read_batches_options(rchan_batches_options *out, const void *given,
                                         size_t size) {
    TRY(sized_read(out, sizeof *out, given, size));
    if ((unsigned)out->device > RCHAN_DEVICE_GPU || out->gpu < 0)
        return rchan_fail_with(RCHAN_INVALID, "the options name an unknown device");
    if (out->threads < 0 || out->threads > MAX_THREADS)
        return rchan_fail_with(RCHAN_INVALID, "batches are read with 1 to %d threads, not %d",
                               MAX_THREADS, out->threads);
    return RCHAN_OK;
}

rchan_status rchan_batches_check_sized(rchan_batches_plan *out, const rchan_table *table,
                                       const rchan_batches_options *options, size_t options_size) {
    if (!out || !table)
        return rchan_fail_with(RCHAN_INVALID, "rchan_batches_check needs an out and a table");
    rchan_batches_options known;
    __attribute__((cleanup(order_clear))) struct order order = {0};
    TRY(read_batches_options(&known, options, options_size));
    TRY(order_make(&order, table, &known));
    *out = order.plan;
    size_t bytes = (order.end - order_batch_start(&order, known.start)) * table->row_bytes;
    size_t threads = known.threads ? known.threads : settings_default_threads();
    if (table->needs_processes)
        out->workers = (int)MIN(bytes / BYTES_PER_DECODER, threads - 1);
    return RCHAN_OK;
}

rchan_status rchan_batches_new_sized(rchan_batches **out, const rchan_table *table,
                                     const rchan_batches_options *options, size_t options_size) {
    if (!out || !table)
        return rchan_fail_with(RCHAN_INVALID, "rchan_batches_new needs an out and a table");
    rchan_batches_options known;
    TRY(read_batches_options(&known, options, options_size));
    struct saved_error saved;
    error_save(&saved);
    RCHAN_AUTO rchan_batches *batches = NULL;
    TRY(rchan_handle_new((void **)&batches, sizeof *batches, batches_destroy));
    rchan_retain(table);
    batches->shared.table = table;
    batches->process = getpid();
    pthread_mutex_init(&batches->shared.idle.lock, NULL);
    batches->start = batches->next = batches->ready_end = known.start;
    TRY(order_make(&batches->shared.order, table, &known));
    TRY(find_batch_device(&batches->device, &known));
    if (known.start < batches->shared.order.plan.batches)
        TRY(start_epoch(batches, known.threads));
    return error_restore(&saved, retain_into(out, batches));
}

rchan_status rchan_batches_next(rchan_batches *batches, const rchan_tensor **out) {
    if (!batches || !out)
        return rchan_fail_with(RCHAN_INVALID, "rchan_batches_next needs batches and an out");
    if (batches->next == batches->shared.order.plan.batches)
        return rchan_fail_with(RCHAN_CLOSED, "the epoch has ended");
    if (batches->next == batches->ready_end) {
        rchan_status status = rchan_take(batches->results, &batches->ready_end);
        if (status == RCHAN_CLOSED)
            TRY(failure_raise(&batches->failure));
        TRY(status);
    }
    const rchan_tensor **tensors = tensors_of(batches, batches->next++);
    for (size_t i = 0; i < batches->shared.table->array_count; i++) {
        out[i] = tensors[i];
        tensors[i] = NULL;
    }
    return RCHAN_OK;
}
