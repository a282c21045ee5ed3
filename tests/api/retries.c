/* Which taker gets an item whose lease has failed. Most tests play several slots from one thread.
 */
#include "tests/api/backdate.h"
#include "tests/support/cluster.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { HOUR_MS = 3600 * 1000 };

static rchan_channel *jobs_to(int owner, int count) {
    rchan_channel *jobs = channel_on(owner, RCHAN_UNBOUNDED);
    for (int job = 0; job < count; job++)
        OK(rchan_put(jobs, job));
    OK(rchan_close(jobs, NULL));
    return jobs;
}

static rchan_lease *expect_job(rchan_channel *jobs, rchan_lease_options options, int timeout_ms,
                               int wanted) {
    rchan_lease *lease = NULL;
    int job = -1;
    OK(rchan_lease_take_with(jobs, timeout_ms, &options, &lease));
    OK(rchan_unpack(rchan_lease_value(lease), &job));
    ck_assert_int_eq(job, wanted);
    return lease;
}

static rchan_lease *start_job(rchan_channel *jobs, int slot, int job) {
    return expect_job(jobs, (rchan_lease_options){slot}, PATIENCE_MS, job);
}

static void fail_job(rchan_channel *jobs, int slot, int job) {
    rchan_release(start_job(jobs, slot, job));
}

static void succeed(rchan_lease *lease) {
    OK(rchan_lease_done(lease));
    rchan_release(lease);
}

static void expect_no_job(rchan_channel *jobs, rchan_lease_options options, rchan_status status) {
    rchan_lease *lease = NULL;
    EXPECT(status, rchan_lease_take_with(jobs, 0, &options, &lease), "");
}

OWNER_TEST(a_slot_waits_for_its_siblings_lease_but_not_for_its_own) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 1);
    rchan_lease *lease = start_job(jobs, 1, 0);
    expect_no_job(jobs, (rchan_lease_options){1}, RCHAN_CLOSED);
    expect_no_job(jobs, (rchan_lease_options){2}, RCHAN_TIMEOUT);
    expect_no_job(jobs, (rchan_lease_options){-1}, RCHAN_INVALID);
    EXPECT(RCHAN_CLOSED, rchan_take_within(jobs, 0), "");
    succeed(lease);
    expect_no_job(jobs, (rchan_lease_options){2}, RCHAN_CLOSED);
}

OWNER_TEST(a_lone_taker_retries_at_once_and_a_kept_item_is_no_failure) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 3);
    for (int attempt = 1; attempt <= 3; attempt++)
        rchan_release(expect_job(jobs, (rchan_lease_options){0}, 0, 0));
    rchan_lease *busy = start_job(jobs, 1, 1);
    for (int i = 0; i < 20; i++) {
        RCHAN_AUTO rchan_lease *lease = expect_job(jobs, (rchan_lease_options){2, HOUR_MS}, 0, 2);
        OK(rchan_lease_keep(lease, 0));
    }
    succeed(busy);
}

OWNER_TEST(a_failing_taker_moves_on_and_stops_at_eight_while_another_is_busy) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 20);
    rchan_lease *busy = start_job(jobs, 1, 0);
    for (int job = 1; job <= 8; job++)
        fail_job(jobs, 2, job);
    expect_no_job(jobs, (rchan_lease_options){2}, RCHAN_TIMEOUT);
    rchan_lease *retry = start_job(jobs, 3, 8);
    fail_job(jobs, 2, 9);
    succeed(busy);
    succeed(retry);
}

OWNER_TEST(a_taker_that_has_stopped_taking_is_not_awaited_for_ever) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 2);
    rchan_lease *busy = start_job(jobs, 1, 0);
    fail_job(jobs, 2, 1);
    expect_no_job(jobs, (rchan_lease_options){2}, RCHAN_TIMEOUT);
    succeed(busy);
    rchan_fail("an earlier error");
    succeed(start_job(jobs, 2, 1));
    ck_assert_str_eq(rchan_error(), "an earlier error");
}

OWNER_TEST(a_retry_waits_for_its_delay_and_later_items_do_not) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 2);
    rchan_lease_options patient = {.retry_delay_ms = HOUR_MS};
    rchan_release(expect_job(jobs, patient, 0, 0));
    succeed(expect_job(jobs, patient, 0, 1));
    expect_no_job(jobs, patient, RCHAN_TIMEOUT);
    succeed(expect_job(jobs, (rchan_lease_options){.retry_delay_ms = 30}, PATIENCE_MS, 0));
}

