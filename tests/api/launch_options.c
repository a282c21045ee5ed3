/* Private workers, their variables, and killing and replacing them, here and on made-up hosts. */
#include "tests/support/cluster.h"

#include <stdlib.h>

enum { PRIVATE = 500001 };

/* Returns the ids that the launch added. `hosts` is NULL for this host. */
static rchan_value *add(int count, const char *hosts, rchan_launch options) {
    rchan_value *added = NULL;
    options.added = &added;
    options.launcher = hosts ? "pretend" : "local";
    options.hosts = hosts;
    OK(rchan_addprocs(count, &options));
    return added;
}

static void expect_added(const char *wanted, int count, const char *hosts, rchan_launch options) {
    RCHAN_AUTO rchan_value *added = add(count, hosts, options);
    expect_json(added, wanted);
}

REMOTE(listed) {
    return rchan_pack(result, rchan_workers(NULL, 0), rchan_procs(NULL, 0), rchan_any_worker());
}
REMOTE(mark) { return setenv("MARK", "set", true) ? rchan_fail("no memory") : RCHAN_OK; }
REMOTE(kill_3) { return rchan_kill(3, "was in the way"); }
REMOTE(replacement_of_2) { return rchan_pack(result, rchan_replacement(2)); }

REMOTE(variable) {
    RCHAN_AUTO const char *name = NULL;
    TRY(rchan_unpack(args, &name));
    const char *value = getenv(name);
    return rchan_pack(result, value ? value : "unset");
}

static void expect_result(int id, const char *function, const char *wanted) {
    RCHAN_AUTO rchan_value *result = NULL;
    OK(rchan_remotecall_fetch(&result, id, function));
    expect_json(result, wanted);
}

static void expect_variable(int id, const char *name, const char *wanted) {
    RCHAN_AUTO const char *value = NULL;
    OK(rchan_remotecall_fetch(&value, id, "variable", name));
    ck_assert_msg(!strcmp(value, wanted), "worker %d has %s=%.50s", id, name, value);
}

static void expect_members(rchan_pool *pool, int only) {
    int id = 0;
    size_t count = 0;
    OK(rchan_pool_workers(pool, &id, 1, &count));
    ck_assert(count == 1 && id == only);
}

TEST_EACH(private_workers_get_only_the_work_that_names_them, is_remote, 2, _i) {
    RCHAN_AUTO rchan_channel *notices = NULL;
    RCHAN_AUTO rchan_pool *all = NULL;
    RCHAN_AUTO rchan_pool *named = NULL;
    RCHAN_AUTO rchan_shared_array *array = NULL;
    RCHAN_AUTO rchan_value *items = list_to(4);
    RCHAN_AUTO rchan_value *ids = NULL;
    start(0);
    OK(rchan_notices(&notices));
    OK(rchan_pool_new(&all, NULL));
    expect_added("[500001]", 1, is_remote ? "a" : NULL,
                 (rchan_launch){.is_private = true, .replace_dead = true});
    expect_result(1, "listed", "[1, 1, 1]");
    expect_result(PRIVATE, "listed", "[1, 1, 500001]");
    expect_members(all, 1);
    OK(rchan_everywhere_with("mark", NULL, &(rchan_everywhere_options){.replay = true}));
    OK(rchan_everywhere("mark"));
    expect_variable(PRIVATE, "MARK", "unset");
    unsetenv("MARK");
    OK(rchan_pool_new(&named, &(rchan_pool_options){(int[]){PRIVATE}, 1}));
    OK(rchan_kill(PRIVATE, "was tested"));
    expect_variable(PRIVATE + 1, "MARK", "unset");
    expect_members(named, PRIVATE + 1);
    ck_assert(!is_ready(notices));

    expect_added("[2]", 1, NULL, (rchan_launch){0});
    expect_variable(2, "MARK", "set");
    for (const int *id = (int[]){1, 2, PRIVATE + 1, 0}; *id; id++)
        expect_result(*id, "listed", "[1, 2, 2]");
    expect_members(all, 2);
    OK(rchan_pmap(&ids, "myid", items, NULL));
    expect_json(ids, "[2, 2, 2, 2]");
    OK(rchan_shared_array_new(&array, "int8", 1, &(int64_t){9}, NULL));
    ck_assert_uint_eq(rchan_shared_array_procs(array, NULL, 0), 1);
}

