#include "runtime/process/ask.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/objects.h"
#include "runtime/core/requests.h"
#include "runtime/process/process.h"

/* Without it, a timeout of 0 would find an item on a local owner and never on a remote one. */
enum { FAIR_TIME_MS = 500 };

/* A blocked thread. It is a record on that thread's own stack. */
struct sleeper {
    pthread_cond_t woken;
    atomic_bool answered;
};

struct question {
    struct request request;
    struct sleeper *sleeper;
};

static void wake(struct core *core, struct request *request) {
    (void)core;
    struct sleeper *sleeper = ((struct question *)request)->sleeper;
    sleeper->answered = true;
    pthread_cond_signal(&sleeper->woken);
}

static void pose(struct question *question, struct sleeper *sleeper, const struct message *draft) {
    *question = (struct question){{.complete = wake}, sleeper};
    request_start(&process.core, &question->request, draft);
}

/* Lets go of the lock, which sends what is pending, and has it again when it returns. */
static bool sleep_until(struct sleeper *sleeper, int64_t deadline) {
    struct core *core = &process.core;
    core_unlock(core);
    bool blocks = !sleeper->answered;
    if (blocks)
        pool_block();
    core_lock(core);
    while (!sleeper->answered && condition_wait(&sleeper->woken, &core->mutex, deadline))
        continue;
    if (blocks)
        pool_unblock();
    return sleeper->answered;
}

static rchan_status ask_and_unlock(const struct message *draft, int timeout_ms,
                                   enum patience patience, struct message **reply) {
    struct core *core = &process.core;
    int64_t deadline = deadline_after(timeout_ms);
    int64_t last_word =
        deadline_after(patience == GIVE_UP && timeout_ms >= 0 ? FAIR_TIME_MS : RCHAN_FOREVER);
    struct sleeper sleeper = {.answered = false};
    struct question question;
    struct request *request = &question.request;
    condition_init(&sleeper.woken);
    pose(&question, &sleeper, draft);
    if (timeout_ms == 0 || !sleep_until(&sleeper, deadline)) {
        request_cancel(core, request);
        if (!sleep_until(&sleeper, last_word)) {
            request_abandon(core, request);
            request->status = RCHAN_TIMEOUT;
        }
    }
    core_unlock(core);
    pthread_cond_destroy(&sleeper.woken);

    rchan_status status = process_report(request->status, request->error);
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
    return status ? status : ask_and_unlock(&draft, timeout_ms, GIVE_UP, reply);
}

static struct message addressed(struct message draft, const struct reference *target) {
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
    if (!(status = ask_and_unlock(&draft, RCHAN_FOREVER, OWNER_DECIDES, NULL)))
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
    struct sleeper sleeper = {.answered = false};
    condition_init(&sleeper.woken);
    for (size_t i = 0; i < count; i++) {
        struct message draft = addressed((struct message){.code = OPERATION_WAIT}, targets[i]);
        pose(&questions[i], &sleeper, &draft);
    }
    bool answered = sleep_until(&sleeper, deadline_after(timeout_ms));
    for (size_t i = 0; i < count; i++) {
        request_abandon(&process.core, &questions[i].request);
        request_clear(&questions[i].request);
    }
    core_unlock(&process.core);
    pthread_cond_destroy(&sleeper.woken);
    free(questions);
    return answered ? RCHAN_OK : process_report(RCHAN_TIMEOUT, NULL);
}
