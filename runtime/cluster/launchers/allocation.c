#include "runtime/cluster/launchers/allocation.h"

#include "common/parse.h"
#include "runtime/base/error.h"
#include "runtime/base/handle.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Adds up the counts of those items of a list that start with `prefix`. An item is like "2",
 * "a100:2" or "gpu:a100:2(IDX:0-1)", and there are commas between items. */
static int add_counts(const char *list, const char *prefix) {
    int total = 0;
    for (const char *item = list; item; item = strchr(item, ',')) {
        item += *item == ',';
        const char *colon = memrchr(item, ':', strcspn(item, ",("));
        const char *digits = colon ? colon + 1 : item;
        int count = 0;
        if (!strncmp(item, prefix, strlen(prefix)) && parse_int(&digits, &count, INT16_MAX))
            total = MIN(total + count, INT16_MAX);
    }
    return total;
}

int slurm_number(const char *name) { return add_counts(getenv(name), ""); }

static int count_tasks(void) {
    int tasks = slurm_number("SLURM_NTASKS");
    return tasks ? tasks
                 : slurm_number("SLURM_JOB_NUM_NODES") * slurm_number("SLURM_NTASKS_PER_NODE");
}

/* Adds the nodes of a line like "Nodes=node[1-2] CPU_IDs=0-7 Mem=1000 GRES=gpu:2(IDX:0-1)". */
static rchan_status add_nodes(struct allocation *allocation, const char *line) {
    HOSTS_AUTO struct hosts hosts = {0};
    const char *names = line + strlen("Nodes=");
    const char *resources = strstr(line, " GRES=");
    int gpus = resources ? add_counts(resources + strlen(" GRES="), "gpu:") : 0;
    TRY(hosts_parse(&hosts, names, strcspn(names, " \n"), "Slurm's list of nodes"));
    size_t count = allocation->count + hosts.count;
    struct allocated_node *nodes = reallocarray(allocation->nodes, count, sizeof *nodes);
    if (!nodes)
        return fail_memory();
    allocation->nodes = nodes;
    for (size_t i = 0; i < hosts.count; i++)
        nodes[allocation->count++] = (struct allocated_node){retained(hosts.at[i].name), gpus};
    return RCHAN_OK;
}

/* With --exclusive a job holds all of a node's GPUs, but its steps get only those of its --gres.
 * `list` is like "gres/gpu:2", or "gres:gpu:2" in an older Slurm. */
static void limit_gpus(struct allocation *allocation, const char *list) {
    int most = add_counts(list, "gres/gpu:") + add_counts(list, "gres:gpu:");
    for (size_t i = 0; most && i < allocation->count; i++)
        allocation->nodes[i].gpus = MIN(allocation->nodes[i].gpus, most);
}

/* The variable is like "4,3(x2)", which stands for 4, 3 and 3, in the order of the nodes. */
static void read_tasks_per_node(struct allocation *allocation) {
    const char *at = getenv("SLURM_TASKS_PER_NODE");
    size_t node = 0;
    for (int tasks = 0; at && parse_int(&at, &tasks, INT16_MAX); at += strspn(at, "),")) {
        int repeats = 1;
        at += strspn(at, "(x");
        parse_int(&at, &repeats, INT32_MAX);
        for (; repeats > 0 && node < allocation->count; repeats--)
            allocation->nodes[node++].tasks = tasks;
    }
}

/* For one job of an array, scontrol may show the others too. */
rchan_status allocation_read(struct allocation *allocation) {
    const char *job = getenv("SLURM_JOB_ID");
    FILE *report =
        job ? popen("scontrol --details show job \"$SLURM_JOB_ID\" </dev/null 2>/dev/null", "re")
            : NULL;
    if (!report)
        return RCHAN_OK;
    rchan_status status = RCHAN_OK;
    char *line = NULL;
    bool is_ours = false;
    for (size_t capacity = 0; !status && getline(&line, &capacity, report) > 0;) {
        char id[32];
        const char *text = line + strspn(line, " ");
        if (sscanf(line, "JobId=%31s", id) == 1)
            is_ours = !strcmp(id, job);
        else if (is_ours && !strncmp(text, "Nodes=", strlen("Nodes=")))
            status = add_nodes(allocation, text);
        else if (is_ours && !strncmp(text, "TresPerNode=", strlen("TresPerNode=")))
            limit_gpus(allocation, text + strlen("TresPerNode="));
    }
    if (!status && !feof(report))
        status = rchan_fail_with(RCHAN_IO, "cannot read scontrol's answer: %s", strerror(errno));
    free(line);
    pclose(report);
    if (count_tasks())
        read_tasks_per_node(allocation);
    if (status != RCHAN_INVALID)
        return status;
    allocation_clear(allocation); /* srun can use nodes that a list of hosts cannot hold */
    return RCHAN_OK;
}

void allocation_clear(struct allocation *allocation) {
    for (size_t i = 0; i < allocation->count; i++)
        rchan_release(allocation->nodes[i].name);
    free(allocation->nodes);
    *allocation = (struct allocation){0};
}

/* With --gres, salloc sets no variable for the GPUs, and sbatch sets one for its first node. */
rchan_status allocation_count_workers(int *out) {
    ALLOCATION_AUTO struct allocation allocation = {0};
    int nodes = slurm_number("SLURM_JOB_NUM_NODES");
    *out = count_tasks();
    if (!*out)
        *out = slurm_number("SLURM_GPUS");
    if (!*out)
        *out = nodes * slurm_number("SLURM_GPUS_PER_NODE");
    if (!*out)
        TRY(allocation_read(&allocation));
    for (size_t i = 0; i < allocation.count; i++)
        *out += allocation.nodes[i].gpus;
    if (!*out)
        *out = nodes * slurm_number("SLURM_GPUS_ON_NODE");
    if (!*out)
        *out = nodes;
    if (*out)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID, "this is not inside a Slurm allocation; run it from "
                                          "sbatch or salloc, or give --workers");
}
