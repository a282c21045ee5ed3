/* Calls and futures. */
#include "tests/support/cluster.h"

#include <stdatomic.h>
#include <stdio.h>

static rchan_future *future_on(int owner) {
    rchan_future *future = NULL;
    OK(rchan_future_new(&future, owner));
    return future;
}

OWNER_TEST(a_future_is_written_once) {
    RCHAN_AUTO rchan_future *future = future_on(owner);
    ck_assert(!is_ready(future));
    EXPECT(RCHAN_TIMEOUT, rchan_fetch_within(future, 0, &(int){0}), "timed out");
    OK(rchan_put(future, 1));
    ck_assert(is_ready(future));
    EXPECT(RCHAN_INVALID, rchan_put(future, 2), "only once");
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 3, "put", future, 3), "only once");
    ck_assert_int_eq(fetch_int(future), 1);
    EXPECT(RCHAN_INVALID, rchan_put(future, 4), "only once");
    ck_assert_int_eq(fetch_int(future), 1);
}

static void fetch_or_put(int index, void *future) {
    if (index < 10)
        ck_assert_int_eq(fetch_int(future), 42);
    else
        OK(rchan_put(future, 42));
}

OWNER_TEST(every_reader_gets_the_value) {
    RCHAN_AUTO rchan_future *future = future_on(owner);
    RCHAN_AUTO rchan_future *third = NULL;
    RCHAN_AUTO rchan_future *fourth = NULL;
    OK(rchan_remotecall(&third, 3, "fetch", future));
    OK(rchan_remotecall(&fourth, 4, "fetch", future));
    in_threads(11, fetch_or_put, future);
    ck_assert(fetch_int(third) == 42 && fetch_int(fourth) == 42);
}

OWNER_TEST(nil_is_a_value) {
    RCHAN_AUTO rchan_future *future = future_on(owner);
    RCHAN_AUTO rchan_value *value = NULL;
    OK(rchan_put(future));
    ck_assert(is_ready(future));
    OK(rchan_fetch(future, &value));
    expect_json(value, "null");
}

OWNER_TEST(a_fetched_future_needs_no_owner) {
    RCHAN_AUTO rchan_future *future = NULL;
    int value = 0;
    OK(rchan_remotecall(&future, owner, "echo", 5));
    OK(rchan_wait(future, PATIENCE_MS));
    ck_assert_uint_eq(owned_by(owner), 1);
    ck_assert_int_eq(fetch_int(future), 5);
    ck_assert_uint_eq(owned_by(owner), 0);
    if (owner != 1)
        kill_worker(owner);
    ck_assert_int_eq(fetch_int(future), 5);
    OK(rchan_remotecall_fetch(&value, 3, "fetch", future));
    ck_assert_int_eq(value, 5);
}

OWNER_TEST(a_bad_call_fails_alone) {
    RCHAN_AUTO rchan_future *future = NULL;
    int value = 0;
    EXPECT(RCHAN_NOT_FOUND, rchan_remotecall_fetch(&value, owner, "nonesuch"),
           "no function \"nonesuch\"");
    OK(rchan_remotecall(&future, owner, "nonesuch"));
    EXPECT(RCHAN_NOT_FOUND, rchan_fetch(future), "no function \"nonesuch\"");
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(&value, owner, "take", 1),
           "an integer, not a channel");
    EXPECT(RCHAN_TYPE, rchan_remotecall_fetch(&value, owner, "echo", "text"), "does not fit");
    EXPECT(RCHAN_NOT_FOUND, rchan_remote_do(99, "echo"), "no process 99");
    OK(rchan_remotecall_fetch(&value, owner, "echo", 8));
    ck_assert_int_eq(value, 8);
}

REMOTE(pass_along) {
    if (rchan_myid() == 4)
        return rchan_fail("the end");
    return rchan_remotecall_fetch(result, rchan_myid() + 1, "pass_along");
}

TEST(an_error_names_each_process_on_its_way) {
    start(3);
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 2, "pass_along"),
           "pass_along failed on process 2: pass_along failed on process 3: "
           "pass_along failed on process 4: the end");
}

