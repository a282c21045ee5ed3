/* Remote calls and futures. To read a future, use rchan_fetch or rchan_wait from channel.h.
 *
 * The calls from one caller to one process start in order. A call that blocks in rchan lets the
 * next call start, so calls can overlap even on a worker with one thread. Guard any data that they
 * share. */
#ifndef RCHAN_CALL_H
#define RCHAN_CALL_H

#include <rchan/items.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A function that other processes can call. `args` is the caller's ITEMS as one value, and is
 * borrowed. `context` is the pointer that was registered with the function.
 *
 * The function may store a value in *result. rchan takes ownership of it, whatever status the
 * function returns. If *result is left NULL, the result is nil. Any status other than RCHAN_OK
 * reaches the caller as RCHAN_FAILED, with a message that gives the function's name, its process
 * and its rchan_error(). */
typedef rchan_status rchan_function(const rchan_value *args, rchan_value **result, void *context);

/* Registers a function under a name in this process. Call it before rchan_init: each worker runs
 * the same main, and so registers the same functions. The name is copied. Names that start with
 * "rchan." are reserved for the library. Gives RCHAN_INVALID if the name is already registered.
 *
 * A function with a name in parentheses, such as "(script)", also serves each unregistered name
 * that ends in it, such as "resize(script)". Errors and traces then show the name that was called.
 */
rchan_status rchan_register(const char *name, rchan_function *function, void *context);

/* Works as rchan_fail does, and gives the failure a value, such as an error code or an exception.
 * The value is retained, and may be NULL. If a called function fails in this way, the value goes
 * with the failure to its caller, or into its future. */
rchan_status rchan_fail_with_value(const rchan_value *value, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Takes the value of this thread's last failure, which the caller then releases. Returns NULL if
 * that failure has no value, or if it has been taken. A value that is not taken is kept until the
 * thread's next remote call fails, or until the thread or the call that it runs ends. */
rchan_value *rchan_error_take_value(void);

/* rchan_remotecall(rchan_future **out, int id, const char *function, ITEMS) starts a call on
 * process `id`, and gives a future for its result. It does not wait. The result stays on that
 * process until someone fetches it.
 *
 * Gives RCHAN_NOT_FOUND if the id is unknown, and RCHAN_LIMIT if this process already has a million
 * calls queued there. Other failures come from the future: RCHAN_FAILED if the function fails,
 * RCHAN_NOT_FOUND if the function is unknown, and RCHAN_LIMIT if 10,000 calls are blocked on that
 * process. */
#define rchan_remotecall(out, id, ...) rchan_remotecall_items(out, id, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_remotecall_items(rchan_future **out, int id, const char *function,
                                    const rchan_item *items, size_t count);

/* rchan_remotecall_fetch(one OUT, int id, const char *function, ITEMS) calls a function on process
 * `id`, waits for it to end, and unpacks its result. An out that is NULL discards the result. Gives
 * RCHAN_NOT_FOUND if the id or the function is unknown, RCHAN_FAILED if the function fails, and
 * RCHAN_TYPE if the result does not match the out. */
#define rchan_remotecall_fetch(one_out, id, ...) \
    rchan_remotecall_fetch_items(RCHAN_ONE_OUT_(one_out), id, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_remotecall_fetch_items(rchan_out out, int id, const char *function,
                                          const rchan_item *items, size_t count);

/* rchan_remotecall_wait(rchan_future **out, int id, const char *function, ITEMS) calls a function
 * and waits for it to end, but leaves the result on that process and gives a future for it. `out`
 * may be NULL. It fails as rchan_remotecall_fetch does. */
#define rchan_remotecall_wait(out, id, ...) \
    rchan_remotecall_wait_items(out, id, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_remotecall_wait_items(rchan_future **out, int id, const char *function,
                                         const rchan_item *items, size_t count);

/* rchan_remote_do(int id, const char *function, ITEMS) starts a call whose result nobody wants. If
 * the call fails, the failure is printed on the master's stderr. Gives RCHAN_NOT_FOUND if the id is
 * unknown.
 *
 * It does not wait for the call, but it does wait for credit, so that a fast caller cannot fill the
 * memory of a slow process. It blocks while 32 MiB of this process's calls, which is about 64,000
 * small ones, have yet to start on that process, or while the calls that have started there hold
 * 512 MiB. */
#define rchan_remote_do(id, ...) rchan_remote_do_items(id, RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_remote_do_items(int id, const char *function, const rchan_item *items,
                                   size_t count);

/* Creates an empty future on process `owner`, and waits until it exists. Any holder can then write
 * it, once, with rchan_put. Gives RCHAN_NOT_FOUND if the owner is unknown. */
rchan_status rchan_future_new(rchan_future **out, int owner);

/* Waits until any of `count` futures is ready, and sets *which to its index. It fetches nothing.
 * A future is ready once it has a value or a failure, or its owner has died, so rchan_fetch on it
 * will not wait for a result. If several are ready, it gives any one of them.
 *
 * NULL entries are skipped, so a loop can clear each future that it has handled. Gives RCHAN_CLOSED
 * if no entry is left, which ends such a loop, and RCHAN_TIMEOUT if none is ready in time. */
rchan_status rchan_wait_any(rchan_future *const *futures, size_t count, int timeout_ms,
                            size_t *which);

/* Asks a call to stop. It waits until the call's process has been told, but not until the call
 * ends.
 *
 * A call that has not started will never start. A call that has started goes on running. From then
 * on, each rchan call in it that waits for an item, for room or for a result gives RCHAN_CANCELLED
 * and moves nothing, unless its timeout is 0. If the function then fails, its future gives
 * RCHAN_CANCELLED. If the function succeeds, its future gives the result as usual.
 *
 * Remote calls that the function has made are not cancelled, except those made through
 * parallel.h. */
rchan_status rchan_cancel(rchan_future *call);

/* Returns whether the call that this thread is running has been cancelled. It is cheap enough to
 * call in a loop. */
bool rchan_cancelled(void);

/* Sets whether the call that this thread is running sees a cancellation, and returns the previous
 * setting. Each call starts with true. Set it to false so that a cancelled function can still wait
 * in rchan while it cleans up. */
bool rchan_set_cancellable(bool cancellable);

/* Lets an event such as Ctrl-C interrupt this thread's waits. It has no effect in a remote call
 * that has a future, because rchan_cancel is the way to interrupt such a call, unless the call is
 * on the thread of rchan_use_main_thread.
 *
 * While the thread waits in rchan, it calls `is_interrupted` about 20 times a second, with no lock
 * held. In a wait that lasts for seconds, that slows to 4 times a second. Once it returns true, the
 * thread behaves as a cancelled call does (see rchan_cancel), until it calls rchan_set_interrupt
 * again. Pass NULL to remove the check. */
void rchan_set_interrupt(bool (*is_interrupted)(void *context), void *context);

/* Gives RCHAN_CANCELLED if this thread's call has been cancelled or interrupted. It calls the
 * function of rchan_set_interrupt if that is due, so long work that never waits can call this
 * between its parts. It does not need rchan_init. */
rchan_status rchan_check_interrupt(void);

#ifdef __cplusplus
}
#endif
#endif
