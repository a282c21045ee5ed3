#include "runtime/driver/request.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/objects.h"
#include "runtime/driver/cancel.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/sleeper.h"

#include <rchan/call.h>

/* Without it, a timeout of 0 would find an item on a local owner and never on a remote one. */
enum { FAIR_TIME_MS = 500 };

static rchan_status ask_and_unlock(const struct message *draft, int timeout_ms,
                                   enum patience patience, struct message **reply) {
    struct core *core = &process.core;
    bool cancellable = timeout_ms && patience != NEVER_WAITS;
    if (cancellable && rchan_cancelled()) {
        core_unlock(core);
        return cancel_check();
    }
    int64_t deadline = deadline_after(timeout_ms);
    int64_t last_word = patience == TIMEOUT_BY_OWNER ? DEADLINE_NEVER
                        : timeout_ms < 0          ? 0
                                                  : deadline_after(FAIR_TIME_MS);
    struct waits_for waits_for;
    struct pending_request pending_request;
    struct request *request = &pending_request.request;
    sleeper_init(&waits_for);
    sleeper_ask(&waits_for, &pending_request, draft);
    if (timeout_ms == 0 || !waiter_wait(&waits_for, deadline, cancellable)) {
        request_cancel(core, request);
        if (!waiter_wait(&waits_for, last_word, false)) {
            request_abandon(core, request);
            request->status = RCHAN_TIMEOUT;
        }
    }
    core_unlock(core);
    sleeper_destroy(&waits_for);

    rchan_status status =
        request->status == RCHAN_TIMEOUT && cancellable ? cancel_check() : RCHAN_OK;
    if (!status && (status = process_report(request->status, request->error)))
        process_defer_to_exit();
    if (!status && reply) {
        *reply = request->reply;
        request->reply = NULL;
    }
    request_clear(request);
    return status;
}

rchan_status request_to_process(int id, struct message draft, int timeout_ms, struct message **reply) {
    draft.to = id;
    rchan_status status = process_lock_for(id);
    return status ? status
                  : ask_and_unlock(&draft, timeout_ms,
                                   draft.type == MESSAGE_CALL ? GIVE_UP : NEVER_WAITS, reply);
}

struct message addressed(struct message draft, const struct reference *target) {
    draft.type = draft.type ? draft.type : MESSAGE_OPERATE;
    draft.object = target->id;
    draft.to = target->id.owner;
    return draft;
}

rchan_status proxy_request(const struct reference *target, struct message draft, int timeout_ms,
                       enum patience patience, struct message **reply) {
    draft = addressed(draft, target);
    rchan_status status = process_lock();
    return status ? status : ask_and_unlock(&draft, timeout_ms, patience, reply);
}

rchan_status ask_to_create(struct reference **out, rchan_kind kind, int owner,
                           struct message draft) {
    rchan_status status = process_lock_for(owner);
    if (status)
        return status;
    RCHAN_AUTO struct reference *reference = reference_first(&process.core, kind, owner);
    if (!reference) {
        core_unlock(&process.core);
        return fail_memory();
    }
    draft.type = MESSAGE_CREATE;
    draft = addressed(draft, reference);
    if (!(status = ask_and_unlock(&draft, RCHAN_FOREVER, NEVER_WAITS, NULL)))
        *out = handle_share(reference);
    return status;
}

rchan_status await_any(const struct reference *const *targets, size_t count, int timeout_ms) {
    struct pending_request *questions = calloc(count, sizeof *questions);
    rchan_status status = questions ? process_lock() : fail_memory();
    if (status) {
        free(questions);
        return status;
    }
    struct waits_for waits_for;
    sleeper_init(&waits_for);
    for (size_t i = 0; i < count; i++) {
        struct message draft = addressed((struct message){.code = OPERATION_WAIT}, targets[i]);
        sleeper_ask(&waits_for, &questions[i], &draft);
    }
    bool answered = waiter_wait(&waits_for, deadline_after(timeout_ms), true);
    for (size_t i = 0; i < count; i++) {
        request_abandon(&process.core, &questions[i].request);
        request_clear(&questions[i].request);
    }
    core_unlock(&process.core);
    sleeper_destroy(&waits_for);
    free(questions);
    return answered || (status = cancel_check()) ? status : process_report(RCHAN_TIMEOUT, NULL);
}
