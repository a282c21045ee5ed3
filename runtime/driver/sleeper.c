#include "runtime/driver/sleeper.h"

#include "runtime/base/thread.h"
#include "runtime/driver/cancel.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/polling.h"
#include "runtime/driver/driver.h"

#include <utlist.h>

void sleeper_init(struct waits_for *waits_for) {
    *waits_for = (struct waits_for){.answered = NULL};
    condition_init(&waits_for->woken);
}

void sleeper_destroy(struct waits_for *waits_for) { pthread_cond_destroy(&waits_for->woken); }

static void note_answer(struct core *core, struct request *request) {
    (void)core;
    struct pending_request *pending_request = (struct pending_request *)request;
    DL_APPEND(pending_request->waits_for->answered, pending_request);
    pending_request->waits_for->has_answer = true;
    pthread_cond_signal(&pending_request->waits_for->woken);
}

const struct waits_for *sleeper_of(const struct request *request) {
    return request->complete == note_answer ? ((const struct pending_request *)request)->waits_for : NULL;
}

void sleeper_ask(struct waits_for *waits_for, struct pending_request *pending_request, const struct message *draft) {
    *pending_request = (struct pending_request){{.complete = note_answer}, waits_for};
    request_start(&process.core, &pending_request->request, draft);
}

struct pending_request *waiter_wait(struct waits_for *waits_for, int64_t deadline, bool cancellable) {
    activity_wait(waits_for, deadline);
    bool is_announced = process.core.outbox && !waits_for->answered;
    if (is_announced)
        polling_announce();
    core_unlock(&process.core);
    bool blocks = !waits_for->has_answer;
    if (blocks)
        threadpool_block();
    if (blocks || is_announced)
        polling_run(&waits_for->has_answer);
    if (cancellable && waits_for->has_answer)
        cancel_poll();
    core_lock(&process.core);
    if (blocks) {
        while (!waits_for->answered && cancel_wait(&waits_for->woken, deadline, cancellable))
            continue;
        threadpool_unblock();
    }
    activity_wait(NULL, DEADLINE_NEVER);
    struct pending_request *pending_request = waits_for->answered;
    if (pending_request)
        DL_DELETE(waits_for->answered, pending_request);
    waits_for->has_answer = waits_for->answered;
    return pending_request;
}
