/* Leases, and a job farm whose workers die. */
#include "tests/support/cluster.h"

#include <signal.h>

static rchan_lease *lease_from(rchan_channel *channel, const char *item, int attempt) {
    rchan_lease *lease = NULL;
    OK(rchan_lease_take(channel, PATIENCE_MS, &lease));
    expect_json(rchan_lease_value(lease), item);
    ck_assert_int_eq(rchan_lease_attempt(lease), attempt);
    return lease;
}

OWNER_TEST(a_released_lease_returns_to_the_head_of_a_full_closed_channel) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    OK(rchan_put(jobs, 1));
    rchan_lease *unfinished = lease_from(jobs, "1", 1);
    OK(rchan_put(jobs, 2));
    OK(rchan_close(jobs, NULL));
    rchan_release(unfinished);
    RCHAN_AUTO rchan_lease *lease = lease_from(jobs, "1", 2);
    ck_assert_int_eq(take_int(jobs), 2);
    EXPECT(RCHAN_TIMEOUT, rchan_join(jobs, 0), "");
    OK(rchan_lease_done(lease));
    EXPECT(RCHAN_INVALID, rchan_lease_done(lease), "finished already");
    OK(rchan_join(jobs, 0));
}

OWNER_TEST(a_closed_channel_keeps_others_waiting_while_a_lease_is_out) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    OK(rchan_put(jobs, 1));
    OK(rchan_close(jobs, NULL));
    rchan_lease *lease = lease_from(jobs, "1", 1);
    EXPECT(RCHAN_CLOSED, rchan_take(jobs), "closed");
    RCHAN_AUTO rchan_future *other = blocked_take(3, jobs);
    ck_assert(!is_ready(other));
    rchan_release(lease);
    ck_assert_int_eq(fetch_int(other), 1);
}

REMOTE(lease_and_keep) {
    static rchan_lease *lease;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    TRY(rchan_unpack(args, &jobs));
    return rchan_lease_take(jobs, RCHAN_FOREVER, &lease);
}

OWNER_TEST(a_waiting_taker_is_told_of_the_close_once_its_process_gets_a_lease) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    RCHAN_AUTO rchan_future *lessee = NULL;
    OK(rchan_put(jobs, 1));
    OK(rchan_close(jobs, NULL));
    rchan_lease *lease = lease_from(jobs, "1", 1);
    OK(rchan_remotecall(&lessee, 3, "lease_and_keep", jobs));
    RCHAN_AUTO rchan_future *taker = blocked_take(3, jobs);
    rchan_release(lease);
    OK(rchan_wait(lessee, PATIENCE_MS));
    EXPECT(RCHAN_FAILED, rchan_wait(taker, PATIENCE_MS), "closed");
}

OWNER_TEST(an_item_that_keeps_coming_back_is_set_aside) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 2);
    OK(rchan_put(jobs, "poison"));
    OK(rchan_put(jobs, 2));
    OK(rchan_close(jobs, NULL));
    for (int attempt = 1; attempt <= 3; attempt++)
        rchan_release(lease_from(jobs, "\"poison\"", attempt));
    ck_assert_int_eq(take_int(jobs), 2);
    EXPECT(RCHAN_FAILED, rchan_take(jobs), "after 3 unfinished leases: \"poison\"");
    EXPECT(RCHAN_FAILED, rchan_join(jobs, PATIENCE_MS), "\"poison\"");
}

OWNER_TEST(the_lease_limit_can_be_set) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    OK(rchan_lease_limit(jobs, 1));
    OK(rchan_put(jobs, 1));
    rchan_release(lease_from(jobs, "1", 1));
    EXPECT(RCHAN_FAILED, rchan_join(jobs, PATIENCE_MS), "after 1 unfinished lease: 1");
}

OWNER_TEST(a_reply_that_fails_leaves_the_lease_unfinished) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *elsewhere = channel_on(3, 1);
    RCHAN_AUTO rchan_channel *results = NULL;
    OK(rchan_channel_new(&results, owner, 1, "int"));
    OK(rchan_put(jobs, 1));
    RCHAN_AUTO rchan_lease *lease = lease_from(jobs, "1", 1);
    EXPECT(RCHAN_INVALID, rchan_lease_reply(lease, elsewhere, 1), "one owner");
    EXPECT(RCHAN_TYPE, rchan_lease_reply(lease, results, "one"), "refuses");
    EXPECT(RCHAN_TIMEOUT, rchan_join(jobs, 0), "");
    OK(rchan_lease_reply(lease, results, 10));
    OK(rchan_join(jobs, 0));
    ck_assert_int_eq(take_int(results), 10);
}

