/* What the files of this folder offer each other, and the layers above. kind.h has the part that
 * channels/ may use too. Call these without the core's lock, unless a comment says otherwise. */
#pragma once

#include "runtime/base/error.h"
#include "runtime/calls/kind.h"
#include "runtime/driver/request.h"
#include "runtime/values/future_proxy.h"

#include <rchan/rchan.h>

/* caller.c */

/* With the core's lock held: queues a call on process `id`, which need not have been announced yet.
 * It does not wait for credit. If `future` is NULL the call is detached. Otherwise the callee makes
 * a future for the result, and *future refers to it. */
rchan_status call_queue(rchan_future **future, int id, const char *function, rchan_value *args);

/* Checks that the function's name is not NULL, and packs the items as its arguments. */
rchan_status call_pack(rchan_value **out, const char *function, const rchan_item *items,
                       size_t count);

/* callee.c */

/* A registered function, or a method with its object's state as the context. */
struct callable {
    rchan_function *function;
    void *context;
    const char *name; /* it is never freed */
    bool is_wrapper;
};

/* Takes ownership of a MESSAGE_CALL, and queues it in a thread pool. */
void call_start(struct message *call);

/* Returns whether the name is one of the library's own functions. */
bool function_is_builtin(const char *name);

/* put_fetch_wait.c */

/* Sets out->reference to a new handle to the object. A future that has been fetched no longer
 * refers to its object, so then out->reference is NULL and the rest of *out is the future's
 * outcome. Release *out with future_state_release, or declare it STATE_AUTO. */
rchan_status proxy_read(struct future_state *out, const void *handle);

/* put_pipelined.c */

/* Returns whether this thread has pipelined any put since its last flush_and_finish. */
bool has_pipelined_puts(void);

/* Works as flush_own_puts does, and then ends this thread's pipelines. It is for the end of a call,
 * after which the thread runs another. */
rchan_status flush_and_finish(void);

/* Flushes the pipelined puts of every thread of this process, and gives up after a short while.
 * With `waits_for_others`, it first waits without a limit for the channels that other processes
 * own. Only its first call does anything. */
rchan_status flush_before_leaving(bool waits_for_others);

/* user_object.c */

/* Looks a method up by name. The caller must hold a count on `object`, and needs no lock. */
rchan_status user_object_find_method(struct callable *out, const struct object *object,
                                     const char *name);

/* everywhere.c */

/* On the master, with the core's lock held, as soon as a new worker has an id: queues the replay as
 * that worker's first call. *out is its future, and stays NULL if there is nothing to replay. */
rchan_status replay_queue_for(rchan_future **out, int id);

/* In a worker that will get a replay: call it before the driver starts. */
void replay_expect(void);

/* The driver's `on_call` callback. It starts the call, or holds it until the replay has succeeded.
 */
void call_start_after_replay(struct message *call);

/* fan_out.c */

/* The call on one process, and its outcome. */
struct branch {
    int id;
    rchan_future *call; /* NULL if it could not be started */
    rchan_status status;
    const char *error;
    rchan_value *error_value;
    rchan_value *result;
};

/* It is a handle, and releasing it releases all that its branches hold. */
struct fan_out {
    size_t count;
    struct branch branches[];
};

rchan_status fan_out_new(struct fan_out **out, size_t capacity);

/* Starts a call on process `id`. If it cannot be started, fan_out_finish reports that. */
void fan_out_call(struct fan_out *calls, int id, const char *function, const rchan_value *args);

/* Waits for all the calls and, if `fetch` is set, keeps their results. The error lists every call
 * that failed, and has the value of the first. If this thread's own call is cancelled meanwhile,
 * they are all cancelled too. */
rchan_status fan_out_finish(struct fan_out *calls, const char *function, bool fetch);

/* Calls the function that owner_before_shutdown has set, if there is one. */
rchan_status kinds_finish(void);