TEST_EACH(each_host_takes_the_values_in_turn_and_a_replacement_keeps_them, is_remote, 2, _i) {
    static char large[100000] = "LARGE=";
    memset(large + 6, '\'', sizeof large - 7);
    const char *variables[] = {"GPU=0",  "GPUS=a=\"b\" $c\n", "GPU=1", large,
                               "EMPTY=", "HOME=/x",           NULL};
    start(0);
    expect_added("[2, 3, 4, 5]", 4, is_remote ? "3*a,b" : NULL,
                 (rchan_launch){.variables = variables, .replace_dead = true});
    expect_added("[6]", 1, is_remote ? "a" : NULL,
                 (rchan_launch){.variables = (const char *[]){"OTHER=0", "OTHER=1", NULL}});
    OK(rchan_kill(3, "was tested"));
    expect_variable(2, "GPU", "0");
    expect_variable(7, "GPU", "1");
    expect_variable(4, "GPU", "0");
    expect_variable(5, "GPU", is_remote ? "0" : "1");
    expect_variable(6, "GPU", "unset");
    expect_variable(6, "OTHER", "0");
    expect_variable(1, "GPU", "unset");
    for (const int *id = (int[]){2, 7, 0}; *id; id++) {
        expect_variable(*id, "GPUS", "a=\"b\" $c\n");
        expect_variable(*id, "LARGE", large + 6);
        expect_variable(*id, "EMPTY", "");
        expect_variable(*id, "HOME", "/x");
    }
}

static rchan_status start_one_each(const rchan_launch_request *request, void *context) {
    (void)context;
    const char *words[] = {"env", "RCHAN_HOSTNAME=a", "sh", "-c", request->script, NULL};
    for (int i = 0; i < request->workers; i++)
        TRY(rchan_launch_run(request, words, "a", 1, 1));
    return RCHAN_OK;
}

/* srun and mpirun start a node agent for each worker. */
TEST(the_turns_are_those_of_a_host_and_not_of_a_node_agent) {
    static const rchan_launcher launcher = {"one each", start_one_each};
    const char *variables[] = {"GPU=1", "GPU=2", "GPU=4", NULL};
    int seen = 0;
    OK(rchan_launcher_register(&launcher));
    start(0);
    OK(rchan_addprocs(3, &(rchan_launch){.launcher = "one each", .variables = variables}));
    for (int id = 2; id <= 4; id++) {
        RCHAN_AUTO const char *value = NULL;
        OK(rchan_remotecall_fetch(&value, id, "variable", "GPU"));
        seen |= *value - '0';
    }
    ck_assert_int_eq(seen, 7);
}

TEST(the_automatic_count_follows_the_hosts) {
    start(0);
    expect_added("[]", 0, NULL, (rchan_launch){0});
    expect_added("[2, 3, 4]", RCHAN_WORKERS_AUTO, "2*a,b", (rchan_launch){0});
}

TEST_EACH(a_kill_is_a_death_that_has_ended_when_it_returns, is_remote, 2, _i) {
    RCHAN_AUTO rchan_future *busy = NULL;
    RCHAN_AUTO rchan_channel *notices = NULL;
    RCHAN_AUTO const char *event = NULL;
    RCHAN_AUTO const char *sentence = NULL;
    start(0);
    expect_added("[2]", 1, is_remote ? "a" : NULL, (rchan_launch){.replace_dead = true});
    expect_added("[3]", 1, NULL, (rchan_launch){0});
    OK(rchan_notices(&notices));
    OK(rchan_remotecall(&busy, 2, "spin"));
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 3, "kill_3"), "only the master may kill");
    ck_assert_int_eq(rchan_replacement(2), 0);
    OK(rchan_kill(2, "ran for too long"));
    ck_assert_int_eq(rchan_replacement(2), 4);
    OK(rchan_kill(4, "was still starting"));
    ck_assert_int_eq(rchan_replacement(4), 5);
    EXPECT(RCHAN_DIED, rchan_wait(busy, 0), "ran for too long, and was killed");
    OK(rchan_take_within(notices, 0, &event, &(int){0}, &sentence));
    ck_assert_str_eq(event, "died");
    expect_result(5, "replacement_of_2", "4");
    OK(rchan_kill(2, "was gone already"));
    OK(rchan_kill(3, "has no replacement"));
    ck_assert(rchan_replacement(2) == 4 && !rchan_replacement(3) && !rchan_replacement(99));
}

TEST(mistakes_are_refused) {
    static char large[1 << 20] = "LARGE=";
    memset(large + 6, 'x', sizeof large - 7);
    ck_assert_int_eq(rchan_replacement(2), 0);
    start(1);
    EXPECT(RCHAN_INVALID, rchan_kill(1, "x"), "not a worker");
    EXPECT(RCHAN_INVALID, rchan_kill(2, NULL), "reason");
    EXPECT(RCHAN_NOT_FOUND, rchan_kill(3, "x"), "no worker 3");
    rchan_launch options = {.variables = (const char *[]){"A=1", "B", NULL}};
    EXPECT(RCHAN_INVALID, rchan_addprocs(1, &options), "'B' is not NAME=value");
    options.variables = (const char *[]){large, NULL};
    EXPECT(RCHAN_LIMIT, rchan_addprocs(1, &options), "the limit is 1048576");
    options = (rchan_launch){.launcher = "join", .cluster = "unwritten", .is_private = true};
    EXPECT(RCHAN_INVALID, rchan_addprocs(1, &options), "cannot make them private");
    options.is_private = false;
    options.variables = (const char *[]){"A=1", NULL};
    EXPECT(RCHAN_INVALID, rchan_addprocs(1, &options), "cannot set their variables");
    ck_assert_uint_eq(rchan_procs(NULL, 0), 2);
}
