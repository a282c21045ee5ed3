#include "tests/support/cluster.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { BAD_ITEM = 5, ALWAYS = 50 };

/* The pool's state has a channel that holds one token for each time that BAD_ITEM is to fail. */
static rchan_status twice_or(bool dies, const rchan_value *args, rchan_value **result) {
    RCHAN_AUTO rchan_channel *tokens = NULL;
    int item = 0;
    TRY(rchan_unpack(args, &item));
    TRY(rchan_unpack(rchan_pool_state(), &tokens));
    if (item == BAD_ITEM && !rchan_take_within(tokens, 0))
        return dies ? (rchan_status)raise(SIGKILL) : rchan_fail("no luck");
    return rchan_pack(result, 2 * item);
}

REMOTE(twice_or_fail) { return twice_or(false, args, result); }
REMOTE(twice_or_die) { return twice_or(true, args, result); }

static rchan_channel *tokens;
static char story[256];

#define TELL(...) snprintf(story + strlen(story), sizeof story - strlen(story), __VA_ARGS__)

/* Maps over 0 to 7, and says how many attempts went wrong. */
static int map_with(rchan_status wanted, const char *words, const char *function, int bad_times,
                    rchan_pmap_options options) {
    RCHAN_AUTO rchan_value *state = NULL;
    RCHAN_AUTO rchan_value *items = list_to(8);
    RCHAN_AUTO rchan_value *results = NULL;
    RCHAN_AUTO rchan_pool *pool = NULL;
    rchan_release(tokens);
    tokens = channel_on(1, RCHAN_UNBOUNDED);
    for (int i = 0; i < bad_times; i++)
        OK(rchan_put(tokens));
    OK(rchan_pack(&state, tokens));
    OK(rchan_pool_new(&pool, &(rchan_pool_options){.state = state}));
    options.pool = pool;
    EXPECT(wanted, rchan_pmap(&results, function, items, &options), wanted ? words : "");
    if (!wanted)
        expect_json(results, words);
    while (!rchan_take_within(tokens, 0))
        bad_times--;
    return bad_times;
}

#define ALL "[0, 2, 4, 6, 8, 10, 12, 14]"
#define HANDLED "[0, 2, 4, 6, 8, -1, 12, 14]"

static rchan_status count_results(size_t index, const rchan_value *result, size_t done,
                                  size_t count, void *seen) {
    size_t item = 0;
    OK(rchan_unpack(result, &item));
    ck_assert(item == index && done == ++*(size_t *)seen && done <= count);
    return RCHAN_OK;
}

TEST_EACH(results_keep_the_order_of_the_items, workers, 2, 3 * _i) {
    start(workers);
    static const size_t counts[] = {0, 1, 20000, 100, 100};
    static const size_t sizes[] = {0, 0, 0, 1, 7};
    for (int i = 0; i < 5; i++) {
        RCHAN_AUTO rchan_value *items = list_to((int)counts[i]);
        RCHAN_AUTO rchan_value *results = NULL;
        RCHAN_AUTO const char *json = NULL;
        size_t seen = 0;
        rchan_pmap_options options = {
            .batch_size = sizes[i], .progress = count_results, .context = &seen};
        OK(rchan_pmap(&results, "echo", items, &options));
        OK(rchan_value_json(items, &json));
        expect_json(results, json);
        ck_assert_uint_eq(seen, counts[i]);
    }
    ck_assert_uint_eq(owned_by(1), 0);
    map_with(RCHAN_NOT_FOUND, "no function", "nonesuch", 0, (rchan_pmap_options){.retries = 1});
}

enum { FIRST_SLOW = 900, SLOW_ITEMS = 24 };

REMOTE(dawdle) {
    int item = 0;
    TRY(rchan_unpack(args, &item));
    if (item >= FIRST_SLOW && item < FIRST_SLOW + SLOW_ITEMS)
        usleep(item % 2 ? 30000 : 60000);
    return rchan_pack(result, rchan_myid());
}

/* The batches have grown by the time that the slow items come, so one batch holds them all. */
TEST(slow_items_that_come_together_are_shared_out) {
    RCHAN_AUTO rchan_value *items = list_to(4000);
    RCHAN_AUTO rchan_value *runners = NULL;
    int shares[4] = {0};
    start(2);
    OK(rchan_pmap(&runners, "dawdle", items, NULL));
    for (int i = 0, id = 0; i < SLOW_ITEMS; i++, shares[id]++)
        OK(rchan_value_at(runners, FIRST_SLOW + i, &id));
    ck_assert_msg(shares[2] > 2 && shares[3] > 2, "%d and %d", shares[2], shares[3]);
}

TEST(k_retries_make_k_plus_one_attempts) {
    start(2);
    rchan_pmap_options options = {.retries = 2, .retry_delays_ms = (int[]){0, 30}};
    double begun = now_ms();
    ck_assert_int_eq(map_with(RCHAN_OK, ALL, "twice_or_fail", 2, options), 2);
    ck_assert_double_ge(now_ms() - begun, 30);
    ck_assert_int_eq(map_with(RCHAN_FAILED,
                              "item 5, after 3 attempts: twice_or_fail failed on process",
                              "twice_or_fail", ALWAYS, options),
                     3);
    ck_assert_int_eq(
        map_with(RCHAN_FAILED, "item 5: ", "twice_or_fail", ALWAYS, (rchan_pmap_options){0}), 1);
}

TEST(retries_cover_deaths) {
    start(5);
    rchan_pmap_options options = {.retries = 1, .batch_size = 4};
    ck_assert_int_eq(map_with(RCHAN_OK, ALL, "twice_or_die", 1, options), 1);
    ck_assert_int_eq(
        map_with(RCHAN_DIED, "item 5, after 2 attempts: worker", "twice_or_die", ALWAYS, options),
        2);
}

