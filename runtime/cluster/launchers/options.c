/* Reads a launch's options from the variables, and completes and checks those of each launch. */
#include "runtime/cluster/launchers/launchers.h"

#include "common/parse.h"
#include "runtime/base/error.h"
#include "runtime/base/small_file.h"
#include "runtime/cluster/variables.h"
#include "runtime/core/message.h"

enum { DEFAULT_TIMEOUT_MS = 60000, SHORTEST_MS = 100, LONGEST_MS = 2000000000 };

/* What the variables said. Only options_read_variables writes it. */
static rchan_launch defaults;

/* The contents of RCHAN_HOSTFILE. The file may be a pipe, so it is read only once. */
static const char *hostfile_text;
static size_t hostfile_size;

static const struct {
    const char *name, **field;
} texts[] = {
    {"RCHAN_LAUNCHER", &defaults.launcher}, {"RCHAN_HOSTS", &defaults.hosts},
    {"RCHAN_HOSTFILE", &defaults.hostfile}, {"RCHAN_LAUNCH_FLAGS", &defaults.flags},
    {"RCHAN_CLUSTER", &defaults.cluster},   {"RCHAN_LISTEN", &defaults.listen},
    {"RCHAN_PORTS", &defaults.ports},
};

/* Returns a variable's value, or NULL if it is unset or empty. RCHAN_CLUSTER also counts as unset
 * if it equals RCHAN_SERVING. `rchan serve` and `rchan work` set that to the file that this program
 * should connect to, and must not write. */
static const char *variable(const char *name) {
    const char *text = getenv(name);
    const char *served = strcmp(name, "RCHAN_CLUSTER") ? NULL : getenv("RCHAN_SERVING");
    return text && *text && !(served && !strcmp(served, text)) ? text : NULL;
}

static rchan_status refuse(const char *name, const char *wanted) {
    return rchan_fail_with(RCHAN_INVALID, "%s wants %s, not '%s'", name, wanted, variable(name));
}

/* Leaves *out as it is if the variable is unset. `wanted` describes the valid values. */
static rchan_status read_number(int *out, const char *name, int lowest, int highest,
                                const char *wanted) {
    const char *at = variable(name);
    bool is_valid = !at || (parse_int(&at, out, highest) && !*at && *out >= lowest);
    return is_valid ? RCHAN_OK : refuse(name, wanted);
}

rchan_status choice_from_variable(int *out, const char *name, const char *wanted,
                                  const char *const *choices) {
    const char *text = variable(name);
    for (*out = 0; text && choices[*out]; ++*out)
        if (!strcmp(text, choices[*out]))
            return RCHAN_OK;
    return text ? refuse(name, wanted) : RCHAN_OK;
}

rchan_status seconds_from_variable(int *out_ms, const char *name) {
    const char *text = variable(name);
    if (!text)
        return RCHAN_OK;
    double ms = 0;
    bool is_decimal = !text[strspn(text, "0123456789.")];
    if (!is_decimal || !parse_seconds(text, &ms) || (ms > 0 && ms < SHORTEST_MS) || ms > LONGEST_MS)
        return refuse(name, "seconds, from 0.1 to 2000000, or 0 for never");
    *out_ms = (int)ms;
    return RCHAN_OK;
}

rchan_status options_read_workers(int *out) {
    const char *text = variable("RCHAN_WORKERS");
    *out = text ? WORKERS_AUTO : WORKERS_UNSET;
    if (text && !strcmp(text, "auto"))
        return RCHAN_OK;
    return read_number(out, "RCHAN_WORKERS", 0, MAX_WORKERS, "0 to 1000, or auto");
}

static rchan_status read_texts(void) {
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        rchan_release(*texts[i].field);
        *texts[i].field = variable(texts[i].name) ? text_copy(variable(texts[i].name)) : NULL;
        if (variable(texts[i].name) && !*texts[i].field)
            return fail_memory();
    }
    rchan_release(hostfile_text);
    hostfile_text = NULL;
    return defaults.hostfile
               ? small_file_read(&hostfile_text, &hostfile_size, defaults.hostfile, "the host file")
               : RCHAN_OK;
}

