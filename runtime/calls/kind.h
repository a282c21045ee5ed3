/* All that channels/ may use of the runtime, beyond the public API. CI checks that channels/
 * includes no other header of runtime/, and calls no private function that this file does not name.
 *
 * A kind of object has two sides. On the owner's side, the core passes each request for an object
 * to the kind's callbacks, under the core's lock. On the caller's side, a public call sends a
 * request through a proxy and waits for the reply. Local and remote callers take the same path,
 * except that a put or a take on one's own channel needs no request if it can succeed at once.
 *
 * To add an operation to a kind, taking channels as the example:
 *
 * 1. In channels/queue.h, give it a code at the end of the enum. If it has integer arguments or
 *    results, add a struct to `union queue_fields`, padded with `unused` to exactly four integers.
 *    Raise PROTOCOL_VERSION.
 * 2. In channels/queue.c, give it a name in register_queue, and a case in on_command if it never
 *    waits and its reply has no value. Otherwise its case goes in queue_operate, and must answer
 *    the request exactly once. If it may have to wait, park it with object_park in one of the five
 *    wait queues, and answer it from serve_waiters. Any peer can send any fields, so never assert
 *    on one. Refuse with owner_fail those that would break an invariant. Items and leases move only
 *    through the calls of channels/queue_items.h.
 * 3. In channels/custom.c, have custom_operate serve it too, or refuse it with a fitting message.
 * 4. Write the public call in channels/channel.c, and send the request with channel_request or
 *    channel_command, which check the handle. An operation that waits and moves items needs the
 *    policy TIMEOUT_BY_OWNER (driver/request_types.h), or a timeout could lose an item. The request
 *    reaches the owner after this process's pipelined items. If it must also wait until those are
 *    stored, or fail if they are refused, first call one of the flushes below. Declare the call in
 *    include/rchan/channel.h, run `./dev docs`, and describe it in docs/channels.md.
 * 5. Give it words in OPERATIONS in cli/trace/viewer/words.js and, if it can wait, in verb_of in
 *    cli/status/snapshot_text.c.
 * 6. Test it in tests/api, and in tests/sim/users.c if it moves items.
 * 7. For Python, bind it in python/native/channels.c and python/rchan/_channels.py.
 *
 * To add a kind:
 *
 * 1. Fill in a `struct object_kind` (core/objects.h), number its operations in a range of its own,
 *    and pass both to kind_register from a constructor.
 * 2. Create its objects with proxy_create on any process, or with owner_create on this one.
 * 3. Its proxies need an rchan_kind, so that values can hold them. Several kinds may share one, as
 *    queues and custom channels do. channels/parallel/pool_members.c is a short example. */
#pragma once

#include "runtime/base/thread.h"
#include "runtime/base/threadpool.h"
#include "runtime/core/objects.h"
#include "runtime/core/requests.h"
#include "runtime/driver/request_types.h"
#include "runtime/values/list.h"
#include "runtime/values/pattern.h"
#include "runtime/values/segment.h"

#include <rchan/call.h>
#include <rchan/shared_array.h>

/* The owner's side. Kinds may use ASSERT, which calls assertion_failed. Every call that takes a
 * core needs that core's lock held, as it is in a kind's callbacks, and none of them waits. */

/* Names the kind's operations for traces: `names` is indexed by code, and has NULL for the codes of
 * other kinds. If the kind has a `create` callback, this also lets proxy_create name it. */
void kind_register(struct object_kind *kind, const char *const names[static MAX_OPERATION_CODES]);

/* Creates an object on this process, and returns the only proxy for it. On success the object owns
 * `state`. Returns NULL when out of memory. */
void *owner_create(struct core *core, rchan_kind type, const struct object_kind *kind, void *state);

/* The owner's side also has these calls, which core/objects.h and core/requests.h describe:
 *
 *   object_find_created          finds an object by its id
 *   object_park, object_unpark   put a request in a wait queue, and take it out
 *   reply_value, reply_as_is     turn a request into its reply
 *   request_cancel               asks the owner to answer a request now
 *   request_abandon              gives up a request, and request_clear frees its outcome */

/* Returns whether this process could get that much more memory. It takes about 0.1 ms. */
bool owner_has_headroom(size_t bytes);

/* Halts rchan in this process. Call it when a kind has no memory for a record that it needs, and
 * has no request to fail in its place. */
void owner_out_of_memory(struct core *core);

/* Records an object's new state in the trace, if there is one. The core does that by itself after
 * `operate` and `on_member_change`, so call this only for a change made at another time. */
void owner_changed(struct core *core, const struct object *object);

