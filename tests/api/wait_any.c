/* Waiting for any of several futures. */
#include "tests/support/cluster.h"

#include <signal.h>
#include <stdlib.h>

static rchan_future *future_on(int owner) {
    rchan_future *future = NULL;
    OK(rchan_future_new(&future, owner));
    return future;
}

static size_t next_ready(rchan_future *const *futures, size_t count, int timeout_ms) {
    size_t which = SIZE_MAX;
    OK(rchan_wait_any(futures, count, timeout_ms, &which));
    return which;
}

OWNER_TEST(it_gives_the_one_that_is_written_and_skips_cleared_entries) {
    RCHAN_AUTO rchan_future *first = future_on(owner);
    RCHAN_AUTO rchan_future *second = future_on(3);
    rchan_future *futures[] = {first, NULL, second};
    size_t which = 7;
    EXPECT(RCHAN_TIMEOUT, rchan_wait_any(futures, 3, 0, &which), "timed out");
    EXPECT(RCHAN_TIMEOUT, rchan_wait_any(futures, 3, 20, &which), "timed out");
    ck_assert_uint_eq(which, 7);
    OK(rchan_remote_do(4, "put", second, 5));
    ck_assert_uint_eq(next_ready(futures, 3, PATIENCE_MS), 2);
    ck_assert_uint_eq(next_ready(futures, 3, 0), 2);
    ck_assert_int_eq(fetch_int(second), 5);
    ck_assert_uint_eq(next_ready(futures, 3, RCHAN_FOREVER), 2);
    futures[2] = NULL;
    OK(rchan_put(first, 6));
    ck_assert_uint_eq(next_ready(futures, 3, 0), 0);
    futures[0] = NULL;
    EXPECT(RCHAN_CLOSED, rchan_wait_any(futures, 3, RCHAN_FOREVER, &which), "no future is left");
    EXPECT(RCHAN_CLOSED, rchan_wait_any(NULL, 0, RCHAN_FOREVER, &which), "no future is left");
}

TEST(a_failure_or_a_death_makes_a_future_ready) {
    start(2);
    RCHAN_AUTO rchan_future *never = future_on(2);
    RCHAN_AUTO rchan_future *orphan = future_on(3);
    RCHAN_AUTO rchan_future *failed = NULL;
    OK(rchan_remotecall(&failed, 2, "fail", "on purpose"));
    rchan_future *futures[] = {never, orphan, failed};
    ck_assert_uint_eq(next_ready(futures, 3, PATIENCE_MS), 2);
    EXPECT(RCHAN_FAILED, rchan_fetch_within(failed, 0), "on purpose");
    kill(pid_of(3), SIGKILL);
    ck_assert_uint_eq(next_ready(futures, 2, PATIENCE_MS), 1);
    EXPECT(RCHAN_DIED, rchan_fetch_within(orphan, 0), "");
}

/* A snapshot lists each request that is parked at an owner, with what it waits "for". */
OWNER_TEST(no_wait_is_left_at_an_owner) {
    RCHAN_AUTO rchan_future *never = future_on(owner);
    RCHAN_AUTO rchan_future *written = future_on(3);
    RCHAN_AUTO const char *json = NULL;
    OK(rchan_put(written, 1));
    ck_assert_uint_eq(next_ready((rchan_future *[]){never, written}, 2, RCHAN_FOREVER), 1);
    EXPECT(RCHAN_TIMEOUT, rchan_wait_any(&never, 1, 1, &(size_t){0}), "");
    OK(rchan_snapshot(&json, PATIENCE_MS));
    ck_assert(strstr(json, "\"waiters\"") && !strstr(json, "\"wait\""));
}

TEST(a_stopped_owner_does_not_hold_up_the_others) {
    start(2);
    RCHAN_AUTO rchan_future *stuck = future_on(2);
    RCHAN_AUTO rchan_future *written = future_on(3);
    pid_t stopped = pid_of(2);
    OK(rchan_put(written, 1));
    stop_worker(2);
    ck_assert_uint_eq(next_ready((rchan_future *[]){stuck, written}, 2, RCHAN_FOREVER), 1);
    EXPECT(RCHAN_TIMEOUT, rchan_wait_any(&stuck, 1, 0, &(size_t){0}), "");
    kill(stopped, SIGCONT);
}

REMOTE(wait_for_any) {
    RCHAN_AUTO rchan_future *future = NULL;
    TRY(rchan_unpack(args, &future));
    return rchan_wait_any(&future, 1, RCHAN_FOREVER, &(size_t){0});
}

static bool second_time(void *count) { return ++*(int *)count == 2; }

OWNER_TEST(it_obeys_a_cancel_and_an_interrupt) {
    RCHAN_AUTO rchan_future *never = future_on(owner);
    RCHAN_AUTO rchan_future *call = NULL;
    OK(rchan_remotecall(&call, 3, "wait_for_any", never));
    OK(rchan_remotecall_fetch(NULL, 3, "myid"));
    OK(rchan_cancel(call));
    EXPECT(RCHAN_CANCELLED, rchan_wait(call, PATIENCE_MS), "wait_for_any was cancelled");
    rchan_set_interrupt(second_time, &(int){0});
    EXPECT(RCHAN_CANCELLED, rchan_wait_any(&never, 1, RCHAN_FOREVER, &(size_t){0}), "");
    EXPECT(RCHAN_TIMEOUT, rchan_wait_any(&never, 1, 0, &(size_t){0}), "");
    rchan_set_interrupt(NULL, NULL);
}

/* The futures that are never written lie among the others, so they are asked again and again. */
TEST(a_loop_gets_each_of_many_futures_once) {
    enum { COUNT = 1500, NEVER_EVERY = 3 };
    static rchan_future *futures[COUNT];
    start(2);
    for (int i = 0; i < COUNT; i++)
        OK(i % NEVER_EVERY ? rchan_remotecall(&futures[i], 2 + i % 2, "echo", i)
                           : rchan_future_new(&futures[i], 2));
    for (int done = 0; done < COUNT - COUNT / NEVER_EVERY; done++) {
        size_t i = next_ready(futures, COUNT, PATIENCE_MS);
        ck_assert_uint_ne(i % NEVER_EVERY, 0);
        ck_assert_int_eq(fetch_int(futures[i]), i);
        rchan_release(futures[i]);
        futures[i] = NULL;
    }
    EXPECT(RCHAN_TIMEOUT, rchan_wait_any(futures, COUNT, 0, &(size_t){0}), "");
    OK(rchan_put(futures[COUNT / 2], 1));
    ck_assert_uint_eq(next_ready(futures, COUNT, PATIENCE_MS), COUNT / 2);
    for (int i = 0; i < COUNT; i++)
        rchan_release(futures[i]);
}

TEST(bad_arguments_are_refused) {
    start(0);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 1);
    rchan_future *wrong[] = {NULL, (rchan_future *)channel};
    EXPECT(RCHAN_INVALID, rchan_wait_any(wrong, 2, 0, &(size_t){0}), "entry 1 is not a future");
    EXPECT(RCHAN_INVALID, rchan_wait_any(NULL, 1, 0, &(size_t){0}), "NULL");
    EXPECT(RCHAN_INVALID, rchan_wait_any(wrong, 1, 0, NULL), "NULL");
}
