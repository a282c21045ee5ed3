/* Calls on many workers: everywhere, a parallel for, and pools. */
#include "tests/support/cluster.h"

#include <signal.h>
#include <stdio.h>

static int setting;

REMOTE(set) {
    int digit = 0;
    TRY(rchan_unpack(args, &digit));
    setting = 10 * setting + digit;
    return RCHAN_OK;
}

REMOTE(crash) { return raise(SIGKILL); }

REMOTE(get) { return rchan_pack(result, setting); }

REMOTE(fail_from) {
    int first = 0;
    TRY(rchan_unpack(args, &first));
    return rchan_myid() >= first ? rchan_fail("no luck on %d", rchan_myid()) : RCHAN_OK;
}

static rchan_status everywhere_with(const rchan_everywhere_options *options, const char *function,
                                    int argument) {
    RCHAN_AUTO rchan_value *args = NULL;
    TRY(rchan_pack(&args, argument));
    return rchan_everywhere_with(function, args, options);
}

static int setting_on(int id) {
    int its = 0;
    OK(rchan_remotecall_fetch(&its, id, "get"));
    return its;
}

OWNER_TEST(remotecall_wait_leaves_the_result_where_it_is) {
    RCHAN_AUTO rchan_future *future = NULL;
    EXPECT(RCHAN_FAILED, rchan_remotecall_wait(&future, owner, "fail", "no luck"), "no luck");
    OK(rchan_remotecall_wait(NULL, owner, "set", 1));
    OK(rchan_remotecall_wait(&future, owner, "get"));
    ck_assert(is_ready(future) && rchan_owner(future) == owner && fetch_int(future) == 1);
}

TEST(any_worker_takes_each_in_turn) {
    int ids[3];
    start(0);
    ck_assert_int_eq(rchan_any_worker(), 1);
    OK(rchan_addprocs(2, NULL));
    int first = rchan_any_worker();
    ck_assert(first + rchan_any_worker() == 5 && rchan_any_worker() == first);
    ck_assert(rchan_procs(ids, 3) == 3 && ids[0] == 1 && ids[2] == 3);
}

static void note_error(int id, rchan_status status, const char *error, void *heard) {
    ck_assert(status == RCHAN_FAILED && strstr(error, "no luck"));
    *(int *)heard = 10 * *(int *)heard + id;
}

TEST(everywhere_reports_every_failure) {
    int heard = 0;
    start(3);
    OK(rchan_everywhere("set", 7));
    OK(everywhere_with(&(rchan_everywhere_options){(int[]){3}, 1}, "set", 8));
    ck_assert(setting == 7 && setting_on(2) == 7 && setting_on(3) == 78 && setting_on(4) == 7);
    rchan_everywhere_options options = {.on_error = note_error, .context = &heard};
    EXPECT(RCHAN_FAILED, everywhere_with(&options, "fail_from", 3), "failed on 2 of 4 processes");
    ck_assert(strstr(rchan_error(), "process 3: no luck on 3") &&
              strstr(rchan_error(), "process 4: no luck on 4"));
    ck_assert_int_eq(heard, 34);
}

TEST(replayed_calls_reach_later_workers_in_order) {
    const rchan_everywhere_options replay = {.replay = true};
    start(1);
    OK(everywhere_with(&replay, "set", 1));
    OK(rchan_everywhere("set", 2));
    EXPECT(RCHAN_FAILED, everywhere_with(&replay, "fail_from", 2), "no luck");
    OK(everywhere_with(&replay, "set", 3));
    OK(rchan_addprocs(1, NULL));
    ck_assert(setting_on(2) == 123 && setting_on(3) == 13);
    OK(everywhere_with(&replay, "fail_from", 5));
    EXPECT(RCHAN_FAILED, rchan_addprocs(2, NULL), "fail_from failed on process 5");
    ck_assert_uint_eq(rchan_workers(NULL, 0), 2);
}

REMOTE(set_up_slowly) {
    RCHAN_AUTO rchan_channel *gate = NULL;
    TRY(rchan_unpack(args, &gate));
    if (rchan_myid() > 2)
        TRY(rchan_take(gate));
    return rchan_remotecall_fetch(NULL, rchan_myid(), "set", 6);
}