static size_t length_of(rchan_channel *channel) {
    size_t length = SIZE_MAX;
    OK(rchan_channel_length(channel, &length));
    return length;
}

static bool is_closed(rchan_channel *channel) {
    bool answer = false;
    OK(rchan_channel_is_closed(channel, &answer));
    return answer;
}

OWNER_TEST(a_leases_puts_are_stored_together_past_a_capacity_and_its_own_close) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *other = channel_on(owner, 0);
    RCHAN_AUTO rchan_channel *after = channel_on(owner, 1);
    OK(rchan_close_after(after, jobs));
    OK(rchan_put(jobs, 1));
    ck_assert(length_of(jobs) == 1 && !is_closed(jobs));
    OK(rchan_close(jobs, NULL));
    RCHAN_AUTO rchan_lease *lease = lease_from(jobs, "1", 1);
    RCHAN_AUTO rchan_future *waiting = blocked_take(3, other);
    for (int i = 0; i < 200; i++) {
        OK(rchan_lease_put(lease, jobs, i));
        OK(rchan_lease_put(lease, other, -i));
    }
    ck_assert(!length_of(jobs) && !length_of(other) && is_closed(jobs));
    OK(rchan_lease_done(lease));
    EXPECT(RCHAN_INVALID, rchan_lease_put(lease, jobs, 1), "finished already");
    ck_assert_int_eq(fetch_int(waiting), 0);
    ck_assert(length_of(jobs) == 200 && length_of(other) == 199 && !is_closed(after));
    for (int i = 0; i < 200; i++) {
        ck_assert_int_eq(take_int(jobs), i);
        ck_assert(!i || take_int(other) == -i);
    }
    EXPECT(RCHAN_CLOSED, rchan_take_within(after, PATIENCE_MS), "");
}

OWNER_TEST(a_leases_puts_are_dropped_unless_an_item_is_finished) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 2);
    RCHAN_AUTO rchan_channel *made = channel_on(owner, 9);
    OK(rchan_put(jobs, 1));
    OK(rchan_put(jobs, 2));
    for (int way = 0; way < 4; way++) {
        RCHAN_AUTO rchan_lease *lease = NULL;
        OK(rchan_lease_take(jobs, PATIENCE_MS, &lease));
        OK(rchan_lease_put(lease, made, way));
        if (way == 1 || way == 3)
            OK(rchan_lease_keep(lease, way == 3));
        if (way == 2)
            OK(rchan_lease_give_up(lease));
    }
    ck_assert_int_eq(take_int(made), 3);
    ck_assert(!length_of(made) && !length_of(jobs));
}

OWNER_TEST(a_refused_put_fails_the_finish_and_nothing_is_stored) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *results = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *elsewhere = channel_on(3, 1);
    RCHAN_AUTO rchan_channel *numbers = NULL;
    OK(rchan_channel_new(&numbers, owner, 1, "int"));
    OK(rchan_put(jobs, 1));
    for (int attempt = 1; attempt <= 2; attempt++) {
        rchan_status refusal = attempt == 1 ? RCHAN_TYPE : RCHAN_CLOSED;
        RCHAN_AUTO rchan_lease *lease = lease_from(jobs, "1", attempt);
        EXPECT(RCHAN_INVALID, rchan_lease_put(lease, elsewhere, 1), "one owner");
        OK(rchan_lease_put(lease, jobs, 2));
        OK(attempt == 1 ? rchan_lease_put(lease, numbers, "x")
                        : rchan_lease_put(lease, numbers, 3));
        if (attempt == 2)
            OK(rchan_close(numbers, NULL));
        EXPECT(refusal, rchan_lease_done(lease), "");
        EXPECT(refusal, rchan_lease_reply(lease, results, 10), "");
        ck_assert(!length_of(jobs) && !length_of(results) && !length_of(numbers));
        EXPECT(RCHAN_TIMEOUT, rchan_join(jobs, 0), "");
    }
}

OWNER_TEST(a_leases_put_keeps_the_handles_in_its_item) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *received = NULL;
    rchan_channel *inner = channel_on(3, 1);
    OK(rchan_put(inner, 7));
    OK(rchan_put(jobs, 1));
    RCHAN_AUTO rchan_lease *lease = lease_from(jobs, "1", 1);
    OK(rchan_lease_put(lease, jobs, inner));
    rchan_release(inner);
    OK(rchan_lease_done(lease));
    OK(rchan_take(jobs, &received));
    ck_assert_int_eq(take_int(received), 7);
}

