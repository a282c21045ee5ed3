/* rchan_everywhere calls a function on every process, and can replay it on later workers.
 *
 * 1. The master records the call, under the same lock as it sends it. So each worker, even one that
 *    is still starting, gets either the call or its replay, and never both.
 * 2. When a new worker is given its id, the master queues all the recorded calls for it as one call
 *    of REPLAY_FUNCTION.
 * 3. The worker holds back its other calls until that one has succeeded. If it fails, the master
 *    removes the worker. */
#include "runtime/calls/calls.h"

#include "abi/sized.h"
#include "runtime/core/members.h"
#include "runtime/driver/driver.h"

#include <utlist.h>

/* Its argument is a list of (function, arguments). */
#define REPLAY_FUNCTION "rchan.replay"

/* The caller's side. */

struct replay {
    struct replay *prev, *next;
    rchan_value *call; /* the function's name and its arguments */
};

static struct replay *replays; /* the core's lock guards the list */

static void write_replays(struct writer *writer, const void *subject) {
    const struct replay *replay = NULL;
    size_t count = 0;
    DL_COUNT((const struct replay *)subject, replay, count);
    write_list_start(writer, count);
    for (replay = subject; replay; replay = replay->next)
        write_value(writer, replay->call);
}

rchan_status replay_queue_for(rchan_future **out, int id) {
    RCHAN_AUTO rchan_value *calls = NULL;
    if (!replays)
        return RCHAN_OK;
    TRY(value_build(&calls, write_replays, replays));
    return call_queue(out, id, REPLAY_FUNCTION, calls);
}

static void remove_replay(struct replay *replay) {
    struct core *core = driver_lock();
    DL_DELETE(replays, replay);
    core_unlock(core);
    rchan_release(replay->call);
    free(replay);
}

static rchan_status queue_for_all_peers(struct fan_out **out, struct core *core,
                                        const char *function, rchan_value *args) {
    TRY(fan_out_new(out, table_count(&core->peers)));
    TABLE_EACH (struct peer, peer, &core->peers) {
        if (peer->state == PEER_GONE || !is_public(peer->id))
            continue;
        struct branch *branch = &(*out)->branches[(*out)->count++];
        branch->id = peer->id;
        TRY(call_queue(&branch->call, peer->id, function, args));
    }
    return RCHAN_OK;
}

static rchan_status call_and_record(struct fan_out **out, struct replay **recorded,
                                    const char *function, rchan_value *args) {
    RCHAN_AUTO rchan_value *call = NULL;
    struct core *core = NULL;
    TRY(rchan_pack(&call, function, args));
    TRY(driver_lock_running(&core));
    struct replay *replay = *recorded = malloc(sizeof *replay);
    if (replay) {
        replay->call = retained(call);
        DL_APPEND(replays, replay);
    }
    rchan_status status = replay ? queue_for_all_peers(out, core, function, args) : fail_memory();
    core_send_and_unlock(core);
    return status;
}

static rchan_status call_each(struct fan_out **out, const rchan_everywhere_options *options,
                              const char *function, const rchan_value *args) {
    int all[MAX_WORKERS + 1];
    const int *ids = options->ids ? options->ids : all;
    size_t count = options->ids ? options->count : rchan_procs(all, MAX_WORKERS + 1);
    TRY(fan_out_new(out, count));
    for (size_t i = 0; i < count; i++)
        fan_out_call(*out, ids[i], function, args);
    return RCHAN_OK;
}

/* Returns whether some calls failed, and all of those because their process died. */
static bool only_deaths(const struct fan_out *calls) {
    bool any = false;
    for (size_t i = 0; calls && i < calls->count; i++) {
        if (calls->branches[i].status && calls->branches[i].status != RCHAN_DIED)
            return false;
        any = any || calls->branches[i].status;
    }
    return any;
}

