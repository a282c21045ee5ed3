/* Failures that have a value, and functions that serve many names. */
#include "tests/support/cluster.h"

REMOTE(fail_with) { return rchan_fail_with_value(args, "no luck on %d", rchan_myid()); }

REMOTE(fail_with_id) {
    RCHAN_AUTO rchan_value *id = NULL;
    TRY(rchan_pack(&id, rchan_myid()));
    return rchan_myid() > 2 ? rchan_fail_with_value(id, "no luck") : RCHAN_OK;
}

REMOTE(fail_twice) {
    rchan_fail_with_value(args, "no luck");
    return rchan_fail("no luck");
}

REMOTE(recover) {
    rchan_fail_with_value(args, "no luck");
    return RCHAN_OK;
}

REMOTE(pass_on) { return rchan_remotecall_fetch(NULL, 4, "fail_with", args); }

static void expect_value(const char *json) {
    RCHAN_AUTO rchan_value *value = rchan_error_take_value();
    ck_assert_ptr_nonnull(value);
    expect_json(value, json);
    ck_assert_ptr_null(rchan_error_take_value());
}

OWNER_TEST(the_caller_gets_the_value_and_the_usual_message) {
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, owner, "fail_with", 7),
           "fail_with failed on");
    ck_assert_str_eq(strstr(rchan_error(), ": "), owner == 1 ? ": no luck on 1" : ": no luck on 2");
    expect_value("7");
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, owner, "pass_on", 8), "no luck on 4");
    expect_value("8");
}

OWNER_TEST(a_future_keeps_the_value_before_and_after_it_is_fetched) {
    RCHAN_AUTO rchan_future *call = NULL;
    OK(rchan_remotecall(&call, owner, "fail_with", 7));
    for (int round = 0; round < 2; round++) {
        EXPECT(RCHAN_FAILED, rchan_wait(call, PATIENCE_MS), "no luck");
        expect_value("7");
        EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 3, "fetch", call), "no luck");
        expect_value("7");
        EXPECT(RCHAN_FAILED, rchan_fetch(call), "no luck");
        expect_value("7");
    }
    ck_assert_int_eq(rchan_owner(call), 0);
}

OWNER_TEST(a_later_failure_has_no_stale_value) {
    RCHAN_AUTO rchan_channel *empty = channel_on(owner, 1);
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, owner, "fail_with", 7), "no luck");
    EXPECT(RCHAN_TIMEOUT, rchan_wait(empty, 0), "");
    ck_assert_ptr_null(rchan_error_take_value());
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, owner, "fail_twice", 7), "no luck");
    ck_assert_ptr_null(rchan_error_take_value());
    OK(rchan_remotecall_fetch(NULL, owner, "recover", 7));
    EXPECT(RCHAN_NOT_FOUND, rchan_remotecall_fetch(NULL, owner, "nosuch"), "nosuch");
    ck_assert_ptr_null(rchan_error_take_value());
}

OWNER_TEST(a_bound_channel_gets_only_the_message) {
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 1);
    RCHAN_AUTO rchan_future *call = NULL;
    OK(rchan_remotecall(&call, owner, "fail_with", 7));
    OK(rchan_bind(channel, &call, 1));
    EXPECT(RCHAN_FAILED, rchan_wait(channel, PATIENCE_MS), "no luck");
    ck_assert_ptr_null(rchan_error_take_value());
}

static void fail_and_end(int index, void *channel) {
    EXPECT(RCHAN_FAILED,
           rchan_remotecall_fetch(NULL, 2 + index, "fail_with", (rchan_channel *)channel),
           "no luck");
}

TEST(a_handle_in_the_value_is_counted_until_the_value_is_dropped) {
    start(3);
    rchan_channel *channel = channel_on(4, 1);
    rchan_future *call = NULL;
    in_threads(2, fail_and_end, channel);
    OK(rchan_remotecall_fetch(NULL, 2, "recover", channel));
    OK(rchan_remotecall(&call, 3, "fail_with", channel));
    rchan_release(channel);
    EXPECT(RCHAN_FAILED, rchan_fetch(call), "no luck");
    rchan_release(call);
    ck_assert_uint_eq(owned_by(4), 1);

    rchan_value *value = rchan_error_take_value();
    OK(rchan_unpack(value, &channel));
    rchan_release(value);
    expect_holders(channel, "1");
    OK(rchan_put(channel, 5));
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 2, "fail_with", channel), "no luck");
    rchan_release(channel);
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 2, "fail", "again"), "again");
    ck_assert_uint_eq(owned_by(4), 0);
}

static void note_value(int id, rchan_status status, const char *error, void *heard) {
    RCHAN_AUTO rchan_value *value = rchan_error_take_value();
    int sent = 0;
    OK(rchan_unpack(value, &sent));
    ck_assert(status == RCHAN_FAILED && strstr(error, "no luck") && sent == id);
    *(int *)heard = 10 * *(int *)heard + sent;
}

TEST(everywhere_gives_each_value_and_then_the_first) {
    int heard = 0;
    start(3);
    EXPECT(RCHAN_FAILED, rchan_everywhere("fail_with_id"), "on 2 of 4");
    expect_value("3");
    rchan_everywhere_options options = {.on_error = note_value, .context = &heard};
    EXPECT(RCHAN_FAILED, rchan_everywhere_with("fail_with_id", NULL, &options), "on 2 of 4");
    expect_value("3");
    ck_assert_int_eq(heard, 34);
}

TEST(a_name_in_parentheses_serves_the_names_that_end_in_it) {
    OK(rchan_register("(any)", remote_fail_with, NULL));
    OK(rchan_register("own(any)", remote_recover, NULL));
    start(0);
    for (int round = 0; round < 2; round++) {
        EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 1, "one(any)"), "one(any) failed on");
        EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 1, "(2)(any)"), "(2)(any) failed on");
    }
    OK(rchan_remotecall_fetch(NULL, 1, "own(any)"));
    EXPECT(RCHAN_NOT_FOUND, rchan_remotecall_fetch(NULL, 1, "one(other)"), "one(other)");
}