OWNER_TEST(a_failed_future_reads_the_same_everywhere) {
    RCHAN_AUTO rchan_future *future = NULL;
    char sentence[64];
    snprintf(sentence, sizeof sentence, "fail failed on process %d: no luck", owner);
    OK(rchan_remotecall(&future, owner, "fail", "no luck"));
    EXPECT(RCHAN_FAILED, rchan_wait(future, PATIENCE_MS), sentence);
    for (int fetches = 0; fetches < 2; fetches++) {
        EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 3, "fetch", future), sentence);
        EXPECT(RCHAN_FAILED, rchan_fetch(future), "");
        ck_assert_str_eq(rchan_error(), sentence);
    }
}

REMOTE(count_down) {
    int left = 0;
    int below = 0;
    TRY(rchan_unpack(args, &left));
    if (left)
        TRY(rchan_remotecall_fetch(&below, 1 + left % 2, "count_down", left - 1));
    return rchan_pack(result, below + left);
}

TEST(nested_calls_do_not_deadlock) {
    int sum = 0;
    start(1);
    OK(rchan_remotecall_fetch(&sum, 2, "count_down", 40));
    ck_assert_int_eq(sum, 820);
}

REMOTE(next_ticket) {
    static atomic_int tickets;
    return rchan_pack(result, tickets++);
}

OWNER_TEST(queued_calls_start_in_order_on_few_threads) {
    enum { CALLS = 1000 };
    static rchan_future *calls[CALLS];
    for (int i = 0; i < CALLS; i++)
        OK(rchan_remotecall(&calls[i], owner, "next_ticket"));
    ck_assert_int_lt(entries_in(owner, "/proc/self/task"), 20);
    for (int i = 0; i < CALLS; i++) {
        ck_assert_int_eq(fetch_int(calls[i]), i);
        rchan_release(calls[i]);
    }
}

/* This function waits without blocking in rchan, so two calls of it end only if they run at the
 * same time. */
REMOTE(meet) {
    static atomic_int arrived;
    arrived++;
    for (double end = now_ms() + PATIENCE_MS; arrived < 2 && now_ms() < end;)
        continue;
    return rchan_pack(result, (int)arrived);
}

TEST(a_worker_with_two_threads_runs_two_calls) {
    RCHAN_AUTO rchan_future *first = NULL;
    start(0);
    OK(rchan_addprocs(1, &(rchan_launch){.threads = 2}));
    OK(rchan_remotecall(&first, 2, "meet"));
    OK(rchan_remotecall_fetch(NULL, 2, "meet"));
    ck_assert_int_eq(fetch_int(first), 2);
}

TEST_EACH(a_narrow_float_keeps_its_dtype, count, 2, _i ? 3 << 20 : 300) {
    static const struct {
        const char *name;
        size_t size;
    } types[] = {{"bfloat16", 2}, {"float8_e4m3fn", 1}, {"float8_e5m2fnuz", 1}};
    start(1);
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        RCHAN_AUTO rchan_array *sent = NULL;
        RCHAN_AUTO rchan_array *back = NULL;
        RCHAN_AUTO rchan_channel *channel = channel_on(2, 1);
        size_t size = count * types[i].size;
        OK(rchan_array_new(&sent, types[i].name, 1, &(int64_t){count}));
        uint8_t *bytes = rchan_array_mutable(sent);
        for (size_t at = 0; at < size; at++)
            bytes[at] = at % 251;
        OK(rchan_remotecall_wait(NULL, 2, "put", channel, sent));
        OK(rchan_take(channel, &back));
        ck_assert_str_eq(rchan_array_dtype(back), types[i].name);
        ck_assert_uint_eq(rchan_array_nbytes(back), size);
        ck_assert(!memcmp(rchan_array_data(back), bytes, size));
    }
}

TEST(an_array_larger_than_the_link_window_goes_both_ways) {
    enum { COUNT = 10000000 };
    RCHAN_AUTO rchan_array *sent = NULL;
    RCHAN_AUTO rchan_array *back = NULL;
    start(1);
    OK(rchan_array_new(&sent, "int32", 2, (int64_t[]){COUNT / 10, 10}));
    int32_t *numbers = rchan_array_mutable(sent);
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i;
    OK(rchan_remotecall_fetch(&back, 2, "echo", sent));
    ck_assert(rchan_array_ndim(back) == 2 && rchan_array_shape(back)[1] == 10);
    ck_assert(!memcmp(rchan_array_data(back), numbers, COUNT * sizeof *numbers));
}
