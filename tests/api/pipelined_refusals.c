/* Pipelined puts: their refusals, and the calls that flush them and give those refusals. */
#include "tests/support/pipelined.h"

#include <stdlib.h>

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