REMOTE(put_and_reply) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    RCHAN_AUTO rchan_lease *lease = NULL;
    TRY(rchan_unpack(args, &jobs, &results));
    TRY(rchan_lease_take(jobs, RCHAN_FOREVER, &lease));
    TRY(rchan_lease_put(lease, jobs, 2));
    return rchan_lease_reply(lease, results, 10);
}

OWNER_TEST(the_puts_of_a_reply_wait_with_it_for_room) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    RCHAN_AUTO rchan_channel *results = channel_on(owner, 0);
    RCHAN_AUTO rchan_future *replier = NULL;
    OK(rchan_put(jobs, 1));
    OK(rchan_remotecall(&replier, 3, "put_and_reply", jobs, results));
    OK(rchan_wait(results, PATIENCE_MS));
    ck_assert_int_eq(length_of(jobs), 0);
    ck_assert_int_eq(take_int(results), 10);
    EXPECT(RCHAN_TIMEOUT, rchan_join(jobs, 0), "");
    ck_assert_int_eq(take_int(jobs), 2);
    OK(rchan_wait(replier, PATIENCE_MS));
}

enum moment { AFTER_LEASE, AFTER_REPLY, WHILE_REPLY_WAITS, NEVER };

REMOTE(work) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    int death = NEVER;
    TRY(rchan_unpack(args, &jobs, &results, &death));
    for (int job = 0;;) {
        RCHAN_AUTO rchan_lease *lease = NULL;
        rchan_status status = rchan_lease_take(jobs, RCHAN_FOREVER, &lease);
        if (status)
            return status == RCHAN_CLOSED ? RCHAN_OK : status;
        if (death == AFTER_LEASE)
            raise(SIGKILL);
        if (death == WHILE_REPLY_WAITS)
            TRY(rchan_remote_do(rchan_myid(), "die_once_waiting", results));
        TRY(rchan_unpack(rchan_lease_value(lease), &job));
        TRY(rchan_lease_reply(lease, results, job));
        if (death == AFTER_REPLY)
            raise(SIGKILL);
    }
}

/* This call starts only when the worker's reply has blocked. Its request follows that reply to the
 * owner, so the reply is waiting there when the worker dies. */
REMOTE(die_once_waiting) {
    RCHAN_AUTO rchan_channel *results = NULL;
    TRY(rchan_unpack(args, &results));
    TRY(rchan_isready(results, &(bool){false}));
    return raise(SIGKILL);
}

static void expect_each_once(rchan_channel *jobs, rchan_channel *results, int count,
                             void (*after_each)(int taken)) {
    bool seen[count];
    memset(seen, 0, sizeof seen);
    for (int taken = 0; taken < count; taken++) {
        int job = take_int(results);
        ck_assert(!seen[job]);
        seen[job] = true;
        if (after_each)
            after_each(taken);
    }
    OK(rchan_join(jobs, PATIENCE_MS));
    ck_assert(!is_ready(results));
}

static rchan_channel *closed_jobs(int owner, int count) {
    rchan_channel *jobs = channel_on(owner, RCHAN_UNBOUNDED);
    for (int job = 0; job < count; job++)
        OK(rchan_put(jobs, job));
    OK(rchan_close(jobs, NULL));
    return jobs;
}

OWNER_TEST(each_job_has_one_result_at_whatever_step_a_worker_dies) {
    RCHAN_AUTO rchan_channel *jobs = closed_jobs(owner, 10);
    RCHAN_AUTO rchan_channel *results = channel_on(owner, 1);
    OK(rchan_addprocs(1, NULL));
    for (int death = AFTER_LEASE; death < NEVER; death++)
        EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 3 + death, "work", jobs, results, death),
               "signal 9");
    OK(rchan_remote_do(1, "work", jobs, results, (int)NEVER));
    expect_each_once(jobs, results, 10, NULL);
}

static void kill_now_and_then(int taken) {
    rchan_process_info worker;
    if (taken % 50 == 49 && !rchan_process_describe(3 + taken / 50, &worker))
        ck_assert_int_eq(kill(worker.pid, SIGKILL), 0);
}

OWNER_TEST(each_job_has_one_result_when_busy_workers_are_killed) {
    RCHAN_AUTO rchan_channel *jobs = closed_jobs(owner, 400);
    RCHAN_AUTO rchan_channel *results = channel_on(owner, 8);
    OK(rchan_lease_limit(jobs, 100));
    OK(rchan_addprocs(4, NULL));
    for (int id = 2; id <= 8; id++)
        OK(rchan_remote_do(id, "work", jobs, results, (int)NEVER));
    expect_each_once(jobs, results, 400, kill_now_and_then);
}