rchan_status options_read_variables(int *workers) {
    int pin = 0;
    int is_off = 0;
    defaults.threads = 1;
    defaults.timeout_ms = DEFAULT_TIMEOUT_MS;
    TRY(options_read_workers(workers));
    TRY(read_texts());
    TRY(read_number(&defaults.threads, "RCHAN_THREADS", 1, INT32_MAX, "a number from 1"));
    TRY(choice_from_variable(&pin, "RCHAN_PIN", "none, cores or nodes",
                             (const char *[]){"none", "cores", "nodes", NULL}));
    TRY(choice_from_variable(&is_off, "RCHAN_ENCRYPT", "on or off",
                             (const char *[]){"on", "off", NULL}));
    TRY(seconds_from_variable(&defaults.timeout_ms, "RCHAN_LAUNCH_TIMEOUT"));
    defaults.pin = pin;
    defaults.unencrypted = is_off;
    defaults.timeout_ms = defaults.timeout_ms ? defaults.timeout_ms : RCHAN_FOREVER;
    return RCHAN_OK;
}

void options_unset_variables(void) {
    static const char *const others[] = {"RCHAN_WORKERS", "RCHAN_THREADS",        "RCHAN_PIN",
                                         "RCHAN_ENCRYPT", "RCHAN_LAUNCH_TIMEOUT", "RCHAN_TRACE",
                                         "RCHAN_DEBUG"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (variable(texts[i].name))
            unsetenv(texts[i].name);
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        unsetenv(others[i]);
}

/* The launcher, the hosts and the flags go together. A caller who names a launcher or hosts
 * inherits none of them. */
static void inherit_defaults(rchan_launch *options) {
#define INHERIT(field) options->field = options->field ? options->field : defaults.field
    if (!options->launcher && !options->hosts && !options->hostfile) {
        INHERIT(launcher);
        INHERIT(hosts);
        INHERIT(hostfile);
        INHERIT(flags);
    }
    INHERIT(threads);
    INHERIT(pin);
    INHERIT(timeout_ms);
    INHERIT(cluster);
    INHERIT(listen);
    INHERIT(ports);
    INHERIT(unencrypted);
#undef INHERIT
}

static rchan_status read_hosts(struct hosts *out, const rchan_launch *options) {
    if (options->hosts && options->hostfile)
        return rchan_fail_with(RCHAN_INVALID, "give hosts or a host file, not both");
    if (options->hosts)
        return hosts_parse(out, options->hosts, strlen(options->hosts), "the list of hosts");
    if (!options->hostfile)
        return RCHAN_OK;
    RCHAN_AUTO const char *text = NULL;
    size_t size = hostfile_size;
    if (options->hostfile != defaults.hostfile)
        TRY(small_file_read(&text, &size, options->hostfile, "the host file"));
    return hosts_parse(out, text ? text : hostfile_text, size, options->hostfile);
}

rchan_status launch_plan_make(struct launch_plan *plan, const rchan_launch *given) {
    rchan_launch *options = &plan->options;
    *options = given ? *given : (rchan_launch){0};
    inherit_defaults(options);
    const char *ports = options->ports;
    if (options->threads < 0)
        return rchan_fail_with(RCHAN_INVALID, "the number of threads is negative");
    if ((unsigned)options->pin > RCHAN_PIN_NODES)
        return rchan_fail_with(RCHAN_INVALID, "%d is not an rchan_pin", (int)options->pin);
    if (ports && (!parse_range(&ports, &plan->first_port, &plan->last_port, UINT16_MAX) || *ports ||
                  !plan->first_port))
        return rchan_fail_with(RCHAN_INVALID, "the ports are '%s', not a range such as 9000-9100",
                               options->ports);
    TRY(read_hosts(&plan->hosts, options));
    const char *default_name = plan->hosts.count ? "ssh" : "local";
    TRY(launcher_find(&plan->launcher, options->launcher ? options->launcher : default_name));
    if (plan->hosts.count && !plan->launcher->start)
        return rchan_fail_with(RCHAN_INVALID, "the launcher %s takes no hosts",
                               plan->launcher->name);
    if (plan->launcher == &join_launcher && !options->cluster)
        return rchan_fail_with(RCHAN_INVALID, "workers join by a file; name one with --cluster");
    TRY(variables_pack(&plan->variables, options->variables));
    if (plan->launcher == &join_launcher && (options->is_private || plan->variables))
        return rchan_fail_with(RCHAN_INVALID,
                               "the launcher join only waits for workers that are started "
                               "separately, so it cannot %s; use local, ssh, srun or mpirun",
                               options->is_private ? "make them private" : "set their variables");
    return RCHAN_OK;
}

rchan_status launch_plan_count(int *out, const struct launch_plan *plan) {
    const rchan_launcher *launcher = plan->launcher;
    *out = launcher_count_in_flags(plan);
    if (!*out)
        *out = hosts_slots(&plan->hosts);
    if (*out)
        return RCHAN_OK;
    return launcher->count ? launcher->count(out, launcher->context) : count_cores(out);
}
