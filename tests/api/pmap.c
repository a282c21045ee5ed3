#include "tests/support/cluster.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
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

/* The item is (number, channel). Every fourth fails, and the others give back the channel. */
REMOTE(channel_or_fail) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int number = 0;
    TRY(rchan_unpack(args, &number, &channel));
    return number % 4 == 1 ? rchan_fail("no luck with %d", number) : rchan_pack(result, channel);
}

static rchan_status give_error(const rchan_pmap_failure *failure, rchan_value **result,
                               void *context) {
    (void)context;
    return rchan_pack(result, strstr(failure->error, "no luck"));
}

TEST(handles_and_failures_keep_their_places_in_batches) {
    enum { COUNT = 23 };
    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    rchan_value *pairs[COUNT];
    rchan_item items[COUNT];
    start(2);
    for (int i = 0; i < COUNT; i++) {
        RCHAN_AUTO rchan_channel *channel = channel_on(1, 1);
        OK(rchan_put(channel, i));
        OK(rchan_pack(&pairs[i], i, channel));
        items[i] = RCHAN_ITEM(pairs[i]);
    }
    OK(rchan_list_new(&list, items, COUNT));
    OK(rchan_pmap(&results, "channel_or_fail", list,
                  &(rchan_pmap_options){.batch_size = 5, .on_error = give_error}));
    ck_assert_uint_eq(rchan_value_length(results), COUNT);
    for (int i = 0; i < COUNT; i++) {
        RCHAN_AUTO rchan_channel *channel = NULL;
        RCHAN_AUTO const char *error = NULL;
        char wanted[32];
        snprintf(wanted, sizeof wanted, "no luck with %d", i);
        OK(i % 4 == 1 ? rchan_value_at(results, i, &error) : rchan_value_at(results, i, &channel));
        ck_assert(error ? !strcmp(error, wanted) : take_int(channel) == i);
        rchan_release(pairs[i]);
    }
}

/* It keeps each item until the next call, and then gives it back. */
REMOTE(previous_item) {
    static rchan_value *previous;
    *result = previous;
    return rchan_pack(&previous, args);
}

REMOTE(second_of) { return rchan_value_at(args, 1, result); }

/* A worker reuses the memory of one item for the next, if they have the same size. */
TEST(an_item_that_was_kept_or_indexed_is_not_overwritten) {
    RCHAN_AUTO rchan_value *numbers = list_to(4);
    RCHAN_AUTO rchan_value *short_first = NULL;
    RCHAN_AUTO rchan_value *long_first = NULL;
    RCHAN_AUTO rchan_value *pairs = NULL;
    RCHAN_AUTO rchan_value *shifted = NULL;
    RCHAN_AUTO rchan_value *seconds = NULL;
    const rchan_pmap_options one_batch = {.batch_size = 4};
    start(1);
    OK(rchan_pmap(&shifted, "previous_item", numbers, &one_batch));
    expect_json(shifted, "[null, 0, 1, 2]");
    OK(rchan_pack(&short_first, 1, 1000));
    OK(rchan_pack(&long_first, 2000, 2));
    OK(rchan_pack(&pairs, short_first, long_first));
    OK(rchan_pmap(&seconds, "second_of", pairs, &one_batch));
    expect_json(seconds, "[1000, 2]");
}

/* Prefetching. The items are so large that a worker can tell from its traffic when the next one has
 * arrived. Only short batches are prefetched, so each item looks for just a moment, and one that
 * finds the next does what its test asks. */

enum { LARGE_ITEMS = 200, LARGE_ITEM_BYTES = 100000, LOOK_MS = 5 };

static atomic_int items_started, items_running;

static bool next_item_arrives(int started) {
    for (double end = now_ms() + LOOK_MS; now_ms() < end; usleep(100))
        if (rchan_traffic_so_far().bytes_received / LARGE_ITEM_BYTES > (uint64_t)started)
            return true;
    return false;
}

/* The pool's state is a channel for news from worker 2, and a gate. The first item on that worker
 * to find the next one puts its index in the news, and then waits at the gate. */
static rchan_status run_large_item(int index, int started) {
    static atomic_bool has_found;
    RCHAN_AUTO rchan_channel *news = NULL;
    RCHAN_AUTO rchan_channel *gate = NULL;
    bool must_die = false;
    TRY(rchan_unpack(rchan_pool_state(), &news, &gate));
    static atomic_bool has_failed;
    int finder = 0;
    if (rchan_myid() != 2 && getenv("FAIL_NEXT_ITEM_ONCE") && !rchan_fetch(news, &finder) &&
        index == finder + 1 && !atomic_exchange(&has_failed, true))
        return rchan_fail("the prefetched item fails once");
    if (rchan_myid() != 2) /* the other workers leave items for it to find */
        return rchan_wait(news, PATIENCE_MS);
    if (has_found || !next_item_arrives(started))
        return RCHAN_OK;
    has_found = true;
    TRY(rchan_put(news, index));
    TRY(rchan_take_within(gate, PATIENCE_MS, &must_die));
    return must_die ? (rchan_status)raise(SIGKILL) : RCHAN_OK;
}

