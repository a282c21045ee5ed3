#include "runtime/driver/sleeper.h"

#include "runtime/base/thread.h"
#include "runtime/driver/cancel.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/polling.h"
#include "runtime/driver/driver.h"

#include <utlist.h>

void sleeper_init(struct sleeper *sleeper) {
    *sleeper = (struct sleeper){.answered = NULL};
    condition_init(&sleeper->woken);
}

void sleeper_destroy(struct sleeper *sleeper) { pthread_cond_destroy(&sleeper->woken); }

static void note_answer(struct core *core, struct request *request) {
    (void)core;
    struct question *question = (struct question *)request;
    DL_APPEND(question->sleeper->answered, question);
    question->sleeper->has_answer = true;
    pthread_cond_signal(&question->sleeper->woken);
}

const struct sleeper *sleeper_of(const struct request *request) {
    return request->complete == note_answer ? ((const struct question *)request)->sleeper : NULL;
}

void sleeper_ask(struct sleeper *sleeper, struct question *question, const struct message *draft) {
    *question = (struct question){{.complete = note_answer}, sleeper};
    request_start(&process.core, &question->request, draft);
}

struct question *sleeper_wait(struct sleeper *sleeper, int64_t deadline, bool cancellable) {
    activity_wait(sleeper, deadline);
    bool is_announced = process.core.outbox && !sleeper->answered;
    if (is_announced)
        polling_announce();
    core_unlock(&process.core);
    bool blocks = !sleeper->has_answer;
    if (blocks)
        pool_block();
    if (blocks || is_announced)
        polling_run(&sleeper->has_answer);
    if (cancellable && sleeper->has_answer)
        cancel_poll();
    core_lock(&process.core);
    if (blocks) {
        while (!sleeper->answered && cancel_wait(&sleeper->woken, deadline, cancellable))
            continue;
        pool_unblock();
    }
    activity_wait(NULL, DEADLINE_NEVER);
    struct question *question = sleeper->answered;
    if (question)
        DL_DELETE(sleeper->answered, question);
    sleeper->has_answer = sleeper->answered;
    return question;
}
