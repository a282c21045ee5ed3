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
    bool cancellable = timeout_ms && patience != PROMPT;
    if (cancellable && rchan_cancelled()) {
        core_unlock(core);
        return cancel_check();
    }
    int64_t deadline = deadline_after(timeout_ms);
    int64_t last_word = patience == OWNER_DECIDES ? DEADLINE_NEVER
                        : timeout_ms < 0          ? 0
                                                  : deadline_after(FAIR_TIME_MS);
    struct sleeper sleeper;
    struct question question;
    struct request *request = &question.request;
    sleeper_init(&sleeper);
    sleeper_ask(&sleeper, &question, draft);
    if (timeout_ms == 0 || !sleeper_wait(&sleeper, deadline, cancellable)) {
        request_cancel(core, request);
        if (!sleeper_wait(&sleeper, last_word, false)) {
            request_abandon(core, request);
            request->status = RCHAN_TIMEOUT;
        }
    }
    core_unlock(core);
    sleeper_destroy(&sleeper);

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

rchan_status ask_process(int id, struct message draft, int timeout_ms, struct message **reply) {
    draft.to = id;
    rchan_status status = process_lock_for(id);
    return status ? status
                  : ask_and_unlock(&draft, timeout_ms,
                                   draft.type == MESSAGE_CALL ? GIVE_UP : PROMPT, reply);
}

struct message addressed(struct message draft, const struct reference *target) {
    draft.type = draft.type ? draft.type : MESSAGE_OPERATE;
    draft.object = target->id;
    draft.to = target->id.owner;
    return draft;
}

rchan_status ask_owner(const struct reference *target, struct message draft, int timeout_ms,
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
    if (!(status = ask_and_unlock(&draft, RCHAN_FOREVER, PROMPT, NULL)))
        *out = handle_share(reference);
    return status;
}

rchan_status await_any(const struct reference *const *targets, size_t count, int timeout_ms) {
    struct question *questions = calloc(count, sizeof *questions);
    rchan_status status = questions ? process_lock() : fail_memory();
    if (status) {
        free(questions);
        return status;
    }
    struct sleeper sleeper;
    sleeper_init(&sleeper);
    for (size_t i = 0; i < count; i++) {
        struct message draft = addressed((struct message){.code = OPERATION_WAIT}, targets[i]);
        sleeper_ask(&sleeper, &questions[i], &draft);
    }
    bool answered = sleeper_wait(&sleeper, deadline_after(timeout_ms), true);
    for (size_t i = 0; i < count; i++) {
        request_abandon(&process.core, &questions[i].request);
        request_clear(&questions[i].request);
    }
    core_unlock(&process.core);
    sleeper_destroy(&sleeper);
    free(questions);
    return answered || (status = cancel_check()) ? status : process_report(RCHAN_TIMEOUT, NULL);
}
