/* Floods of rchan_remote_do are slowed, and none of their calls is lost or stuck. */
#include "tests/support/cluster.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static atomic_int counted;

REMOTE(count) {
    counted++;
    return RCHAN_OK;
}

REMOTE(counted) { return rchan_pack(result, (int)counted); }

/* Calls a process until it is cancelled, and returns the number of calls. Any other failure is
 * passed on. */
REMOTE(flood) {
    RCHAN_AUTO rchan_array *array = NULL;
    int id = 0;
    int64_t bytes = 0;
    TRY(rchan_unpack(args, &id, &bytes));
    TRY(rchan_array_new(&array, "uint8", 1, &bytes));
    rchan_status status = RCHAN_OK;
    int calls = 0;
    while (!(status = rchan_remote_do(id, "count", array)))
        calls++;
    return status == RCHAN_CANCELLED ? rchan_pack(result, calls) : status;
}

/* Another call starts only once the flood is waiting. */
TEST_EACH(a_flood_of_remote_do_waits_for_a_busy_worker, is_heavy, 2, _i) {
    RCHAN_AUTO rchan_future *flood = NULL;
    RCHAN_AUTO rchan_future *again = NULL;
    start(2);
    OK(rchan_remote_do(3, "spin"));
    rchan_release(channel_on(3, 1)); /* so the spin has arrived */
    OK(rchan_remotecall(&flood, 2, "flood", 3, is_heavy ? 8 * MIB : 0));
    OK(rchan_remotecall_fetch(NULL, 2, "myid"));
    OK(rchan_cancel(flood));
    int calls = fetch_int(flood);
    ck_assert(is_heavy ? calls == 4 : calls > 60000 && calls <= 65536);
    OK(rchan_remotecall(&again, 2, "flood", 3, 0));
    OK(rchan_remotecall_fetch(NULL, 2, "myid"));
    kill_worker(3);
    EXPECT(RCHAN_FAILED, rchan_wait(again, PATIENCE_MS), "signal 9");
}

TEST_EACH(every_call_of_a_flood_is_run, id, 2, _i + 1) {
    enum { CALLS = 150000 };
    int count = 0;
    start(1);
    for (int i = 0; i < CALLS; i++)
        OK(rchan_remote_do(id, "count"));
    OK(rchan_remotecall_fetch(&count, id, "counted"));
    ck_assert_int_eq(count, CALLS);
}

/* Makes two calls of itself on the next worker in the circle. A lone worker calls itself. */
REMOTE(branch) {
    RCHAN_AUTO rchan_array *weight = NULL;
    int depth = 0;
    TRY(rchan_unpack(args, &depth, &weight));
    counted++;
    int next = 2 + (rchan_myid() - 1) % (int)rchan_workers(NULL, 0);
    for (int i = 0; depth && i < 2; i++)
        TRY(rchan_remote_do(next, "branch", depth - 1, weight));
    return RCHAN_OK;
}

static int counted_by_workers(void) {
    int total = 0;
    for (int id = 2, count = 0; id < 2 + (int)rchan_workers(NULL, 0); id++, total += count)
        OK(rchan_remotecall_fetch(&count, id, "counted"));
    return total;
}

/* Fails once the count has stood still for too long. A busy machine only slows the count. */
static void await_count(int wanted) {
    int total = 0;
    for (double end = now_ms() + PATIENCE_MS; total < wanted && now_ms() < end; usleep(10000)) {
        int before = total;
        total = counted_by_workers();
        if (total > before)
            end = now_ms() + PATIENCE_MS;
    }
    ck_assert_int_eq(total, wanted);
}

TEST_EACH(calls_that_make_more_calls_in_a_circle_all_run, workers, 3, _i + 1) {
    enum { DEPTH = 12 };
    RCHAN_AUTO rchan_array *weight = NULL;
    start(workers);
    OK(rchan_array_new(&weight, "uint8", 1, &(int64_t){64 << 10}));
    OK(rchan_remote_do(2, "branch", DEPTH, weight));
    await_count((2 << DEPTH) - 1);
    ck_assert_int_lt(entries_in(2, "/proc/self/task"), 50);
}

REMOTE(pass_on) { return rchan_remote_do(3, "count_in_order", args); }

REMOTE(count_in_order) {
    RCHAN_AUTO rchan_array *weight = NULL;
    int number = 0;
    TRY(rchan_unpack(args, &number, &weight));
    usleep(200);
    counted += number == counted;
    return RCHAN_OK;
}

TEST(calls_that_are_passed_on_to_a_slow_worker_keep_their_order) {
    enum { CALLS = 3000 };
    RCHAN_AUTO rchan_array *weight = NULL;
    start(2);
    OK(rchan_array_new(&weight, "uint8", 1, &(int64_t){64 << 10}));
    for (int i = 0; i < CALLS; i++)
        OK(rchan_remote_do(2, "pass_on", i, weight));
    await_count(CALLS);
}

REMOTE(flood_puts) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    RCHAN_AUTO rchan_array *array = NULL;
    TRY(rchan_unpack(args, &channel));
    TRY(rchan_array_new(&array, "uint8", 1, &(int64_t){8 * MIB}));
    for (; counted < 100; counted++)
        TRY(rchan_remote_do(1, "put", channel, array));
    return RCHAN_OK;
}

TEST(calls_that_block_with_large_arguments_slow_their_caller_too) {
    RCHAN_AUTO rchan_future *flood = NULL;
    start(0);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 0);
    OK(rchan_remotecall(&flood, 1, "flood_puts", channel));
    EXPECT(RCHAN_TIMEOUT, rchan_wait(flood, 500), "");
    ck_assert_int_le(counted, (512 + 32) / 8);
    for (int i = 0; i < 100; i++) {
        RCHAN_AUTO rchan_array *array = NULL;
        OK(rchan_take_within(channel, PATIENCE_MS, &array));
    }
    OK(rchan_wait(flood, PATIENCE_MS));
}

TEST(failures_that_outrun_stderr_are_counted) {
    enum { CALLS = 70000 };
    int ends[2];
    char line[256];
    start(0);
    ck_assert(!pipe(ends) && dup2(ends[1], STDERR_FILENO) >= 0);
    for (int i = 0; i < CALLS; i++)
        OK(rchan_remote_do(1, "fail", "no luck"));
    OK(rchan_remotecall_fetch(NULL, 1, "myid"));
    FILE *printed = fdopen(ends[0], "r");
    long lines = 0;
    while (fgets(line, sizeof line, printed) && strstr(line, "no luck"))
        lines++;
    ck_assert_int_eq(lines + strtol(line + strlen("rchan: and "), NULL, 10), CALLS);
    ck_assert_int_lt(lines, 60000);
}
