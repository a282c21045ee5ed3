/* The built-in launchers, and the table in which all launchers are found by name.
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

#include "common/parse.h"
#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/core/message.h"

#include <rchan/placement.h>

#include <pthread.h>
#include <sys/param.h>

/* Appends two words to a command, and moves *end past them. */
static void add_option(const char ***end, const char *option, const char *value) {
    *(*end)++ = option;
    *(*end)++ = value;
}

/* ssh makes one connection to each host, all at once. Everything but the port and the user is left
 * to the user's own ssh configuration. */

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

/* Slurm's srun and Open MPI's mpirun are each run once, and start one task for each worker. */

/* Returns the number in one of Slurm's variables, or 0 if it is unset. A count of GPUs may follow
 * their type, as in "a100:4". */
static int slurm_number(const char *name) {
    const char *text = getenv(name);
    int number = 0;
    if (text && strchr(text, ':'))
        text = strrchr(text, ':') + 1;
    return text && parse_int(&text, &number, INT16_MAX) ? number : 0;
}

/* Counts one worker for each task of the allocation. If that names no tasks, it counts the GPUs,
 * and failing that the nodes. */
static rchan_status count_allocation(int *out, void *context) {
    (void)context;
    int nodes = slurm_number("SLURM_JOB_NUM_NODES");
    int choices[] = {slurm_number("SLURM_NTASKS"),
                     nodes * slurm_number("SLURM_NTASKS_PER_NODE"),
                     slurm_number("SLURM_GPUS"),
                     nodes * slurm_number("SLURM_GPUS_PER_NODE"),
                     nodes * slurm_number("SLURM_GPUS_ON_NODE"),
                     nodes};
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        *out = choices[i];
        if (*out)
            return RCHAN_OK;
    }
    return rchan_fail_with(RCHAN_INVALID, "this is not inside a Slurm allocation; run it from "
                                          "sbatch or salloc, or give --workers");
}

/* Inside a Slurm allocation, Open MPI finds the nodes by itself, so the count is the same as
 * srun's. */
static rchan_status count_ranks(int *out, void *context) {
    return getenv("SLURM_JOB_ID") ? count_allocation(out, context) : count_cores(out);
}

/* Gives the hosts as one word: "a:2,b:1" with `colons`, and otherwise "a,a,b". The caller releases
 * *out, even after a failure. */
static rchan_status list_hosts(const char **out, const rchan_launch_request *request, bool colons) {
    *out = text_copy("");
    for (const rchan_host *host = request->hosts; host < request->hosts + request->host_count;
         host++) {
        if (host->port || host->user)
            return rchan_fail_with(RCHAN_INVALID, "only ssh takes a user or a port, as %s has",
                                   host->name);
        for (int i = 0; *out && i < (colons ? 1 : host->workers); i++) {
            RCHAN_AUTO const char *before = *out;
            *out = colons ? text_format("%s%s%s:%d", before, *before ? "," : "", host->name,
                                        host->workers)
                          : text_format("%s%s%s", before, *before ? "," : "", host->name);
        }
    }
    return *out ? RCHAN_OK : fail_memory();
}

/* Completes the command in `words`, whose next free place is `end`, and runs it. */
static rchan_status run_tasks(const rchan_launch_request *request, const char **words,
                              const char **end, const char *where) {
    *end++ = "sh";
    add_option(&end, "-c", request->script);
    return rchan_launch_run(request, words, where, request->workers, 1);
}

/* The flags keep the job step running when a task or a node fails, and let a later step share its
 * CPUs. */
static rchan_status start_srun(const rchan_launch_request *request, void *context) {
    (void)context;
    char tasks[32];
    char cpus[32];
    RCHAN_AUTO const char *hosts = NULL;
    const char *words[20] = {"srun",      tasks,      "--input=all", "--kill-on-bad-exit=0",
                             "--no-kill", "--wait=0", "--mpi=none"};
    const char **word = words + 7;
    TRY(list_hosts(&hosts, request, false));
    snprintf(tasks, sizeof tasks, "--ntasks=%d", request->workers);
    snprintf(cpus, sizeof cpus, "--cpus-per-task=%d", slurm_number("SLURM_CPUS_PER_TASK"));
    if (getenv("SLURM_JOB_ID"))
        *word++ = "--overlap";
    if (getenv("SLURM_JOB_ID") && request->workers > slurm_number("SLURM_NTASKS"))
        *word++ = "--overcommit";
    if (slurm_number("SLURM_CPUS_PER_TASK")) /* srun 22.05 does not inherit it from the job */
        *word++ = cpus;
    if (*hosts) {
        *word++ = "--distribution=arbitrary";
        add_option(&word, "--nodelist", hosts);
    }
    return run_tasks(request, words, word, *hosts ? hosts : "Slurm's nodes");
}

/* Without "--bind-to none", mpirun would bind each task, with all its threads, to one core. */
static rchan_status start_mpirun(const rchan_launch_request *request, void *context) {
    (void)context;
    char ranks[16];
    RCHAN_AUTO const char *hosts = NULL;
    const char *words[16] = {"mpirun", "-np",       ranks,  "--stdin",
                             "all",    "--bind-to", "none", "--oversubscribe"};
    const char **word = words + 8;
    TRY(list_hosts(&hosts, request, true));
    snprintf(ranks, sizeof ranks, "%d", request->workers);
    if (*hosts)
        add_option(&word, "--host", hosts);
    return run_tasks(request, words, word, *hosts ? hosts : "mpirun's hosts");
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
static const rchan_launcher srun_launcher = {"srun", start_srun, count_allocation};
static const rchan_launcher mpirun_launcher = {"mpirun", start_mpirun, count_ranks};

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
