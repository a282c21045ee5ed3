#include "loaders/base/parallel.h"

#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"

struct loop {
    struct pool_work work;
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next;
    struct first_failure failure;
};

void failure_keep(struct first_failure *failure, rchan_status status) {
    if (status && !atomic_exchange(&failure->happened, true)) {
        failure->status = status;
        failure->error = strdup(rchan_error());
    }
}

rchan_status failure_raise(const struct first_failure *failure) {
    if (failure->status && !failure->error)
        return fail_allocation();
    return failure->status ? rchan_fail_with(failure->status, "%s", failure->error) : RCHAN_OK;
}

static void run_tasks(struct pool_work *work) {
    struct loop *loop = (struct loop *)work;
    for (size_t index = 0; !loop->failure.happened && (index = loop->next++) < loop->count;)
        failure_keep(&loop->failure, loop->task(loop->context, index));
}

rchan_status parallel_for(size_t count, int threads, parallel_task *task, void *context) {
    struct loop loop = {.work.run = run_tasks, .task = task, .context = context, .count = count};
    thread_pool_submit(&loop.work, (int)MIN(count, (size_t)threads) - 1);
    run_tasks(&loop.work);
    thread_pool_withdraw(&loop.work);
    rchan_status status = failure_raise(&loop.failure);
    free(loop.failure.error);
    return status;
}
