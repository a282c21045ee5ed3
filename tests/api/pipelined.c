/* Pipelined puts, and every call that flushes them. A full channel keeps items on their way for as
 * long as a test needs. */
#include "tests/support/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WINDOW = 8192, WINDOW_MIB = 8, MANY = 3 * WINDOW + 5, FILLER = -1 };

static rchan_status put_range(rchan_channel *channel, int first, int end) {
    for (int i = first; i < end; i++)
        TRY(rchan_put_pipelined(channel, i));
    return RCHAN_OK;
}

static void take_range(rchan_channel *channel, int first, int end) {
    while (first < end) {
        rchan_value *items[256];
        size_t count = 0;
        OK(rchan_take_many(channel, items, end - first < 256 ? end - first : 256, PATIENCE_MS,
                           &count));
        for (size_t i = 0; i < count; i++, first++) {
            int item = 0;
            if (rchan_unpack(items[i], &item) || item != first)
                ck_abort_msg("wanted item %d, got %d", first, item);
            rchan_release(items[i]);
        }
    }
}

static uint64_t stored_in(rchan_channel *channel) {
    uint64_t stored = UINT64_MAX;
    OK(rchan_pipelined_stored(channel, &stored));
    return stored;
}

static rchan_channel *ints_on(int owner, size_t capacity) {
    rchan_channel *channel = NULL;
    OK(rchan_channel_new(&channel, owner, capacity, "int"));
    return channel;
}

/* Returns a channel of integers that FILLER fills. take_range(channel, FILLER, n) expects it. */
static rchan_channel *full_on(int owner) {
    rchan_channel *channel = ints_on(owner, 1);
    OK(rchan_put(channel, FILLER));
    return channel;
}

/* Pipelines 0, 1 and an item of the wrong type, so that no call has given the refusal yet. */
static rchan_status put_wrong_third(rchan_channel *channel) {
    TRY(put_range(channel, 0, 2));
    return rchan_put_pipelined(channel, "wrong");
}

/* A step has made no progress if rchan checks twice for an interrupt during it. */
static int step, step_at_last_check;

static bool is_waiting(void *unused) {
    (void)unused;
    bool is_same = step == step_at_last_check;
    step_at_last_check = step;
    return is_same;
}

static void interrupt_when_waiting(void) {
    step = 0;
    step_at_last_check = -1;
    rchan_set_interrupt(is_waiting, NULL);
}

#define EXPECT_WAIT(call)                        \
    do {                                         \
        interrupt_when_waiting();                \
        EXPECT(RCHAN_CANCELLED, call, "cancel"); \
        rchan_set_interrupt(NULL, NULL);         \
    } while (0)

/* Pipelines the item, or else 0, 1, 2 and so on, until a put waits. Returns how many did not. */
static int put_until_it_waits(rchan_channel *channel, const rchan_value *item) {
    rchan_status status = RCHAN_OK;
    for (interrupt_when_waiting(); !status && step <= WINDOW; step += !status)
        status = item ? rchan_put_pipelined(channel, item) : rchan_put_pipelined(channel, step);
    rchan_set_interrupt(NULL, NULL);
    EXPECT(RCHAN_CANCELLED, status, "");
    return step;
}

REMOTE(produce) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int count = 0;
    TRY(rchan_unpack(args, &channel, &count));
    return put_range(channel, 0, count);
}

/* Returns once the call has ended, or waits with its items parked at the owner. */
static rchan_future *start_producer(int id, rchan_channel *channel, int count) {
    rchan_future *call = NULL;
    OK(rchan_remotecall(&call, id, "produce", channel, count));
    for (double end = now_ms() + PATIENCE_MS; !is_ready(call);) {
        RCHAN_AUTO const char *snapshot = NULL;
        OK(rchan_snapshot(&snapshot, PATIENCE_MS));
        if (strstr(snapshot, "\"waits\": [{\"for\": \"put\""))
            break;
        ck_assert(now_ms() < end);
    }
    await_blocked(id, channel);
    return call;
}

REMOTE(consume) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int first = 0;
    int end = 0;
    TRY(rchan_unpack(args, &channel, &first, &end));
    for (int item = 0; first < end; first++) {
        TRY(rchan_take(channel, &item));
        if (item != first)
            return rchan_fail("wanted item %d, got %d", first, item);
    }
    return RCHAN_OK;
}

static rchan_future *start_consumer(rchan_channel *channel, int first, int end) {
    rchan_future *call = NULL;
    OK(rchan_remotecall(&call, 3, "consume", channel, first, end));
    return call;
}

/* The stderr of this process, and of any that it forks, goes to a file from now on. */
static int capture_stderr(void) {
    char path[64];
    snprintf(path, sizeof path, "%s/stderr", scratch_folder());
    int file = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    ck_assert(file >= 0 && dup2(file, STDERR_FILENO) >= 0);
    return file;
}

static const char *text_of(int file) {
    static char text[4096];
    ssize_t size = pread(file, text, sizeof text - 1, 0);
    ck_assert(size >= 0);
    text[size] = '\0';
    ck_assert_msg(!strstr(text, "Sanitizer") && !strstr(text, "runtime error"), "%.3000s", text);
    return text;
}

static void await_printed(int file, const char *words) {
    for (double end = now_ms() + PATIENCE_MS; !strstr(text_of(file), words); usleep(1000))
        if (now_ms() > end)
            ck_abort_msg("wanted \"%s\", got \"%.3000s\"", words, text_of(file));
}

/* Order. */

