/* Channels, one step at a time. */
#include "tests/support/cluster.h"

#include <stdlib.h>

OWNER_TEST(items_come_in_order_and_fetch_leaves_them) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 3);
    RCHAN_AUTO const char *text = NULL;
    double real = 0;
    OK(rchan_put(channel, 1));
    OK(rchan_put(channel, "Hello"));
    OK(rchan_put(channel, 5.0));
    ck_assert_int_eq(fetch_int(channel), 1);
    ck_assert_int_eq(fetch_int(channel), 1);
    ck_assert_int_eq(take_int(channel), 1);
    OK(rchan_take(channel, &text));
    OK(rchan_take(channel, &real));
    ck_assert(!strcmp(text, "Hello") && real == 5 && !is_ready(channel));
    ck_assert_int_eq(rchan_owner(channel), owner);
}

OWNER_TEST(a_closed_channel_drains_and_then_refuses) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 3);
    int item = 0;
    OK(rchan_put(channel, 1));
    OK(rchan_put(channel, 2));
    OK(rchan_close(channel, NULL));
    EXPECT(RCHAN_CLOSED, rchan_put(channel, 3), "closed");
    ck_assert_int_eq(take_int(channel), 1);
    ck_assert_int_eq(take_int(channel), 2);
    EXPECT(RCHAN_CLOSED, rchan_take(channel, &item), "closed");
    EXPECT(RCHAN_CLOSED, rchan_fetch(channel, &item), "closed");
    EXPECT(RCHAN_CLOSED, rchan_wait(channel, RCHAN_FOREVER), "closed");
    OK(rchan_close(channel, "too late"));
    EXPECT(RCHAN_CLOSED, rchan_take(channel, &item), "closed");
}

OWNER_TEST(a_close_with_an_error_passes_it_on) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 3);
    OK(rchan_put(channel, 1));
    OK(rchan_close(channel, "100%s broken"));
    EXPECT(RCHAN_FAILED, rchan_put(channel, 2), "100%s broken");
    ck_assert_int_eq(take_int(channel), 1);
    EXPECT(RCHAN_FAILED, rchan_take(channel), "100%s broken");
}

OWNER_TEST(close_wakes_takers_and_putters) {
    RCHAN_AUTO rchan_channel *empty = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *full = channel_on(owner, 1);
    OK(rchan_put(full, 1));
    RCHAN_AUTO rchan_future *taker = blocked_take(3, empty);
    RCHAN_AUTO rchan_future *putter = blocked_put(4, full, 2);
    ck_assert(!is_ready(taker) && !is_ready(putter));
    OK(rchan_close(empty, NULL));
    OK(rchan_close(full, NULL));
    EXPECT(RCHAN_FAILED, rchan_wait(taker, PATIENCE_MS), "closed");
    EXPECT(RCHAN_FAILED, rchan_wait(putter, PATIENCE_MS), "closed");
    ck_assert_int_eq(take_int(full), 1);
    EXPECT(RCHAN_CLOSED, rchan_take(full), "closed");
}

OWNER_TEST(takers_are_served_in_turn) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 3);
    RCHAN_AUTO rchan_future *first = blocked_take(4, channel);
    RCHAN_AUTO rchan_future *second = blocked_take(1, channel);
    RCHAN_AUTO rchan_future *third = blocked_take(3, channel);
    for (int i = 1; i <= 3; i++)
        OK(rchan_put(channel, i));
    ck_assert(fetch_int(first) == 1 && fetch_int(second) == 2 && fetch_int(third) == 3);
}

OWNER_TEST(a_rendezvous_needs_both_sides) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 0);
    EXPECT(RCHAN_TIMEOUT, rchan_put_within(channel, 10, 1), "timed out");
    ck_assert(!is_ready(channel));
    RCHAN_AUTO rchan_future *putter = blocked_put(3, channel, 2);
    ck_assert(is_ready(channel) && !is_ready(putter));
    EXPECT(RCHAN_INVALID, rchan_fetch(channel, &(int){0}), "rendezvous");
    ck_assert_int_eq(take_int(channel), 2);
    OK(rchan_wait(putter, PATIENCE_MS));

    RCHAN_AUTO rchan_future *taker = blocked_take(3, channel);
    OK(rchan_put_within(channel, 0, 3));
    ck_assert_int_eq(fetch_int(taker), 3);
}