REMOTE(large_item) {
    RCHAN_AUTO rchan_value *padding = NULL;
    int index = 0;
    TRY(rchan_unpack(args, &index, &padding));
    rchan_status status = ++items_running > 1 ? rchan_fail("two items ran at once")
                                              : run_large_item(index, ++items_started);
    items_running--;
    return status ? status : rchan_pack(result, index);
}

REMOTE(items_started) { return rchan_pack(result, (int)items_started); }

static rchan_channel *the_news, *the_gate;
static rchan_pool *large_pool;

static void open_large_pool(void) {
    RCHAN_AUTO rchan_value *state = NULL;
    the_news = channel_on(1, 1);
    the_gate = channel_on(1, 1);
    OK(rchan_pack(&state, the_news, the_gate));
    OK(rchan_pool_new(&large_pool, &(rchan_pool_options){.state = state}));
}

static rchan_status map_large_items(rchan_pmap_options options) {
    static const char zeros[LARGE_ITEM_BYTES];
    RCHAN_AUTO rchan_value *padding = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    rchan_item items[LARGE_ITEMS];
    OK(rchan_bytes_new(&padding, zeros, sizeof zeros));
    for (int i = 0; i < LARGE_ITEMS; i++) {
        rchan_value *item = NULL;
        OK(rchan_pack(&item, i, padding));
        items[i] = RCHAN_ITEM(item);
    }
    OK(rchan_list_new(&list, items, LARGE_ITEMS));
    for (int i = 0; i < LARGE_ITEMS; i++)
        rchan_release(items[i].as.pointer);
    options.pool = large_pool;
    options.batch_size = 1;
    TRY(rchan_pmap(&results, "large_item", list, &options));
    for (int i = 0, result = 0; i < LARGE_ITEMS; i++) {
        OK(rchan_value_at(results, i, &result));
        ck_assert_int_eq(result, i);
    }
    return RCHAN_OK;
}

/* The item that finds the next one blocks in rchan, which lets a worker start any other call. */
TEST_EACH(the_next_batch_arrives_early_and_waits_its_turn, threads, 2, _i + 1) {
    start(0);
    OK(rchan_addprocs(1, &(rchan_launch){.threads = threads}));
    open_large_pool();
    OK(rchan_put(the_gate, (bool)false));
    OK(map_large_items((rchan_pmap_options){0}));
    ck_assert(is_ready(the_news));
    ck_assert_uint_eq(owned_by(2), 1); /* the pool's state, and no run queue */
}

/* The prefetched item needs its one retry for a failure of its own. */
TEST(a_death_does_not_count_against_the_prefetched_batch) {
    setenv("FAIL_NEXT_ITEM_ONCE", "1", true);
    start(0);
    OK(rchan_addprocs(1, &(rchan_launch){.replace_dead = true}));
    open_large_pool();
    OK(rchan_put(the_gate, (bool)true));
    OK(map_large_items((rchan_pmap_options){.retries = 1}));
    ck_assert(is_ready(the_news) && !is_ready(the_gate));
}

static rchan_status open_gate_for_last(size_t index, const rchan_value *result, size_t done,
                                       size_t count, void *context) {
    (void)index, (void)result, (void)context;
    return done == count - 1 ? rchan_put(the_gate, (bool)false) : RCHAN_OK;
}

REMOTE(die_on_30) {
    int item = 0;
    TRY(rchan_unpack(args, &item));
    if (item == 30)
        raise(SIGKILL);
    return rchan_pack(result, item);
}

static rchan_status expect_only_30(const rchan_pmap_failure *failure, rchan_value **result,
                                   void *calls) {
    (void)result;
    ck_assert_uint_eq(failure->index, 30);
    ++*(int *)calls;
    return RCHAN_OK;
}

TEST(a_handler_hears_only_of_the_item_that_kills_its_workers) {
    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    rchan_item items[60];
    int calls = 0;
    for (int i = 0; i < 60; i++)
        items[i] = RCHAN_ITEM(i);
    OK(rchan_list_new(&list, items, 60));
    start(3);
    rchan_pmap_options options = {
        .batch_size = 1, .retries = 1, .on_error = expect_only_30, .context = &calls};
    OK(rchan_pmap(&results, "die_on_30", list, &options));
    int survivor = 0;
    ck_assert(calls == 1 && rchan_workers(&survivor, 1) == 1 && survivor != 1);
}

