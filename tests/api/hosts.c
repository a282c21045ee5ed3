/* Workers on other hosts, which are made up, so that this needs no root. */
#include "tests/support/cluster.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define ON(list, ...) (&(rchan_launch){.launcher = "pretend", .hosts = list, __VA_ARGS__})
#define PLAINLY .threads = 1

static void expect_place(int id, const char *host, int rank) {
    rchan_process_info info;
    OK(rchan_process_describe(id, &info));
    ck_assert_str_eq(info.host, host);
    ck_assert_int_eq(info.rank, rank);
}

REMOTE(ask) {
    int id = 0;
    int answer = 0;
    TRY(rchan_unpack(args, &id));
    TRY(rchan_remotecall_fetch(&answer, id, "myid"));
    return rchan_pack(result, answer, rchan_process_is_local(id));
}

TEST_EACH(all_reach_each_other_whether_they_came_before_or_after, unencrypted, 2, _i) {
    static const char hosts[] = {0, '.', '.', 'a', 'a', 'b', '.'};
    start(1);
    OK(rchan_addprocs(3, ON("2*a,b", .unencrypted = unencrypted)));
    OK(rchan_addprocs(1, NULL));
    expect_place(4, "a", 1);
    expect_place(5, "b", 0);
    for (int from = 1; from <= 6; from++) {
        for (int to = 1; to <= 6; to++) {
            RCHAN_AUTO rchan_value *both = NULL;
            int answer = 0;
            bool is_local = false;
            OK(rchan_remotecall_fetch(&both, from, "ask", to));
            OK(rchan_unpack(both, &answer, &is_local));
            ck_assert(answer == to && is_local == (hosts[from] == hosts[to]));
        }
    }
}

TEST(launches_go_on_round_the_hosts) {
    start(0);
    for (int i = 0; i < 4; i++)
        OK(rchan_addprocs(1, ON("a,2*b", PLAINLY)));
    expect_place(2, "a", 0);
    expect_place(3, "b", 0);
    expect_place(4, "b", 1);
    expect_place(5, "a", 1);
}

TEST(a_death_there_is_known_at_once_and_replaced_there) {
    setenv("RCHAN_FAILURE_TIMEOUT", "0", true);
    start(0);
    OK(rchan_addprocs(2, ON("a,b", .replace_dead = true)));
    kill_worker(3);
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 3, "myid"),
           "worker 3 on b was killed by signal 9");
    OK(rchan_remotecall_fetch(NULL, 4, "myid"));
    expect_place(4, "b", 0);
}

REMOTE(parent) { return rchan_pack(result, getppid()); }

TEST_EACH(workers_go_with_their_node_agent, is_asked, 2, _i) {
    RCHAN_AUTO rchan_channel *notices = NULL;
    pid_t agent = 0;
    start_impatient(0);
    OK(rchan_addprocs(3, ON("2*a,b", .replace_dead = true)));
    OK(rchan_notices(&notices));
    OK(rchan_remotecall_fetch(&agent, 2, "parent"));
    ck_assert(!kill(agent, is_asked ? SIGTERM : SIGKILL));
    for (int i = 0; i < 2; i++) {
        RCHAN_AUTO const char *event = NULL;
        RCHAN_AUTO const char *sentence = NULL;
        OK(rchan_take_within(notices, PATIENCE_MS, &event, &(int){0}, &sentence));
        ck_assert_str_eq(event, "died");
        ck_assert(strstr(sentence, is_asked ? "given up by its launcher" : "lost its node agent"));
    }
    ck_assert_uint_eq(rchan_workers(NULL, 0), 1);
}

REMOTE(map) {
    RCHAN_AUTO rchan_segment *segment = NULL;
    TRY(rchan_unpack(args, &segment));
    return rchan_segment_map(segment, &(void *){NULL});
}

TEST(shared_memory_stays_on_its_host) {
    RCHAN_AUTO rchan_segment *segment = NULL;
    RCHAN_AUTO rchan_segment *echoed = NULL;
    RCHAN_AUTO rchan_shared_array *array = NULL;
    start(1);
    OK(rchan_addprocs(1, ON("a", PLAINLY)));
    OK(rchan_segment_new(&segment, 10));
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 3, "map", segment), "came from another host");
    OK(rchan_remotecall_fetch(&echoed, 3, "echo", segment));
    ck_assert_ptr_eq(echoed, segment);
    OK(rchan_shared_array_new(&array, "int8", 1, &(int64_t){9}, NULL));
    ck_assert_uint_eq(rchan_shared_array_procs(array, NULL, 0), 1);
}

/* Resets this process's TCP connections, which loses what is on its way. */
static int cut_connections(void) {
    int cut = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        struct sockaddr_in peer = {0};
        if (!getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) &&
            peer.sin_family == AF_INET)
            cut += !connect(descriptor, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr));
    }
    return cut;
}

enum { ITEMS = 2000, LARGE_EVERY = 100 };