OWNER_TEST(a_type_refuses_other_items) {
    RCHAN_AUTO rchan_channel *integers = NULL;
    RCHAN_AUTO rchan_channel *tuples = NULL;
    OK(rchan_channel_new(&integers, owner, 3, "int"));
    OK(rchan_channel_new(&tuples, owner, 3, "int,float,text"));
    EXPECT(RCHAN_TYPE, rchan_put(integers, "one"), "text, not an integer");
    EXPECT(RCHAN_TYPE, rchan_put(tuples, 1, 2.0, 3), "item 2");
    ck_assert(!is_ready(integers) && !is_ready(tuples));
    OK(rchan_put(integers, 1));
    OK(rchan_put(tuples, 1, 2.0, "three"));
    EXPECT(RCHAN_INVALID, rchan_channel_new(&tuples, owner, 1, "integer"), "not a channel type");
    EXPECT(RCHAN_NOT_FOUND, rchan_channel_new(&tuples, 99, 1, NULL), "no process 99");
}

OWNER_TEST(an_item_that_does_not_fit_stays) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    OK(rchan_put(channel, 300));
    EXPECT(RCHAN_TYPE, rchan_take(channel, &(int8_t){0}), "stays in the channel");
    ck_assert_int_eq(take_int(channel), 300);
}

OWNER_TEST(batches_keep_order_and_stop_at_capacity) {
    enum { COUNT = 1000, CAPACITY = 700 };
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, CAPACITY);
    rchan_value *values[COUNT];
    size_t moved = 0;
    for (int i = 0; i < COUNT; i++)
        OK(rchan_pack(&values[i], i));
    OK(rchan_put_many(channel, values, COUNT, RCHAN_FOREVER, &moved));
    ck_assert_uint_eq(moved, CAPACITY);
    EXPECT(RCHAN_TIMEOUT, rchan_put_many(channel, values, 1, 0, &moved), "timed out");
    for (int i = 0; i < COUNT; i++)
        rchan_release(values[i]);

    OK(rchan_take_many(channel, values, COUNT, RCHAN_FOREVER, &moved));
    ck_assert_uint_eq(moved, CAPACITY);
    for (int i = 0, item = 0; i < CAPACITY; i++) {
        OK(rchan_unpack(values[i], &item));
        ck_assert_int_eq(item, i);
        rchan_release(values[i]);
    }
    EXPECT(RCHAN_TIMEOUT, rchan_take_many(channel, values, COUNT, 0, &moved), "timed out");
}

OWNER_TEST(items_can_be_put_back_at_the_head_of_a_full_or_closed_channel) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    RCHAN_AUTO rchan_value *text = NULL;
    rchan_value *taken[2];
    size_t moved = 0;
    OK(rchan_channel_new(&channel, owner, 2, "int"));
    OK(rchan_put(channel, 0));
    OK(rchan_put(channel, 1));
    OK(rchan_take_many(channel, taken, 2, 0, &moved));
    OK(rchan_pack(&text, "text"));
    EXPECT(RCHAN_TYPE, rchan_put_back(channel, (rchan_value *[]){taken[0], text}, 2), "text");
    EXPECT(RCHAN_INVALID, rchan_put_back(channel, NULL, 1), "values");
    RCHAN_AUTO rchan_future *taker = blocked_take(3, channel);
    OK(rchan_put_back(channel, taken + 1, 1));
    ck_assert_int_eq(fetch_int(taker), 1);

    OK(rchan_put(channel, 2));
    OK(rchan_put(channel, 3));
    OK(rchan_close(channel, NULL));
    OK(rchan_put_back(channel, taken, 2));
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(take_int(channel), i);
    EXPECT(RCHAN_CLOSED, rchan_take(channel), "");
    rchan_release(taken[0]);
    rchan_release(taken[1]);
}

OWNER_TEST(a_dead_taker_gets_nothing_and_a_dead_putter_puts_nothing) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 10);
    RCHAN_AUTO rchan_future *taker = blocked_take(3, channel);
    kill_worker(3);
    for (int i = 0; i < 10; i++)
        OK(rchan_put_within(channel, 0, i));
    RCHAN_AUTO rchan_future *putter = blocked_put(4, channel, 99);
    kill_worker(4);
    for (int i = 0; i < 10; i++)
        ck_assert_int_eq(take_int(channel), i);
    ck_assert(!is_ready(channel));
    EXPECT(RCHAN_DIED, rchan_wait(taker, 0), "worker 3");
    EXPECT(RCHAN_DIED, rchan_wait(putter, 0), "signal 9");
}