TEST(a_prefetched_batch_is_not_left_behind_a_slow_one) {
    start(2);
    open_large_pool();
    OK(map_large_items((rchan_pmap_options){.progress = open_gate_for_last}));
    ck_assert(is_ready(the_news));
}

REMOTE(map_large_items) { return map_large_items((rchan_pmap_options){0}); }

TEST(a_cancelled_map_recalls_its_prefetched_batch_and_frees_its_worker) {
    RCHAN_AUTO rchan_future *map = NULL;
    int id = 0;
    int before = 0;
    int after = 0;
    start(1);
    open_large_pool();
    OK(rchan_remotecall(&map, 1, "map_large_items"));
    OK(rchan_wait(the_news, PATIENCE_MS));
    OK(rchan_cancel(map));
    EXPECT(RCHAN_CANCELLED, rchan_wait(map, PATIENCE_MS), "cancelled");
    OK(rchan_remotecall_fetch(&before, 2, "items_started"));
    EXPECT(RCHAN_TIMEOUT, rchan_pool_take(large_pool, 10, &id), "timed out");
    OK(rchan_put(the_gate, (bool)false));
    OK(rchan_pool_take(large_pool, PATIENCE_MS, &id));
    OK(rchan_remotecall_fetch(&after, 2, "items_started"));
    ck_assert_int_eq(after, before);
}

/* An item that is a channel is the slow one: it lasts until all the others are done. */
REMOTE(wait_if_channel) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    return rchan_unpack(args, &channel) ? RCHAN_OK : rchan_wait(channel, PATIENCE_MS);
}

TEST_EACH(a_few_items_never_wait_for_a_slow_one, slow, 4, _i) {
    RCHAN_AUTO rchan_value *list = NULL;
    rchan_item items[4] = {{RCHAN_TAG_NONE}};
    start(2);
    the_gate = channel_on(1, 1);
    items[slow] = RCHAN_ITEM(the_gate);
    OK(rchan_list_new(&list, items, 4));
    OK(rchan_pmap(NULL, "wait_if_channel", list,
                  &(rchan_pmap_options){.progress = open_gate_for_last}));
}

/* Sharing a pool. */

enum { SHARERS = 3, TURNS = 100 };

static atomic_int turns[SHARERS];

/* It takes long enough for a map to send its next batch in time. */
REMOTE(block_alone) {
    rchan_status status = ++items_running > 1 ? rchan_fail("two calls ran at once")
                                              : rchan_remotecall_fetch(NULL, 1, "myid");
    usleep(1000);
    items_running--;
    return status;
}

static bool all_had_their_turns(void) {
    for (int i = 0; i < SHARERS; i++)
        if (turns[i] < TURNS)
            return false;
    return true;
}

static rchan_status count_turn(size_t index, const rchan_value *result, size_t done, size_t count,
                               void *own_turns) {
    (void)index, (void)result, (void)done, (void)count;
    ++*(atomic_int *)own_turns;
    return all_had_their_turns() ? rchan_fail_with(RCHAN_LIMIT, "enough") : RCHAN_OK;
}

/* Two threads map, and one makes calls. A map that kept the pool would come to its list's end. */
static void share_pool(int index, void *pool) {
    RCHAN_AUTO rchan_value *items = list_to(10000);
    rchan_pmap_options options = {pool, .batch_size = 1, .progress = count_turn,
                                  .context = &turns[index]};
    if (index)
        EXPECT(RCHAN_LIMIT, rchan_pmap(NULL, "block_alone", items, &options), "enough");
    for (; turns[index] < TURNS; turns[index]++)
        OK(rchan_pool_remotecall_fetch(NULL, (rchan_pool *)pool, "block_alone"));
}

REMOTE(pool_of_two) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    TRY(rchan_pool_new(&pool, &(rchan_pool_options){(int[]){3, 4}, 2}));
    return rchan_pack(result, pool);
}

OWNER_TEST(maps_and_calls_share_a_pool_and_each_worker_runs_one_at_a_time) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    OK(rchan_remotecall_fetch(&pool, owner, "pool_of_two"));
    in_threads(SHARERS, share_pool, pool);
    for (int i = 0; i < 2; i++)
        OK(rchan_pool_take(pool, PATIENCE_MS, &(int){0}));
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

