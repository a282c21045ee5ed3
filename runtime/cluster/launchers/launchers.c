/* The launchers whose one command starts a task for each worker: Slurm's srun, and Open MPI's
 * mpirun. */
#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/base/numbers.h"
#include "runtime/cluster/launchers/engines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* 0 if it is unset. A count of GPUs may follow their type, as in "a100:4". */
static int slurm_number(const char *name) {
    const char *text = getenv(name);
    int number = 0;
    if (text && strchr(text, ':'))
        text = strrchr(text, ':') + 1;
    return text && parse_int(&text, &number, INT16_MAX) ? number : 0;
}

/* The allocation's tasks, or else its GPUs, or else its nodes. */
static rchan_status count_allocation(int *out, void *context) {
    (void)context;
    int nodes = slurm_number("SLURM_JOB_NUM_NODES");
    int choices[] = {slurm_number("SLURM_NTASKS"),
                     nodes * slurm_number("SLURM_NTASKS_PER_NODE"),
                     slurm_number("SLURM_GPUS"),
                     nodes * slurm_number("SLURM_GPUS_PER_NODE"),
                     nodes * slurm_number("SLURM_GPUS_ON_NODE"),
                     nodes};
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
        if ((*out = choices[i]))
            return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID, "this is not inside a Slurm allocation; run it from "
                                          "sbatch or salloc, or give --workers");
}

/* Open MPI finds an allocation's nodes by itself. */
static rchan_status count_ranks(int *out, void *context) {
    return getenv("SLURM_JOB_ID") ? count_allocation(out, context) : count_cores(out);
}

/* "a:2,b:1" with `colons`, or else "a,a,b". */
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

static rchan_status run_tasks(const rchan_launch_request *request, const char **words,
                              const char **end, const char *where) {
    *end++ = "sh";
    *end++ = "-c";
    *end = request->script;
    return rchan_launch_run(request, words, where, request->workers, 1);
}

/* A task or node that fails does not end the step, and a later step may share its CPUs. */
static rchan_status start_srun(const rchan_launch_request *request, void *context) {
    (void)context;
    char tasks[32];
    char cpus[32];
    RCHAN_AUTO const char *hosts = NULL;
    const char *words[20] = {"srun",      tasks,      "--input=all", "--kill-on-bad-exit=0",
                             "--no-kill", "--wait=0", "--mpi=none"};
    const char **word = words + 7;
    rchan_status status = list_hosts(&hosts, request, false);
    if (status)
        return status;
    snprintf(tasks, sizeof tasks, "--ntasks=%d", request->workers);
    snprintf(cpus, sizeof cpus, "--cpus-per-task=%d", slurm_number("SLURM_CPUS_PER_TASK"));
    if (getenv("SLURM_JOB_ID"))
        *word++ = "--overlap";
    if (getenv("SLURM_JOB_ID") && request->workers > slurm_number("SLURM_NTASKS"))
        *word++ = "--overcommit";
    if (slurm_number("SLURM_CPUS_PER_TASK")) /* which Slurm 22.05 does not hand down */
        *word++ = cpus;
    if (*hosts)
        *word++ = "--distribution=arbitrary", *word++ = "--nodelist", *word++ = hosts;
    return run_tasks(request, words, word, *hosts ? hosts : "Slurm's nodes");
}

/* By default it would bind each rank, with all its threads, to one core. */
static rchan_status start_mpirun(const rchan_launch_request *request, void *context) {
    (void)context;
    char ranks[16];
    RCHAN_AUTO const char *hosts = NULL;
    const char *words[16] = {"mpirun", "-np",       ranks,  "--stdin",
                             "all",    "--bind-to", "none", "--oversubscribe"};
    const char **word = words + 8;
    rchan_status status = list_hosts(&hosts, request, true);
    if (status)
        return status;
    snprintf(ranks, sizeof ranks, "%d", request->workers);
    if (*hosts)
        *word++ = "--host", *word++ = hosts;
    return run_tasks(request, words, word, *hosts ? hosts : "mpirun's hosts");
}

const rchan_launcher srun_launcher = {"srun", start_srun, count_allocation};
const rchan_launcher mpirun_launcher = {"mpirun", start_mpirun, count_ranks};