TEST(the_death_of_an_owner_fails_those_who_wait) {
    start(2);
    RCHAN_AUTO rchan_channel *channel = channel_on(2, 1);
    RCHAN_AUTO rchan_future *taker = blocked_take(3, channel);
    kill_worker(2);
    EXPECT(RCHAN_FAILED, rchan_wait(taker, PATIENCE_MS), "worker 2");
    EXPECT(RCHAN_DIED, rchan_put(channel, 1), "was killed by signal 9");
}

OWNER_TEST(bound_calls_close_the_channel_when_the_last_ends) {
    RCHAN_AUTO rchan_channel *gate = channel_on(1, 2);
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    RCHAN_AUTO rchan_future *first = blocked_take(3, gate);
    RCHAN_AUTO rchan_future *second = blocked_take(4, gate);
    OK(rchan_bind(channel, (rchan_future *[]){first, second}, 2));
    OK(rchan_put(gate));
    OK(rchan_wait(first, PATIENCE_MS));
    EXPECT(RCHAN_TIMEOUT, rchan_take_within(channel, 0), "");
    OK(rchan_put(gate));
    EXPECT(RCHAN_CLOSED, rchan_take_within(channel, PATIENCE_MS), "closed");
}

OWNER_TEST(a_bound_call_passes_on_its_error_or_its_death) {
    RCHAN_AUTO rchan_channel *failed = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *died = channel_on(owner, 1);
    RCHAN_AUTO rchan_future *failing = NULL;
    RCHAN_AUTO rchan_future *dying = NULL;
    OK(rchan_remotecall(&failing, 3, "fail", "no luck"));
    OK(rchan_remotecall(&dying, 4, "spin"));
    OK(rchan_bind(failed, &failing, 1));
    OK(rchan_bind(died, &dying, 1));
    EXPECT(RCHAN_FAILED, rchan_take_within(failed, PATIENCE_MS),
           "fail failed on process 3: no luck");
    kill_worker(4);
    EXPECT(RCHAN_DIED, rchan_take_within(died, PATIENCE_MS), "worker 4");
}

REMOTE(select) {
    RCHAN_AUTO rchan_channel *first = NULL;
    RCHAN_AUTO rchan_channel *second = NULL;
    TRY(rchan_unpack(args, &first, &second));
    return rchan_select((rchan_channel *[]){first, second}, 2, PATIENCE_MS, NULL, result);
}

OWNER_TEST(select_takes_exactly_one_item_and_leaves_no_waiter) {
    RCHAN_AUTO rchan_channel *ones = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *twos = channel_on(3, 1);
    for (int round = 0; round < 50; round++) {
        RCHAN_AUTO rchan_future *chooser = NULL;
        OK(rchan_remotecall(&chooser, 4, "select", ones, twos));
        OK(rchan_put(ones, 1));
        OK(rchan_put(twos, 2));
        int chosen = fetch_int(chooser);
        ck_assert_int_eq(take_int(chosen == 1 ? twos : ones), 3 - chosen);
        ck_assert(!is_ready(ones) && !is_ready(twos));
    }
}

OWNER_TEST(select_times_out_and_ends_with_its_last_channel) {
    RCHAN_AUTO rchan_channel *first = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *second = channel_on(3, 1);
    RCHAN_AUTO rchan_value *item = NULL;
    rchan_channel *both[] = {first, second};
    size_t which = 0;
    OK(rchan_close(first, NULL));
    EXPECT(RCHAN_TIMEOUT, rchan_select(both, 2, 10, &which, &item), "timed out");
    OK(rchan_put(second, 7));
    OK(rchan_close(second, NULL));
    OK(rchan_select(both, 2, 0, &which, &item));
    ck_assert_uint_eq(which, 1);
    expect_json(item, "7");
    EXPECT(RCHAN_CLOSED, rchan_select(both, 2, RCHAN_FOREVER, &which, &item), "closed");
}

TEST(two_selects_in_turn_starve_no_channel) {
    start(0);
    rchan_channel *channels[4];
    int served[4] = {0};
    for (int i = 0; i < 4; i++) {
        channels[i] = channel_on(1, 1);
        OK(rchan_put(channels[i]));
    }
    for (size_t round = 0, which = 0; round < 400; round++) {
        RCHAN_AUTO rchan_value *item = NULL;
        size_t pair = round % 2 * 2;
        OK(rchan_select(channels + pair, 2, 0, &which, &item));
        OK(rchan_put(channels[pair + which]));
        served[pair + which]++;
    }
    for (int i = 0; i < 4; i++) {
        ck_assert_int_gt(served[i], 50);
        rchan_release(channels[i]);
    }
}

