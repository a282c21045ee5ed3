/* What a master finds in its journal. journal_files.c has the faults of the file itself. */
#include "tests/support/journal.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

static rchan_lease *lease_from(rchan_channel *channel) {
    rchan_lease *lease = NULL;
    OK(rchan_lease_take(channel, PATIENCE_MS, &lease));
    return lease;
}

static void expect_set_aside(rchan_channel *channel, const char *wanted) {
    RCHAN_AUTO rchan_value *list = NULL;
    OK(rchan_lease_set_aside(channel, &list));
    expect_json(list, wanted);
}

static void put_in_every_way(void) {
    rchan_channel *jobs = named("jobs");
    RCHAN_AUTO rchan_value *three = NULL;
    RCHAN_AUTO rchan_value *zero = NULL;
    OK(rchan_pack(&three, 3));
    OK(rchan_pack(&zero, 0));
    OK(rchan_put(jobs, 1));
    OK(rchan_put(jobs, 2));
    OK(rchan_put_many(jobs, (rchan_value *[]){three, three}, 2, PATIENCE_MS, &(size_t){0}));
    for (int item = 4; item < 8; item++)
        OK(rchan_put_pipelined(jobs, item));
    OK(rchan_flush(jobs, PATIENCE_MS));
    ck_assert_int_eq(take_int(jobs), 1);
    OK(rchan_put_back(jobs, (rchan_value *[]){zero, three}, 2));
    OK(rchan_put(named("other"), "text"));
    OK(rchan_close(jobs, NULL));
}

TEST_EACH(acknowledged_items_return_in_order_to_open_channels, ends_cleanly, 2, _i) {
    earlier_run_ending(ends_cleanly, 0, put_in_every_way);
    start_with_journal(0);
    OK(rchan_put(named("jobs"), 8));
    expect_items(named("jobs"), "[0, 3, 2, 3, 3, 4, 5, 6, 7, 8]");
    expect_items(named("other"), "[\"text\"]");
    expect_rows("SELECT count(*) FROM items", "[[0]]");
}

static void use_only_another_channel(void) { OK(rchan_put(named("unrelated"), 1)); }

TEST(a_channel_that_a_run_does_not_name_keeps_its_items) {
    earlier_run(put_in_every_way);
    earlier_run(use_only_another_channel);
    start_with_journal(0);
    expect_items(named("other"), "[\"text\"]");
    expect_items(named("unrelated"), "[1]");
}

static void finish_some_leases(void) {
    rchan_channel *jobs = named("jobs");
    for (int job = 1; job <= 6; job++)
        OK(rchan_put(jobs, job));
    rchan_release(lease_from(jobs));
    rchan_lease *unfinished = lease_from(jobs);
    ck_assert_int_eq(rchan_lease_attempt(unfinished), 2);
    OK(rchan_lease_put(unfinished, jobs, -1));
    rchan_lease *finished = lease_from(jobs);
    OK(rchan_lease_put(finished, jobs, 20));
    OK(rchan_lease_put(finished, named("log"), "2 was done"));
    OK(rchan_lease_reply(finished, named("results"), 200));
    OK(rchan_lease_take_many(jobs, 3, PATIENCE_MS, &finished));
    OK(rchan_lease_keep(finished, 1));
}

TEST(a_leased_item_returns_with_no_failure_and_a_finished_one_does_not) {
    earlier_run(finish_some_leases);
    start_with_journal(0);
    RCHAN_AUTO rchan_lease *lease = lease_from(named("jobs"));
    expect_json(rchan_lease_value(lease), "1");
    ck_assert_int_eq(rchan_lease_attempt(lease), 1);
    expect_items(named("jobs"), "[4, 5, 6, 20]");
    expect_items(named("results"), "[200]");
    expect_items(named("log"), "[\"2 was done\"]");
}

