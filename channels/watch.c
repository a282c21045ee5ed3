/* rchan_watch_new: a thread that takes from a channel of notices, and calls the user's function for
 * each join and death. Releasing the watch closes that channel, which ends the thread. */
#include "channels/support.h"

#include <rchan/channel.h>
#include <rchan/process.h>

#include <stdatomic.h>
#include <unistd.h>

/* What the thread uses. It is a handle apart from the watch, because the user's function may
 * release the watch while the thread still runs. */
struct subscription {
    rchan_channel *notices;
    rchan_watcher *watcher;
    void *context;
    atomic_bool is_stopped;
};

struct rchan_watch {
    struct subscription *subscription; /* NULL until the thread has started */
    pthread_t thread;
    pid_t pid; /* of the process that has the thread, which a forked child does not */
};

static void *deliver_notices(void *argument) {
    RCHAN_AUTO struct subscription *subscription = argument;
    for (;;) {
        RCHAN_AUTO const char *name = NULL;
        RCHAN_AUTO const char *message = NULL;
        int id = 0;
        rchan_status status = rchan_take(subscription->notices, &name, &id, &message);
        if (status || subscription->is_stopped)
            return NULL;
        rchan_event event = !strcmp(name, "joined") ? RCHAN_EVENT_JOINED
                            : !strcmp(name, "left") ? RCHAN_EVENT_LEFT
                                                    : RCHAN_EVENT_DIED;
        subscription->watcher(event, id, message, subscription->context);
        function_end_if_forked(RCHAN_OK);
    }
}

static void subscription_destroy(void *handle) {
    struct subscription *subscription = handle;
    rchan_release(subscription->notices);
}

static void watch_destroy(void *handle) {
    rchan_watch *watch = handle;
    RCHAN_AUTO struct subscription *subscription = watch->subscription;
    if (!subscription || watch->pid != getpid())
        return;
    PRESERVE_ERROR();
    subscription->is_stopped = true;
    rchan_close(subscription->notices, NULL);
    threadpool_block(); /* A callback may be waiting for a call on this process. */
    if (pthread_equal(watch->thread, pthread_self()))
        pthread_detach(watch->thread);
    else
        pthread_join(watch->thread, NULL);
    threadpool_unblock();
}

rchan_status rchan_watch_new(rchan_watch **out, rchan_watcher *watcher, void *context) {
    if (!out || !watcher)
        return fail_null(out ? "the watcher" : "out");
    RCHAN_AUTO rchan_watch *watch = NULL;
    RCHAN_AUTO struct subscription *subscription = NULL;
    TRY(rchan_handle_new((void **)&watch, sizeof *watch, watch_destroy));
    TRY(rchan_handle_new((void **)&subscription, sizeof *subscription, subscription_destroy));
    TRY(rchan_notices(&subscription->notices));
    subscription->watcher = watcher;
    subscription->context = context;
    rchan_status status =
        thread_start_or_fail(&watch->thread, deliver_notices, retained(subscription));
    if (status) {
        rchan_release(subscription);
        return status;
    }
    watch->subscription = retained(subscription);
    watch->pid = getpid();
    *out = retained(watch);
    return RCHAN_OK;
}
