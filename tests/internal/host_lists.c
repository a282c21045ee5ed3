#include "runtime/cluster/launchers/hosts.h"
#include "tests/support/harness.h"

#include <stdio.h>

static void expect_hosts(const struct hosts *hosts, const char *wanted) {
    char text[256] = "";
    for (const rchan_host *host = hosts->at; host < hosts->at + hosts->count; host++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%d*%s@%s:%d ", host->workers,
                 host->user ? host->user : "", host->name, host->port);
    ck_assert_str_eq(text, wanted);
}

TEST(hosts_are_read_as_people_write_them) {
    static const char *const cases[][2] = {
        {"a", "1*@a:0 "},
        {"\xef\xbb\xbf# mine\r\n\r\n  a  # first\r\nb\rc\n", "1*@a:0 1*@b:0 1*@c:0 "},
        {"me@a.b-c:2222, 10.0.0.1,", "1*me@a.b-c:2222 1*@10.0.0.1:0 "},
        {"a slots=4 max_slots=8\nb\tslots = 2\n4*c\n3 * me@x.org@d",
         "4*@a:0 2*@b:0 4*@c:0 3*me@x.org@d:0 "},
        {"a\na\nb\na slots=2", "4*@a:0 1*@b:0 "},
        {"2*n[08-10,3]", "2*@n08:0 2*@n09:0 2*@n10:0 2*@n3:0 "},
        {"r[1-2]n[9-10]-ib:22 slots=3",
         "3*@r1n9-ib:22 3*@r1n10-ib:22 3*@r2n9-ib:22 3*@r2n10-ib:22 "},
        {"7up,slots", "1*@7up:0 1*@slots:0 "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        HOSTS_AUTO struct hosts hosts = {0};
        OK(hosts_parse(&hosts, cases[i][0], strlen(cases[i][0]), "f"));
        expect_hosts(&hosts, cases[i][1]);
    }
}

TEST(what_could_be_misread_is_refused_with_its_line) {
    static const char *const cases[][2] = {
        {"a\r\n\r\nb 4", "f, line 3 ('b 4'): '4' follows a host"},
        {"a b", "put commas between hosts"},
        {"-oProxyCommand", "is not like name"},
        {"-x@a", "is not like name"},
        {"a;b", "';b' follows"},
        {"a:0", "port"},
        {"a:70000", "port"},
        {"2*a slots=3", "twice"},
        {"a slots=x", "wants a number"},
        {"n[4-1]", "range"},
        {"n[]", "range"},
        {"n[1", "follows a host"},
        {"n[1-1001]", "more than 1000 hosts"},
        {"# none\na slots=0", "f names no host"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        HOSTS_AUTO struct hosts hosts = {0};
        EXPECT(RCHAN_INVALID, hosts_parse(&hosts, cases[i][0], strlen(cases[i][0]), "f"),
               cases[i][1]);
    }
    EXPECT(RCHAN_INVALID,
           hosts_parse(&(struct hosts){0},
                       "\xff\xfe"
                       "a\0",
                       4, "f"),
           "UTF-16");
}

TEST_EACH(workers_are_dealt_by_slots, variant, 4, _i) {
    static const struct {
        int skipped, workers;
        const char *wanted;
    } cases[] = {{0, 2, "1*@a:0 1*@c:0 "},
                 {0, 4, "3*@a:0 1*@c:0 "},
                 {0, 10, "7*@a:0 3*@c:0 "},
                 {1, 1, "1*@c:0 "}};
    HOSTS_AUTO struct hosts hosts = {0};
    OK(hosts_parse(&hosts, "3*a,0*b,c", 9, "f"));
    hosts_distribute(&hosts, cases[variant].skipped, cases[variant].workers);
    expect_hosts(&hosts, cases[variant].wanted);
}

TEST(a_long_list_of_hosts_is_joined_whole) {
    const char *list = "node[0001-1000]";
    HOSTS_AUTO struct hosts hosts = {0};
    RCHAN_AUTO const char *joined = NULL;
    OK(hosts_parse(&hosts, list, strlen(list), "the list"));
    OK(hosts_join(&joined, &hosts, true));
    ck_assert_uint_eq(strlen(joined), 1000 * strlen("node0001:1,") - 1);
    ck_assert_str_eq(strrchr(joined, ','), ",node1000:1");
}