REMOTE(lease_and_hold) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    static rchan_lease *lease;
    TRY(rchan_unpack(args, &jobs));
    return rchan_lease_take(jobs, PATIENCE_MS, &lease);
}

static void set_three_aside(void) {
    rchan_channel *jobs = named("jobs");
    OK(rchan_lease_limit(jobs, 1));
    put_letters(jobs, "abcd");
    OK(rchan_lease_give_up(lease_from(jobs)));
    rchan_release(lease_from(jobs));
    OK(rchan_remotecall_fetch(NULL, 2, "lease_and_hold", jobs));
    kill_worker(2);
    expect_set_aside(jobs, "[\"a\", \"b\", \"c\"]");
    OK(rchan_remotecall_fetch(NULL, 3, "lease_and_hold", jobs));
}

TEST_EACH(an_item_stays_set_aside_unless_its_taker_died, ends_cleanly, 2, _i) {
    earlier_run_ending(ends_cleanly, 2, set_three_aside);
    start_with_journal(0);
    ck_assert_int_eq(put_letters(named("jobs"), "abcd"), 0);
    expect_items(named("jobs"), "[\"c\", \"d\"]");
    expect_set_aside(named("jobs"), "[\"a\", \"b\"]");
    EXPECT(RCHAN_FAILED, rchan_join(named("jobs"), PATIENCE_MS), "2 items were set aside");
}

TEST(retry_failed_returns_the_items_that_were_set_aside) {
    earlier_run_ending(false, 2, set_three_aside);
    OK(rchan_journal_open(journal_path(), &(rchan_journal_options){.retry_failed = true}));
    start(0);
    expect_rows("SELECT count(*), sum(failures) FROM items", "[[4, 0]]");
    expect_items(named("jobs"), "[\"a\", \"b\", \"c\", \"d\"]");
    OK(rchan_join(named("jobs"), PATIENCE_MS));
}

enum { QUEUED = 50000, BATCH = 256 };

static atomic_size_t *delivered; /* shared with the child */

static void take_or_shut_down(int index, void *jobs) {
    rchan_value *items[BATCH];
    size_t count = 0;
    if (index) {
        for (double end = now_ms() + PATIENCE_MS; !*delivered; sched_yield())
            ck_assert(now_ms() < end);
        OK(rchan_shutdown());
        return;
    }
    while (!rchan_take_many(jobs, items, BATCH, RCHAN_FOREVER, &count))
        for (*delivered += count; count;)
            rchan_release(items[--count]);
}

static void shut_down_while_taking(void) {
    rchan_channel *jobs = named("jobs");
    for (int job = 0; job < QUEUED; job++)
        if (rchan_put_pipelined(jobs, job))
            ck_abort_msg("%s", rchan_error());
    OK(rchan_flush(jobs, PATIENCE_MS));
    in_threads(2, take_or_shut_down, jobs);
}