/* Runs at most three items of a batch. BAD_ITEM fails, with itself as the failure's value. */
REMOTE(twice_each) {
    RCHAN_AUTO rchan_value *items = NULL;
    RCHAN_AUTO rchan_value *failure = NULL;
    RCHAN_AUTO rchan_value *failures = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    rchan_item doubled[3];
    int limit_ms = 0;
    TRY(rchan_unpack(args, &limit_ms, &items));
    size_t ran = 0;
    for (; ran < 3 && ran < rchan_value_length(items); ran++) {
        int item = 0;
        TRY(rchan_value_at(items, ran, &item));
        doubled[ran] = RCHAN_ITEM(2 * item);
        if (item == BAD_ITEM)
            TRY(rchan_pack(&failure, ran, "no luck", item));
    }
    TRY(rchan_list_new(&failures, (rchan_item[]){RCHAN_ITEM(failure)}, failure ? 1 : 0));
    TRY(rchan_list_new(&results, doubled, ran));
    return rchan_pack(result, failures, results);
}

static rchan_status use_the_failure_s_value(const rchan_pmap_failure *failure, rchan_value **result,
                                            void *context) {
    (void)failure;
    (void)context;
    *result = rchan_error_take_value();
    return RCHAN_OK;
}

static rchan_status tell_runs(size_t index, const rchan_value *results, size_t done, size_t count,
                              void *context) {
    (void)context;
    TELL("%zu+%zu=%zu/%zu ", index, rchan_value_length(results), done, count);
    return RCHAN_OK;
}

TEST(a_function_can_be_given_whole_batches) {
    start(2);
    rchan_pmap_options options = {.batch_size = 8, .whole_batches = true};
    map_with(RCHAN_FAILED, "item 5: twice_each failed on process", "twice_each", 0, options);
    RCHAN_AUTO rchan_value *items = list_to(8);
    EXPECT(RCHAN_FAILED, rchan_pmap(NULL, "twice_each", items, &options), "no luck");
    RCHAN_AUTO rchan_value *value = rchan_error_take_value();
    expect_json(value, "5");
    EXPECT(RCHAN_INVALID, rchan_pmap(NULL, "echo", items, &options), "not that of a batch");
    options.on_error = use_the_failure_s_value;
    options.progress = tell_runs;
    map_with(RCHAN_OK, "[0, 2, 4, 6, 8, 5, 12, 14]", "twice_each", 0, options);
    ck_assert_str_eq(story, "0+3=3/8 3+2=5/8 5+1=6/8 6+2=8/8 ");
    options.on_error = stand_in;
    map_with(RCHAN_OK, "[-1, -1, -1, -1, -1, -1, -1, -1]", "fail", 0, options);
}

/* Each result adds the next item, so the map must go on while its channel is empty. */
static rchan_status put_next(size_t index, const rchan_value *result, size_t done, size_t count,
                             void *more) {
    (void)index;
    (void)result;
    if (done < count)
        return RCHAN_OK;
    return done < 6 ? rchan_put((rchan_channel *)more, done) : rchan_close(more, NULL);
}

OWNER_TEST(a_map_takes_more_items_from_a_channel) {
    RCHAN_AUTO rchan_channel *more = channel_on(owner, RCHAN_UNBOUNDED);
    RCHAN_AUTO rchan_channel *open = channel_on(owner, RCHAN_UNBOUNDED);
    RCHAN_AUTO rchan_value *items = list_to(2);
    RCHAN_AUTO rchan_value *results = NULL;
    OK(rchan_pmap(&results, "echo", items,
                  &(rchan_pmap_options){.progress = put_next, .context = more, .more = more}));
    expect_json(results, "[0, 1, 2, 3, 4, 5]");
    EXPECT(RCHAN_FAILED, rchan_pmap(NULL, "fail", items, &(rchan_pmap_options){.more = open}),
           "item");
    OK(rchan_close(open, "no more"));
    EXPECT(RCHAN_FAILED, rchan_pmap(NULL, "echo", items, &(rchan_pmap_options){.more = open}),
           "no more");
}

/* Returns how many calls of this pool this worker has run before. */
REMOTE(count_in_cache) {
    (void)args;
    void **cache = rchan_pool_cache();
    if (!cache)
        return rchan_fail("no cache");
    if (!*cache)
        TRY(rchan_handle_new(cache, sizeof(int), NULL));
    return rchan_pack(result, (*(int *)*cache)++);
}

TEST(each_pool_with_a_state_has_a_cache_on_its_worker) {
    RCHAN_AUTO rchan_value *items = list_to(1);
    start(1);
    for (int pool = 0; pool < 2; pool++)
        map_with(RCHAN_OK, "[0, 1, 2, 3, 4, 5, 6, 7]", "count_in_cache", 0,
                 (rchan_pmap_options){.batch_size = 2});
    EXPECT(RCHAN_FAILED, rchan_pmap(NULL, "count_in_cache", items, NULL), "no cache");
}
