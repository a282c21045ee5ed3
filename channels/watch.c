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
struct listener {
    rchan_channel *notices;
    rchan_watcher *watcher;
    void *context;
    atomic_bool stopped;
};

struct rchan_watch {
    struct listener *listener; /* NULL until the thread runs */
    pthread_t thread;
};

static void *listen_until_stopped(void *argument) {
    RCHAN_AUTO struct listener *listener = argument;
    for (;;) {
        RCHAN_AUTO const char *event = NULL;
        RCHAN_AUTO const char *sentence = NULL;
        int id = 0;
        if (rchan_take(listener->notices, &event, &id, &sentence) || listener->stopped)
            return NULL;
        rchan_event kind = !strcmp(event, "joined") ? RCHAN_EVENT_JOINED
                           : !strcmp(event, "left") ? RCHAN_EVENT_LEFT
                                                    : RCHAN_EVENT_DIED;
        listener->watcher(kind, id, sentence, listener->context);
    }
}

static void listener_destroy(void *handle) { rchan_release(((struct listener *)handle)->notices); }

static void watch_destroy(void *handle) {
    rchan_watch *watch = handle;
    RCHAN_AUTO struct listener *listener = watch->listener;
    if (!listener)
        return;
    struct saved_error saved;
    error_save(&saved);
    listener->stopped = true;
    rchan_close(listener->notices, NULL);
    error_restore(&saved, RCHAN_OK);
    pool_block(); /* a callback may be waiting for a call on this process */
    if (pthread_equal(watch->thread, pthread_self()))
        pthread_detach(watch->thread);
    else
        pthread_join(watch->thread, NULL);
    pool_unblock();
}

rchan_status rchan_watch_new(rchan_watch **out, rchan_watcher *watcher, void *context) {
    if (!out || !watcher)
        return fail_null(out ? "the watcher" : "out");
    RCHAN_AUTO rchan_watch *watch = handle_new(HANDLE_PRIVATE, sizeof *watch, 0, watch_destroy);
    RCHAN_AUTO struct listener *listener =
        handle_new(HANDLE_PRIVATE, sizeof *listener, 0, listener_destroy);
    rchan_status status = watch && listener ? rchan_notices(&listener->notices) : fail_memory();
    if (status)
        return status;
    listener->watcher = watcher;
    listener->context = context;
    int error = thread_start(&watch->thread, listen_until_stopped, handle_share(listener));
    if (error) {
        rchan_release(listener);
        return rchan_fail_with(RCHAN_LIMIT, "cannot start a thread: %s", strerror(error));
    }
    watch->listener = handle_share(listener);
    *out = handle_share(watch);
    return RCHAN_OK;
}
