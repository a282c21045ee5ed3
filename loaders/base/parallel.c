#include "loaders/base/parallel.h"

#include "loaders/base/support.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

struct loop {
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_int lanes_started;
    atomic_bool failed;
    rchan_status status;
    char *error;
};

static void *run_lane(void *argument) {
    struct loop *loop = argument;
    int lane = loop->lanes_started++;
    for (size_t index = 0; !loop->failed && (index = loop->next++) < loop->count;) {
        rchan_status status = loop->task(loop->context, lane, index);
        if (status && !atomic_exchange(&loop->failed, true)) {
            loop->status = status;
            loop->error = strdup(rchan_error());
        }
    }
    return NULL;
}

/* A thread that cannot be had only makes the loop slower. */
rchan_status parallel_for(size_t count, int lanes, parallel_task *task, void *context) {
    struct loop loop = {.task = task, .context = context, .count = count};
    pthread_t helpers[MAX_LANES];
    size_t wanted = MIN(count, (size_t)MIN(lanes, MAX_LANES));
    size_t started = 0;
    while (started + 1 < wanted && !pthread_create(&helpers[started], NULL, run_lane, &loop))
        started++;
    run_lane(&loop);
    while (started)
        pthread_join(helpers[--started], NULL);
    FREE_AUTO char *error = loop.error;
    if (loop.status && !error)
        return fail_allocation();
    return loop.status ? rchan_fail_with(loop.status, "%s", error) : RCHAN_OK;
}

int core_count(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return (int)sysconf(_SC_NPROCESSORS_ONLN);
    return CPU_COUNT(&allowed);
}
