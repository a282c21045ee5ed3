#include "tests/support/cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

REMOTE(sign) {
    RCHAN_AUTO rchan_shared_array *array = NULL;
    int added = 0;
    TRY(rchan_value_kind(args) == RCHAN_KIND_LIST ? rchan_unpack(args, &array, &added)
                                                  : rchan_unpack(args, &array));
    rchan_range own = rchan_localindices(array);
    for (int64_t i = own.first; i < own.end; i++)
        ((char *)rchan_sdata(array))[i] = (char)('0' + rchan_myid() + added);
    return rchan_pack(result, rchan_indexpids(array), own.end - own.first);
}

REMOTE(new_array) {
    RCHAN_AUTO rchan_shared_array *array = NULL;
    int64_t length = 0;
    TRY(rchan_unpack(args, &length));
    TRY(rchan_shared_array_new(&array, "uint8", 1, &length,
                               &(rchan_shared_array_options){.init = "sign"}));
    return rchan_pack(result, array);
}

static void expect_content(rchan_shared_array *array, const char *wanted) {
    ck_assert_int_eq(rchan_shared_array_length(array), (int64_t)strlen(wanted));
    ck_assert(!memcmp(rchan_sdata(array), wanted, strlen(wanted)));
}

static void expect_place(int id, rchan_shared_array *array, const char *wanted) {
    RCHAN_AUTO rchan_value *place = NULL;
    OK(rchan_remotecall_fetch(&place, id, "sign", array));
    expect_json(place, wanted);
}

OWNER_TEST(init_runs_on_each_member_over_its_local_indices) {
    static const char *const contents[] = {"22233344444", "23", ""};
    for (int i = 0; i < 3; i++) {
        RCHAN_AUTO rchan_shared_array *array = NULL;
        OK(rchan_remotecall_fetch(&array, owner, "new_array", strlen(contents[i])));
        expect_content(array, contents[i]);
        expect_place(4, array, i ? "[2, 0]" : "[2, 5]");
        expect_place(1, array, "[-1, 0]");
    }
}

TEST(participants_and_init_arguments_can_be_chosen) {
    RCHAN_AUTO rchan_shared_array *array = NULL;
    RCHAN_AUTO rchan_value *five = NULL;
    int ids[2];
    start(3);
    OK(rchan_pack(&five, 5));
    rchan_shared_array_options options = {(int[]){4, 1}, 2, "sign", five};
    OK(rchan_shared_array_new(&array, "S1", 2, (int64_t[]){2, 3}, &options));
    expect_content(array, "999666");
    ck_assert(rchan_shared_array_procs(array, ids, 2) == 2 && ids[0] == 4 && ids[1] == 1);
    ck_assert(rchan_shared_array_ndim(array) == 2 && rchan_shared_array_shape(array)[1] == 3);
    ck_assert_str_eq(rchan_shared_array_dtype(array), "|S1");
}

TEST(a_large_array_is_zero_and_has_all_its_pages) {
    enum { LENGTH = 7000001, NODES = 64 };
    RCHAN_AUTO rchan_shared_array *array = NULL;
    RCHAN_AUTO rchan_shared_array *untouched = NULL;
    size_t bytes[NODES];
    size_t total = 0;
    start(3);
    OK(rchan_shared_array_new(&array, "uint8", 1, (int64_t[]){LENGTH}, NULL));
    OK(rchan_shared_array_locate(array, (rchan_range){5, LENGTH}, bytes, NODES));
    for (int node = 0; node < NODES; node++)
        total += bytes[node];
    ck_assert_uint_eq(total, rchan_shared_array_nbytes(array) - 5);
    const char *data = rchan_sdata(array);
    ck_assert(!data[0] && !memcmp(data, data + 1, LENGTH - 1));
    expect_place(4, array, "[2, 2333335]");
    ck_assert(data[LENGTH - 1] == '4' && !data[0]);

    rchan_shared_array_options bound = {.pages = RCHAN_PAGES_BOUND};
    OK(rchan_shared_array_new(&untouched, "float64", 1, (int64_t[]){100000}, &bound));
    OK(rchan_shared_array_locate(untouched, (rchan_range){0, 100000}, bytes, 1));
    ck_assert_uint_eq(bytes[0], 0);
    ((double *)rchan_sdata(untouched))[0] = 1;
    OK(rchan_shared_array_locate(untouched, (rchan_range){0, 10}, bytes, 1));
    ck_assert_uint_eq(bytes[0], 80);
}