OWNER_TEST(items_stay_in_order_at_any_capacity) {
    static const size_t capacities[] = {1, 7, 1000, RCHAN_UNBOUNDED};
    for (int i = 0; i < 4; i++) {
        RCHAN_AUTO rchan_channel *channel = ints_on(owner, capacities[i]);
        int count = i < 2 ? 1000 : MANY;
        RCHAN_AUTO rchan_future *call = NULL;
        OK(rchan_remotecall(&call, 3, "produce", channel, count));
        take_range(channel, 0, count);
        OK(rchan_wait(call, PATIENCE_MS));
        ck_assert(!is_ready(channel));
    }
}

OWNER_TEST(later_operations_come_after_the_items) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, RCHAN_UNBOUNDED);
    for (int round = 0; round < 20; round++) {
        rchan_value *items[101];
        size_t count = 0;
        OK(put_range(channel, 0, 100));
        OK(rchan_take_many(channel, items, 101, 0, &count));
        ck_assert_uint_eq(count, 100);
        while (count)
            rchan_release(items[--count]);

        RCHAN_AUTO rchan_value *selected = NULL;
        RCHAN_AUTO rchan_lease *lease = NULL;
        int fetched = -1;
        OK(put_range(channel, 0, 100));
        EXPECT(RCHAN_TIMEOUT, rchan_join(channel, 0), "");
        OK(rchan_fetch_within(channel, 0, &fetched));
        ck_assert_int_eq(fetched, 0);
        OK(rchan_select(&channel, 1, 0, NULL, &selected));
        expect_json(selected, "0");
        OK(put_range(channel, 100, 200));
        OK(rchan_lease_take_many(channel, 1000, 0, &lease));
        ck_assert_uint_eq(rchan_value_length(rchan_lease_value(lease)), 199);
        OK(rchan_lease_done(lease));
    }
}

OWNER_TEST(ordinary_puts_keep_their_place_among_pipelined_ones) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    RCHAN_AUTO rchan_value *item = NULL;
    size_t moved = 0;
    OK(put_range(channel, 0, 50));
    EXPECT(RCHAN_TIMEOUT, rchan_put_within(channel, 0, 999), "last 50 pipelined items");
    RCHAN_AUTO rchan_future *consumer = start_consumer(channel, FILLER, 150);
    OK(rchan_put(channel, 50));
    OK(put_range(channel, 51, 100));
    OK(rchan_pack(&item, 100));
    OK(rchan_put_many(channel, &item, 1, RCHAN_FOREVER, &moved));
    OK(put_range(channel, 101, 150));
    OK(rchan_wait(consumer, PATIENCE_MS));
    OK(rchan_flush(channel, PATIENCE_MS));
    ck_assert_uint_eq(stored_in(channel), 148);
}

OWNER_TEST(items_of_every_size_stay_in_order) {
    static const size_t sizes[] = {0, 1, 250, 260, 4090, 4100, 3, 40000, 1 << 20, 2};
    static char text[(1 << 20) + 1];
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    OK(rchan_put(channel));
    for (int i = 0; i < 50; i++) {
        memset(text, 'a' + i % 26, sizes[i % 10]);
        text[sizes[i % 10]] = '\0';
        OK(rchan_put_pipelined(channel, i, text));
    }
    OK(rchan_take(channel));
    for (int i = 0; i < 50; i++) {
        RCHAN_AUTO const char *got = NULL;
        int number = -1;
        OK(rchan_take_within(channel, PATIENCE_MS, &number, &got));
        ck_assert_int_eq(number, i);
        ck_assert_uint_eq(strlen(got), sizes[i % 10]);
        ck_assert_uint_eq(strspn(got, (char[]){(char)('a' + i % 26), '\0'}), sizes[i % 10]);
    }
}

OWNER_TEST(an_item_on_its_way_keeps_its_handles_alive) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    OK(rchan_put(channel));
    for (int i = 0; i < 10; i++) {
        RCHAN_AUTO rchan_channel *inner = ints_on(3, 1);
        RCHAN_AUTO rchan_array *array = NULL;
        OK(rchan_put(inner, i));
        OK(rchan_array_new(&array, "int64", 1, &(int64_t){i % 2 ? 3 : 1 << 17}));
        ((int64_t *)rchan_array_mutable(array))[2] = i;
        OK(rchan_put_pipelined(channel, i));
        OK(rchan_put_pipelined(channel, inner, array));
    }
    ck_assert_uint_eq(owned_by(3), 10);
    OK(rchan_take(channel));
    for (int i = 0; i < 5; i++) {
        RCHAN_AUTO rchan_channel *inner = NULL;
        RCHAN_AUTO rchan_array *array = NULL;
        ck_assert_int_eq(take_int(channel), i);
        OK(rchan_take_within(channel, PATIENCE_MS, &inner, &array));
        ck_assert_int_eq(take_int(inner), i);
        ck_assert_int_eq(((const int64_t *)rchan_array_data(array))[2], i);
    }
    OK(rchan_remotecall_fetch(NULL, 4, "close", channel));
    EXPECT(RCHAN_CLOSED, rchan_flush(channel, PATIENCE_MS), "11 pipelined items were stored");
    ck_assert_uint_eq(owned_by(3), 0);
}

REMOTE(close) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    TRY(rchan_unpack(args, &channel));
    return rchan_close(channel, NULL);
}

/* Waiting, and not waiting. */

