/* The launcher "srun", which starts one Slurm task for each worker.
 *
 * The tasks are usually one job step. It has --overlap, so that it can share the job's resources
 * with the step that the master may be in, and with the steps of other launches.
 *
 * That fails in a job that asked for a total of GPUs over several nodes, with --gpus=N. A step
 * inherits the total, and Slurm then refuses a step on only some of the nodes. With --overlap it
 * also refuses a step on all of them, or leaves GPUs out. So there each node gets a step of its
 * own, which asks for that node's GPUs. If that cannot be done, the one step goes without
 * --overlap. */
#include "runtime/cluster/launchers/srun.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/cluster/launchers/allocation.h"
#include "runtime/cluster/launchers/flags.h"
#include "runtime/cluster/remote/commands.h"

#include <sys/param.h>

#define TASKS_FLAG "@(-n*|--ntasks)"
#define NODE_LIST_FLAG "@(-[wF]*|--nodelist|--nodefile)"

/* With one of these, the user decides which tasks and GPUs go where. */
#define LAYOUT_FLAG \
    "@(-[nNwFxrG]*|--ntasks*|--node*|--exclude|--relative|--gpus*|--gres|--tres-per-task)"

struct step {
    int tasks;
    const char *nodes;       /* the node of each task, as in "a,a,b", or "" to let Slurm choose */
    const char *other_nodes; /* NULL unless this is the step of one node, which `nodes` names */
    int gpus;                /* of that one node */
    bool overlaps, overcommits;
};

/* The fixed flags keep the step running when a task or a node fails, and give the tasks the
 * master's variables even under sbatch --export=NONE. The user's flags come after ours, because
 * srun takes the last of two. */
static rchan_status run_step(struct launch *launch, struct step step) {
    const char *flags = launch->plan->options.flags;
    char tasks[32];
    char cpus[32];
    char gpus[32];
    const char *words[24] = {"srun",      tasks,      "--input=all", "--kill-on-bad-exit=0",
                             "--no-kill", "--wait=0", "--mpi=none",  "--export=ALL"};
    size_t count = 8;
    snprintf(tasks, sizeof tasks, "--ntasks=%d", step.tasks);
    snprintf(cpus, sizeof cpus, "--cpus-per-task=%d", slurm_number("SLURM_CPUS_PER_TASK"));
    snprintf(gpus, sizeof gpus, "--gpus=%d", step.gpus);
    if (step.overlaps && !flags_have(flags, "--exclus*"))
        words[count++] = "--overlap";
    if (step.overcommits)
        words[count++] = "--overcommit";
    /* srun 22.05 does not inherit it from the job. */
    if (slurm_number("SLURM_CPUS_PER_TASK") && !getenv("SRUN_CPUS_PER_TASK") &&
        !flags_have(flags, "--cpus-per-gpu"))
        words[count++] = cpus;
    /* Without --exclude, Slurm 24.11 may keep such a step pending for ever. */
    if (step.other_nodes) {
        words[count++] = gpus;
        words[count++] = "--exclude";
        words[count++] = step.other_nodes;
    }
    if (flags_have(flags, NODE_LIST_FLAG))
        step.nodes = "";
    if (*step.nodes) {
        words[count++] = step.other_nodes ? "--nodes=1" : "--distribution=arbitrary";
        words[count++] = "--nodelist";
        words[count++] = step.nodes;
    }
    struct command_spec command = {.words = words,
                                   .flags_at = count,
                                   .where = *step.nodes ? step.nodes : "Slurm's nodes",
                                   .copies = step.tasks,
                                   .workers_each = 1};
    words[count++] = "/bin/sh";
    words[count++] = "-c";
    words[count] = launch->request.script;
    return commands_run(launch, &command);
}

static rchan_status run_step_on(struct launch *launch, const rchan_host *host,
                                const struct allocation *allocation) {
    const struct allocated_node *node = NULL;
    RCHAN_AUTO const char *others = text_copy("");
    for (size_t i = 0; others && i < allocation->count; i++) {
        const char *name = allocation->nodes[i].name;
        if (!strcmp(name, host->name)) {
            node = &allocation->nodes[i];
        } else {
            RCHAN_AUTO const char *before = others;
            others = text_format("%s%s%s", before, *before ? "," : "", name);
        }
    }
    if (!others)
        return fail_memory();
    if (!node)
        return rchan_fail_with(RCHAN_INVALID, "%s is not one of this Slurm job's nodes",
                               host->name);
    int tasks_gpus = slurm_number("SLURM_GPUS_PER_TASK") * host->workers;
    return run_step(launch,
                    (struct step){.tasks = host->workers,
                                  .nodes = node->name,
                                  .other_nodes = others,
                                  .gpus = tasks_gpus ? MIN(tasks_gpus, node->gpus) : node->gpus,
                                  .overlaps = true,
                                  .overcommits = host->workers > node->tasks});
}

