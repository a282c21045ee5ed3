/* Which worker gets an item that has failed. */
#include "tests/api/backdate.h"
#include "tests/support/cluster.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_ID = 9 };

/* Each worker fails every item at once until it has failed this many. */
static atomic_int failures_left;

REMOTE(set_failures) {
    int count = 0;
    TRY(rchan_unpack(args, &count));
    failures_left = count;
    return RCHAN_OK;
}

REMOTE(work) {
    if (failures_left-- > 0)
        return rchan_fail("the GPU is broken\nand this is a second line");
    usleep(1000);
    return rchan_pack(result, rchan_myid());
}

static void set_failures(int id, int count) {
    OK(rchan_remotecall_fetch(NULL, id, "set_failures", count));
}

static void break_worker(int id) { set_failures(id, INT32_MAX); }

static int failed_on[MOST_ID + 1], finished_on[MOST_ID + 1];
static void (*after_result)(void);

static bool count_failure(const rchan_pmap_failure *failure, void *context) {
    (void)context;
    failed_on[failure->worker]++;
    return true;
}

static rchan_status count_result(size_t index, const rchan_value *result, size_t done, size_t count,
                                 void *context) {
    (void)index, (void)done, (void)count, (void)context;
    int id = 0;
    TRY(rchan_unpack(result, &id));
    finished_on[id]++;
    if (after_result)
        after_result();
    return RCHAN_OK;
}

static rchan_status map(int count, size_t retries, rchan_pool *pool) {
    RCHAN_AUTO rchan_value *items = list_to(count);
    return rchan_pmap(NULL, "work", items,
                      &(rchan_pmap_options){pool, .retries = retries, .retry_check = count_failure,
                                            .progress = count_result});
}

static int lost;

static rchan_status count_loss(const rchan_pmap_failure *failure, rchan_value **result,
                               void *context) {
    (void)failure, (void)result, (void)context;
    lost++;
    return RCHAN_OK;
}

REMOTE(new_pool) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    TRY(rchan_pool_new(&pool, NULL));
    return rchan_pack(result, pool);
}

OWNER_TEST(a_broken_worker_loses_no_item_and_is_rested_and_named_once) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    char printed[1000] = "";
    OK(rchan_remotecall_fetch(&pool, owner, "new_pool"));
    break_worker(3);
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO);
    ck_assert(log && saved >= 0 && dup2(fileno(log), STDERR_FILENO) >= 0);
    rchan_status status = map(200, 2, pool);
    dup2(saved, STDERR_FILENO);
    ck_assert_int_gt(pread(fileno(log), printed, sizeof printed - 1, 0), 0);
    fclose(log);
    OK(status);
    ck_assert_int_lt(failed_on[3], 50);
    ck_assert_str_eq(printed, "rchan: worker 3 failed 3 items in a row that other workers then "
                              "finished, so this map is resting it; its last error was: work "
                              "failed on process 3: the GPU is broken\n");
}

/* The second map may prefetch, as it has no retry_check. */
TEST_EACH(one_good_worker_of_eight_is_enough, good, 2, _i ? 2 : MOST_ID) {
    RCHAN_AUTO rchan_value *items = list_to(100);
    start(8);
    for (int id = 2; id <= MOST_ID; id++)
        if (id != good)
            break_worker(id);
    OK(map(100, 1, NULL));
    ck_assert_int_eq(finished_on[good], 100);
    OK(rchan_pmap(NULL, "work", items, &(rchan_pmap_options){.retries = 2}));
}

/* Its first failure makes the good worker look like the broken ones. */
TEST(a_good_worker_may_begin_with_a_failure) {
    start(4);
    for (int id = 2; id <= 4; id++)
        break_worker(id);
    set_failures(5, 1);
    RCHAN_AUTO rchan_value *items = list_to(40);
    OK(rchan_pmap(NULL, "work", items,
                  &(rchan_pmap_options){.retries = 1, .on_error = count_loss}));
    ck_assert_int_le(lost, 1); /* the item that it failed, if a broken worker then gets that */
}

TEST(a_rested_worker_that_has_recovered_works_again) {
    RCHAN_AUTO rchan_value *items = list_to(1000);
    start(2);
    set_failures(2, 5);
    OK(rchan_pmap(NULL, "work", items,
                  &(rchan_pmap_options){.batch_size = 5, .retries = 1, .progress = count_result}));
    ck_assert_int_gt(finished_on[2], 0);
}

static void kill_the_good_worker_and_repair_the_other(void) {
    if (finished_on[3] < 20)
        return;
    after_result = NULL;
    kill_worker(3);
    set_failures(2, 0);
}

TEST(a_rested_worker_is_used_when_no_other_is_left) {
    start(2);
    break_worker(2);
    after_result = kill_the_good_worker_and_repair_the_other;
    OK(map(100, 3, NULL));
    ck_assert_int_gt(finished_on[2], 0);
}

static rchan_channel *the_gate;

static void open_gate(void) { OK(rchan_put(the_gate)); }

/* Worker 3 is busy with a call of the test's own when worker 2 fails the only item. */
static rchan_pool *pool_with_one_busy_worker(void) {
    rchan_pool *pool = NULL;
    start(2);
    the_gate = channel_on(1, RCHAN_UNBOUNDED);
    OK(rchan_pool_new(&pool, &(rchan_pool_options){(int[]){3, 2}, 2}));
    OK(rchan_pool_remote_do(pool, "fetch", the_gate));
    set_failures(2, 1);
    return pool;
}

