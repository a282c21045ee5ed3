/* The putter's side of pipelined puts. A pipeline carries one thread's items to one channel, and
 * the thread does not wait for the owner's answers. The life of a pipeline:
 *
 * 1. The thread sends OPERATION_WINDOW. The answer says how many items may be on their way.
 * 2. pipeline_put sends an item at once if no batch is unanswered. Otherwise small items gather in
 *    a buffer, which is sent when it is full or when the last answer arrives. This is Nagle's rule.
 * 3. The owner answers a batch once it has stored all of it, which returns that much of the window.
 *    If it refuses an item, the answer says how many it stored before that one.
 * 4. The owner counts what it stores from each pipeline. Each batch says how many items came before
 *    it, and is refused unless that is the owner's count. So a prefix of the items is stored.
 * 5. A pipeline ends once no batch is unanswered, and either its thread has finished with it or the
 *    process has released the channel. Until then it keeps the process a holder of the channel. A
 *    refusal that nobody has heard outlasts its thread, so that a later flush or close fails.
 *
 * Nothing here waits. calls/put_pipelined.c has the public calls, which do. */
#pragma once

#include "common/buffer.h"
#include "runtime/core/references.h"
#include "runtime/core/requests.h"

/* A thread that makes pipelined puts. It starts zeroed. */
struct putter {
    /* The first refusal that this thread did not hear of before its pipeline ended. */
    rchan_status unheard;
    const char *unheard_error;
    struct object_id unheard_channel;
};

/* A thread that waits for a pipeline's next answer. The pipeline then removes it from its list, and
 * calls the request's `complete` callback. */
struct pipeline_watcher {
    struct request *request;
    struct pipeline_watcher *next;
};

/* It is a handle, so that a thread which waits for it can keep it after it has ended. */
struct pipeline {
    struct object_id channel;
    int64_t number;               /* by which the owner knows it */
    struct use *use;              /* NULL once the pipeline has ended */
    struct putter *putter;        /* NULL once its thread has finished with it */
    struct pipeline *sibling;     /* the next in the list of `use` */
    struct pipeline *prev, *next; /* in the core's list; both lists are in order of `number` */
    struct pipeline_watcher *watchers;

    int64_t window;        /* 0 if each put must wait for its answer, as on a rendezvous */
    int64_t put, sent;     /* the items that it has accepted, and those of them that have left */
    int64_t stored;        /* the items that the owner is known to have stored */
    int64_t direct;        /* those of them that needed no request, and that it does not count */
    size_t bytes;          /* of the items that are in the buffer or unanswered */
    size_t batches;        /* that are unanswered */
    struct buffer unsent;  /* the MessagePack of the items that have not left */
    rchan_status refusal;  /* RCHAN_OK until an item is refused */
    const char *error;     /* the refusal's reference-counted text, or NULL */
    int64_t refused_batch; /* how many items came before the batch that was refused */

    /* To whom a public call has returned the refusal. The putter must hear it even if another
     * thread has, or it could finish a lease whose results were lost. */
    enum { HEARD_BY_NOBODY, HEARD_BY_OTHER, HEARD_BY_PUTTER } heard;
};

/* Returns the thread's pipeline to that channel, or NULL. */
static inline struct pipeline *pipeline_find(const struct use *channel,
                                             const struct putter *putter) {
    struct pipeline *pipeline = channel->pipelines;
    while (pipeline && pipeline->putter != putter)
        pipeline = pipeline->sibling;
    return pipeline;
}

/* Makes a pipeline whose window is 0, or returns NULL when out of memory. The caller then sends the
 * request that pipeline_request makes for OPERATION_WINDOW, and sets the window. */
struct pipeline *pipeline_new(struct core *core, struct use *channel, struct putter *putter);

/* Returns a request of this pipeline for its owner, which comes after all the items sent so far. */
struct message pipeline_request(const struct pipeline *pipeline, int operation);

/* Returns whether the window has room for one more item. */
bool pipeline_has_room(const struct pipeline *pipeline);

/* Accepts an item. The pipeline must have room, and no refusal. */
void pipeline_put(struct core *core, struct pipeline *pipeline, const rchan_value *item);

/* Counts an item that the thread has put by itself, with a request from pipeline_request. */
void pipeline_count_stored(struct pipeline *pipeline, const struct message *reply);

/* Stores an item with no request, and returns true, if this process owns the channel, no batch is
 * unanswered, and the channel accepts the item at once. */
bool pipeline_put_directly(struct core *core, struct pipeline *pipeline, const rchan_value *item);

/* Records that the items from number `first` on will not all be stored. It retains `error`. */
void pipeline_refuse(struct pipeline *pipeline, int64_t first, rchan_status status,
                     const char *error);

/* Forgets a refusal, so that the next item follows the last that was stored. No batch may be
 * unanswered. */
void pipeline_resume(struct pipeline *pipeline);

/* Sends the buffered items of every pipeline to the channel. Call it before any other operation on
 * the channel is queued, so that the operation reaches the owner after those items. */
void pipelines_send(struct core *core, const struct use *channel);

/* Ends the pipelines to a channel that are no longer needed. references.c calls it. */
void pipelines_end_idle(struct core *core, struct use *channel);

/* Records that a thread has finished with its pipelines. Their items still go on their way. */
void putter_finish(struct core *core, struct putter *putter);