/* Turns a request into a reply that is a failure, and queues it. `format` may be NULL. */
void owner_fail(struct core *core, struct message *request, rchan_status status, const char *format,
                ...) __attribute__((format(printf, 4, 5)));

/* Makes room for `count` values in a request. The caller stores one in each slot, and then calls
 * reply_as_is. When out of memory, this fails the request and returns false. */
bool owner_begin_reply(struct core *core, struct message *request, size_t count);

/* Sets the one filter (core/requests.h) that may hold replies back. owner_send_reply queues a reply
 * that it has held. If `status` is not RCHAN_OK, that failure is sent in the reply's place. */
void owner_filter_replies(struct core *core, reply_filter *filter, void *context);
void owner_send_reply(struct core *core, struct message *reply, rchan_status status,
                      const char *error);

/* Sets the one function that the next rchan_shutdown calls, before it removes any member. That is
 * told whether rchan has been started, and the shutdown returns its failure. It needs no lock. */
void owner_before_shutdown(rchan_status (*finish)(bool has_started));

/* Sends another object a request, whose `complete` callback gets the outcome. See requests.h. */
void owner_request(struct core *core, struct request *request, struct object_id to, int operation);

struct member_status {
    enum { MEMBER_UNANNOUNCED, MEMBER_ALIVE, MEMBER_GONE } state;

    /* These are set once it is gone. */
    bool has_left;           /* it was asked to leave, and did not die */
    const char *exit_reason; /* reference-counted text, borrowed until the lock is released */
    int replacement;         /* the worker that is started in its place, or 0 */
};

/* Returns what the core knows of a process. To a core that has halted, every process is gone. */
struct member_status owner_member(struct core *core, int id);

/* Works as rchan_workers does, with the lock held. The ids are in no particular order. */
size_t owner_workers(struct core *core, int ids[static MAX_WORKERS]);

/* A thread that is outside a kind's callbacks takes the lock with owner_lock. rchan must have been
 * started. owner_send_and_unlock sends the messages that were queued meanwhile. */
struct core *owner_lock(void);
void owner_send_and_unlock(struct core *core);

/* Runs a task soon in the system pool, without the lock. Returns false if it has no thread. */
bool owner_run_later(void (*task)(void *argument), void *argument);

/* Runs a user's destructor, unless it is NULL, in the finalizer pool, where it may block. */
void owner_destroy_later(void (*destroy)(void *state), void *state);

/* Values. These need no lock. values/ describes the others that a kind may call: value_describe,
 * pattern_fits, pattern_of_outs, list_slice, list_join, list_read, and those of a `struct
 * growing_list`. */

struct value_size {
    size_t footprint;   /* its bytes, including those of its arrays */
    size_t table_bytes; /* its share of the VALUE_MAX_TABLE_BYTES that one message can carry */
};
struct value_size value_measure(const rchan_value *value);

/* A view is a `struct rchan_value` on the stack, for bytes that lie elsewhere and mention no
 * handle. It is not a handle itself. value_from_view returns a copy that is one, or NULL when out
 * of memory. A kind may also walk a value's bytes with cursor_next and cursor_skip. */
rchan_value *value_from_view(const rchan_value *view);

/* Copies a value that was read from outside, whose `attachments` are its arrays, and freezes those.
 * Gives RCHAN_INVALID unless the bytes are one MessagePack value that mentions just those arrays.
 */
rchan_status value_from_parts(rchan_value **out, const rchan_value *parts);

/* Returns a JSON string, in which bytes that are not UTF-8 are replaced. NULL gives JSON's null. */
struct json_t *text_to_json(const char *text);

/* Packs values as a list. It is faster than rchan_list_new. */
rchan_status list_of_values(rchan_value **out, rchan_value *const *values, size_t count);

/* The caller's side. Call the rest of this file without the lock. A call that fails sets the
 * thread's error.  */

/* Works as rchan_handle_new does, for a handle that handle_check (base/handle.h) can recognise. */
rchan_status handle_new_typed(void **out, int type, size_t size, void (*destroy)(void *handle));

static inline struct object_id proxy_id(const void *proxy) {
    return *(const struct object_id *)proxy;
}

/* driver/request_types.h describes proxy_create and proxy_request, which send a request and wait
 * for its reply. Declare the reply's variable MESSAGE_AUTO, which calls message_free, and free a
 * list with message_free_all. It also describes proxy_lock_own, with which an operation on one's
 * own object can skip its messages. */

/* These wait for pipelined puts, and fail with a refusal that is news to this thread.
 * flush_own_puts_to waits for this thread's puts to the target, and takes the time that it used
 * from *timeout_ms. flush_all_puts_to waits for every thread's puts to the channel, and
 * flush_own_puts for this thread's puts to every channel. The caller checks the handle. */
