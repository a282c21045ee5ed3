/* Pipelined puts: the order of their items, and when they wait. */
#include "tests/support/pipelined.h"

#include <signal.h>
#include <stdlib.h>

/* Pipelines the item, or else 0, 1, 2 and so on, until a put waits. Returns how many did not. */
static int put_until_it_waits(rchan_channel *channel, const rchan_value *item) {
    rchan_status status = RCHAN_OK;
    for (interrupt_when_waiting(); !status && step <= WINDOW; step += !status)
        status = item ? rchan_put_pipelined(channel, item) : rchan_put_pipelined(channel, step);
    rchan_set_interrupt(NULL, NULL);
    EXPECT(RCHAN_CANCELLED, status, "");
    return step;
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