TEST(a_put_does_not_wait_for_its_owner) {
    start(1);
    RCHAN_AUTO rchan_channel *channel = ints_on(2, RCHAN_UNBOUNDED);
    OK(rchan_put_pipelined(channel, 0));
    OK(rchan_flush(channel, PATIENCE_MS));
    stop_worker(2);
    OK(put_range(channel, 1, 1000));
    EXPECT(RCHAN_TIMEOUT, rchan_flush(channel, 10), "last 999 pipelined items");
    ck_assert_uint_eq(stored_in(channel), 1);
    kill(pid_of(2), SIGCONT);
    OK(rchan_flush(channel, PATIENCE_MS));
    ck_assert_uint_eq(stored_in(channel), 1000);
    take_range(channel, 0, 1000);
}

REMOTE(produce_and_compute) {
    TRY(remote_produce(args, result, context));
    for (;;)
        pause();
}

OWNER_TEST(items_leave_while_their_putter_computes) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, 2);
    OK(rchan_remote_do(3, "produce_and_compute", channel, 1));
    take_range(channel, 0, 1);
    OK(rchan_remote_do(4, "produce_and_compute", channel, 100));
    take_range(channel, 0, 100);
    kill_worker(3);
    kill_worker(4);
}

OWNER_TEST(the_window_ends_at_a_number_of_items) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    ck_assert_int_eq(put_until_it_waits(channel, NULL), WINDOW);
    OK(rchan_set_capacity(channel, RCHAN_UNBOUNDED));
    OK(put_range(channel, WINDOW, MANY));
    OK(rchan_flush(channel, PATIENCE_MS));
    ck_assert_uint_eq(stored_in(channel), MANY);
    take_range(channel, FILLER, MANY);
}

OWNER_TEST(the_window_ends_at_a_number_of_bytes_but_admits_one_item) {
    static const int64_t sizes_kib[] = {1024, 3L * WINDOW_MIB * 1024, 2};
    static const int admitted[] = {WINDOW_MIB, 1, WINDOW_MIB * 1024 / 2};
    static char text[2046]; /* As a value it takes 2 KiB. */
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < 3; i++) {
        RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
        RCHAN_AUTO rchan_array *array = NULL;
        RCHAN_AUTO rchan_value *item = NULL;
        OK(rchan_put(channel));
        OK(rchan_array_new(&array, "uint8", 2, (int64_t[]){sizes_kib[i], 1024}));
        OK(i < 2 ? rchan_pack(&item, array) : rchan_pack(&item, text));
        ck_assert_int_eq(put_until_it_waits(channel, item), admitted[i]);
        OK(rchan_set_capacity(channel, RCHAN_UNBOUNDED));
        OK(rchan_flush(channel, PATIENCE_MS));
        ck_assert_uint_eq(stored_in(channel), admitted[i]);
    }
}

OWNER_TEST(a_flush_that_gives_up_leaves_the_items_on_their_way) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    OK(rchan_flush(channel, 0));
    ck_assert_uint_eq(stored_in(channel), 0);
    OK(put_range(channel, 0, 10));
    EXPECT(RCHAN_TIMEOUT, rchan_flush(channel, 0), "last 10 pipelined items");
    EXPECT(RCHAN_TIMEOUT, rchan_flush(channel, 20), "timed out");
    EXPECT_WAIT(rchan_flush(channel, RCHAN_FOREVER));
    take_range(channel, FILLER, 9);
    OK(rchan_flush(channel, 0));
    OK(rchan_set_capacity(channel, 100));
    OK(put_range(channel, 10, 20));
    OK(rchan_flush(channel, 0));
    take_range(channel, 9, 20);
}

OWNER_TEST(a_cancelled_call_stops_putting_and_its_earlier_items_arrive) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    RCHAN_AUTO rchan_future *call = start_producer(3, channel, MANY);
    OK(rchan_cancel(call));
    EXPECT(RCHAN_CANCELLED, rchan_wait(call, PATIENCE_MS), "");
    OK(rchan_set_capacity(channel, RCHAN_UNBOUNDED));
    take_range(channel, FILLER, WINDOW);
    expect_holders(channel, "1");
    ck_assert(!is_ready(channel));
}

OWNER_TEST(on_a_rendezvous_each_put_waits_for_its_take) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, 0);
    ck_assert_int_eq(put_until_it_waits(channel, NULL), 0);
    ck_assert(!is_ready(channel));
    RCHAN_AUTO rchan_future *consumer = start_consumer(channel, 0, 20);
    for (int i = 0; i < 20; i++) {
        OK(rchan_put_pipelined(channel, i));
        ck_assert_uint_eq(stored_in(channel), i + 1);
    }
    OK(rchan_wait(consumer, PATIENCE_MS));
    EXPECT(RCHAN_TYPE, rchan_put_pipelined(channel, "wrong"), "20 pipelined items were stored");
    EXPECT(RCHAN_TYPE, rchan_put_pipelined(channel, 20), "");
    EXPECT(RCHAN_TYPE, rchan_flush(channel, 0), "");

    OK(rchan_set_capacity(channel, 1));
    OK(put_range(channel, 20, 30));
    take_range(channel, 20, 30);
}

OWNER_TEST(items_arrive_after_their_channel_has_become_a_rendezvous) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    OK(put_range(channel, 0, 100));
    OK(rchan_set_capacity(channel, 0));
    take_range(channel, FILLER, 100);
    OK(rchan_flush(channel, PATIENCE_MS));
    ck_assert_int_eq(put_until_it_waits(channel, NULL), 0);
    ck_assert_uint_eq(stored_in(channel), 100);
}

/* A custom channel that holds one item. */

static rchan_status cell_create(const rchan_value *args, void **state) {
    (void)args;
    *state = calloc(1, sizeof(int));
    return RCHAN_OK;
}