static rchan_lease *batch_from(rchan_channel *channel, size_t capacity, const char *items) {
    rchan_lease *lease = NULL;
    OK(rchan_lease_take_many(channel, capacity, PATIENCE_MS, &lease));
    expect_json(rchan_lease_value(lease), items);
    return lease;
}

OWNER_TEST(what_is_not_kept_returns_in_order_and_uncounted) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 5);
    for (int i = 0; i < 5; i++)
        OK(rchan_put(jobs, i));
    OK(rchan_close(jobs, NULL));
    for (int i = 0; i < 4; i++) {
        RCHAN_AUTO rchan_lease *lease = batch_from(jobs, 4, i ? "[1, 2, 3, 4]" : "[0, 1, 2, 3]");
        OK(rchan_lease_keep(lease, !i));
        EXPECT(RCHAN_INVALID, rchan_lease_keep(lease, 0), "finished already");
    }
    RCHAN_AUTO rchan_lease *one = lease_from(jobs, "1", 1);
    RCHAN_AUTO rchan_lease *rest = batch_from(jobs, 100, "[2, 3, 4]");
    OK(rchan_lease_keep(one, 7));
    OK(rchan_lease_done(rest));
    OK(rchan_join(jobs, 0));
    EXPECT(RCHAN_INVALID, rchan_lease_take_many(jobs, 0, 0, &one), "at least one");
}

OWNER_TEST(an_item_that_is_given_up_is_set_aside_at_once) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 2);
    OK(rchan_put(jobs, 1));
    OK(rchan_put(jobs, 2));
    RCHAN_AUTO rchan_lease *lease = lease_from(jobs, "1", 1);
    OK(rchan_lease_give_up(lease));
    EXPECT(RCHAN_INVALID, rchan_lease_give_up(lease), "finished already");
    for (int attempt = 1; attempt <= 3; attempt++)
        rchan_release(lease_from(jobs, "2", attempt));
    EXPECT(RCHAN_FAILED, rchan_join(jobs, PATIENCE_MS), "after up to 3 unfinished leases: 1, 2");
}

OWNER_TEST(a_dropped_batch_counts_against_each_of_its_items) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 5);
    RCHAN_AUTO rchan_value *set_aside = NULL;
    for (int i = 0; i < 3; i++)
        OK(rchan_put(jobs, i));
    rchan_release(lease_from(jobs, "0", 1));
    rchan_release(batch_from(jobs, 2, "[0, 1]"));
    rchan_release(batch_from(jobs, 3, "[0, 1, 2]"));
    rchan_release(batch_from(jobs, 3, "[1, 2]"));
    OK(rchan_lease_set_aside(jobs, &set_aside));
    expect_json(set_aside, "[0, 1]");
    ck_assert_int_eq(take_int(jobs), 2);
    OK(rchan_close(jobs, "no more"));
    EXPECT(RCHAN_FAILED, rchan_take(jobs, &(int){0}), "no more; and then 2 items were set aside");
}

OWNER_TEST(results_close_after_the_last_lease_of_the_last_source) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 5);
    RCHAN_AUTO rchan_channel *others = channel_on(3, 5);
    RCHAN_AUTO rchan_channel *results = channel_on(owner, 5);
    EXPECT(RCHAN_INVALID, rchan_close_after(jobs, jobs), "itself");
    OK(rchan_close_after(results, jobs));
    OK(rchan_close_after(results, others));
    OK(rchan_put(jobs, 1));
    OK(rchan_close(jobs, NULL));
    RCHAN_AUTO rchan_lease *lease = lease_from(jobs, "1", 1);
    OK(rchan_lease_reply(lease, results, 10));
    ck_assert_int_eq(take_int(results), 10);
    OK(rchan_put(results, 20));
    OK(rchan_close(others, NULL));
    ck_assert_int_eq(take_int(results), 20);
    EXPECT(RCHAN_CLOSED, rchan_take_within(results, PATIENCE_MS, &(int){0}), "");
}

OWNER_TEST(a_source_passes_its_failure_on_only_once_it_is_drained) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 5);
    RCHAN_AUTO rchan_channel *results = channel_on(owner, 5);
    OK(rchan_put(jobs, 1));
    OK(rchan_close(jobs, "upstream broke"));
    OK(rchan_close_after(results, jobs));
    RCHAN_AUTO rchan_lease *lease = lease_from(jobs, "1", 1);
    OK(rchan_lease_reply(lease, results, 10));
    ck_assert_int_eq(take_int(results), 10);
    EXPECT(RCHAN_FAILED, rchan_take_within(results, PATIENCE_MS, &(int){0}), "upstream broke");
}