OWNER_TEST(the_last_attempt_waits_for_a_taker_that_has_proved_itself) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 2);
    rchan_lease *busy = start_job(jobs, 1, 0);
    fail_job(jobs, 2, 1);
    fail_job(jobs, 3, 1);
    expect_no_job(jobs, (rchan_lease_options){4}, RCHAN_TIMEOUT);
    succeed(busy);
    succeed(start_job(jobs, 1, 1));
}

OWNER_TEST(a_taker_whose_last_run_failed_leaves_a_failed_item_to_a_good_one) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 6);
    succeed(start_job(jobs, 1, 0));
    rchan_lease *busy = start_job(jobs, 1, 1);
    rchan_lease *first = start_job(jobs, 2, 2);
    fail_job(jobs, 3, 3);
    rchan_release(first);
    succeed(start_job(jobs, 3, 4));
    succeed(start_job(jobs, 3, 2));
    succeed(busy);
}

OWNER_TEST(a_batch_leaves_out_what_its_taker_has_failed) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 6);
    rchan_lease *busy = start_job(jobs, 1, 0);
    RCHAN_AUTO rchan_lease *kept = start_job(jobs, 2, 1);
    RCHAN_AUTO rchan_lease *batch = NULL;
    rchan_lease *failed = start_job(jobs, 0, 2);
    OK(rchan_lease_keep(kept, 0));
    rchan_release(failed);
    OK(rchan_lease_take_many(jobs, 100, 0, &batch));
    expect_json(rchan_lease_value(batch), "[1, 3, 4, 5]");
    ck_assert_int_eq(take_int(jobs), 2);
    succeed(busy);
}

OWNER_TEST(a_returned_item_holds_back_the_put_of_a_rendezvous) {
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 0);
    RCHAN_AUTO rchan_future *first = blocked_put(3, jobs, 0);
    fail_job(jobs, 1, 0);
    OK(rchan_wait(first, PATIENCE_MS));
    RCHAN_AUTO rchan_future *second = blocked_put(3, jobs, 1);
    expect_no_job(jobs, (rchan_lease_options){1, HOUR_MS}, RCHAN_TIMEOUT);
    ck_assert(!is_ready(second));
    succeed(start_job(jobs, 2, 0));
    succeed(start_job(jobs, 1, 1));
}

static void count_rest(int failures, void *context) {
    ck_assert_int_ge(failures, 3);
    (*(int *)context)++;
}

/* Slot 2 fails the jobs 1 to 3, which slot 3 finishes. It returns slot 1's lease on job 0. */
static rchan_lease *rest_slot_two(rchan_channel *jobs) {
    rchan_lease *busy = start_job(jobs, 1, 0);
    for (int job = 1; job <= 3; job++)
        fail_job(jobs, 2, job);
    for (int job = 3; job >= 1; job--)
        succeed(start_job(jobs, 3, job));
    return busy;
}

OWNER_TEST(a_rested_taker_is_told_once_and_learns_of_the_end) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 4);
    int rests = 0;
    succeed(rest_slot_two(jobs));
    for (int i = 0; i < 2; i++)
        expect_no_job(jobs, (rchan_lease_options){2, 0, count_rest, &rests}, RCHAN_CLOSED);
    ck_assert_int_eq(rests, 1);
}

TEST(without_a_callback_a_rest_is_printed) {
    start(0);
    RCHAN_AUTO rchan_channel *jobs = jobs_to(1, 4);
    char line[400] = "";
    FILE *log = tmpfile();
    int original = dup(STDERR_FILENO);
    succeed(rest_slot_two(jobs));
    ck_assert(log && dup2(fileno(log), STDERR_FILENO) >= 0);
    expect_no_job(jobs, (rchan_lease_options){2}, RCHAN_CLOSED);
    dup2(original, STDERR_FILENO);
    ck_assert(pread(fileno(log), line, sizeof line - 1, 0) > 0);
    ck_assert(strstr(line, "rchan: slot 2 of process 1 on ") && strstr(line, "failed 3 jobs"));
    fclose(log);
}