static rchan_status cell_put(const rchan_value *args, rchan_value **result, void *cell) {
    (void)result;
    return *(int *)cell ? RCHAN_TIMEOUT : rchan_unpack(args, (int *)cell);
}

static rchan_status cell_fetch(const rchan_value *args, rchan_value **result, void *cell) {
    (void)args;
    return *(int *)cell ? rchan_pack(result, *(int *)cell) : RCHAN_TIMEOUT;
}

static rchan_status cell_take(const rchan_value *args, rchan_value **result, void *cell) {
    TRY(cell_fetch(args, result, cell));
    *(int *)cell = 0;
    return RCHAN_OK;
}

__attribute__((constructor)) static void register_cell(void) {
    static const rchan_channel_type type = {"cell",   cell_create, free,
                                            cell_put, cell_take,   cell_fetch};
    rchan_register_channel_type(&type);
}

OWNER_TEST(on_a_custom_channel_each_put_waits) {
    RCHAN_AUTO rchan_channel *cell = NULL;
    OK(rchan_custom_channel_new(&cell, owner, "cell"));
    OK(rchan_put_pipelined(cell, 1));
    ck_assert_int_eq(put_until_it_waits(cell, NULL), 0);
    RCHAN_AUTO rchan_future *consumer = start_consumer(cell, 1, 30);
    OK(put_range(cell, 2, 30));
    OK(rchan_wait(consumer, PATIENCE_MS));
    EXPECT(RCHAN_TYPE, rchan_put_pipelined(cell, "wrong"), "29 pipelined items were stored");
    EXPECT(RCHAN_TYPE, rchan_flush(cell, 0), "");
    OK(rchan_put_pipelined(cell, 30));
    ck_assert_int_eq(take_int(cell), 30);
}

/* Refusals. */

/* The wrong item is the first, is sent by itself, or is at the start, middle or end of a list. */
OWNER_TEST(a_wrong_type_leaves_a_prefix_and_a_flush_lets_the_thread_go_on) {
    static const int places[] = {0, 1, 2, 57, WINDOW / 4, WINDOW / 4 + 1, WINDOW - 1};
    for (int i = 0; i < 7; i++) {
        RCHAN_AUTO rchan_channel *channel = full_on(owner);
        int place = places[i];
        OK(put_range(channel, 0, place));
        OK(rchan_put_pipelined(channel, "wrong"));
        if (place)
            OK(put_range(channel, place + 1, WINDOW));
        OK(rchan_set_capacity(channel, RCHAN_UNBOUNDED));
        EXPECT(RCHAN_TYPE, put_range(channel, WINDOW, MANY), "the channel's type refuses");
        ck_assert_uint_eq(stored_in(channel), place);
        EXPECT(RCHAN_TYPE, rchan_put_pipelined(channel, 0), "stored before that");
        EXPECT(RCHAN_TYPE, rchan_flush(channel, 0), "stored before that");
        OK(rchan_flush(channel, 0));
        OK(put_range(channel, place, place + 10));
        OK(rchan_close(channel, NULL));
        ck_assert_uint_eq(stored_in(channel), place + 10);
        take_range(channel, FILLER, place + 10);
        EXPECT(RCHAN_CLOSED, rchan_take(channel), "");
    }
}

OWNER_TEST(a_refusal_that_overtakes_earlier_items_does_not_cut_them_off) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    OK(put_range(channel, 0, 10));
    OK(rchan_put_pipelined(channel, channel)); /* It is sent by itself, and refused on arrival. */
    EXPECT(RCHAN_TIMEOUT, rchan_flush(channel, 0), "");
    take_range(channel, FILLER, 10);
    EXPECT(RCHAN_TYPE, rchan_flush(channel, PATIENCE_MS), "10 pipelined items were stored");
}

OWNER_TEST(a_close_by_another_process_leaves_a_prefix) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, 30);
    OK(put_range(channel, 0, 100));
    take_range(channel, 0, 5);
    OK(rchan_remotecall_fetch(NULL, 3, "close", channel));
    EXPECT(RCHAN_CLOSED, rchan_flush(channel, PATIENCE_MS), "35 pipelined items were stored");
    ck_assert_uint_eq(stored_in(channel), 35);
    take_range(channel, 5, 35);
    EXPECT(RCHAN_CLOSED, rchan_take(channel), "");
    EXPECT(RCHAN_CLOSED, put_range(channel, 0, MANY), "35 pipelined items were stored");
}

OWNER_TEST(a_close_with_an_error_gives_the_putter_that_error) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    RCHAN_AUTO rchan_future *call = start_producer(3, channel, MANY);
    OK(rchan_close(channel, "enough"));
    EXPECT(RCHAN_FAILED, rchan_wait(call, PATIENCE_MS), "enough; 0 pipelined items were stored");
}

OWNER_TEST(an_ordinary_put_gives_a_new_refusal_and_stores_nothing) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, 10);
    OK(put_wrong_third(channel));
    EXPECT(RCHAN_TYPE, rchan_put(channel, 99), "2 pipelined items were stored");
    EXPECT(RCHAN_TYPE, rchan_put(channel, 99), "an earlier refusal stands");
    EXPECT(RCHAN_TYPE, rchan_flush(channel, 0), "");
    OK(rchan_put(channel, 2));
    take_range(channel, 0, 3);
}

