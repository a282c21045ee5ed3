#include "runtime/process/relay.h"

#include "runtime/base/thread.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A longer line is broken. A child of the worker may still be writing, so the last reads are
 * counted. */
enum { LINE_CAPACITY = 1 << 20, LAST_READS = 32 };

struct stream {
    FILE *out;
    char *pending;
    size_t size;
};

/* Prints the whole lines, and with `all` the unfinished one too. */
static void print_lines(struct stream *stream, int worker, bool all) {
    char *line = stream->pending;
    char *end = line + stream->size;
    flockfile(stream->out);
    while (line < end) {
        char *newline = memchr(line, '\n', end - line);
        if (!newline && !all && end - line < LINE_CAPACITY)
            break;
        fprintf(stream->out, "From worker %d: ", worker);
        fwrite(line, 1, (newline ? newline : end) - line, stream->out);
        fputc('\n', stream->out);
        fflush(stream->out);
        line = newline ? newline + 1 : end;
    }
    funlockfile(stream->out);
    stream->size = end - line;
    memmove(stream->pending, line, stream->size);
}

/* False at the end of the stream. */
static bool pass_on(struct stream *stream, int pipe, int worker) {
    char discarded[4096];
    if (!stream->pending && !(stream->pending = malloc(LINE_CAPACITY)))
        return read(pipe, discarded, sizeof discarded) > 0;
    ssize_t size = read(pipe, stream->pending + stream->size, LINE_CAPACITY - stream->size);
    if (size <= 0)
        return false;
    stream->size += size;
    print_lines(stream, worker, false);
    return true;
}

static void *relay_run(void *argument) {
    const struct relay *relay = argument;
    struct stream streams[RELAY_STREAMS] = {{.out = stdout}, {.out = stderr}};
    struct pollfd watched[] = {
        {relay->pipes[0], POLLIN, 0}, {relay->pipes[1], POLLIN, 0}, {relay->ended, POLLIN, 0}};
    for (int reads_left = LAST_READS; reads_left > 0;) {
        int ready = poll(watched, RELAY_STREAMS + 1, -1);
        for (int i = 0; ready > 0 && i < RELAY_STREAMS; i++)
            if (watched[i].revents && !pass_on(&streams[i], watched[i].fd, relay->worker))
                watched[i].fd = -1;
        if (ready > 0 && watched[RELAY_STREAMS].revents)
            reads_left = ready == 1 ? 0 : reads_left - 1;
    }
    for (int i = 0; i < RELAY_STREAMS; i++) {
        if (streams[i].size)
            print_lines(&streams[i], relay->worker, true);
        free(streams[i].pending);
    }
    return NULL;
}

int relay_start(struct relay *relay) { return thread_start(&relay->thread, relay_run, relay); }

void relay_finish(struct relay *relay) {
    eventfd_write(relay->ended, 1);
    pthread_join(relay->thread, NULL);
}
