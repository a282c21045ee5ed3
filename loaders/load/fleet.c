#include "loaders/load/fleet.h"

#include "loaders/base/support.h"
#include "loaders/devices/device.h"

#include <sched.h>
#include <stdio.h>

#define SURVEY_FUNCTION "rchan.load.survey"

struct answer {
    rchan_future *call;
    rchan_process_info info;
    int cores, first_cpu; /* Slurm may give each worker of a host its own */
};

static int first_cpu(void) {
    cpu_set_t allowed;
    int cpu = 0;
    if (!sched_getaffinity(0, sizeof allowed, &allowed))
        while (!CPU_ISSET(cpu, &allowed))
            cpu++;
    return cpu;
}

static rchan_status describe_self(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    struct site site = {0};
    bool wants_gpus = false;
    int gpus = 0;
    size_t gpu_bytes = 0;
    rchan_status status = rchan_unpack(args, &wants_gpus);
    if (!status && wants_gpus && !(status = gpus_find(&site.gpu, &gpus)))
        status = device_check(site, "give its size", site.gpu->capacity(&gpu_bytes, 0));
    return rchan_pack(result, rchan_cores_available(), first_cpu(), rchan_memory_available(), gpus,
                      gpu_bytes, status ? rchan_error() : "");
}

__attribute__((constructor)) static void register_survey(void) {
    rchan_register(SURVEY_FUNCTION, describe_self, NULL);
}

/* Workers that share a GPU each count all of it: one that is full hands its tile back. */
static rchan_status add_answer(struct inventory *inventory, struct answer *answers, size_t index) {
    struct answer *answer = &answers[index];
    RCHAN_AUTO const char *problem = NULL;
    size_t host_bytes = 0;
    size_t gpu_bytes = 0;
    int gpus = 0;
    rchan_status status = rchan_fetch(answer->call, &answer->cores, &answer->first_cpu, &host_bytes,
                                      &gpus, &gpu_bytes, &problem);
    if (status)
        return status == RCHAN_DIED ? RCHAN_OK : status;
    for (size_t i = 0; i < index; i++)
        if (answers[i].cores && !strcmp(answers[i].info.host, answer->info.host))
            host_bytes = 0;
    inventory->workers++;
    inventory->host_bytes += host_bytes;
    inventory->gpu_bytes += gpu_bytes;
    inventory->gpus = MAX(inventory->gpus, gpus);
    if (*problem)
        snprintf(inventory->gpu_problem, sizeof inventory->gpu_problem, "on %.64s %s", answer->info.host,
                 problem);
    return RCHAN_OK;
}

static size_t fewest_cores(const struct answer *answers, size_t count) {
    size_t fewest = SIZE_MAX;
    for (const struct answer *one = answers; one < answers + count; one++) {
        size_t sharers = 1;
        for (const struct answer *other = answers; other < answers + count; other++)
            sharers += other != one && other->first_cpu == one->first_cpu &&
                       !strcmp(other->info.host, one->info.host);
        fewest = one->cores ? MIN(fewest, one->cores / sharers) : fewest;
    }
    return fewest;
}

rchan_status fleet_count(struct inventory *out) {
    size_t capacity = rchan_workers(NULL, 0);
    FREE_AUTO int *ids = calloc(capacity, sizeof *ids);
    if (!ids)
        return fail_allocation();
    *out = (struct inventory){.cores_each = SIZE_MAX};
    size_t present = rchan_workers(ids, capacity);
    rchan_process_info info;
    for (size_t i = 0; i < MIN(present, capacity); i++)
        out->workers += !rchan_process_is_local(ids[i]) && !rchan_process_describe(ids[i], &info);
    return RCHAN_OK;
}

rchan_status fleet_survey(struct inventory *out, bool wants_gpus) {
    size_t capacity = rchan_workers(NULL, 0);
    FREE_AUTO int *ids = calloc(capacity, sizeof *ids);
    FREE_AUTO struct answer *answers = calloc(capacity, sizeof *answers);
    if (!ids || !answers)
        return fail_allocation();
    *out = (struct inventory){0};
    size_t present = rchan_workers(ids, capacity);
    size_t count = 0;
    for (size_t i = 0; i < MIN(present, capacity); i++)
        count += !rchan_process_is_local(ids[i]) &&
                 !rchan_process_describe(ids[i], &answers[count].info) &&
                 !rchan_remotecall(&answers[count].call, ids[i], SURVEY_FUNCTION, wants_gpus);
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; i < count; i++) {
        status = status ? status : add_answer(out, answers, i);
        rchan_release(answers[i].call);
    }
    out->cores_each = fewest_cores(answers, count);
    return status;
}