TEST(the_owners_death_is_a_refusal) {
    start(2);
    RCHAN_AUTO rchan_channel *channel = ints_on(2, 10);
    RCHAN_AUTO rchan_channel *unused = ints_on(2, 10);
    OK(put_range(channel, 0, 10));
    OK(rchan_flush(channel, PATIENCE_MS));
    OK(put_range(channel, 10, 20));
    RCHAN_AUTO rchan_future *call = start_producer(3, channel, MANY);
    kill_worker(2);
    EXPECT(RCHAN_FAILED, rchan_wait(call, PATIENCE_MS), "worker 2");
    EXPECT(RCHAN_DIED, rchan_put_pipelined(channel, 20), "10 pipelined items were stored");
    EXPECT(RCHAN_DIED, rchan_flush(channel, 0), "worker 2");
    EXPECT(RCHAN_DIED, put_range(channel, 0, 2), "worker 2");
    EXPECT(RCHAN_DIED, rchan_put_pipelined(unused, 0), "worker 2");
    OK(rchan_shutdown());
}

OWNER_TEST(the_putters_death_leaves_a_prefix) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, 10);
    RCHAN_AUTO rchan_future *call = start_producer(3, channel, MANY);
    take_range(channel, 0, 25);
    kill_worker(3);
    EXPECT(RCHAN_DIED, rchan_wait(call, PATIENCE_MS), "");
    take_range(channel, 25, 35);
    ck_assert(!is_ready(channel));
    expect_holders(channel, "1");
}

TEST(wrong_arguments_are_refused) {
    RCHAN_AUTO rchan_future *future = NULL;
    uint64_t stored = 0;
    start(0);
    RCHAN_AUTO rchan_channel *channel = ints_on(1, 1);
    OK(rchan_future_new(&future, 1));
    EXPECT(RCHAN_INVALID, rchan_put_pipelined(NULL, 1), "the channel is NULL");
    EXPECT(RCHAN_INVALID, rchan_put_pipelined((rchan_channel *)future, 1), "another kind");
    EXPECT(RCHAN_INVALID, rchan_flush(NULL, 0), "the channel is NULL");
    EXPECT(RCHAN_INVALID, rchan_pipelined_stored(NULL, &stored), "the channel is NULL");
    EXPECT(RCHAN_INVALID, rchan_pipelined_stored(channel, NULL), "out");
    OK(rchan_shutdown());
    EXPECT(RCHAN_INVALID, rchan_put_pipelined(channel, 1), "shut down");
}

/* The calls that flush first. */

enum { DONE, KEEP, GIVE_UP, REPLY, WAYS };

static rchan_status finish(rchan_lease *lease, int way, rchan_channel *results) {
    return way == DONE      ? rchan_lease_done(lease)
           : way == KEEP    ? rchan_lease_keep(lease, 1)
           : way == GIVE_UP ? rchan_lease_give_up(lease)
                            : rchan_lease_reply(lease, results, 0);
}

OWNER_TEST(finishing_a_lease_flushes_first_and_fails_with_the_flush) {
    for (int way = 0; way < WAYS; way++) {
        RCHAN_AUTO rchan_channel *jobs = full_on(owner);
        RCHAN_AUTO rchan_channel *results = ints_on(owner, 1);
        RCHAN_AUTO rchan_channel *output = full_on(3);
        RCHAN_AUTO rchan_lease *lease = NULL;
        OK(rchan_lease_take(jobs, 0, &lease));
        OK(put_wrong_third(output));
        EXPECT_WAIT(finish(lease, way, results));
        OK(rchan_set_capacity(output, 10));
        EXPECT(RCHAN_TYPE, finish(lease, way, results), "2 pipelined items were stored");
        EXPECT(RCHAN_TIMEOUT, rchan_join(jobs, 0), "");
        EXPECT(RCHAN_TYPE, finish(lease, way, results), "an earlier refusal stands");
        ck_assert(!is_ready(results));
        EXPECT(RCHAN_TYPE, rchan_flush(output, 0), "");
        OK(finish(lease, way, results));
        EXPECT(way == GIVE_UP ? RCHAN_FAILED : RCHAN_OK, rchan_join(jobs, 0), "");
    }
}

OWNER_TEST(a_call_ends_only_once_its_items_are_stored) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    RCHAN_AUTO rchan_future *call = start_producer(3, channel, 10);
    take_range(channel, FILLER, 8);
    ck_assert(!is_ready(call));
    take_range(channel, 8, 9);
    OK(rchan_wait(call, PATIENCE_MS));
    expect_holders(channel, "1");
}

enum ending { RETURNS, FAILS, HEARS, FLUSHES, RELEASES };

REMOTE(produce_wrongly) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int ending = RETURNS;
    uint64_t stored = 1;
    TRY(rchan_unpack(args, &channel, &ending));
    TRY(rchan_pipelined_stored(channel, &stored));
    if (stored)
        return rchan_fail("the count does not start from 0");
    if (ending == RELEASES) {
        RCHAN_AUTO rchan_channel *named = NULL;
        TRY(rchan_lookup(&named, "ints"));
        return put_wrong_third(named);
    }
    TRY(put_wrong_third(channel));
    if (ending == HEARS && put_range(channel, 0, MANY) != RCHAN_TYPE)
        return rchan_fail("no put gave the refusal");
    if (ending == FLUSHES && rchan_flush(channel, PATIENCE_MS) != RCHAN_TYPE)
        return rchan_fail("the flush did not give the refusal");
    return ending == FAILS ? rchan_fail("its own failure") : RCHAN_OK;
}