TEST(a_taker_keeps_its_lease_and_its_failures_while_thousands_come_and_go) {
    start(0);
    RCHAN_AUTO rchan_channel *jobs = jobs_to(1, 5000);
    rchan_lease *busy = start_job(jobs, 0, 0);
    fail_job(jobs, 1, 1);
    rchan_lease *retry = start_job(jobs, 2, 1);
    for (int job = 2; job < 5000; job++)
        succeed(start_job(jobs, job + 1, job));
    OK(rchan_lease_keep(retry, 0));
    rchan_release(retry);
    expect_no_job(jobs, (rchan_lease_options){1}, RCHAN_TIMEOUT);
    succeed(busy);
}

TEST(a_rest_ends_and_a_success_clears_the_record) {
    start(0);
    RCHAN_AUTO rchan_channel *jobs = jobs_to(1, 9);
    int rests = 0;
    rchan_lease_options options = {2, 0, count_rest, &rests};
    rchan_lease *busy = rest_slot_two(jobs);
    rchan_release(expect_job(jobs, options, PATIENCE_MS, 4));
    expect_no_job(jobs, options, RCHAN_TIMEOUT);
    rchan_lease *retry = start_job(jobs, 3, 4);
    succeed(expect_job(jobs, options, 0, 5));
    for (int job = 6; job < 9; job++)
        rchan_release(expect_job(jobs, options, 0, job));
    ck_assert_int_eq(rests, 1);
    succeed(busy);
    succeed(retry);
}

/* Only a channel that this process owns sees the backdated clock. */
static void fail_long_ago(rchan_lease *lease, int ms) {
    backdating = (struct backdating){ms, INT32_MAX};
    rchan_release(lease);
    backdating.readings = 0;
}

static rchan_lease *take_plainly(rchan_channel *jobs, int attempt) {
    rchan_lease *lease = NULL;
    OK(rchan_lease_take(jobs, PATIENCE_MS, &lease));
    ck_assert_int_eq(rchan_lease_attempt(lease), attempt);
    return lease;
}

TEST(only_a_plain_take_stops_leaving_an_item_to_a_busy_taker) {
    start(0);
    RCHAN_AUTO rchan_channel *jobs = jobs_to(1, 2);
    rchan_lease *busy = start_job(jobs, 1, 0);
    rchan_lease *lease = NULL;
    fail_long_ago(take_plainly(jobs, 1), 4950);
    fail_long_ago(take_plainly(jobs, 2), 61000);
    expect_no_job(jobs, (rchan_lease_options){0}, RCHAN_TIMEOUT);
    OK(rchan_lease_take_many(jobs, 5, 0, &lease));
    succeed(lease);
    succeed(busy);
}

TEST_EACH(a_plain_take_leaves_an_item_to_a_busy_taker_at_first, limit, 2, 2 + _i) {
    start(0);
    RCHAN_AUTO rchan_channel *jobs = jobs_to(1, 2);
    OK(rchan_lease_limit(jobs, limit));
    rchan_lease *busy = start_job(jobs, 1, 0);
    fail_long_ago(take_plainly(jobs, 1), limit == 2 ? 30000 : 0);
    EXPECT(RCHAN_TIMEOUT, rchan_lease_take(jobs, 10, &(rchan_lease *){0}), "");
    succeed(busy);
}

TEST(a_taker_that_has_been_rested_leaves_its_item_to_a_busy_one_without_limit) {
    start(0);
    RCHAN_AUTO rchan_channel *jobs = jobs_to(1, 5);
    int rests = 0;
    rchan_lease *busy = start_job(jobs, 1, 0);
    for (int job = 1; job <= 3; job++)
        fail_job(jobs, 0, job);
    for (int job = 3; job >= 1; job--)
        succeed(start_job(jobs, 3, job));
    fail_long_ago(expect_job(jobs, (rchan_lease_options){0, 0, count_rest, &rests}, PATIENCE_MS, 4),
                  61000);
    EXPECT(RCHAN_TIMEOUT, rchan_lease_take(jobs, 10, &(rchan_lease *){0}), "");
    succeed(busy);
}

