/* Copies a worker's stdout and stderr to this process's own, in whole lines that name the worker.
 * It has a thread to itself, so a reader that is slow to take the output stalls nothing else. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

enum { RELAY_STREAMS = 2 };

struct relay {
    int worker;               /* or 0 for a launcher, whose lines name their workers already */
    int pipes[RELAY_STREAMS]; /* the read ends, for stdout and stderr */
    int ended;                /* an eventfd */
    pthread_t thread;

    /* Unless it is NULL, it sees each line of stderr first, and says if it has kept it. */
    bool (*intercept)(void *context, const char *line, size_t size);
    void *context;
};

/* Returns an errno. The caller still owns the descriptors. */
int relay_start(struct relay *relay);

/* Once the worker has exited: waits until what it wrote has been passed on. */
void relay_finish(struct relay *relay);
