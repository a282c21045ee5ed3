/* Cancelling calls. */
#include "tests/support/cluster.h"

#include <stdatomic.h>

OWNER_TEST(a_cancelled_take_or_put_moves_nothing) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    RCHAN_AUTO rchan_future *taker = blocked_take(3, channel);
    OK(rchan_cancel(taker));
    EXPECT(RCHAN_CANCELLED, rchan_wait(taker, PATIENCE_MS), "take was cancelled on process 3");
    OK(rchan_put(channel, 1));
    RCHAN_AUTO rchan_future *putter = blocked_put(1, channel, 2);
    OK(rchan_cancel(putter));
    EXPECT(RCHAN_CANCELLED, rchan_fetch_within(putter, PATIENCE_MS), "cancelled");
    OK(rchan_cancel(putter));
    ck_assert(take_int(channel) == 1 && !is_ready(channel));
}

OWNER_TEST(a_cancel_that_races_with_an_item_never_loses_it) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    for (int round = 0; round < 100; round++) {
        RCHAN_AUTO rchan_future *taker = NULL;
        OK(rchan_remotecall(&taker, 3, "take", channel));
        OK(rchan_remote_do(4, "put", channel, round));
        OK(rchan_cancel(taker));
        bool cancelled = rchan_wait(taker, PATIENCE_MS) == RCHAN_CANCELLED;
        ck_assert_int_eq(cancelled ? take_int(channel) : fetch_int(taker), round);
    }
}

static atomic_bool is_polling;

REMOTE(poll) {
    is_polling = true;
    for (double end = now_ms() + PATIENCE_MS; !rchan_cancelled() && now_ms() < end;)
        continue;
    return rchan_pack(result, rchan_cancelled() ? 1 : 0);
}

TEST(a_running_call_can_poll_and_a_queued_one_never_starts) {
    start(0);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 1);
    RCHAN_AUTO rchan_future *running = NULL;
    RCHAN_AUTO rchan_future *queued = NULL;
    OK(rchan_remotecall(&running, 1, "poll"));
    OK(rchan_remotecall(&queued, 1, "hold", channel));
    for (double end = now_ms() + PATIENCE_MS; !is_polling && now_ms() < end;)
        continue;
    OK(rchan_cancel(queued));
    OK(rchan_cancel(running));
    ck_assert_int_eq(fetch_int(running), 1);
    EXPECT(RCHAN_CANCELLED, rchan_wait(queued, PATIENCE_MS), "hold was cancelled");
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 1, "held"), "NULL");
    ck_assert(!rchan_cancelled());
}

REMOTE(try_everything) {
    RCHAN_AUTO rchan_channel *empty = NULL;
    RCHAN_AUTO rchan_channel *log = NULL;
    rchan_value *item = NULL;
    TRY(rchan_unpack(args, &empty, &log));
    int statuses[5];
    statuses[0] = rchan_select(&empty, 1, RCHAN_FOREVER, NULL, &item);
    statuses[1] = rchan_wait(empty, RCHAN_FOREVER);
    statuses[2] = rchan_remotecall_fetch(NULL, 4, "myid");
    statuses[3] = rchan_put(log, 0);
    statuses[4] = rchan_put_within(log, 0, 1) || rchan_close(empty, NULL);
    rchan_set_cancellable(false);
    TRY(rchan_put(log, 2));
    return rchan_pack(result, statuses[0], statuses[1], statuses[2], statuses[3], statuses[4]);
}

OWNER_TEST(a_cancelled_call_waits_for_nothing_but_can_clean_up) {
    RCHAN_AUTO rchan_channel *empty = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *log = channel_on(owner, 1);
    RCHAN_AUTO rchan_future *call = NULL;
    int statuses[5];
    OK(rchan_remotecall(&call, 3, "try_everything", empty, log));
    await_blocked(3, empty);
    OK(rchan_cancel(call));
    ck_assert_int_eq(take_int(log), 1);
    ck_assert_int_eq(take_int(log), 2);
    OK(rchan_fetch(call, statuses, statuses + 1, statuses + 2, statuses + 3, statuses + 4));
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(statuses[i], i < 4 ? RCHAN_CANCELLED : RCHAN_OK);
}

TEST(only_a_call_can_be_cancelled) {
    RCHAN_AUTO rchan_future *future = NULL;
    start(0);
    OK(rchan_future_new(&future, 1));
    EXPECT(RCHAN_INVALID, rchan_cancel(future), "nothing to cancel");
    EXPECT(RCHAN_INVALID, rchan_cancel(NULL), "not a future");
}

static bool third_time(void *count) { return ++*(int *)count == 3; }

OWNER_TEST(an_interrupt_ends_waits_until_it_is_set_again) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    int checks = 0;
    rchan_set_interrupt(third_time, &checks);
    EXPECT(RCHAN_CANCELLED, rchan_take(channel, &(int){0}), "");
    EXPECT(RCHAN_CANCELLED, rchan_put(channel, 1), "");
    ck_assert(checks == 3 && rchan_cancelled() && !is_ready(channel));
    rchan_set_interrupt(third_time, &checks);
    EXPECT(RCHAN_TIMEOUT, rchan_take_within(channel, 120, &(int){0}), "");
    OK(rchan_put(channel, 2));
    rchan_set_interrupt(NULL, NULL);
    ck_assert_int_eq(take_int(channel), 2);
}

static bool has_item(void *channel) { return is_ready(channel); }

REMOTE(take_unless_told_to_stop) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *stop = NULL;
    TRY(rchan_unpack(args, &jobs, &stop));
    rchan_set_interrupt(has_item, stop);
    rchan_status status = rchan_take_within(jobs, PATIENCE_MS, &(int){0});
    rchan_set_interrupt(NULL, NULL);
    return rchan_pack(result, (int)status);
}

TEST(an_interrupt_function_in_a_call_may_itself_wait_for_a_reply) {
    int status = RCHAN_OK;
    start(1);
    RCHAN_AUTO rchan_channel *jobs = channel_on(1, 1);
    RCHAN_AUTO rchan_channel *stop = channel_on(1, 1);
    OK(rchan_put(stop, 1));
    OK(rchan_remotecall_fetch(&status, 2, "take_unless_told_to_stop", jobs, stop));
    ck_assert_int_eq(status, RCHAN_CANCELLED);
}
