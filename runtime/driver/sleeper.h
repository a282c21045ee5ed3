/* A thread that waits for the answers to its requests. A sleeper and its questions are that
 * thread's own records. Everything here but sleeper_init and sleeper_destroy wants the core's lock
 * held. */
#pragma once

#include "runtime/core/requests.h"

struct pending_request {
    struct request request;
    struct waits_for *waits_for;
    struct pending_request *prev, *next;
};

struct waits_for {
    pthread_cond_t woken;
    struct pending_request *answered;
    atomic_bool has_answer;
};

void sleeper_init(struct waits_for *waits_for);
void sleeper_destroy(struct waits_for *waits_for);

/* Sends a copy of the draft. The question stays in place until it is answered or abandoned. */
void sleeper_ask(struct waits_for *waits_for, struct pending_request *pending_request, const struct message *draft);

/* NULL if that request is no question. */
const struct waits_for *sleeper_of(const struct request *request);

/* Gives each answered question once; NULL at the deadline, or if it is `cancellable` and its call
 * is cancelled. It lets go of the lock meanwhile, which sends what is pending. */
struct pending_request *waiter_wait(struct waits_for *waits_for, int64_t deadline, bool cancellable);