TEST(a_file_can_back_an_array_from_an_offset) {
    char path[] = "rchan-test.XXXXXX";
    int file = mkstemp(path);
    char content[16] = "";
    RCHAN_AUTO rchan_shared_array *written = NULL;
    RCHAN_AUTO rchan_shared_array *read = NULL;
    start(2);
    ck_assert_int_eq(pwrite(file, "head", 4, 4998), 4);
    rchan_shared_array_options options = {.init = "sign", .file = path, .offset = 5002};
    OK(rchan_shared_array_new(&written, "uint8", 1, (int64_t[]){4}, &options));
    ck_assert_int_eq(pread(file, content, sizeof content, 4998), 8);
    ck_assert_str_eq(content, "head2233");

    options = (rchan_shared_array_options){.file = path, .offset = 5001, .read_only = true};
    EXPECT(RCHAN_IO, rchan_shared_array_new(&read, "uint8", 1, (int64_t[]){6}, &options),
           "has 5006 bytes");
    EXPECT(RCHAN_INVALID, rchan_shared_array_new(&read, "int16", 0, NULL, &options),
           "multiple of 2");
    OK(rchan_shared_array_new(&read, "uint8", 1, (int64_t[]){5}, &options));
    unlink(path);
    expect_content(read, "d2233");
    EXPECT(RCHAN_NOT_FOUND, rchan_shared_array_new(&read, "uint8", 0, NULL, &options), path);
    options = (rchan_shared_array_options){.init = "nonesuch", .file = path};
    EXPECT(RCHAN_NOT_FOUND, rchan_shared_array_new(&read, "uint8", 0, NULL, &options), "nonesuch");
    ck_assert_int_eq(access(path, F_OK), -1);
}

TEST(mistakes_are_errors_and_not_signals) {
    rchan_shared_array *array = NULL;
    const int64_t one[] = {1};
    start(1);
    EXPECT(RCHAN_NO_MEMORY,
           rchan_shared_array_new(&array, "f8", 2, (int64_t[]){1 << 20, 1 << 22}, NULL),
           "do not fit");
    EXPECT(RCHAN_LIMIT, rchan_shared_array_new(&array, "f8", 2, (int64_t[]){INT64_MAX, 3}, NULL),
           "overflows");
    EXPECT(
        RCHAN_NOT_FOUND,
        rchan_shared_array_new(&array, "f8", 1, one, &(rchan_shared_array_options){(int[]){9}, 1}),
        "no process 9");
    EXPECT(RCHAN_INVALID,
           rchan_shared_array_new(&array, "f8", 1, one,
                                  &(rchan_shared_array_options){(int[]){2, 2}, 2}),
           "twice");
    EXPECT(
        RCHAN_FAILED,
        rchan_shared_array_new(&array, "f8", 1, one, &(rchan_shared_array_options){.init = "fail"}),
        "fail failed on process 2");
    rchan_shared_array_options far = {.pages = RCHAN_PAGES_BOUND, .node = 9999};
    EXPECT(RCHAN_NOT_FOUND, rchan_shared_array_new(&array, "f8", 1, one, &far), "no node 9999");
    far.pages = RCHAN_PAGES_FIRST_TOUCH;
    EXPECT(RCHAN_INVALID, rchan_shared_array_new(&array, "f8", 1, one, &far), "`node` needs");
    ck_assert(!array && !rchan_sdata(array) && rchan_indexpids(array) == -1);
}

TEST(participants_must_share_a_host) {
    RCHAN_AUTO rchan_shared_array *array = NULL;
    start(1);
    setenv("RCHAN_HOSTNAME", "elsewhere", 1);
    OK(rchan_addprocs(1, NULL));
    rchan_shared_array_options both = {(int[]){2, 3}, 2};
    EXPECT(RCHAN_INVALID, rchan_shared_array_new(&array, "u1", 1, (int64_t[]){2}, &both),
           "process 3 is on elsewhere");
    OK(rchan_remotecall_fetch(&array, 1, "new_array", 2));
    expect_content(array, "22");
}