/* Unless the user named hosts, a node has a slot for each of its tasks, or else of its GPUs. */
static rchan_status run_step_on_each(struct launch *launch, const struct allocation *allocation) {
    HOSTS_AUTO struct hosts nodes = {calloc(MAX_WORKERS, sizeof *nodes.at)};
    if (!nodes.at)
        return fail_memory();
    int tasks_per_gpu = slurm_number("SLURM_NTASKS_PER_GPU");
    for (; nodes.count < MIN(allocation->count, MAX_WORKERS); nodes.count++) {
        const struct allocated_node *node = &allocation->nodes[nodes.count];
        int slots =
            node->tasks && !tasks_per_gpu ? node->tasks : node->gpus * MAX(tasks_per_gpu, 1);
        nodes.at[nodes.count] = (rchan_host){retained(node->name), .workers = slots};
    }
    hosts_distribute(&nodes, launch->earlier_workers, launch->request.workers);
    const struct hosts *hosts = launch->plan->hosts.count ? &launch->plan->hosts : &nodes;
    for (size_t i = 0; i < hosts->count; i++)
        TRY(run_step_on(launch, &hosts->at[i], allocation));
    return RCHAN_OK;
}

/* Returns whether every node has GPUs, and not all have the same number. */
static bool has_uneven_gpus(const struct allocation *allocation) {
    bool is_uneven = false;
    for (size_t i = 0; i < allocation->count; i++) {
        if (!allocation->nodes[i].gpus)
            return false;
        is_uneven |= allocation->nodes[i].gpus != allocation->nodes[0].gpus;
    }
    return is_uneven;
}

static rchan_status start_srun(const rchan_launch_request *request, void *context) {
    (void)context;
    struct launch *launch = (struct launch *)request;
    const char *flags = launch->plan->options.flags;
    ALLOCATION_AUTO struct allocation allocation = {0};
    RCHAN_AUTO const char *hosts = NULL;
    TRY(flags_check_count(flags, TASKS_FLAG, request->workers));
    TRY(hosts_join(&hosts, &launch->plan->hosts, false));
    if (!slurm_number("SLURM_GPUS_PER_NODE"))
        TRY(allocation_read(&allocation));
    bool shares_a_total = slurm_number("SLURM_GPUS") && slurm_number("SLURM_JOB_NUM_NODES") > 1;
    if (allocation.count && (shares_a_total || has_uneven_gpus(&allocation)) &&
        !flags_have(flags, LAYOUT_FLAG))
        return run_step_on_each(launch, &allocation);
    bool can_overlap = !shares_a_total || slurm_number("SLURM_GPUS_PER_TASK") ||
                       flags_have(flags, "@(--gpus-per-*|--gres|--tres-per-task)");
    bool is_in_job = getenv("SLURM_JOB_ID");
    bool is_crowded = request->workers > slurm_number("SLURM_NTASKS");
    return run_step(launch, (struct step){.tasks = request->workers,
                                          .nodes = hosts,
                                          .overlaps = is_in_job && can_overlap,
                                          .overcommits = is_in_job && is_crowded});
}

static rchan_status count_tasks(int *out, void *context) {
    (void)context;
    return allocation_count_workers(out);
}

const rchan_launcher srun_launcher = {"srun", start_srun, count_tasks};

int srun_count_in_flags(const struct launch_plan *plan) {
    const char *flags = plan->options.flags;
    int tasks = flags_number(flags, TASKS_FLAG);
    int nodes = flags_number(flags, "@(-N*|--nodes)");
    if (!nodes)
        nodes = plan->hosts.count ? (int)plan->hosts.count : slurm_number("SLURM_JOB_NUM_NODES");
    return tasks ? tasks : nodes * flags_number(flags, "--ntasks-per-node");
}