TEST(a_replacement_is_a_worker_at_once_but_works_only_when_set_up) {
    RCHAN_AUTO rchan_value *args = NULL;
    RCHAN_AUTO rchan_future *early = NULL;
    start(0);
    RCHAN_AUTO rchan_channel *gate = channel_on(1, 0);
    OK(rchan_addprocs(1, &(rchan_launch){.threads = 2, .replace_dead = true}));
    OK(rchan_pack(&args, gate));
    OK(rchan_everywhere_with("set_up_slowly", args, &(rchan_everywhere_options){.replay = true}));
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 2, "crash"), "worker 2");
    ck_assert_int_eq(rchan_any_worker(), 3);
    OK(rchan_remotecall(&early, 3, "get"));
    ck_assert(!is_ready(early));
    OK(rchan_rmprocs((int[]){2}, 1, 0));
    OK(rchan_put_within(gate, PATIENCE_MS));
    ck_assert_int_eq(fetch_int(early), 6);
}

static void add_or_set(int index, void *context) {
    (void)context;
    OK(index ? rchan_addprocs(1, NULL)
             : everywhere_with(&(rchan_everywhere_options){.replay = true}, "set", 1));
}

TEST(a_worker_that_is_starting_gets_a_replayed_call_once) {
    start(0);
    in_threads(5, add_or_set, NULL);
    for (int id = 1; id <= 5; id++)
        ck_assert_int_eq(setting_on(id), 1);
}

REMOTE(spell) {
    int first = 0;
    int end = 0;
    char text[64] = "";
    RCHAN_AUTO const char *after = NULL;
    TRY(rchan_unpack(args, &first, &end, &after));
    for (int i = first; i < end; i++)
        snprintf(text + strlen(text), 8, "%x%s", i, i == end - 1 ? after : "");
    return rchan_pack(result, text);
}

REMOTE(join_texts) {
    RCHAN_AUTO const char *left = NULL;
    RCHAN_AUTO const char *right = NULL;
    char text[64];
    TRY(rchan_unpack(args, &left, &right));
    snprintf(text, sizeof text, "%s%s", left, right);
    return rchan_pack(result, text);
}

static void expect_spelled(int first, int end, const char *after, const char *wanted) {
    RCHAN_AUTO const char *text = NULL;
    OK(rchan_distributed_reduce(&text, "join_texts", first, end, "spell", after));
    ck_assert_str_eq(text, wanted);
}

TEST(a_reduction_splits_evenly_and_combines_in_order) {
    start(0);
    expect_spelled(1, 8, "/", "1234567/");
    OK(rchan_addprocs(3, NULL));
    expect_spelled(1, 8, "", "1234567");
    expect_spelled(0, 11, "/", "0123/4567/89a/");
    expect_spelled(0, 2, "/", "0/1/");
    EXPECT(RCHAN_INVALID, rchan_distributed_reduce(NULL, "join_texts", 3, 3, "spell", ""), "empty");
    EXPECT(RCHAN_NOT_FOUND, rchan_distributed_reduce(NULL, "nonesuch", 0, 1, "spell", ""),
           "nonesuch");
    EXPECT(RCHAN_FAILED, rchan_distributed_for(0, 9, "spell"), "failed on 3 of 3");
    OK(rchan_distributed_for(0, 0, "nonesuch"));
}

REMOTE(new_pool) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    TRY(rchan_pool_new(
        &pool, &(rchan_pool_options){(int[]){3, 4}, 2, rchan_value_length(args) ? args : NULL}));
    return rchan_pack(result, pool);
}

REMOTE(call_through) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    TRY(rchan_unpack(args, &pool));
    return rchan_pool_remotecall_fetch(result, pool, "myid");
}

REMOTE(borrow) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    TRY(rchan_unpack(args, &pool));
    return rchan_pool_take(pool, 0, &(int){0});
}

static rchan_pool *pool_on(int owner) {
    rchan_pool *pool = NULL;
    OK(rchan_remotecall_fetch(&pool, owner, "new_pool"));
    return pool;
}

