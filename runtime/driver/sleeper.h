/* A thread that waits for the answers to its requests. A sleeper and its questions are that
 * thread's own records. Everything here but sleeper_init and sleeper_destroy wants the core's lock
 * held. */
#pragma once

#include "runtime/core/requests.h"

struct question {
    struct request request;
    struct sleeper *sleeper;
    struct question *prev, *next;
};

struct sleeper {
    pthread_cond_t woken;
    struct question *answered;
    atomic_bool has_answer;
};

void sleeper_init(struct sleeper *sleeper);
void sleeper_destroy(struct sleeper *sleeper);

/* Sends a copy of the draft. The question stays in place until it is answered or abandoned. */
void sleeper_ask(struct sleeper *sleeper, struct question *question, const struct message *draft);

/* NULL if that request is no question. */
const struct sleeper *sleeper_of(const struct request *request);

/* Gives each answered question once; NULL at the deadline, or if it is `cancellable` and its call
 * is cancelled. It lets go of the lock meanwhile, which sends what is pending. */
struct question *sleeper_wait(struct sleeper *sleeper, int64_t deadline, bool cancellable);
