#include "loaders/load/worker.h"

#include "loaders/base/support.h"
#include "loaders/load/session.h"
#include "loaders/source/source.h"

#define WORK_FUNCTION "rchan.load.work"

/* A pinned worker cannot move to its GPU, so it takes one of its own node's if there is any. */
static int choose_gpu(const struct gpu_driver *driver, int gpus, const rchan_process_info *own) {
    const rchan_topology *topology = NULL;
    int near[gpus];
    int count = 0;
    for (int device = 0; own->node != RCHAN_ANY_NODE && device < gpus; device++)
        if (device_node((struct site){driver, device}) == own->node)
            near[count++] = device;
    if (!count || rchan_topology_get(&topology))
        return own->rank % gpus;
    return near[own->rank / topology->node_count % count];
}

/* The thread moves to the GPU's node if it may, so that its threads and buffers are there too. */
static rchan_status select_gpu(struct site *site, const struct job *job, bool writes_array) {
    rchan_process_info own;
    int visible = 0;
    TRY(gpus_find(&site->gpu, &visible));
    TRY(rchan_process_describe(rchan_myid(), &own));
    site->device =
        writes_array ? job->array_gpu : choose_gpu(site->gpu, MIN(job->gpus, visible), &own);
    rchan_run_on_node(device_node(*site));
    return device_select(*site);
}

/* The setup holds the job and the destination, whatever this returns. */
static rchan_status set_up(struct session_setup *setup, const struct worker_call *call) {
    RCHAN_AUTO rchan_source *source = NULL;
    bool is_far = !rchan_process_is_local(rchan_owner(call->results));
    TRY(source_unpack(&source, call->source));
    source->opened_on_other_host = is_far;
    TRY(spec_unpack((struct job **)&setup->job, call->job, source));
    const struct job *job = setup->job;
    setup->threads = job->io.read_threads;
    bool writes_array = !is_far && rchan_value_kind(call->destination) != RCHAN_KIND_NIL;
    bool only_sends_rows = job->into == RCHAN_INTO_ARRAY && !writes_array && !job->function[0];
    if (job->gpus && !only_sends_rows)
        TRY(select_gpu(&setup->site, job, writes_array));
    if (writes_array)
        TRY(destination_open((struct destination **)&setup->destination, setup->site,
                             call->destination));
    return RCHAN_OK;
}

static rchan_status run_session(const struct session_setup *setup) {
    RCHAN_AUTO struct session *session = NULL;
    TRY(session_new(&session, setup));
    for (;;)
        TRY(session_step(session, RCHAN_FOREVER));
}

/* Reports a failure that belongs to no tile. */
static rchan_status report_failure(const struct session_setup *setup, rchan_status failure) {
    RCHAN_AUTO rchan_value *outcome = NULL;
    if (session_pack_failure(&outcome, setup, failure, -1) || rchan_put(setup->results, outcome))
        return rchan_close(setup->results, rchan_error());
    return RCHAN_OK;
}

static bool is_load_over(rchan_status status) {
    return status == RCHAN_CLOSED || status == RCHAN_CANCELLED;
}

static rchan_status work(const rchan_value *args, rchan_value **result, void *context) {
    (void)result;
    (void)context;
    RCHAN_AUTO rchan_value *job = NULL;
    RCHAN_AUTO rchan_value *source = NULL;
    RCHAN_AUTO rchan_value *destination = NULL;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    RCHAN_AUTO rchan_channel *from_caller = NULL;
    TRY(rchan_unpack(args, &from_caller));
    rchan_status status = rchan_take(from_caller, &job, &source, &destination, &jobs, &results);
    if (status)
        return is_load_over(status) ? RCHAN_OK : status;
    struct session_setup setup = {.jobs = jobs, .results = results};
    status = set_up(&setup, &(struct worker_call){job, source, destination, jobs, results});
    if (!status)
        status = run_session(&setup);
    status = is_load_over(status) ? RCHAN_OK : report_failure(&setup, status);
    rchan_release(setup.destination);
    rchan_release(setup.job);
    rchan_run_on_node(RCHAN_ANY_NODE);
    return status;
}

__attribute__((constructor)) static void register_work(void) {
    rchan_register(WORK_FUNCTION, work, NULL);
}

rchan_status worker_start(rchan_future **out, rchan_channel **setup, int id,
                          const struct worker_call *call) {
    TRY(rchan_channel_new(setup, rchan_myid(), 1, NULL));
    rchan_set_label(*setup, "load setup");
    TRY(rchan_put(*setup, call->job, call->source, call->destination, call->jobs, call->results));
    return rchan_remotecall(out, id, WORK_FUNCTION, *setup);
}

/* Only one of the worker and the caller can take the item, which settles whether it has begun. */
void worker_end(rchan_future *call, rchan_channel *setup, bool always_waits) {
    FREE_AUTO char *error = strdup(rchan_error());
    RCHAN_AUTO rchan_value *untaken = NULL;
    rchan_close(setup, NULL);
    if (rchan_take_within(setup, 0, &untaken) || always_waits)
        calls_end(&call, 1, true);
    else
        rchan_release(call);
    rchan_release(setup);
    restore_error(RCHAN_OK, error);
}
