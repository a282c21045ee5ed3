/* Threads that nobody waits for. */
#pragma once

#include <rchan/status.h>

#include <pthread.h>
#include <string.h>

static inline rchan_status start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, function, argument);
    if (error)
        return rchan_fail("cannot start a thread: %s", strerror(error));
    pthread_detach(thread);
    return RCHAN_OK;
}
