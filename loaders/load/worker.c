/* A worker's side of a load. `work` is the remote call: it takes its arguments from the setup
 * channel, unpacks the source and the spec, selects a GPU, maps the caller's array if it can, and
 * runs a session (see session.c) until the caller closes the channels. */
#include "loaders/load/worker.h"

#include "loaders/base/support.h"
#include "loaders/load/session.h"
#include "loaders/source/source.h"

#define WORK_FUNCTION "rchan.load.work"

/* A worker that is bound to a NUMA node takes one of that node's GPUs, if it has any. Other workers
 * are spread over all the GPUs by rank. */
static int choose_gpu(const struct gpu_driver *driver, int gpus, const rchan_process_info *own) {
    const rchan_topology *topology = NULL;
    int near[gpus];
    int count = 0;
    for (int gpu = 0; own->node != RCHAN_ANY_NODE && gpu < gpus; gpu++)
        if (device_node((struct device){driver, gpu}) == own->node)
            near[count++] = gpu;
    if (!count || rchan_topology_get(&topology))
        return own->rank % gpus;
    return near[own->rank / topology->node_count % count];
}

/* Also moves the thread to the GPU's NUMA node if it may, so that the reading threads and their
 * buffers are near the GPU. */
static rchan_status select_gpu(struct device *device, const struct load_spec *spec,
                               bool writes_array) {
    rchan_process_info own;
    int visible = 0;
    TRY(gpus_find(&device->gpu, &visible));
    TRY(rchan_process_describe(rchan_myid(), &own));
    device->index =
        writes_array ? spec->array_gpu : choose_gpu(device->gpu, MIN(spec->gpus, visible), &own);
    rchan_run_on_node(device_node(*device));
    return device_select(*device);
}

/* Unpacks the call into `setup`. The caller releases `setup->spec` and `setup->destination`, even
 * if this fails. */
static rchan_status set_up(struct session_setup *setup, const struct worker_call *call) {
    RCHAN_AUTO rchan_source *source = NULL;
    bool is_remote = !rchan_process_is_local(rchan_owner(call->results));
    TRY(source_unpack(&source, call->source));
    source->opened_on_other_host = is_remote;
    TRY(spec_unpack((struct load_spec **)&setup->spec, call->spec, source));
    const struct load_spec *spec = setup->spec;
    setup->threads = spec->io.read_threads;
    bool writes_array = !is_remote && rchan_value_kind(call->destination) != RCHAN_KIND_NIL;
    bool only_sends_rows = spec->into == RCHAN_INTO_ARRAY && !writes_array && !spec->function[0];
    if (spec->gpus && !only_sends_rows)
        TRY(select_gpu(&setup->device, spec, writes_array));
    if (writes_array)
        TRY(destination_open((struct destination **)&setup->destination, setup->device,
                             call->destination));
    return RCHAN_OK;
}

static rchan_status run_session(const struct session_setup *setup) {
    RCHAN_AUTO struct session *session = NULL;
    TRY(session_new(&session, setup));
    for (;;)
        TRY(session_step(session, RCHAN_FOREVER));
}

/* Reports a failure that belongs to no tile. If even that fails, it closes the results channel with
 * the error, which ends the load. */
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
    RCHAN_AUTO rchan_value *spec = NULL;
    RCHAN_AUTO rchan_value *source = NULL;
    RCHAN_AUTO rchan_value *destination = NULL;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    RCHAN_AUTO rchan_channel *from_caller = NULL;
    TRY(rchan_unpack(args, &from_caller));
    rchan_status status = rchan_take(from_caller, &spec, &source, &destination, &jobs, &results);
    if (status)
        return is_load_over(status) ? RCHAN_OK : status;
    struct session_setup setup = {.jobs = jobs, .results = results};
    status = set_up(&setup, &(struct worker_call){spec, source, destination, jobs, results});
    if (!status)
        status = run_session(&setup);
    status = is_load_over(status) ? RCHAN_OK : report_failure(&setup, status);
    rchan_release(setup.destination);
    rchan_release(setup.spec);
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
    TRY(rchan_put(*setup, call->spec, call->source, call->destination, call->jobs, call->results));
    return rchan_remotecall(out, id, WORK_FUNCTION, *setup);
}

/* The setup channel has one item, which either the worker or the caller takes. If the caller gets
 * it, the worker has not begun and will do nothing. */
void worker_end(rchan_future *call, rchan_channel *setup, bool always_waits) {
    PRESERVE_ERROR();
    RCHAN_AUTO rchan_value *untaken = NULL;
    rchan_close(setup, NULL);
    if (rchan_take_within(setup, 0, &untaken) || always_waits)
        calls_end(&call, 1, true);
    else
        rchan_release(call);
    rchan_release(setup);
}
