/* The protocol core: everything that a process knows, and no I/O, threads or clock.
 *
 * Messages and requests go in under the one lock. When it is let go, the core first handles what it
 * sent to itself, then runs the destructors that became due and hands the rest of its output to its
 * driver, in order. So nothing waits under the lock, and several cores can share a test's thread.
 *
 * Unless it says otherwise, every function in this folder wants the lock held, and one that is
 * given a message that is not const takes it. */
#pragma once

#include "runtime/base/table.h"
#include "runtime/core/message.h"

#include <pthread.h>
#include <stdatomic.h>

/* Takes a list of messages, without the lock and on one thread at a time. Those addressed to the
 * core's own process are for the driver: JOINED, DEAD, LEAVE, ACCUSATION, CALL, CREDIT, PROBE,
 * COMPLAINT and LISTEN. */
typedef void core_driver(void *context, struct message *output);

struct core_event;

struct core {
    pthread_mutex_t mutex;
    int id;
    struct table peers, objects, uses, requests;
    struct departed *departed; /* or NULL */
    uint64_t last_request, last_sequence;

    int failure_timeout_ms; /* 0 for never */
    int64_t next_tick_ms;
    size_t late_batches; /* read since that tick was due */

    int64_t epoch, purged_epoch; /* of the barrier */
    int64_t counting_activity;   /* ADDs, UNPINs and DELs handled */
    size_t pins;
    atomic_size_t destructors_due;

    struct message *inbox, *outbox;
    core_driver *driver;
    void *driver_context;
    bool driver_wanted; /* call it even with no output */
    bool driver_busy;

    void (*trace_hook)(struct core *core,
                    const struct core_event *event); /* under the lock; or NULL */
    void *witness_context;

    _Atomic rchan_status halted;
    const char *halt_reason;
    bool torn_down;
};

/* These three want the lock not held, except that core_unlock lets it go. */
void core_init(struct core *core, int id, int failure_timeout_ms, core_driver *driver,
               void *context);
void core_lock(struct core *core);
void core_unlock(struct core *core);

/* Frees a core that has halted, once no reference of its is left. It wants the lock not held. */
void core_destroy(struct core *core);

/* Whether this thread is between a core_lock and the end of its core_unlock. It needs no lock. */
bool core_is_entered(void);

/* A message from a link, with its `from` set. */
void core_receive(struct core *core, struct message *message);

/* To `message->to`, or nowhere if that process is dead. core_tell sends a copy of a draft. */
void core_send(struct core *core, struct message *message);
void core_queue_copy(struct core *core, int to, struct message draft);

void core_queue_for_driver(struct core *core, struct message *message);

/* Stops for good: requests fail with this status, objects are freed, and nothing more is sent.
 * A core that cannot allocate its own bookkeeping halts, as going on could lose a count. */
void core_halt(struct core *core, rchan_status status, const char *reason);
void core_halt_without_memory(struct core *core);