TEST(with_no_policy_an_item_outlives_two_deaths) {
    start(6);
    ck_assert_int_eq(map_with(RCHAN_OK, ALL, "twice_or_die", 2, (rchan_pmap_options){0}), 2);
    ck_assert_int_eq(
        map_with(RCHAN_DIED, "after 3 attempts", "twice_or_die", ALWAYS, (rchan_pmap_options){0}),
        3);
    ck_assert_int_eq(
        map_with(RCHAN_DIED, "no worker is left", "twice_or_die", ALWAYS, (rchan_pmap_options){0}),
        1);
}

TEST(a_map_waits_for_replacements) {
    start(0);
    OK(rchan_addprocs(1, &(rchan_launch){.replace_dead = true}));
    ck_assert_int_eq(
        map_with(RCHAN_OK, ALL, "twice_or_die", 12, (rchan_pmap_options){.retries = 12}), 12);
}

static bool retry_once(const rchan_pmap_failure *failure, void *context) {
    (void)context;
    TELL("retry %zu? ", failure->index);
    return failure->attempts < 2;
}

static rchan_status stand_in(const rchan_pmap_failure *failure, rchan_value **result,
                             void *context) {
    (void)context;
    TELL("handle %zu, %s after %d.", failure->index, rchan_status_name(failure->status),
         failure->attempts);
    return rchan_pack(result, -1);
}

TEST_EACH(the_handler_comes_after_the_retries_and_hears_of_deaths, dies, 2, _i) {
    const char *function = dies ? "twice_or_die" : "twice_or_fail";
    start(4);
    rchan_pmap_options options = {
        .batch_size = 1, .retries = 5, .retry_check = retry_once, .on_error = stand_in};
    map_with(RCHAN_OK, HANDLED, function, ALWAYS, options);
    ck_assert_str_eq(story, dies ? "retry 5? retry 5? handle 5, RCHAN_DIED after 2."
                                 : "retry 5? retry 5? handle 5, RCHAN_FAILED after 2.");
    ck_assert_int_eq(
        map_with(RCHAN_OK, HANDLED, function, ALWAYS, (rchan_pmap_options){.on_error = stand_in}),
        1);
}

static rchan_status stop_at_two(size_t index, const rchan_value *result, size_t done, size_t count,
                                void *context) {
    (void)index, (void)result, (void)count, (void)context;
    return done == 2 ? rchan_fail_with(RCHAN_LIMIT, "enough") : RCHAN_OK;
}

TEST(a_failed_map_gives_its_partial_results) {
    RCHAN_AUTO rchan_value *failed = NULL;
    RCHAN_AUTO rchan_value *stopped = NULL;
    start(1);
    map_with(RCHAN_FAILED, "no luck", "twice_or_fail", 1,
             (rchan_pmap_options){.batch_size = 8, .partial = &failed});
    expect_json(failed, "[[0, 0], [1, 2], [2, 4], [3, 6], [4, 8], [6, 12], [7, 14]]");
    map_with(RCHAN_LIMIT, "enough", "twice_or_fail", 0,
             (rchan_pmap_options){.batch_size = 1, .progress = stop_at_two, .partial = &stopped});
    size_t done = rchan_value_length(stopped); /* the third may have been under way */
    expect_json(stopped, done == 2 ? "[[0, 0], [1, 2]]" : "[[0, 0], [1, 2], [2, 4]]");
}

REMOTE(map_takes) {
    RCHAN_AUTO rchan_value *items = NULL;
    TRY(rchan_pack(&items, args, args, args, args, args));
    return rchan_pmap(result, "take", items, NULL);
}

OWNER_TEST(a_map_in_a_call_can_be_cancelled) {
    RCHAN_AUTO rchan_channel *gate = channel_on(1, 0);
    RCHAN_AUTO rchan_future *map = NULL;
    OK(rchan_remotecall(&map, owner, "map_takes", gate));
    OK(rchan_put_within(gate, PATIENCE_MS));
    OK(rchan_cancel(map));
    EXPECT(RCHAN_CANCELLED, rchan_wait(map, PATIENCE_MS), "map_takes was cancelled");
}

static rchan_status ask_the_pool(const rchan_pmap_failure *failure, rchan_value **result,
                                 void *pool) {
    return rchan_pool_remotecall_fetch(result, pool, "echo", failure->index);
}

TEST(a_callback_can_use_the_map_s_only_worker) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    RCHAN_AUTO rchan_value *items = list_to(4);
    RCHAN_AUTO rchan_value *results = NULL;
    start(1);
    OK(rchan_pool_new(&pool, NULL));
    OK(rchan_pmap(&results, "fail", items,
                  &(rchan_pmap_options){.pool = pool, .on_error = ask_the_pool, .context = pool}));
    expect_json(results, "[0, 1, 2, 3]");
}

static void map_or_shut_down(int index, void *gate) {
    RCHAN_AUTO rchan_value *items = NULL;
    OK(rchan_pack(&items, (rchan_channel *)gate, (rchan_channel *)gate));
    if (index) {
        EXPECT(RCHAN_INVALID,
               rchan_pmap(NULL, "take", items, &(rchan_pmap_options){.on_error = stand_in}),
               "shut");
        return;
    }
    OK(rchan_put_within(gate, PATIENCE_MS));
    OK(rchan_shutdown());
}

TEST(shutdown_is_not_taken_for_deaths) {
    start(1);
    RCHAN_AUTO rchan_channel *gate = channel_on(1, 0);
    in_threads(2, map_or_shut_down, gate);
}
