/* The launchers for ssh and mpirun, and the table in which all launchers are found by name. The
 * launcher for Slurm is in srun.c.
 *
 * To add a launcher:
 *
 * 1. Write its `start` function in this file. That builds a command which runs `request->script`
 *    with sh on other hosts, and passes the command to rchan_launch_run. start_ssh is a good
 *    example, and include/rchan/launch.h gives the rules.
 * 2. If the launcher can tell how many workers to start by default, write a `count` function too.
 * 3. Define an rchan_launcher with a name and those functions, and list it in `launchers` below.
 * 4. Add its name to the lists in cli/launch.h, include/rchan/process.h, include/rchan/launch.h and
 *    docs/clusters.md, and run `./dev docs`.
 *
 * `--launcher NAME` then selects it. All the rest is done for it by ../remote/commands.c. A program
 * can add a launcher without changing rchan, by calling rchan_launcher_register. */
#include "runtime/cluster/launchers/launchers.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/cluster/launchers/allocation.h"
#include "runtime/cluster/launchers/flags.h"
#include "runtime/cluster/launchers/srun.h"
#include "runtime/cluster/remote/commands.h"

#include <rchan/placement.h>

#include <pthread.h>
#include <sys/param.h>

/* Appends two words to a command, and moves *end past them. */
static void add_option(const char ***end, const char *option, const char *value) {
    *(*end)++ = option;
    *(*end)++ = value;
}

/* ssh makes one connection to each host, all at once. Everything but the port and the user is left
 * to the user's own ssh configuration. ssh takes the first value of an option, so the user's flags
 * win by coming first. Only -T cannot be undone, because a terminal would echo the secret. */

static rchan_status start_ssh(const rchan_launch_request *request, void *context) {
    (void)context;
    if (!request->host_count)
        return rchan_fail_with(RCHAN_INVALID, "ssh needs hosts; give --hosts or --hostfile");
    for (size_t i = 0; i < request->host_count; i++) {
        const rchan_host *host = &request->hosts[i];
        char port[8];
        const char *words[12] = {"ssh", "-T"};
        const char **word = words + 2;
        snprintf(port, sizeof port, "%d", host->port);
        if (host->port)
            add_option(&word, "-p", port);
        if (host->user)
            add_option(&word, "-l", host->user);
        *word++ = host->name;
        add_option(&word, "exec sh -c", request->quoted_script);
        TRY(rchan_launch_run(request, words, host->name, 1, host->workers));
    }
    return RCHAN_OK;
}

/* Open MPI's mpirun is run once, and starts one MPI rank for each worker. */

#define RANKS_FLAG "?(-)-@(n|np|c)"

/* The flags that choose a binding, as "--map-by node:PE=4" does. */
#define BINDING_FLAG                                             \
    "@(?(-)-@(bind-to*|cpu-set|cpu-list|cpus-per-*|rankfile|rf)" \
    "|*:@(pe|PE)?(-list|-LIST)|*_binding_policy)"

/* Inside a Slurm allocation, Open MPI finds the nodes by itself, so the count is the same as
 * srun's. */
static rchan_status count_ranks(int *out, void *context) {
    (void)context;
    return getenv("SLURM_JOB_ID") ? allocation_count_workers(out) : count_cores(out);
}

/* Each of our options is left out if the user's flags have a say in it, because Open MPI 5 refuses
 * an option that is given twice. Without "--bind-to none", mpirun would bind each rank, with all
 * its threads, to one core. mpirun passes no stdin to the ranks on its own host, so the cluster
 * file goes in a variable. Under sbatch --export=NONE, the srun that starts Open MPI's daemons
 * would give them no variables, so SLURM_EXPORT_ENV is set. */