OWNER_TEST(a_call_fails_with_a_refusal_that_it_has_not_flushed) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, 100);
    RCHAN_AUTO rchan_channel *named = ints_on(owner, 100);
    capture_stderr();
    OK(rchan_publish("ints", named));
    for (int id = 1; id <= 3; id++) {
        OK(rchan_remotecall_fetch(NULL, id, "hold", channel));
        EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, id, "produce_wrongly", channel, RETURNS),
               "2 pipelined items were stored");
        EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, id, "produce_wrongly", channel, FAILS),
               "its own failure");
        EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, id, "produce_wrongly", channel, RELEASES),
               "type refuses");
        EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, id, "produce_wrongly", channel, HEARS),
               "an earlier refusal stands");
        OK(rchan_remotecall_fetch(NULL, id, "produce_wrongly", channel, FLUSHES));
        for (int call = 0; call < 4; call++)
            take_range(channel, 0, 2);
    }
}

REMOTE(produce_until_closed) {
    rchan_status status = RCHAN_OK;
    RCHAN_AUTO rchan_channel *channel = NULL;
    TRY(rchan_unpack(args, &channel));
    while (!status)
        status = rchan_put_pipelined(channel, 0);
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

OWNER_TEST(a_closed_channel_ends_a_producer_cleanly_but_finishes_no_lease) {
    RCHAN_AUTO rchan_channel *jobs = full_on(owner);
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, 10);
    RCHAN_AUTO rchan_lease *lease = NULL;
    OK(rchan_close(channel, NULL));
    OK(rchan_remotecall_fetch(NULL, 3, "produce_until_closed", channel));
    OK(rchan_lease_take(jobs, 0, &lease));
    EXPECT(RCHAN_CLOSED, put_range(channel, 0, MANY), "");
    EXPECT(RCHAN_CLOSED, rchan_lease_done(lease), "");
}

OWNER_TEST(a_close_fails_even_if_the_puts_have_given_the_refusal) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, 10);
    OK(put_wrong_third(channel));
    EXPECT(RCHAN_TYPE, put_range(channel, 0, MANY), "");
    EXPECT(RCHAN_TYPE, rchan_close(channel, NULL), "2 pipelined items were stored");
    take_range(channel, 0, 2);
    EXPECT(RCHAN_FAILED, rchan_take(channel), "2 pipelined items were stored");
}

OWNER_TEST(a_close_comes_after_the_items) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    OK(put_range(channel, 0, 100));
    RCHAN_AUTO rchan_future *consumer = start_consumer(channel, FILLER, 100);
    OK(rchan_close(channel, NULL));
    OK(rchan_wait(consumer, PATIENCE_MS));
    EXPECT(RCHAN_CLOSED, rchan_take(channel), "");
}

OWNER_TEST(a_close_whose_flush_fails_tells_the_takers) {
    RCHAN_AUTO rchan_channel *refusing = ints_on(owner, 10);
    RCHAN_AUTO rchan_channel *failing = ints_on(owner, 10);
    RCHAN_AUTO rchan_channel *full = full_on(owner);
    OK(put_wrong_third(refusing));
    EXPECT(RCHAN_TYPE, rchan_close(refusing, NULL), "2 pipelined items were stored");
    take_range(refusing, 0, 2);
    EXPECT(RCHAN_FAILED, rchan_take(refusing), "2 pipelined items were stored");
    OK(put_wrong_third(failing));
    EXPECT(RCHAN_TYPE, rchan_close(failing, "the given error"), "2 pipelined items were stored");
    take_range(failing, 0, 2);
    EXPECT(RCHAN_FAILED, rchan_take(failing), "the given error");
    OK(put_range(full, 0, 5));
    EXPECT_WAIT(rchan_close(full, NULL));
    take_range(full, FILLER, 0);
    EXPECT(RCHAN_FAILED, rchan_take(full), "last 5 pipelined items");
    EXPECT(RCHAN_FAILED, rchan_flush(full, PATIENCE_MS), "0 pipelined items were stored");
}

OWNER_TEST(binding_flushes_the_threads_own_items) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    RCHAN_AUTO rchan_channel *source = ints_on(owner, 1);
    RCHAN_AUTO rchan_future *call = NULL;
    OK(rchan_remotecall(&call, 3, "myid"));
    OK(put_wrong_third(channel));
    EXPECT_WAIT(rchan_bind(channel, &call, 1));
    EXPECT_WAIT(rchan_close_after(channel, source));
    OK(rchan_set_capacity(channel, 10));
    EXPECT(RCHAN_TYPE, rchan_bind(channel, &call, 1), "2 pipelined items were stored");
    EXPECT(RCHAN_TYPE, rchan_flush(channel, 0), "");
    OK(rchan_put(channel, 2));
    take_range(channel, FILLER, 3);
}

OWNER_TEST(a_taker_can_bind_to_a_producer_in_its_own_process_and_can_stop_it) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    RCHAN_AUTO rchan_channel *source = ints_on(owner, 1);
    RCHAN_AUTO rchan_future *call = start_producer(1, channel, MANY);
    OK(rchan_bind(channel, &call, 1));
    OK(rchan_close_after(channel, source));
    take_range(channel, FILLER, 10);
    OK(rchan_close(channel, "enough"));
    EXPECT(RCHAN_FAILED, rchan_wait(call, PATIENCE_MS), "enough; 11 pipelined items were stored");
}

/* Releasing the channel. */

OWNER_TEST(the_items_of_a_released_channel_still_arrive) {
    rchan_channel *channel = full_on(owner);
    OK(rchan_remotecall_fetch(NULL, 3, "hold", channel));
    OK(put_range(channel, 0, 100));
    rchan_release(channel);
    OK(rchan_remotecall_fetch(NULL, 3, "consume_held", FILLER, 100));
    OK(rchan_remotecall_fetch(NULL, 3, "drop"));
    ck_assert_uint_eq(owned_by(owner), 0);
}

