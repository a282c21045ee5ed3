#include "runtime/calls/replay.h"

#include "runtime/calls/callee.h"
#include "runtime/driver/driver.h"

#include <utlist.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool gate_is_shut;
static struct message *held;

void replays_expect(void) { gate_is_shut = true; }

/* What a replayed call may itself be waiting for is let through. */
bool replays_hold(struct message *call) {
    if (!gate_is_shut || call->from == process.core.id || call->code == CALL_METHOD ||
        (call->text && !strcmp(call->text, REPLAY_FUNCTION)))
        return false;
    pthread_mutex_lock(&gate);
    bool holds = gate_is_shut;
    if (holds)
        DL_APPEND(held, call);
    pthread_mutex_unlock(&gate);
    return holds;
}

/* It opens only once nothing is held, so that calls still start in order. */
static void open_gate(void) {
    for (bool shut = true; shut;) {
        pthread_mutex_lock(&gate);
        struct message *calls = held;
        held = NULL;
        gate_is_shut = shut = calls;
        pthread_mutex_unlock(&gate);
        for (struct message *next = NULL; calls; calls = next) {
            next = calls->next;
            functions_start_call(calls);
        }
    }
}

static rchan_status run_replays(const rchan_value *calls, rchan_value **result, void *context) {
    (void)context;
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < rchan_value_length(calls); i++) {
        RCHAN_AUTO const char *function = NULL;
        RCHAN_AUTO rchan_value *args = NULL;
        RCHAN_AUTO rchan_value *unused = NULL;
        if (!(status = rchan_value_at(calls, i, &function, &args)))
            status = function_run(function, args, &unused);
    }
    if (status)
        return status; /* and the master removes this worker */
    open_gate();
    return rchan_pack(result);
}

__attribute__((constructor)) static void register_replay(void) {
    function_register_wrapper(REPLAY_FUNCTION, run_replays);
}