TEST_EACH(a_shutdown_loses_no_item_of_a_plain_take, round, 3, _i) {
    size_t left = 0;
    delivered =
        mmap(NULL, sizeof *delivered, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    earlier_run_ending(true, 0, shut_down_while_taking);
    start_with_journal(0);
    OK(rchan_channel_length(named("jobs"), &left));
    ck_assert_int_eq(*delivered + left, QUEUED);
}

/* Inputs. */

static void give_aab(void) {
    ck_assert_int_eq(put_letters(named("jobs"), "aab"), 3);
    OK(rchan_put(named("jobs"), "c"));
    expect_items(named("jobs"), "[\"a\", \"a\", \"b\", \"c\"]");
}

static void give_one_a(void) { ck_assert_int_eq(put_letters(named("jobs"), "a"), 0); }

TEST(equal_inputs_count_as_often_as_any_earlier_run_gave_them) {
    earlier_run(give_aab);
    earlier_run(give_one_a);
    start_with_journal(0);
    ck_assert_int_eq(put_letters(named("jobs"), "cab"), 1);
    ck_assert_int_eq(put_letters(named("jobs"), "aab"), 2);
    expect_items(named("jobs"), "[\"c\", \"a\", \"b\"]");
    ck_assert_int_eq(put_letters(named("other"), "a"), 1);
}

static void give_ab(void) { put_letters(named("jobs"), "ab"); }

TEST_EACH(inputs_that_are_left_out_need_no_room, capacity, 3, _i) {
    earlier_run(give_ab);
    start_with_journal(0);
    OK(rchan_set_capacity(named("jobs"), capacity));
    ck_assert_int_eq(put_letters(named("jobs"), "ba"), 0);
    expect_items(named("jobs"), "[\"a\", \"b\"]");
}

TEST(without_a_journal_every_input_is_added) {
    start(1);
    RCHAN_AUTO rchan_channel *remote = channel_on(2, RCHAN_UNBOUNDED);
    ck_assert_int_eq(put_letters(remote, "aa") + put_letters(named("jobs"), "a"), 3);
    expect_items(remote, "[\"a\", \"a\"]");
    EXPECT(RCHAN_INVALID, rchan_journal_sql(NULL, "SELECT 1", NULL), "no journal");
    EXPECT(RCHAN_INVALID, rchan_journal_open(journal_path(), NULL), "before any channel");
}

/* Values. */

enum { LARGE_ELEMENTS = 1 << 19 };

static rchan_value *arrays_ending_in(int32_t last, const char *dtype) {
    RCHAN_AUTO rchan_array *large = NULL;
    RCHAN_AUTO rchan_array *empty = NULL;
    rchan_value *value = NULL;
    OK(rchan_array_new(&large, dtype, 2, (int64_t[]){2, LARGE_ELEMENTS / 2}));
    OK(rchan_array_new(&empty, "bfloat16", 2, (int64_t[]){0, 3}));
    ((int32_t *)rchan_array_mutable(large))[LARGE_ELEMENTS - 1] = last;
    OK(rchan_pack(&value, "name", large, empty));
    return value;
}

static size_t give_arrays(int32_t last, const char *dtype) {
    RCHAN_AUTO rchan_value *value = arrays_ending_in(last, dtype);
    size_t added = 0;
    OK(rchan_put_inputs(named("arrays"), &value, 1, PATIENCE_MS, &(size_t){0}, &added));
    return added;
}

static void put_unusual_values(void) {
    RCHAN_AUTO rchan_value *not_utf8 = NULL;
    RCHAN_AUTO rchan_value *bytes = NULL;
    OK(rchan_text_new(&not_utf8, "a\0\xff", 3));
    OK(rchan_bytes_new(&bytes, "", 0));
    OK(rchan_put(named("jobs"), not_utf8));
    OK(rchan_put(named("jobs"), ""));
    OK(rchan_put(named("jobs"), "007"));
    OK(rchan_put(named("jobs"), bytes));
    OK(rchan_put(named("jobs"), UINT64_MAX, 0.5, (bool)true));
    OK(rchan_put(named("jobs")));
    give_arrays(7, "int32");
}

TEST(every_kind_of_data_returns_as_it_was) {
    earlier_run(put_unusual_values);
    start_with_journal(0);
    expect_rows("SELECT text FROM items WHERE id = 5", "[[\"[18446744073709551615, 0.5, true]\"]]");
    RCHAN_AUTO rchan_value *text = NULL;
    OK(rchan_take(named("jobs"), &text));
    ck_assert_int_eq(rchan_value_length(text), 3);
    ck_assert_mem_eq(rchan_value_bytes(text), "a\0\xff", 3);
    expect_items(named("jobs"),
                 "[\"\", \"007\", \"<0 bytes>\", [18446744073709551615, 0.5, true], null]");

    RCHAN_AUTO const char *name = NULL;
    RCHAN_AUTO rchan_array *large = NULL;
    RCHAN_AUTO rchan_array *empty = NULL;
    OK(rchan_take(named("arrays"), &name, &large, &empty));
    ck_assert_int_eq(rchan_array_shape(large)[1], LARGE_ELEMENTS / 2);
    ck_assert_int_eq(((const int32_t *)rchan_array_data(large))[LARGE_ELEMENTS - 1], 7);
    ck_assert_ptr_null(rchan_array_mutable(large));
    ck_assert_str_eq(rchan_array_dtype(empty), "bfloat16");
    ck_assert_int_eq(give_arrays(8, "int32") + give_arrays(7, "uint32"), 2);
    ck_assert_int_eq(give_arrays(7, "int32"), 0);
}

TEST(an_item_that_holds_a_handle_is_refused_on_every_path) {
    start_with_journal(0);
    rchan_channel *jobs = named("jobs");
    RCHAN_AUTO rchan_channel *unnamed = channel_on(1, 4);
    RCHAN_AUTO rchan_value *plain = NULL;
    RCHAN_AUTO rchan_value *holder = NULL;
    size_t moved = 0;
    OK(rchan_pack(&plain, 1));
    OK(rchan_pack(&holder, 2, unnamed));
    EXPECT(RCHAN_UNSUPPORTED, rchan_put(jobs, holder), "handle");
    EXPECT(RCHAN_UNSUPPORTED, rchan_put_back(jobs, &holder, 1), "handle");
    OK(rchan_put_inputs(jobs, (rchan_value *[]){plain, holder}, 2, 0, &moved, NULL));
    ck_assert_int_eq(moved, 1);
    OK(rchan_put_pipelined(jobs, holder));
    EXPECT(RCHAN_UNSUPPORTED, rchan_flush(jobs, PATIENCE_MS), "handle");
    rchan_lease *lease = lease_from(jobs);
    EXPECT(RCHAN_UNSUPPORTED, rchan_lease_reply(lease, named("results"), holder), "handle");
    OK(rchan_lease_put(lease, jobs, holder));
    EXPECT(RCHAN_UNSUPPORTED, rchan_lease_done(lease), "handle");
    rchan_release(lease);
    OK(rchan_put(unnamed, holder));
    expect_items(unnamed, "[[2, \"<channel>\"]]");
    expect_items(jobs, "[1]");
}

TEST(an_item_that_is_too_large_is_refused) {
    start_with_journal(0);
    RCHAN_AUTO rchan_array *array = NULL;
    OK(rchan_array_new(&array, "uint8", 1, (int64_t[]){900000001}));
    EXPECT(RCHAN_LIMIT, rchan_put(named("jobs"), array), "900 MB");
    OK(rchan_put(named("jobs"), 1));
}

/* Names. */

TEST(a_published_channel_gets_the_items_of_its_name) {
    earlier_run(give_ab);
    start_with_journal(2);
    RCHAN_AUTO rchan_channel *jobs = channel_on(1, 1);
    RCHAN_AUTO rchan_channel *remote = channel_on(3, 1);
    EXPECT(RCHAN_INVALID, rchan_publish("jobs", remote), "journal has kept");
    OK(rchan_put(jobs, "early"));
    EXPECT(RCHAN_INVALID, rchan_publish("jobs", jobs), "before it gets items");
    expect_items(jobs, "[\"early\"]");
    RCHAN_AUTO rchan_future *taker = blocked_take(2, jobs);
    RCHAN_AUTO const char *item = NULL;
    OK(rchan_publish("jobs", jobs));
    OK(rchan_fetch(taker, &item));
    ck_assert_str_eq(item, "a");
    EXPECT(RCHAN_INVALID, rchan_unpublish("jobs"), "journal keeps");

    OK(rchan_publish("remote", remote));
    OK(rchan_publish("alias", jobs));
    OK(rchan_put(remote, 1));
    expect_rows("SELECT channel, text FROM items", "[[\"jobs\", \"b\"]]");
    OK(rchan_unpublish("remote"));
    OK(rchan_unpublish("alias"));
}

/* A program's own tables. */

static void keep_results_in_a_table(void) {
    rchan_channel *results = channel_on(1, 4);
    RCHAN_AUTO rchan_value *list = list_to(2);
    OK(rchan_journal_sql(NULL, "CREATE TABLE results(job, result, more);", NULL));
    OK(rchan_journal_on_put(results, "INSERT INTO results VALUES (?, ?, ?)"));
    EXPECT(RCHAN_INVALID, rchan_journal_on_put(results, "SELECT 1"), "already");
    OK(rchan_put(named("jobs"), 1));
    OK(rchan_lease_reply(lease_from(named("jobs")), results, 1, 0.5, list, "unused"));
    OK(rchan_put(results, "alone"));
    EXPECT(RCHAN_UNSUPPORTED, rchan_put(results, arrays_ending_in(1, "int32")), "an array");
}

TEST(a_statement_is_committed_with_its_put) {
    earlier_run(keep_results_in_a_table);
    start_with_journal(0);
    expect_rows("SELECT * FROM results", "[[1, 0.5, \"[0, 1]\"], [\"alone\", null, null]]");
    expect_rows("SELECT count(*) FROM items", "[[0]]");
}

TEST(a_statement_cannot_harm_the_journal) {
    static const char *const refused[] = {
        "DELETE FROM ITEMS",
        "UPDATE inputs SET hash = 1",
        "DROP TABLE items",
        "ALTER TABLE items ADD COLUMN more",
        "CREATE UNIQUE INDEX once ON items(text)",
        "CREATE TRIGGER t AFTER INSERT ON items BEGIN SELECT 1; END",
        "CREATE TEMP TABLE mine(job)",
        "CREATE TABLE rchan_later(job)",
        "BEGIN",
        "SAVEPOINT s",
        "PRAGMA locking_mode = NORMAL",
        "ATTACH ':memory:' AS other",
    };
    start_with_journal(1);
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        EXPECT(RCHAN_INVALID, rchan_journal_sql(NULL, refused[i], NULL), "cannot begin or end");
    EXPECT(RCHAN_INVALID, rchan_journal_sql(NULL, "SELECT 1; SELECT 2", NULL), "exactly one");
    EXPECT(RCHAN_INVALID, rchan_journal_sql(NULL, "", NULL), "exactly one");
    EXPECT(RCHAN_INVALID, rchan_journal_sql(NULL, "SELECT * FROM nowhere", NULL), "nowhere");
    EXPECT(RCHAN_INVALID, rchan_journal_sql(NULL, NULL, NULL), "NULL");
    RCHAN_AUTO rchan_channel *remote = channel_on(2, 1);
    EXPECT(RCHAN_INVALID, rchan_journal_on_put(remote, "SELECT 1"), "master's");
    EXPECT(RCHAN_INVALID, rchan_journal_open(journal_path(), NULL), "open already");
    OK(rchan_put(named("jobs"), 1));
    OK(rchan_shutdown());
    EXPECT(RCHAN_INVALID, rchan_journal_sql(NULL, "SELECT 1", NULL), "no journal");
    EXPECT(RCHAN_INVALID, rchan_journal_open(journal_path(), NULL), "shut down");
}

TEST(a_statement_that_fails_stops_the_journal) {
    start_with_journal(0);
    OK(rchan_journal_sql(NULL, "CREATE TABLE results(job UNIQUE)", NULL));
    OK(rchan_journal_on_put(named("results"), "INSERT INTO results VALUES (?)"));
    OK(rchan_put(named("results"), 1));
    EXPECT(RCHAN_IO, rchan_put(named("results"), 1), "UNIQUE");
    expect_rows("SELECT count(*) FROM items", "[[1]]");
    EXPECT(RCHAN_IO, rchan_shutdown(), "UNIQUE");
}