static void expect_members(rchan_pool *pool, int digits) {
    int ids[4];
    size_t count = 0;
    int found = 0;
    OK(rchan_pool_workers(pool, ids, 4, &count));
    for (size_t i = 0; i < count; i++)
        found = 10 * found + ids[i];
    ck_assert_int_eq(found, digits);
}

OWNER_TEST(a_pool_works_anywhere_and_its_worker_is_busy_until_its_call_ends) {
    RCHAN_AUTO rchan_pool *pool = pool_on(owner);
    RCHAN_AUTO rchan_channel *gate = channel_on(1, 2);
    RCHAN_AUTO rchan_future *first = NULL;
    int id = 0;
    OK(rchan_pool_remotecall(&first, pool, "take", gate));
    ck_assert_int_eq(rchan_owner(first), 3);
    for (int caller = 1; caller <= 3; caller++) {
        OK(rchan_remotecall_fetch(&id, caller, "call_through", pool));
        ck_assert_int_eq(id, 4);
    }
    OK(rchan_pool_remote_do(pool, "take", gate));
    EXPECT(RCHAN_TIMEOUT, rchan_pool_take(pool, 10, &id), "timed out");
    OK(rchan_cancel(first));
    OK(rchan_pool_take(pool, PATIENCE_MS, &id));
    ck_assert_int_eq(id, 3);
    EXPECT(RCHAN_INVALID, rchan_pool_put(pool, 4), "has not taken");
    OK(rchan_pool_put(pool, 3));
    EXPECT(RCHAN_FAILED, rchan_pool_remotecall_fetch(NULL, pool, "fail", "no luck"), "");
    ck_assert_str_eq(rchan_error(), "fail failed on process 3: no luck");
    OK(rchan_pool_remotecall_wait(NULL, pool, "put", gate, 1));
}

OWNER_TEST(a_pool_drops_the_dead_and_takes_back_what_they_borrowed) {
    RCHAN_AUTO rchan_pool *pool = pool_on(owner);
    int id = 0;
    for (int i = 0; i < 2; i++)
        OK(rchan_remotecall_fetch(NULL, 4, "borrow", pool));
    kill_worker(4);
    expect_members(pool, 3);
    OK(rchan_pool_remotecall_fetch(&id, pool, "myid"));
    kill_worker(id);
    EXPECT(RCHAN_DIED, rchan_pool_remote_do(pool, "myid"),
           "no worker is left in the pool: worker 3");
    EXPECT(RCHAN_NOT_FOUND, rchan_pool_add(pool, 9), "no process 9");
    OK(rchan_pool_add(pool, 2));
    OK(rchan_pool_add(pool, 1));
    expect_members(pool, 12);
}

TEST(a_default_pool_follows_the_cluster) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    start(0);
    OK(rchan_pool_new(&pool, NULL));
    expect_members(pool, 1);
    OK(rchan_addprocs(3, NULL));
    OK(rchan_rmprocs((int[]){3}, 1, PATIENCE_MS));
    expect_members(pool, 24);
}

REMOTE(state_length) { return rchan_pack(result, rchan_value_length(rchan_pool_state())); }

TEST(a_pool_s_state_is_sent_once_and_goes_with_the_pool) {
    enum { SIZE = 1000000 };
    static const char bytes[SIZE];
    RCHAN_AUTO rchan_value *state = NULL;
    rchan_pool *pool = NULL;
    size_t length = 0;
    start(2);
    OK(rchan_bytes_new(&state, bytes, SIZE));
    OK(rchan_pool_new(&pool, &(rchan_pool_options){.state = state}));
    for (int i = 0; i < 20; i++) {
        OK(rchan_pool_remotecall_fetch(&length, pool, "state_length"));
        ck_assert_uint_eq(length, SIZE);
    }
    ck_assert_uint_eq(rchan_traffic_so_far().bytes_sent / SIZE, 2);
    OK(rchan_remotecall_fetch(&length, 2, "state_length"));
    ck_assert(length == 0 && owned_by(2) == 1);
    rchan_release(pool);
    ck_assert_uint_eq(owned_by(1) + owned_by(2) + owned_by(3), 0);
}
