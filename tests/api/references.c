/* Reference counting between real processes. tests/internal/core.c forces its races. */
#include "tests/support/cluster.h"

OWNER_TEST(an_object_lives_until_its_last_holder_lets_go) {
    rchan_channel *channel = channel_on(owner, 1);
    OK(rchan_remotecall_fetch(NULL, 3, "hold", channel));
    expect_holders(channel, "1,3");
    rchan_release(channel);
    ck_assert_uint_eq(owned_by(owner), 1);
    int holder = 0;
    OK(rchan_remotecall_fetch(&holder, 3, "sole_holder"));
    ck_assert_int_eq(holder, 3);
    OK(rchan_remotecall_fetch(NULL, 3, "drop"));
    ck_assert_uint_eq(owned_by(owner), 0);
}

REMOTE(sole_holder) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int first = 0;
    size_t count = 0;
    TRY(rchan_remotecall_fetch(&channel, rchan_myid(), "held"));
    TRY(rchan_gc_holders(channel, &first, 1, &count));
    return rchan_pack(result, count == 1 ? first : 0);
}

OWNER_TEST(a_dead_holder_is_struck_off) {
    RCHAN_AUTO rchan_channel *shared = channel_on(owner, 1);
    rchan_channel *only_its = channel_on(owner, 1);
    OK(rchan_remotecall_fetch(NULL, 3, "hold", shared, only_its));
    rchan_release(only_its);
    ck_assert_uint_eq(owned_by(owner), 2);
    kill_worker(3);
    expect_holders(shared, "1");
    ck_assert_uint_eq(owned_by(owner), 1);
}

/* Worker 3 sends each handle on to 4, which ignores it or has no such function. */
REMOTE(send_on) {
    static int turn;
    RCHAN_AUTO rchan_future *call = NULL;
    return rchan_remotecall(&call, 4, turn++ % 2 ? "drop" : "nonesuch", args);
}

REMOTE(await_calls_on_4) { return rchan_remotecall_fetch(NULL, 4, "drop"); }

OWNER_TEST(handles_that_are_passed_on_and_dropped_do_not_leak) {
    for (int i = 0; i < 2000; i++) {
        RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
        OK(rchan_remote_do(3, "send_on", channel));
    }
    OK(rchan_remotecall_fetch(NULL, 3, "await_calls_on_4"));
    for (int id = 1; id <= 4; id++)
        ck_assert_uint_eq(owned_by(id), 0);
}

OWNER_TEST(a_handle_sent_again_during_its_release_keeps_its_channel) {
    rchan_channel *channel = channel_on(owner, 1);
    OK(rchan_put(channel, 42));
    for (int i = 0; i < 300; i++) {
        OK(rchan_remote_do(3, "hold", channel));
        rchan_release(channel);
        OK(rchan_remotecall_fetch(&channel, 3, "held"));
        OK(rchan_remote_do(3, "drop"));
    }
    ck_assert_int_eq(take_int(channel), 42);
    OK(rchan_remotecall_fetch(NULL, 3, "drop"));
    rchan_release(channel);
    ck_assert_uint_eq(owned_by(owner), 0);
}

REMOTE(put_a_new_channel) {
    RCHAN_AUTO rchan_channel *outer = NULL;
    RCHAN_AUTO rchan_channel *inner = NULL;
    TRY(rchan_unpack(args, &outer));
    TRY(rchan_channel_new(&inner, 4, 1, NULL));
    TRY(rchan_put(inner, 42));
    return rchan_put(outer, "wrapped", inner);
}

OWNER_TEST(a_queued_item_keeps_its_handles) {
    rchan_channel *outer = channel_on(owner, 2);
    for (int i = 0; i < 2; i++)
        OK(rchan_remotecall_fetch(NULL, 3, "put_a_new_channel", outer));
    OK(rchan_rmprocs((int[]){3}, 1, PATIENCE_MS));
    ck_assert_uint_eq(owned_by(4), 2);

    RCHAN_AUTO const char *text = NULL;
    rchan_channel *inner = NULL;
    OK(rchan_take(outer, &text, &inner));
    ck_assert_int_eq(take_int(inner), 42);
    rchan_release(inner);
    ck_assert_uint_eq(owned_by(4), 1);
    rchan_release(outer);
    ck_assert_uint_eq(owned_by(4), 0);
}

TEST(a_long_chain_of_channels_is_freed) {
    start(0);
    rchan_channel *head = channel_on(1, 1);
    for (int i = 0; i < 50000; i++) {
        RCHAN_AUTO rchan_channel *tail = head;
        head = channel_on(1, 1);
        OK(rchan_put(head, tail));
    }
    rchan_release(head);
    ck_assert_uint_eq(owned_by(1), 0);
}