REMOTE(consume_held) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int first = 0;
    int end = 0;
    TRY(rchan_unpack(args, &first, &end));
    TRY(rchan_remotecall_fetch(&channel, rchan_myid(), "held"));
    return rchan_remotecall_fetch(NULL, rchan_myid(), "consume", channel, first, end);
}

OWNER_TEST(a_refusal_that_nobody_heard_is_printed_and_fails_the_next_flush) {
    RCHAN_AUTO rchan_channel *other = ints_on(owner, 1);
    RCHAN_AUTO rchan_channel *again = NULL;
    int errors = capture_stderr();
    rchan_channel *heard = ints_on(owner, 10);
    OK(rchan_put_pipelined(heard, "wrong"));
    EXPECT(RCHAN_TYPE, put_range(heard, 0, MANY), "");
    rchan_release(heard);

    rchan_channel *channel = full_on(owner);
    OK(rchan_remotecall_fetch(NULL, 3, "hold", channel));
    OK(put_wrong_third(channel));
    rchan_release(channel);
    OK(rchan_remotecall_fetch(NULL, 3, "consume_held", FILLER, 2));
    await_printed(errors, "stored only the first 2 of 3 items that process 1 pipelined");
    ck_assert_ptr_null(strstr(text_of(errors), "first 0 of"));
    OK(rchan_flush(other, 0));
    OK(rchan_remotecall_fetch(&again, 3, "held"));
    EXPECT(RCHAN_TYPE, rchan_flush(again, 0), "only the first 2 of 3");
    OK(rchan_shutdown());
}

/* Threads. */

enum { THREADS = 4, PER_THREAD = 5000 };

static void put_numbered(int index, void *channel) {
    for (int i = 0; i < PER_THREAD; i++)
        if (rchan_put_pipelined(channel, index * PER_THREAD + i))
            abort();
}

OWNER_TEST(each_threads_items_are_in_order_and_are_stored_when_it_has_ended) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, RCHAN_UNBOUNDED);
    RCHAN_AUTO rchan_lease *lease = NULL;
    int next[THREADS] = {0};
    in_threads(THREADS, put_numbered, channel);
    ck_assert_uint_eq(stored_in(channel), 0);
    OK(rchan_remotecall_fetch(NULL, 3, "close", channel));
    OK(rchan_lease_take_many(channel, SIZE_MAX / 2, 0, &lease));
    ck_assert_uint_eq(rchan_value_length(rchan_lease_value(lease)), (size_t)THREADS * PER_THREAD);
    for (int i = 0, item = 0; i < THREADS * PER_THREAD; i++)
        if (rchan_value_at(rchan_lease_value(lease), i, &item) ||
            item % PER_THREAD != next[item / PER_THREAD]++)
            ck_abort_msg("item %d is out of order", item);
}

static void put_wrongly(int index, void *channel) {
    (void)index;
    OK(put_wrong_third(channel));
}

OWNER_TEST(the_refusal_of_a_thread_that_has_ended_fails_a_close_or_is_printed) {
    RCHAN_AUTO rchan_channel *closed = ints_on(owner, 10);
    rchan_channel *released = ints_on(owner, 10);
    int errors = capture_stderr();
    in_threads(1, put_wrongly, closed);
    EXPECT(RCHAN_TYPE, rchan_close(closed, NULL), "2 pipelined items were stored");
    take_range(closed, 0, 2);
    EXPECT(RCHAN_FAILED, rchan_take(closed), "type refuses");
    OK(rchan_flush(closed, 0));
    in_threads(1, put_wrongly, released);
    ck_assert_str_eq(text_of(errors), "");
    rchan_release(released);
    await_printed(errors, "stored only the first 2 of 3 items");
}

static void flush_for_another(int index, void *channel) {
    (void)index;
    EXPECT(RCHAN_TIMEOUT, rchan_flush(channel, 0), "last 3 pipelined items");
    OK(rchan_set_capacity(channel, 10));
    EXPECT(RCHAN_TYPE, rchan_flush(channel, PATIENCE_MS), "2 pipelined items were stored");
    EXPECT(RCHAN_TYPE, rchan_flush(channel, 0), "2 pipelined items were stored");
}

OWNER_TEST(a_flush_covers_other_threads_which_still_hear_their_own_refusals) {
    RCHAN_AUTO rchan_channel *jobs = full_on(owner);
    RCHAN_AUTO rchan_channel *output = full_on(owner);
    RCHAN_AUTO rchan_lease *lease = NULL;
    OK(rchan_lease_take(jobs, 0, &lease));
    OK(put_wrong_third(output));
    in_threads(1, flush_for_another, output);
    EXPECT(RCHAN_TYPE, rchan_lease_done(lease), "2 pipelined items were stored");
}

/* Leaving. */

REMOTE(produce_and_exit) {
    TRY(remote_produce(args, result, context));
    exit(0);
}

OWNER_TEST(a_worker_flushes_before_it_exits) {
    RCHAN_AUTO rchan_channel *channel = ints_on(owner, RCHAN_UNBOUNDED);
    capture_stderr();
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 3, "produce_and_exit", channel, 1000), "");
    take_range(channel, 0, 1000);
}

TEST(a_worker_that_is_removed_says_what_it_could_not_store) {
    int errors = capture_stderr();
    start(1);
    RCHAN_AUTO rchan_channel *channel = full_on(1);
    rchan_release(start_producer(2, channel, 10));
    OK(rchan_rmprocs((int[]){2}, 1, PATIENCE_MS));
    await_printed(errors, "process 2 left without storing all that it put");
}