REMOTE(announce_and_spin) {
    RCHAN_AUTO rchan_channel *started = NULL;
    TRY(rchan_unpack(args, &started));
    TRY(rchan_put(started));
    for (double end = now_ms() + PATIENCE_MS; now_ms() < end;)
        continue;
    return RCHAN_OK;
}

OWNER_TEST(an_owner_that_is_computing_still_serves) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    RCHAN_AUTO rchan_future *busy = NULL;
    OK(rchan_remotecall(&busy, owner, "announce_and_spin", channel));
    OK(rchan_take_within(channel, PATIENCE_MS));
    for (int i = 0; i < 20; i++) {
        OK(rchan_remotecall_fetch(NULL, 3, "put", channel, i));
        ck_assert_int_eq(take_int(channel), i);
    }
    ck_assert(!is_ready(busy));
    ck_assert_uint_eq(rchan_workers(NULL, 0), 3);
}

static void expect_all(const char *bytes, size_t size, int wanted) {
    ck_assert(bytes[0] == wanted && !memcmp(bytes, bytes + 1, size - 1));
}

OWNER_TEST(what_is_put_is_a_snapshot) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, RCHAN_UNBOUNDED);
    for (int64_t size = 5; size <= 5000000; size *= 1000) {
        char *buffer = calloc(size + 1, 1);
        for (int letter = 'a'; letter <= 'c'; letter++) {
            RCHAN_AUTO rchan_value *bytes = NULL;
            RCHAN_AUTO rchan_array *array = NULL;
            memset(buffer, letter, size);
            OK(rchan_bytes_new(&bytes, buffer, size));
            OK(rchan_array_new(&array, "uint8", 1, &size));
            memset(rchan_array_mutable(array), letter, size);
            OK(rchan_put(channel, buffer, bytes, array));
            ck_assert_ptr_null(rchan_array_mutable(array));
        }
        free(buffer);
        for (int letter = 'a'; letter <= 'c'; letter++) {
            RCHAN_AUTO const char *text = NULL;
            RCHAN_AUTO rchan_value *bytes = NULL;
            RCHAN_AUTO rchan_array *array = NULL;
            OK(rchan_take(channel, &text, &bytes, &array));
            expect_all(text, size, letter);
            expect_all(rchan_value_bytes(bytes), size, letter);
            expect_all(rchan_array_data(array), size, letter);
            ck_assert_ptr_null(rchan_array_mutable(array));
        }
    }
}

TEST(a_local_hand_over_passes_the_same_array) {
    start(0);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 1);
    RCHAN_AUTO rchan_array *sent = NULL;
    RCHAN_AUTO rchan_array *taken = NULL;
    OK(rchan_array_new(&sent, "int32", 1, (int64_t[]){4}));
    OK(rchan_put(channel, sent));
    OK(rchan_take(channel, &taken));
    ck_assert_ptr_eq(taken, sent);
}

TEST(a_batch_that_finds_no_room_sends_little_whatever_went_before) {
    enum { COUNT = 5000, SIZE = 10000 };
    static rchan_value *batch[COUNT];
    static const char zeros[SIZE];
    size_t moved = 0;
    start(1);
    for (int is_full = 0; is_full < 2; is_full++) {
        RCHAN_AUTO rchan_channel *channel = channel_on(2, is_full ? 0 : RCHAN_UNBOUNDED);
        RCHAN_AUTO rchan_value *value = NULL;
        OK(rchan_bytes_new(&value, zeros, is_full ? SIZE : 1));
        for (int i = 0; i < COUNT; i++)
            batch[i] = value;
        EXPECT(is_full ? RCHAN_TIMEOUT : RCHAN_OK, rchan_put_many(channel, batch, COUNT, 0, &moved),
               "");
    }
    ck_assert_uint_lt(rchan_traffic_so_far().bytes_sent, (uint64_t)300 * SIZE);
}

OWNER_TEST(a_capacity_can_change) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 2);
    OK(rchan_put(channel, 1));
    OK(rchan_put(channel, 2));
    RCHAN_AUTO rchan_future *put = blocked_put(3, channel, 3);
    OK(rchan_set_capacity(channel, 3));
    OK(rchan_wait(put, PATIENCE_MS));
    OK(rchan_set_capacity(channel, 1));
    for (int i = 1; i <= 3; i++) {
        EXPECT(RCHAN_TIMEOUT, rchan_put_within(channel, 0, 9), "");
        ck_assert_int_eq(take_int(channel), i);
    }
    OK(rchan_put_within(channel, 0, 9));
}