static rchan_status start_mpirun(const rchan_launch_request *request, void *context) {
    (void)context;
    struct launch *launch = (struct launch *)request;
    const char *flags = launch->plan->options.flags;
    char ranks[16];
    RCHAN_AUTO const char *hosts = NULL;
    const char *words[16] = {"mpirun"};
    const char **word = words + 1;
    TRY(flags_check_count(flags, RANKS_FLAG, request->workers));
    TRY(hosts_join(&hosts, &launch->plan->hosts, true));
    snprintf(ranks, sizeof ranks, "%d", request->workers);
    if (!flags_have(flags, RANKS_FLAG))
        add_option(&word, "-np", ranks);
    if (!flags_have(flags, "?(-)-stdin"))
        add_option(&word, "--stdin", "none");
    if (!flags_have(flags, BINDING_FLAG))
        add_option(&word, "--bind-to", "none");
    if (!flags_have(flags, "*@(oversubscribe|OVERSUBSCRIBE)*"))
        *word++ = "--oversubscribe";
    bool names_hosts = *hosts && !flags_have(flags, "?(-)-@(H|host)");
    if (names_hosts)
        add_option(&word, "--host", hosts);
    *word++ = "/bin/sh";
    add_option(&word, "-c", request->script);
    return commands_run(launch,
                        &(struct command_spec){.words = words,
                                               .flags_at = 1,
                                               .where = names_hosts ? hosts : "mpirun's hosts",
                                               .copies = request->workers,
                                               .workers_each = 1,
                                               .variable = "SLURM_EXPORT_ENV=ALL",
                                               .exports_cluster_file = true});
}

/* The table. */

rchan_status count_cores(int *out) {
    const rchan_topology *topology = NULL;
    TRY(rchan_topology_get(&topology));
    int available = rchan_cores_available();
    *out = MIN(MIN(topology->core_count, available), MAX_WORKERS);
    return RCHAN_OK;
}

static rchan_status count_one(int *out, void *context) {
    (void)context;
    *out = 1;
    return RCHAN_OK;
}

const rchan_launcher local_launcher = {"local"};
const rchan_launcher join_launcher = {"join", .count = count_one};
static const rchan_launcher ssh_launcher = {"ssh", start_ssh};
static const rchan_launcher mpirun_launcher = {"mpirun", start_mpirun, count_ranks};

int launcher_count_in_flags(const struct launch_plan *plan) {
    if (plan->launcher == &srun_launcher)
        return srun_count_in_flags(plan);
    return plan->launcher == &mpirun_launcher ? flags_number(plan->options.flags, RANKS_FLAG) : 0;
}

enum { MAX_LAUNCHERS = 32 };

/* The mutex guards the table, which ends at its first NULL. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const rchan_launcher *launchers[MAX_LAUNCHERS + 1] = {
    &local_launcher, &ssh_launcher, &srun_launcher, &mpirun_launcher, &join_launcher};

/* Returns the index of the launcher with that name or, if there is none, of the first NULL. */
static size_t index_of(const char *name) {
    size_t index = 0;
    while (launchers[index] && strcmp(launchers[index]->name, name) != 0)
        index++;
    return index;
}

rchan_status rchan_launcher_register(const rchan_launcher *launcher) {
    if (!launcher || !launcher->name || !launcher->start)
        return rchan_fail_with(RCHAN_INVALID, "a launcher needs a name and a start");
    rchan_status status = RCHAN_OK;
    pthread_mutex_lock(&mutex);
    size_t index = index_of(launcher->name);
    if (launchers[index])
        status = rchan_fail_with(RCHAN_INVALID, "there is a launcher called %s", launcher->name);
    else if (index == MAX_LAUNCHERS)
        status = rchan_fail_with(RCHAN_LIMIT, "there can be only %d launchers", MAX_LAUNCHERS);
    else
        launchers[index] = launcher;
    pthread_mutex_unlock(&mutex);
    return status;
}

rchan_status launcher_find(const rchan_launcher **out, const char *name) {
    pthread_mutex_lock(&mutex);
    *out = launchers[index_of(name)];
    if (!*out)
        rchan_fail("there is no launcher called '%s', only", name);
    for (size_t i = 0; !*out && launchers[i]; i++)
        rchan_fail("%s%s %s", rchan_error(), i ? "," : "", launchers[i]->name);
    pthread_mutex_unlock(&mutex);
    return *out ? RCHAN_OK : RCHAN_NOT_FOUND;
}