TEST(a_shutdown_flushes_and_gives_the_failure) {
    start(1);
    RCHAN_AUTO rchan_channel *channel = ints_on(2, 10);
    OK(put_wrong_third(channel));
    EXPECT(RCHAN_TYPE, rchan_shutdown(), "2 pipelined items were stored");
    EXPECT(RCHAN_INVALID, rchan_put(channel, 0), "shut down");
    OK(rchan_shutdown());
}

TEST(what_a_shutdown_has_reported_is_not_printed_as_well) {
    int errors = capture_stderr();
    start(1);
    rchan_channel *channel = full_on(2);
    OK(put_range(channel, 0, 5));
    rchan_release(channel);
    EXPECT(RCHAN_TIMEOUT, rchan_shutdown(), "last 5 pipelined items");
    ck_assert_str_eq(text_of(errors), "");
}

static int exit_status_of(pid_t child) {
    int ending = 0;
    ck_assert(waitpid(child, &ending, 0) == child && WIFEXITED(ending));
    return WEXITSTATUS(ending);
}

/* A child that exits must not remove the test's folder, which an exit handler would. */
static void end_child(int status, void *unused) {
    (void)unused;
    _exit(status);
}

static pid_t fork_child(void) {
    pid_t child = fork();
    if (!child) {
        signal(SIGALRM, SIG_DFL);
        alarm(PATIENCE_MS / 1000);
        on_exit(end_child, NULL);
    }
    return child;
}

enum { EXITS, EXITS_WITH_A_FAILURE, SHUTS_DOWN, EXIT_WAYS, OWN_STATUS = 7, BROKEN = 99 };

TEST_EACH(the_master_gives_up_on_a_full_channel_and_does_not_report_success, way, EXIT_WAYS, _i) {
    int errors = capture_stderr();
    pid_t master = fork_child();
    if (!master) {
        static rchan_channel *channel;
        if (rchan_init(0, NULL) || rchan_channel_new(&channel, 1, 1, NULL) ||
            put_range(channel, 0, 5) || (way == SHUTS_DOWN && rchan_shutdown() != RCHAN_TIMEOUT))
            _exit(BROKEN);
        exit(way == EXITS_WITH_A_FAILURE ? OWN_STATUS : 0);
    }
    ck_assert_int_eq(exit_status_of(master), ((int[]){1, OWN_STATUS, 0})[way]);
    if (way == SHUTS_DOWN)
        ck_assert_str_eq(text_of(errors), "");
    else
        await_printed(errors, "process 1 left without storing all that it put: the wait timed out");
}

/* Starts rchan, and a guest that pipelines 100 items to a full channel and then exits. Returns once
 * the guest has made its last put. */
static pid_t start_with_guest(rchan_channel **channel, int exit_status) {
    char file[64];
    int ready[2];
    int has_put[2];
    snprintf(file, sizeof file, "%s/cluster.json", scratch_folder());
    ck_assert(!pipe2(ready, O_CLOEXEC) && !pipe2(has_put, O_CLOEXEC));
    pid_t guest = fork_child();
    if (!guest) {
        if (read(ready[0], &(char){0}, 1) != 1 || rchan_connect(file) ||
            rchan_lookup(channel, "ints") || put_range(*channel, 0, 100) ||
            write(has_put[1], "", 1) != 1)
            _exit(BROKEN);
        rchan_release(*channel);
        exit(exit_status);
    }
    setenv("RCHAN_CLUSTER", file, true);
    start(0);
    *channel = full_on(1);
    OK(rchan_publish("ints", *channel));
    ck_assert(write(ready[1], "", 1) == 1);
    ck_assert(TEMP_FAILURE_RETRY(poll(&(struct pollfd){has_put[0], POLLIN}, 1, PATIENCE_MS)) == 1);
    return guest;
}

TEST(a_guest_waits_for_room_before_it_leaves) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    pid_t guest = start_with_guest(&channel, 0);
    take_range(channel, FILLER, 100);
    ck_assert_int_eq(exit_status_of(guest), 0);
}

TEST(a_guest_whose_items_are_refused_exits_with_a_failure) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int errors = capture_stderr();
    pid_t guest = start_with_guest(&channel, 0);
    take_range(channel, FILLER, 2);
    OK(rchan_close(channel, NULL));
    ck_assert_int_eq(exit_status_of(guest), 1);
    await_printed(errors, "process 1000001 left without storing all that it put");
}

TEST(a_guest_that_fails_does_not_wait_for_ever) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int errors = capture_stderr();
    ck_assert_int_eq(exit_status_of(start_with_guest(&channel, OWN_STATUS)), OWN_STATUS);
    await_printed(errors, "last 100 pipelined items");
}

OWNER_TEST(a_forked_child_neither_sends_nor_waits_for_its_parents_items) {
    RCHAN_AUTO rchan_channel *channel = full_on(owner);
    OK(put_range(channel, 0, 100));
    pid_t child = fork_child();
    if (!child) {
        bool is_refused = rchan_put_pipelined(channel, 0) == RCHAN_INVALID &&
                          rchan_flush(channel, RCHAN_FOREVER) == RCHAN_INVALID &&
                          rchan_close(channel, NULL) == RCHAN_INVALID;
        rchan_release(channel);
        _exit(is_refused ? 0 : BROKEN);
    }
    ck_assert_int_eq(exit_status_of(child), 0);
    take_range(channel, FILLER, 100);
    OK(rchan_flush(channel, PATIENCE_MS));
    ck_assert(!is_ready(channel));
}