REMOTE(count_back) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    RCHAN_AUTO rchan_value *item = NULL;
    TRY(rchan_unpack(args, &channel, &item));
    return rchan_put(channel, item);
}

TEST(connections_that_are_cut_lose_repeat_and_reorder_nothing) {
    int cuts = 0;
    start(0);
    OK(rchan_addprocs(1, ON("a", PLAINLY)));
    RCHAN_AUTO rchan_channel *channel = channel_on(2, RCHAN_UNBOUNDED);
    for (int i = 0; i < ITEMS; i++) {
        RCHAN_AUTO rchan_array *array = NULL;
        RCHAN_AUTO rchan_value *item = NULL;
        int64_t size = i % LARGE_EVERY ? 1 : 3000000;
        OK(rchan_array_new(&array, "uint8", 1, &size));
        memset(rchan_array_mutable(array), i, size);
        OK(rchan_pack(&item, i, array));
        OK(rchan_remote_do(2, "count_back", channel, item));
        if (i % 400 == 1) {
            cuts += cut_connections() > 0;
            OK(rchan_remotecall_fetch(NULL, 2, "myid"));
        }
    }
    for (int i = 0, number = 0; i < ITEMS; i++) {
        RCHAN_AUTO rchan_array *array = NULL;
        OK(rchan_take_within(channel, PATIENCE_MS, &number, &array));
        const uint8_t *data = rchan_array_data(array);
        ck_assert(number == i && *data == (uint8_t)i &&
                  !memcmp(data, data + 1, rchan_array_nbytes(array) - 1));
        cuts += i % 500 == 99 && cut_connections();
    }
    ck_assert(cuts == 9 && !is_ready(channel));
}

static rchan_status run_script(const rchan_launch_request *request, void *script) {
    const char *words[] = {"sh", "-c", script, request->script, NULL};
    return rchan_launch_run(request, words, "somewhere", 1, 1);
}

TEST_EACH(a_launch_that_fails_says_where_and_why_and_leaves_nothing, variant, 5, _i) {
    static const struct {
        char *script;
        int workers;
        rchan_status status;
        const char *words;
    } cases[] = {
        {"echo no way >&2; exit 3", 1, RCHAN_DIED,
         "worker 2 on somewhere failed (sh exited with status 3) while it was starting\n  "
         "somewhere: no way"},
        {"echo hm >&2; exec sleep 100", 1, RCHAN_TIMEOUT,
         "worker 2 on somewhere had not been heard from after 2 s"},
        {"sed -u 's/\"build\": [0-9]*/\"build\": 1/' | sh -c \"$0\"", 1, RCHAN_DIED,
         "is a different build"},
        {"TEST_WORKERS_FAIL=1 sh -c \"$0\"", 1, RCHAN_DIED,
         "exited with status 7 while it was starting"},
        {"sh -c \"$0\"", 2, RCHAN_INVALID, "the launcher mine started 1 of 2 workers"},
    };
    static rchan_launcher launcher = {"mine", run_script};
    launcher.context = cases[variant].script;
    OK(rchan_launcher_register(&launcher));
    start(0);
    rchan_launch options = {.launcher = "mine", .timeout_ms = variant == 1 ? 2000 : 0};
    EXPECT(cases[variant].status, rchan_addprocs(cases[variant].workers, &options),
           cases[variant].words);
    ck_assert(waitpid(-1, NULL, WNOHANG) < 0 && rchan_procs(NULL, 0) == 1);
    OK(rchan_addprocs(1, ON("a", PLAINLY)));
}

TEST(mistakes_in_the_options_are_named) {
    start(0);
    EXPECT(RCHAN_NOT_FOUND, rchan_addprocs(1, &(rchan_launch){.launcher = "pbs"}),
           "'pbs', only local, ssh, srun");
    EXPECT(RCHAN_INVALID, rchan_addprocs(1, &(rchan_launch){.launcher = "ssh"}), "ssh needs hosts");
    EXPECT(RCHAN_INVALID, rchan_addprocs(1, &(rchan_launch){.launcher = "join"}), "--cluster");
    EXPECT(RCHAN_INVALID, rchan_addprocs(1, ON("a", .hostfile = "x")), "not both");
    EXPECT(RCHAN_INVALID, rchan_addprocs(1, ON("a", .ports = "9-1")), "'9-1', not a range");
    EXPECT(RCHAN_IO, rchan_addprocs(1, &(rchan_launch){.hostfile = "/none"}), "host file /none");
    EXPECT(RCHAN_INVALID, rchan_launcher_register(&(rchan_launcher){"ssh", run_script}),
           "called ssh");
}

TEST(a_missing_interface_is_named_and_another_can_be_tried) {
    start(1);
    EXPECT(RCHAN_NOT_FOUND, rchan_addprocs(1, ON("a", .listen = "ib9")),
           "no IPv4 address on 'ib9'");
    OK(rchan_addprocs(1, ON("a", .listen = "127.0.0.0/8")));
}