static bool open_gate_when_idle(void *is_open) {
    if (failed_on[2] && !*(bool *)is_open) {
        *(bool *)is_open = true;
        open_gate();
    }
    return false;
}

TEST(a_retry_waits_for_a_busy_worker) {
    RCHAN_AUTO rchan_pool *pool = pool_with_one_busy_worker();
    rchan_set_interrupt(open_gate_when_idle, &(bool){false});
    OK(map(1, 2, pool));
    rchan_set_interrupt(NULL, NULL);
    ck_assert(failed_on[2] == 1 && finished_on[3] == 1);
}

TEST(a_retry_does_not_wait_for_ever_for_a_worker_that_waits_for_the_map) {
    RCHAN_AUTO rchan_pool *pool = pool_with_one_busy_worker();
    OK(map(1, 2, pool));
    open_gate();
    ck_assert(failed_on[2] == 1 && finished_on[2] == 1);
}

/* Item 0 waits for the gate, which the last item opens. The items in between always fail, and so
 * does the last until this worker has used up its failures. */
REMOTE(stage) {
    RCHAN_AUTO rchan_channel *gate = NULL;
    int index = 0;
    int count = 0;
    TRY(rchan_unpack(args, &gate, &index, &count));
    if (!index)
        return rchan_take_within(gate, PATIENCE_MS);
    if (index < count - 1 || failures_left-- > 0)
        return rchan_fail("a bad item");
    return rchan_put(gate);
}

static rchan_status map_stages(int count, rchan_pmap_options options) {
    RCHAN_AUTO rchan_channel *gate = channel_on(1, RCHAN_UNBOUNDED);
    RCHAN_AUTO rchan_value *list = NULL;
    rchan_value *stages[8];
    rchan_item items[8];
    for (int i = 0; i < count; i++) {
        OK(rchan_pack(&stages[i], gate, i, count));
        items[i] = RCHAN_ITEM(stages[i]);
    }
    OK(rchan_list_new(&list, items, count));
    for (int i = 0; i < count; i++)
        rchan_release(stages[i]);
    return rchan_pmap(NULL, "stage", list, &options);
}

/* The map's next reading of the clock is the time of the failure. */
static bool nearly_end_the_hold(const rchan_pmap_failure *failure, void *context) {
    backdating = (struct backdating){failure->attempts == 1 ? 4950 : 59950, 1};
    return count_failure(failure, context);
}

TEST(a_retry_does_not_wait_for_ever_for_a_worker_whose_item_waits_for_it) {
    start(2);
    set_failures(2, 2);
    set_failures(3, 2);
    OK(map_stages(2, (rchan_pmap_options){.retries = 2, .retry_check = nearly_end_the_hold}));
    ck_assert(!failed_on[2] || !failed_on[3]);
    ck_assert_int_eq(failed_on[2] + failed_on[3], 2);
}

static bool expect_no_wait_in_vain(const rchan_pmap_failure *failure, void *context) {
    ck_assert_uint_ne(failure->index, 0);
    return count_failure(failure, context);
}

/* With one retry the bad items are held for a minute, which is longer than item 0 waits. */
TEST(a_worker_that_met_three_bad_items_gets_a_probe) {
    start(2);
    OK(map_stages(5, (rchan_pmap_options){.batch_size = 1,
                                          .retries = 1,
                                          .on_error = count_loss,
                                          .retry_check = expect_no_wait_in_vain}));
    ck_assert_int_eq(lost, 3);
}

static bool kill_3_when_idle(void *pid) {
    if (failed_on[2] && *(pid_t *)pid) {
        kill(*(pid_t *)pid, SIGKILL);
        *(pid_t *)pid = 0;
    }
    return false;
}

TEST(a_retry_goes_back_when_the_awaited_worker_dies) {
    RCHAN_AUTO rchan_pool *pool = pool_with_one_busy_worker();
    rchan_set_interrupt(kill_3_when_idle, &(pid_t){pid_of(3)});
    OK(map(1, 2, pool));
    rchan_set_interrupt(NULL, NULL);
    ck_assert(finished_on[2] == 1 && rchan_workers(NULL, 0) == 1);
}

TEST(a_retry_does_not_wait_for_a_reserved_worker) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    int reserved = 0;
    start(2);
    OK(rchan_pool_new(&pool, &(rchan_pool_options){(int[]){3, 2}, 2}));
    OK(rchan_pool_take(pool, PATIENCE_MS, &reserved));
    set_failures(2, 2);
    OK(map(1, 2, pool));
    ck_assert(reserved == 3 && failed_on[2] == 2 && finished_on[2] == 1);
}

TEST(an_item_that_fails_everywhere_tries_each_worker_and_ends_the_map_early) {
    start(3);
    for (int id = 2; id <= 4; id++)
        break_worker(id);
    EXPECT(RCHAN_FAILED, map(1, 3, NULL), "item 0, after 4 attempts");
    ck_assert(failed_on[2] == 1 && failed_on[3] == 1 && failed_on[4] == 1);
    EXPECT(RCHAN_FAILED, map(100000, 2, NULL), "after 3 attempts");
    ck_assert_int_lt(failed_on[2] + failed_on[3] + failed_on[4], 1000);
}
