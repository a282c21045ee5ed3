/* The protocol core: all that one process knows about its peers, its objects and its requests.
 *
 * The core does no I/O, starts no thread and reads no clock. A driver does those things for it:
 * runtime/driver in a real process, and tests/sim in the simulator.
 *
 * One lock guards the whole core. Every function in this folder needs that lock held, unless its
 * comment says otherwise. A thread uses the core in three steps:
 *
 *     core_lock(core);
 *     core_queue_copy(core, MASTER, (struct message){MESSAGE_LOG_ERROR, .text = "it failed"});
 *     core_send_and_unlock(core);
 *
 * The middle step changes the core's state and queues messages, and never waits. Nothing leaves
 * until core_send. That first handles the messages that this process has queued for itself, and
 * then gives the others to the driver. Each peer has an outbox of its own, so its messages keep
 * their order while several threads send to different peers.
 *
 * A handle that is released under the lock is destroyed only once the lock is released, because its
 * destructor may need the lock. A function that is passed a `struct message *` that is not const
 * takes ownership of the message. */
#pragma once

#include "runtime/base/assert.h"
#include "runtime/base/mutex.h"
#include "runtime/base/table.h"
#include "runtime/core/message.h"
#include "runtime/core/requests.h"

#include <pthread.h>
#include <stdatomic.h>

/* The driver's callback, which takes the messages of one outbox. It is called without the lock. For
 * any one outbox it is called by one thread at a time, and always with the same `route`, where the
 * driver may keep a handle. A message whose `to` is the core's own id is for the driver to act on.
 * `output` is NULL after core_wake_driver. */
typedef void core_driver(void *context, struct message *output, void **route);

struct peer;

/* Messages that wait for the driver. It starts zeroed. */
struct outbox {
    struct message *messages;
    void *route;
    bool is_due;                /* the driver must be called for it */
    bool is_busy;               /* a thread is in the driver's callback for it */
    struct peer *departed;      /* its peer, if that is to be freed once the outbox is idle */
    struct outbox *prev, *next; /* in the core's list, while it is due and not busy */
};

struct core_event;

struct core {
    struct mutex mutex;
    pthread_t lock_holder; /* for assertions; 0 while the lock is free */
    int id;

    /* The tables of members.h, objects.h, references.h and requests.h. */
    struct table peers, objects, uses, requests;
    struct peer *recent_peer;   /* the last that peer_find took from the table, or NULL */
    struct departed *departed;  /* NULL until a process has departed */
    struct pipeline *pipelines; /* all those of pipeline.h */
    uint64_t last_request, last_sequence;
    int64_t last_pipeline;

    int failure_timeout_ms;       /* 0 if silent processes are never declared dead */
    _Atomic int64_t next_tick_ms; /* it may be read without the lock */
    size_t late_batches; /* how many batches of messages were read since that tick became due */

    int64_t epoch, purged_epoch;   /* the newest death, and the newest whose barrier has ended */
    int64_t counting_activity;     /* how many ADDs, UNPINs and DELs have been handled */
    size_t pins;                   /* how many `struct pin`s there are */
    atomic_size_t destructors_due; /* not 0 while a destructor waits to run or is running */

    struct message *inbox; /* to be handled by this core */
    struct outbox own;     /* for the driver to act on */
    struct outbox wake_up; /* always empty; see core_wake_driver */
    struct outbox *due;    /* those that the driver must be called for, oldest first */
    int senders;           /* how many threads are in the driver's callback */
    core_driver *driver;   /* NULL if it must never be called again */
    void *driver_context;

    void (*trace_hook)(struct core *core, const struct core_event *event); /* may be NULL */
    void *trace_context;

    reply_filter *reply_filter; /* may be NULL */
    void *filter_context;

    /* RCHAN_OK until the core halts. Both may be read without the lock once it has. */
    _Atomic rchan_status halted;
    const char *halt_reason;
    bool torn_down;
};

#define ASSERT_LOCKED(core) ASSERT(pthread_equal((core)->lock_holder, pthread_self()))

/* These two are called without the lock. A core may be destroyed only after it has halted and all
 * of its references have been released. */
void core_init(struct core *core, int id, int failure_timeout_ms, core_driver *driver,
               void *context);
void core_destroy(struct core *core);

void core_lock(struct core *core);

/* Sends all that is queued. The lock is released while the driver runs, so the core's state may
 * have changed when this returns. If another thread is sending to a peer already, that thread sends
 * this one's messages for the peer too. Within the driver's own callback, the loop that called the
 * driver does the sending. */
void core_send(struct core *core);

/* Releases the lock and sends nothing. It is for code that has only read the core, or has just
 * called core_send, so it asserts that nothing is left queued for which no thread is sending. */
void core_unlock(struct core *core);

void core_send_and_unlock(struct core *core);

/* Releases the lock until the condition is signalled. Like core_unlock, it sends nothing. Returns
 * false once the deadline has passed. */
bool core_wait(struct core *core, struct condition *condition, int64_t deadline);

/* Returns whether this thread is between core_lock and the end of core_unlock. It needs no lock. */
bool core_is_entered(void);

/* Handles a message that a link has received. Its `from` must be set. */
void core_receive(struct core *core, struct message *message);

/* Queues a message for the process `message->to`, or drops it if that process is dead. */
void core_queue(struct core *core, struct message *message);

/* Copies the message with message_new, and queues the copy. Halts the core if out of memory. */
void core_queue_copy(struct core *core, int to, struct message message);

/* Queues a message for this process's own driver to act on. */
void core_queue_for_driver(struct core *core, struct message *message);

/* Queues a peer's JOINED or DEAD for the driver, and then any messages that waited for the peer to
 * be announced. It goes in that peer's outbox, so that the driver connects before it sends, and
 * disconnects afterwards. */
void core_queue_news(struct core *core, struct peer *subject, struct message *message);

/* Makes the next core_send call the driver, even if there is no message. */
void core_wake_driver(struct core *core);

/* Stops the core permanently. At the next core_send, its requests fail with this status and its
 * objects are freed. No message is sent afterwards. */
void core_halt(struct core *core, rchan_status status, const char *reason);

/* Halts a core that could not allocate one of its own records. Going on without the record could
 * lose a reference count. */
void core_halt_without_memory(struct core *core);

/* Returns the name that traces give to a type of message. It needs no lock. */
const char *message_type_name(enum message_type type);
