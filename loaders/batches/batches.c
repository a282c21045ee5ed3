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

/* It is a counted handle. */
struct running_epoch {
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

struct rchan_batches {
    struct running_epoch *epoch;
};

/* The assembling thread's own state. */
struct assembler {
    struct running_epoch *epoch;
    size_t next_tile; /* the first that is not yet in the jobs channel */
    void **arrays;    /* where the next step of each array goes */
    struct array_rows on_host;
    struct read_context context;
    struct copy_group copies;
};

static const rchan_tensor **tensors_of(const struct running_epoch *epoch, int64_t batch) {
    return epoch->ready + batch % epoch->ring_batches * epoch->shared.table->array_count;
}

static rchan_status queue_tiles(struct assembler *self) {
    const struct read_ahead *shared = &self->epoch->shared;
    int64_t end = MIN(shuffle_buffer_room(shared->buffer), shared->positions.end);
    for (; self->next_tile < shared->order.tile_count &&
           shared->order.tiles[self->next_tile].position < end;
         self->next_tile++)
        TRY(rchan_put(shared->jobs, self->next_tile));
    return RCHAN_OK;
}

/* Takes a step's rows through host memory to `self->arrays`, which are on the GPU. */
static rchan_status upload_step(struct assembler *self, rchan_range step) {
    const struct read_ahead *shared = &self->epoch->shared;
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
    const struct read_ahead *shared = &self->epoch->shared;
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
    const struct running_epoch *epoch = self->epoch;
    const struct order *order = &epoch->shared.order;
    const rchan_tensor **tensors = tensors_of(epoch, batch);
    rchan_range positions = {order_batch_start(order, batch), order_batch_start(order, batch + 1)};
    for (size_t i = 0; i < epoch->shared.table->array_count; i++)
        TRY(batch_buffers_take(&tensors[i], epoch->buffers, i, positions.end - positions.first));
    return take_positions(self, positions, tensors);
}

/* If a batch fails, those before it in the group are still handed over. */
static rchan_status assemble_group(struct assembler *self, int64_t first) {
    struct running_epoch *epoch = self->epoch;
    int64_t end = MIN(first + epoch->group, epoch->shared.order.plan.batches);
    int64_t batch = first;
    rchan_status status = RCHAN_OK;
    while (batch < end && !(status = assemble_batch(self, batch)))
        batch++;
    failure_keep(&epoch->failure, status);
    TRY(staging_await(epoch->staging, &self->copies));
    if (batch > first)
        TRY(rchan_put(epoch->results, batch));
    return status;
}

static rchan_status assemble_epoch(struct assembler *self) {
    const struct running_epoch *epoch = self->epoch;
    const struct read_ahead *shared = &epoch->shared;
    TRY(self->arrays ? device_select(epoch->device) : fail_memory());
    rchan_range earlier = {shared->positions.first,
                           order_batch_start(&shared->order, epoch->start)};
    TRY(take_positions(self, earlier, NULL));
    for (int64_t batch = epoch->start; batch < shared->order.plan.batches; batch += epoch->group)
        TRY(assemble_group(self, batch));
    return RCHAN_OK;
}

static void *assembler_run(void *handle) {
    struct running_epoch *epoch = handle;
    const struct read_ahead *shared = &epoch->shared;
    struct assembler self = {
        .epoch = epoch,
        .next_tile = order_tile_of(&shared->order, shared->positions.first),
        .arrays = calloc(shared->table->array_count, sizeof *self.arrays),
        .context = {epoch->device, epoch->staging, epoch->slot_bytes, &self.copies}};
    pthread_setname_np(pthread_self(), "rchan-batches");
    failure_keep(&epoch->failure, assemble_epoch(&self));
    rchan_close(shared->jobs, NULL);
    rchan_close(epoch->results, NULL);
    array_rows_clear(&self.on_host);
    free(self.arrays);
    return NULL;
}

static void stop_threads(struct running_epoch *epoch) {
    struct read_ahead *shared = &epoch->shared;
    shared->is_stopping = true;
    shuffle_buffer_fail(shared->buffer, 0, RCHAN_CANCELLED);
    rchan_close(shared->jobs, NULL);
    rchan_close(epoch->results, NULL);
    if (epoch->has_assembler)
        pthread_join(epoch->assembler, NULL);
    for (size_t i = 0; i < epoch->thread_count; i++)
        pthread_join(epoch->threads[i].thread, NULL);
}

/* A forked child has none of the threads, which may have held locks, so it frees nothing. */
static void epoch_destroy(void *handle) {
    struct running_epoch *epoch = handle;
    struct read_ahead *shared = &epoch->shared;
    if (epoch->process != getpid())
        return;
    PRESERVE_ERROR();
    if (epoch->thread_count)
        stop_threads(epoch);
    for (size_t i = 0; epoch->ready && i < epoch->ring_batches * shared->table->array_count; i++)
        rchan_release(epoch->ready[i]);
    free(epoch->ready);
    free(epoch->threads);
    free(epoch->failure.error);
    rchan_release(epoch->results);
    rchan_release(epoch->buffers);
    rchan_release(epoch->staging);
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

static rchan_status open_staging(struct running_epoch *epoch) {
    rchan_io_options settings;
    PRESERVE_CURRENT_GPU(epoch->device);
    TRY(settings_resolve(&settings, &(rchan_io_options){.read_threads = 1}, 1));
    TRY(device_select(epoch->device));
    epoch->slot_bytes = staging_slot_bytes(&settings);
    return staging_get(&epoch->staging, epoch->device, &settings);
}

/* Makes the channels, the ring and the memory of the batches. */
static rchan_status open_results(struct running_epoch *epoch) {
    struct read_ahead *shared = &epoch->shared;
    const rchan_table *table = shared->table;
    int64_t rows = MIN(shared->order.size, shared->order.share);
    size_t batch_bytes = MAX(rows * table->row_bytes, 1);
    size_t group = MAX(MIN(GROUP_BYTES / batch_bytes, MOST_GROUP_TENSORS / table->array_count), 1);
    size_t groups = MIN(MAX(READ_AHEAD_BYTES / (group * batch_bytes), FEWEST_GROUPS), MOST_GROUPS);
    epoch->group = (int64_t)group;
    epoch->ring_batches = (int64_t)(group * (groups + 2));
    epoch->ready = calloc(epoch->ring_batches * table->array_count, sizeof(rchan_tensor *));
    if (!epoch->ready)
        return fail_memory();
    TRY(batch_buffers_new(&epoch->buffers, table, epoch->device, rows, epoch->ring_batches));
    TRY(rchan_channel_new(&shared->jobs, rchan_myid(), RCHAN_UNBOUNDED, "int"));
    TRY(rchan_channel_new(&epoch->results, rchan_myid(), groups, "int"));
    rchan_set_label(shared->jobs, "tile ids");
    rchan_set_label(epoch->results, "batches");
    return RCHAN_OK;
}

/* Gives the number of threads. If only processes can decode in parallel, each worker on this host
 * gets a thread, and one more thread decodes in this process. */
static rchan_status choose_tile_threads(int *out, struct running_epoch *epoch, int wanted) {
    int most = wanted ? wanted : settings_default_threads();
    epoch->threads = calloc(most, sizeof *epoch->threads);
    if (!epoch->threads)
        return fail_memory();
    *out = most;
    if (!epoch->shared.table->needs_processes)
        return RCHAN_OK;
    FREE_AUTO int *workers = NULL;
    size_t count = 0;
    TRY(list_workers(&workers, &count));
    *out = 1;
    for (size_t i = 0; i < count && *out < most; i++)
        if (workers[i] != rchan_myid() && rchan_process_is_local(workers[i]))
            epoch->threads[(*out)++].worker = workers[i];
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

static void *release_epoch(void *epoch) {
    pthread_detach(pthread_self());
    rchan_release(epoch);
    return NULL;
}

/* A format can run a program's code on a reading thread, and so a garbage collector too. A thread
 * cannot join itself, so it leaves the release to a new one. */
static void batches_destroy(void *handle) {
    struct running_epoch *epoch = ((rchan_batches *)handle)->epoch;
    pthread_t releaser = 0;
    for (size_t i = 0; epoch && i < epoch->thread_count; i++)
        if (pthread_equal(epoch->threads[i].thread, pthread_self())) {
            start_epoch_thread(&releaser, release_epoch, epoch);
            return;
        }
    rchan_release(epoch);
}

static rchan_status start_epoch(struct running_epoch *epoch, int wanted_threads) {
    struct read_ahead *shared = &epoch->shared;
    const struct order *order = &shared->order;
    int64_t first = order_window_of(order, order_batch_start(order, epoch->start));
    int64_t last = order_window_of(order, order->end - 1);
    int threads = 0;
    shared->positions =
        (rchan_range){order_window(order, first).first, order_window(order, last).end};
    TRY(open_staging(epoch));
    TRY(open_results(epoch));
    TRY(choose_tile_threads(&threads, epoch, wanted_threads));
    TRY(shuffle_buffer_new(&shared->buffer, order, shared->table, first, threads));
    for (struct tile_thread *it = epoch->threads; it < epoch->threads + threads; it++) {
        it->shared = shared;
        TRY(start_epoch_thread(&it->thread, tile_thread_run, it));
        epoch->thread_count++;
    }
    TRY(start_epoch_thread(&epoch->assembler, assembler_run, epoch));
    epoch->has_assembler = true;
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
    TRY(rchan_handle_new((void **)&batches->epoch, sizeof *batches->epoch, epoch_destroy));
    struct running_epoch *epoch = batches->epoch;
    rchan_retain(table);
    epoch->shared.table = table;
    epoch->process = getpid();
    pthread_mutex_init(&epoch->shared.idle.lock, NULL);
    epoch->start = epoch->next = epoch->ready_end = known.start;
    TRY(order_make(&epoch->shared.order, table, &known));
    TRY(find_batch_device(&epoch->device, &known));
    if (known.start < epoch->shared.order.plan.batches)
        TRY(start_epoch(epoch, known.threads));
    return error_restore(&saved, retain_into(out, batches));
}

rchan_status rchan_batches_next(rchan_batches *batches, const rchan_tensor **out) {
    if (!batches || !out)
        return rchan_fail_with(RCHAN_INVALID, "rchan_batches_next needs batches and an out");
    struct running_epoch *epoch = batches->epoch;
    if (epoch->next == epoch->shared.order.plan.batches)
        return rchan_fail_with(RCHAN_CLOSED, "the epoch has ended");
    if (epoch->next == epoch->ready_end) {
        rchan_status status = rchan_take(epoch->results, &epoch->ready_end);
        if (status == RCHAN_CLOSED)
            TRY(failure_raise(&epoch->failure));
        TRY(status);
    }
    const rchan_tensor **tensors = tensors_of(epoch, epoch->next++);
    for (size_t i = 0; i < epoch->shared.table->array_count; i++) {
        out[i] = tensors[i];
        tensors[i] = NULL;
    }
    return RCHAN_OK;
}