rchan_status flush_own_puts_to(const void *target, int *timeout_ms);
rchan_status flush_all_puts_to(const void *channel);
rchan_status flush_own_puts(void);

/* Sends the object's owner an operation that gets no reply, and does not wait. */
void proxy_notify(const void *proxy, struct message message);

/* A waiter lets one thread have several requests pending. It is a handle. Release it only when each
 * of its requests has been answered or abandoned. */
rchan_status waiter_new(struct waiter **out);

/* Sends a request to the process `message.to`. Do not move `pending` while it is pending. */
void waiter_send(struct waiter *waiter, struct pending_request *pending, struct message message);

/* Waits for the next request to be answered. If `cancel` is not NULL, it first asks that request's
 * owner to answer it now. *answered is NULL after the timeout or, if `cancellable`, once this
 * thread's call is cancelled. It sets *answered, but also fails, if rchan is shutting down. */
rchan_status waiter_next(struct waiter *waiter, struct pending_request **answered,
                         struct pending_request *cancel, int timeout_ms, bool cancellable);

/* Remote calls. */

/* A function whose name has this prefix runs in the system pool, so it never waits behind users'
 * calls. The word is "errand" because traces show these names. */
#define SYSTEM_FUNCTION_PREFIX "rchan.errand."

/* Registers a wrapper: a function of the library's that usually runs a user's with function_run. A
 * wrapper runs even if its call has been cancelled or refused, so that it can clean up. It must
 * therefore not block by itself. Its failure reaches the caller with no words added. */
void function_register_wrapper(const char *name, rchan_function *function);

/* Fails with RCHAN_NOT_FOUND unless this process has registered that function. */
rchan_status function_check(const char *name);

/* Runs a function on this thread, and fails just as a remote call of it would. On success *result
 * is set. */
rchan_status function_run(const char *name, const rchan_value *args, rchan_value **result);

/* These do the two halves of function_run, for a caller that runs one function many times. What
 * function_find gives is never freed. */
struct callable;
rchan_status function_find(const struct callable **out, const char *name);
rchan_status function_run_found(const struct callable *function, const rchan_value *args,
                                rchan_value **result);

/* Call it with the status that a user's function has returned. If the function forked and this is
 * the child, it ends the process, which must not go on with its parent's work. */
void function_end_if_forked(rchan_status status);

/* Starts a call on a process that this one need not have heard of yet, and does not wait for
 * credit. If `future` is NULL the call is detached. If that process is gone, this succeeds and
 * leaves *was_sent false. */
rchan_status call_send(bool *was_sent, rchan_future **future, int id, const char *function,
                       rchan_value *args);

/* Unlike the calls around them, these two need the core's lock held. owner_call works as
 * owner_request does, for a call on process `id`. owner_notify works as proxy_notify does. */
void owner_call(struct core *core, struct request *request, int id, const char *function,
                rchan_value *args);
void owner_notify(struct core *core, const void *proxy, struct message message);

/* Calls a function on each of `count` processes, with args[i] on ids[i], and waits for all the
 * calls. On success it stores their results, unless `results` is NULL. The error message lists
 * every failure, under the name `subject`. */
rchan_status call_all(rchan_value **results, const int *ids, rchan_value *const *args, size_t count,
                      const char *function, const char *subject);

/* Unpacks a call's result. If that has the wrong type, the error names the function. */
static inline rchan_status call_unpack(rchan_out out, const char *function,
                                       const rchan_value *result) {
    rchan_status status = rchan_unpack_outs(result, &out, 1);
    if (status)
        rchan_fail("the result of %s does not fit: %s", function, rchan_error());
    return status;
}

/* Fails unless rchan is running and process `id` is alive or is a replacement that is starting. */
rchan_status process_check(int id);

/* Threads. Start one with thread_start_or_fail. A call that waits for anything but a request does
 * so between threadpool_block and threadpool_unblock, so that other calls can start meanwhile.
 * base/thread.h also describes signal_ignore_if_default. */

/* Shared memory. values/segment.h describes segment_populate, which a kind may also call. */

/* Checks a dtype and a shape as rchan_array_new does. It gives the parsed dtype and the number of
 * elements, whose product does not overflow. */
rchan_status shared_measure(rchan_dtype *type, size_t *length, const char *dtype, int ndim,
                            const int64_t *shape);

/* Makes and maps a shared array's segment, and sets which nodes its pages will come from. It takes
 * ownership of `descriptor`, which is a file's, or -1 for new zeroed memory. */
rchan_status shared_create(rchan_segment **out, struct segment_info info, const void *metadata,
                           int descriptor, rchan_pages pages, int node);