TEST(a_taker_that_met_eight_bad_items_gets_a_probe_and_then_carries_on) {
    start(0);
    RCHAN_AUTO rchan_channel *jobs = jobs_to(1, 11);
    rchan_lease *busy = start_job(jobs, 1, 0);
    for (int job = 1; job <= 8; job++)
        fail_job(jobs, 2, job);
    rchan_lease *probe = start_job(jobs, 2, 9);
    expect_no_job(jobs, (rchan_lease_options){2}, RCHAN_TIMEOUT);
    succeed(probe);
    succeed(expect_job(jobs, (rchan_lease_options){2}, 0, 10));
    succeed(busy);
}

TEST(a_taker_that_fails_alone_at_the_start_waits_for_others_until_its_timeout) {
    start(0);
    RCHAN_AUTO rchan_channel *jobs = jobs_to(1, 3);
    backdating = (struct backdating){-HOUR_MS, INT32_MAX}; /* The start then lasts for an hour. */
    rchan_lease *first = expect_job(jobs, (rchan_lease_options){1}, 0, 0);
    backdating.readings = 0;
    rchan_release(first);
    fail_job(jobs, 1, 0);
    int64_t deadline = deadline_after(50);
    succeed(expect_job(jobs, (rchan_lease_options){1}, 50, 0));
    ck_assert_int_eq(deadline_remaining_ms(deadline), 0);
}

OWNER_TEST(a_take_that_runs_out_leaves_nothing_to_a_taker_that_is_only_expected) {
    for (int timeout_ms = 0; timeout_ms <= 5; timeout_ms += 5) {
        RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 2);
        succeed(start_job(jobs, 1, 0));
        for (int attempt = 1; attempt <= 3; attempt++)
            rchan_release(expect_job(jobs, (rchan_lease_options){2}, timeout_ms, 1));
    }
}

REMOTE(fail_one) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_lease *lease = NULL;
    TRY(rchan_unpack(args, &jobs));
    return rchan_lease_take(jobs, PATIENCE_MS, &lease);
}

OWNER_TEST(an_item_outlives_the_takers_that_failed_it) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 1);
    for (int id = 3; id <= 4; id++) {
        OK(rchan_remotecall_fetch(NULL, id, "fail_one", jobs));
        OK(rchan_wait(jobs, PATIENCE_MS));
        kill_worker(id);
    }
    succeed(expect_job(jobs, (rchan_lease_options){0}, 0, 0));
}

enum { SLOTS = 8 };

struct slot {
    rchan_channel *jobs;
    rchan_lease_options options;
    bool is_broken;
    int runs, rests;
    pthread_t thread;
};

static void *run_slot(void *argument) {
    struct slot *slot = argument;
    for (rchan_lease *lease = NULL;
         !rchan_lease_take_with(slot->jobs, PATIENCE_MS, &slot->options, &lease); slot->runs++) {
        if (!slot->is_broken)
            OK(rchan_lease_done(lease));
        rchan_release(lease);
    }
    return NULL;
}

/* The broken slots start first. Returns how many runs the slots from `first_counted` made. */
static int run_slots(rchan_channel *jobs, int count, int broken, int retry_delay_ms,
                     int first_counted) {
    struct slot slots[SLOTS];
    int runs = 0;
    for (int i = 0; i < count; i++) {
        slots[i] =
            (struct slot){jobs, {i, retry_delay_ms, count_rest, &slots[i].rests}, i < broken};
        ck_assert(!pthread_create(&slots[i].thread, NULL, run_slot, &slots[i]));
    }
    for (int i = 0; i < count; i++) {
        ck_assert(!pthread_join(slots[i].thread, NULL));
        ck_assert_int_le(slots[i].rests, i < broken && broken < count);
        runs += i < first_counted ? 0 : slots[i].runs;
    }
    return runs;
}

OWNER_TEST(three_broken_slots_of_eight_lose_no_job) {
    RCHAN_AUTO rchan_channel *jobs = jobs_to(owner, 2000);
    ck_assert_int_eq(run_slots(jobs, SLOTS, 3, HOUR_MS, 3), 2000);
    OK(rchan_join(jobs, 0));
}

TEST(jobs_that_fail_everywhere_use_up_their_attempts) {
    start(0);
    for (int count = 1; count <= 4; count *= 2) {
        RCHAN_AUTO rchan_channel *jobs = jobs_to(1, 2000);
        ck_assert_int_eq(run_slots(jobs, count, count, 20, 0), 6000);
        EXPECT(RCHAN_FAILED, rchan_join(jobs, 0), "2000 items were set aside");
    }
}
