/* Callbacks for joins and deaths: a thread that reads a channel of notices. */
#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/base/thread.h"
#include "runtime/base/threadpool.h"

#include <rchan/channel.h>
#include <rchan/process.h>

#include <stdatomic.h>
#include <string.h>

/* The thread has a handle of its own, as a callback may release the watch. */
struct subscription {
    rchan_channel *notices;
    rchan_watcher *watcher;
    void *context;
    atomic_bool stopped;
};

struct rchan_watch {
    struct subscription *subscription; /* NULL until the thread runs */
    pthread_t thread;
};

static void *listen_until_stopped(void *argument) {
    RCHAN_AUTO struct subscription *subscription = argument;
    for (;;) {
        RCHAN_AUTO const char *event = NULL;
        RCHAN_AUTO const char *sentence = NULL;
        int id = 0;
        if (rchan_take(subscription->notices, &event, &id, &sentence) || subscription->stopped)
            return NULL;
        rchan_event kind = !strcmp(event, "joined") ? RCHAN_EVENT_JOINED
                           : !strcmp(event, "left") ? RCHAN_EVENT_LEFT
                                                    : RCHAN_EVENT_DIED;
        subscription->watcher(kind, id, sentence, subscription->context);
    }
}

static void listener_destroy(void *handle) { rchan_release(((struct subscription *)handle)->notices); }

static void watch_destroy(void *handle) {
    rchan_watch *watch = handle;
    RCHAN_AUTO struct subscription *subscription = watch->subscription;
    if (!subscription)
        return;
    struct saved_error saved;
    error_save(&saved);
    subscription->stopped = true;
    rchan_close(subscription->notices, NULL);
    error_restore(&saved, RCHAN_OK);
    threadpool_block(); /* a callback may be waiting for a call on this process */
    if (pthread_equal(watch->thread, pthread_self()))
        pthread_detach(watch->thread);
    else
        pthread_join(watch->thread, NULL);
    threadpool_unblock();
}

rchan_status rchan_watch_new(rchan_watch **out, rchan_watcher *watcher, void *context) {
    if (!out || !watcher)
        return fail_null(out ? "the watcher" : "out");
    RCHAN_AUTO rchan_watch *watch = handle_new(HANDLE_PRIVATE, sizeof *watch, 0, watch_destroy);
    RCHAN_AUTO struct subscription *subscription =
        handle_new(HANDLE_PRIVATE, sizeof *subscription, 0, listener_destroy);
    rchan_status status = watch && subscription ? rchan_notices(&subscription->notices) : fail_memory();
    if (status)
        return status;
    subscription->watcher = watcher;
    subscription->context = context;
    int error = thread_start(&watch->thread, listen_until_stopped, handle_share(subscription));
    if (error) {
        rchan_release(subscription);
        return rchan_fail_with(RCHAN_LIMIT, "cannot start a thread: %s", strerror(error));
    }
    watch->subscription = handle_share(subscription);
    *out = handle_share(watch);
    return RCHAN_OK;
}
