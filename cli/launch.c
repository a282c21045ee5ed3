#include "cli/launch.h"

#include "common/parse.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Indexes within NETWORK_FLAGS, and within LAUNCH_FLAGS. */
enum { CLUSTER, LISTEN, PORTS, ENCRYPT, NETWORK_FLAG_COUNT };
enum { LAUNCHER, HOSTS, HOSTFILE, FLAGS, TIMEOUT, NETWORK, PIN = NETWORK + NETWORK_FLAG_COUNT };

static void export_flag(const struct arguments *arguments, int flag, bool may_be_empty) {
    const char *value = arguments->values[flag];
    char variable[32];
    snprintf(variable, sizeof variable, "RCHAN_%s", arguments->command->flags[flag].name);
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper(*at));
    if (value && !*value && !may_be_empty)
        flag_error(arguments, flag, arguments->command->flags[flag].value_name);
    if (value)
        setenv(variable, value, true);
}

/* Accepts a range such as "9000-9100", or one port alone. */
static bool is_port_range(const char *text) {
    uint64_t lowest = 0;
    const char *at = parse_digits(text, UINT16_MAX, &lowest);
    uint64_t highest = lowest;
    if (at && *at == '-')
        at = parse_digits(at + 1, UINT16_MAX, &highest);
    return at && !*at && lowest && lowest <= highest;
}

void export_network_flags(const struct arguments *arguments, int first) {
    const char *ports = arguments->values[first + PORTS];
    flag_choice(arguments, first + ENCRYPT, (const char *const[]){"on", "off", NULL});
    if (ports && !is_port_range(ports))
        flag_error(arguments, first + PORTS, "a range such as 9000-9100");
    /* A file that --cluster names is to be written, even in the script of `rchan serve`. */
    if (arguments->values[first + CLUSTER])
        unsetenv("RCHAN_SERVING");
    for (int flag = first; flag < first + NETWORK_FLAG_COUNT; flag++)
        export_flag(arguments, flag, false);
}

void export_launch_flags(const struct arguments *arguments, int first) {
    const char *const *values = arguments->values + first;
    if (values[HOSTS] && values[HOSTFILE])
        usage_error(arguments->command, "give --hosts or --hostfile, not both");
    flag_number(arguments, first + TIMEOUT, 0, 2000000);
    flag_choice(arguments, first + PIN, (const char *const[]){"none", "cores", "nodes", NULL});
    if (values[HOSTS] || values[HOSTFILE]) {
        unsetenv("RCHAN_HOSTS");
        unsetenv("RCHAN_HOSTFILE");
    }
    for (int flag = first; flag < first + NETWORK; flag++)
        export_flag(arguments, flag, flag == first + FLAGS);
    export_network_flags(arguments, first + NETWORK);
    export_flag(arguments, first + PIN, false);
}

int flag_workers(const struct arguments *arguments, int flag) {
    const char *given = arguments->values[flag];
    return given && strcmp(given, "auto") != 0 ? (int)flag_number(arguments, flag, 0, 1000) : -1;
}

void export_workers(const struct arguments *arguments, int flag) {
    const char *given = arguments->values[flag];
    flag_workers(arguments, flag);
    setenv("RCHAN_WORKERS", given ? given : "auto", given != NULL);
}

static bool is_set(const char *variable, const char *but_not_to) {
    const char *value = getenv(variable);
    return value && *value && strcmp(value, but_not_to) != 0;
}

bool launch_is_asked_for(void) {
    return is_set("RCHAN_LAUNCHER", "local") || is_set("RCHAN_HOSTS", "") ||
           is_set("RCHAN_HOSTFILE", "") || is_set("RCHAN_WORKERS", "");
}

bool is_in_served_script(void) {
    const char *cluster = getenv("RCHAN_CLUSTER");
    const char *served = getenv("RCHAN_SERVING");
    return cluster && served && !strcmp(cluster, served);
}

bool is_for_another_cluster(void) {
    const char *cluster = getenv("RCHAN_CLUSTER");
    return cluster && !is_in_served_script() && !access(cluster, F_OK);
}