TEST(short_lived_arrays_leave_no_descriptors) {
    start(1);
    int before[] = {entries_in(1, "/proc/self/fd"), entries_in(2, "/proc/self/fd")};
    for (int i = 0; i < 10000; i++) {
        RCHAN_AUTO rchan_shared_array *array = NULL;
        OK(rchan_shared_array_new(&array, "u1", 1, (int64_t[]){8},
                                  &(rchan_shared_array_options){.init = "sign"}));
    }
    OK(rchan_gc_settle(PATIENCE_MS));
    ck_assert(entries_in(1, "/proc/self/fd") == before[0] &&
              entries_in(2, "/proc/self/fd") == before[1]);
}

TEST(an_array_that_arrives_often_takes_one_descriptor) {
    RCHAN_AUTO rchan_shared_array *array = NULL;
    start(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(2, RCHAN_UNBOUNDED);
    int before = entries_in(2, "/proc/self/fd");
    OK(rchan_shared_array_new(&array, "u1", 1, (int64_t[]){8}, NULL));
    for (int i = 0; i < 100; i++)
        OK(rchan_put(channel, array));
    ck_assert_int_eq(entries_in(2, "/proc/self/fd"), before + 1);
}

TEST(it_lives_while_anyone_holds_it) {
    rchan_shared_array *array = NULL;
    start(3);
    OK(rchan_remotecall_fetch(&array, 2, "new_array", 3));
    OK(rchan_remotecall_fetch(NULL, 4, "hold", array));
    rchan_release(array);
    kill_worker(2);
    OK(rchan_rmprocs((int[]){3}, 1, PATIENCE_MS));
    OK(rchan_remotecall_fetch(&array, 4, "held"));
    kill_worker(4);
    expect_content(array, "234");
    rchan_release(array);
}

/* With one node, each policy has only one answer. */
TEST(each_policy_puts_the_pages_on_its_nodes) {
    enum { NODES = 64, EACH = 8 << 20 };
    const rchan_topology *topology = NULL;
    size_t bytes[NODES];
    OK(rchan_topology_get(&topology));
    int nodes = topology->node_count;
    int64_t length = (int64_t)nodes * EACH;
    start(0);
    OK(rchan_addprocs(nodes, &(rchan_launch){.pin = RCHAN_PIN_NODES}));
    for (rchan_pages pages = RCHAN_PAGES_FIRST_TOUCH; pages <= RCHAN_PAGES_BOUND; pages++) {
        RCHAN_AUTO rchan_shared_array *array = NULL;
        rchan_shared_array_options options = {.pages = pages,
                                              .node = pages == RCHAN_PAGES_BOUND ? nodes - 1 : 0};
        OK(rchan_shared_array_new(&array, "u1", 1, &length, &options));
        for (int member = 0; member < nodes; member++) {
            rchan_process_info its;
            OK(rchan_process_describe(2 + member, &its));
            rchan_range share = {(int64_t)member * EACH, (int64_t)(member + 1) * EACH};
            bool whole = pages == RCHAN_PAGES_INTERLEAVED;
            OK(rchan_shared_array_locate(array, whole ? (rchan_range){0, length} : share, bytes,
                                         NODES));
            ck_assert_uint_eq(bytes[whole                        ? member
                                    : pages == RCHAN_PAGES_BOUND ? nodes - 1
                                                                 : its.node],
                              EACH);
        }
    }
}

TEST(a_shared_array_can_hold_a_narrow_float) {
    RCHAN_AUTO rchan_shared_array *array = NULL;
    RCHAN_AUTO rchan_shared_array *back = NULL;
    start(1);
    OK(rchan_shared_array_new(&array, "bfloat16", 1, &(int64_t){5}, NULL));
    OK(rchan_remotecall_fetch(&back, 2, "echo", array));
    ck_assert_str_eq(rchan_shared_array_dtype(back), "bfloat16");
    ck_assert_uint_eq(rchan_shared_array_nbytes(back), 10);
}