/* The callback can take the value of each failure. The combined failure is then restored. */
static void report_failures(const struct fan_out *calls, const rchan_everywhere_options *options) {
    struct saved_error combined;
    error_save(&combined);
    RCHAN_AUTO rchan_value *first_value = rchan_error_take_value();
    for (size_t i = 0; i < calls->count; i++) {
        const struct branch *branch = &calls->branches[i];
        if (!branch->status)
            continue;
        rchan_fail_with_value(branch->error_value, "%s", combined.message);
        options->on_error(branch->id, branch->status, branch->error ? branch->error : "",
                          options->context);
    }
    rchan_fail_with_value(first_value, "%s", combined.message);
}

rchan_status rchan_everywhere_with_sized(const char *function, const rchan_value *args,
                                         const rchan_everywhere_options *options,
                                         size_t options_size) {
    rchan_everywhere_options known;
    if (sized_read(&known, sizeof known, options, options_size))
        return RCHAN_UNSUPPORTED;
    options = &known;
    if (options->count && !options->ids)
        return fail_null("ids");
    if (options->replay && (options->ids || rchan_myid() != MASTER))
        return rchan_fail_with(RCHAN_INVALID,
                               "only the master can replay a call, and only one on every process");
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO struct fan_out *calls = NULL;
    struct replay *replay = NULL;
    TRY(call_pack(&packed, function, (rchan_item[]){RCHAN_ITEM(args)}, args != NULL));
    rchan_status status = options->replay ? call_and_record(&calls, &replay, function, packed)
                                          : call_each(&calls, options, function, packed);
    if (!status)
        status = fan_out_finish(calls, function, false);
    /* A call that fails would fail on every new worker too, so it is not replayed. */
    if (status && replay && !only_deaths(calls))
        remove_replay(replay);

    if (status && calls && options->on_error)
        report_failures(calls, options);
    return status;
}

rchan_status rchan_everywhere_items(const char *function, const rchan_item *items, size_t count) {
    RCHAN_AUTO rchan_value *args = NULL;
    TRY(rchan_pack_items(&args, items, count));
    return rchan_everywhere_with(function, args, NULL);
}

/* The new worker's side. */

static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_holding; /* it is changed under the mutex, and may be read without it */
static struct message *held;

void replay_expect(void) { is_holding = true; }

/* A replayed call may itself wait for a method, or for a call that this process makes on itself. */
static bool must_not_be_held(const struct message *call) {
    return call->from == rchan_myid() || call->code == CALL_METHOD ||
           (call->text && !strcmp(call->text, REPLAY_FUNCTION));
}

void call_start_after_replay(struct message *call) {
    bool is_held = false;
    if (is_holding && !must_not_be_held(call)) {
        pthread_mutex_lock(&held_mutex);
        is_held = is_holding;
        if (is_held)
            DL_APPEND(held, call);
        pthread_mutex_unlock(&held_mutex);
    }
    if (!is_held)
        call_start(call);
}

/* New calls are held until the list is empty, so that all calls start in their order of arrival. */
static void start_held_calls(void) {
    while (is_holding) {
        pthread_mutex_lock(&held_mutex);
        struct message *calls = held;
        held = NULL;
        is_holding = calls != NULL;
        pthread_mutex_unlock(&held_mutex);
        for (struct message *next = NULL; calls; calls = next) {
            next = calls->next;
            call_start(calls);
        }
    }
}

static rchan_status run_replays(const rchan_value *calls, rchan_value **result, void *context) {
    (void)context;
    for (size_t i = 0; i < rchan_value_length(calls); i++) {
        RCHAN_AUTO const char *function = NULL;
        RCHAN_AUTO rchan_value *args = NULL;
        RCHAN_AUTO rchan_value *unused = NULL;
        TRY(rchan_value_at(calls, i, &function, &args));
        TRY(function_run(function, args, &unused));
    }
    start_held_calls();
    return rchan_pack(result);
}

__attribute__((constructor)) static void register_replay(void) {
    function_register_wrapper(REPLAY_FUNCTION, run_replays);
}
