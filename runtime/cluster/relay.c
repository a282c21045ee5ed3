#include "runtime/cluster/relay.h"

#include "runtime/base/thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A longer line is broken. A child of the worker may still be writing, so the last reads are
 * counted. */
enum { LINE_CAPACITY = 1 << 20, PREFIX_CAPACITY = 32, LAST_READS = 32 };

struct stream {
    const struct relay *relay;
    FILE *out;
    char *pending; /* and after LINE_CAPACITY, room for a line with its prefix */
    size_t size;
};

/* In one write, as stdout and stderr may be the same file. If nobody reads it any more, the program
 * gets the signal that it would get from a write of its own. */
static void print_line(const struct stream *stream, const char *line, size_t size) {
    const struct relay *relay = stream->relay;
    if (stream->out == stderr && relay->intercept && relay->intercept(relay->context, line, size))
        return;
    char *whole = stream->pending + LINE_CAPACITY;
    int prefix =
        relay->worker ? snprintf(whole, PREFIX_CAPACITY, "From worker %d: ", relay->worker) : 0;
    char *end = mempcpy(whole + prefix, line, size);
    *end++ = '\n';
    if ((fflush(stream->out) || !fwrite(whole, end - whole, 1, stream->out) ||
         fflush(stream->out)) &&
        errno == EPIPE)
        kill(getpid(), SIGPIPE);
}

/* Prints the whole lines, and with `all` the unfinished one too. */
static void print_lines(struct stream *stream, bool all) {
    char *line = stream->pending;
    char *end = line + stream->size;
    while (line < end) {
        char *newline = memchr(line, '\n', end - line);
        if (!newline && !all && end - line < LINE_CAPACITY)
            break;
        print_line(stream, line, (newline ? newline : end) - line);
        line = newline ? newline + 1 : end;
    }
    stream->size = end - line;
    memmove(stream->pending, line, stream->size);
}

/* False at the end of the stream. */
static bool pass_on(struct stream *stream, int pipe) {
    char discarded[4096];
    if (!stream->pending &&
        !(stream->pending = malloc((size_t)2 * LINE_CAPACITY + PREFIX_CAPACITY)))
        return read(pipe, discarded, sizeof discarded) > 0;
    ssize_t size = read(pipe, stream->pending + stream->size, LINE_CAPACITY - stream->size);
    if (size <= 0)
        return false;
    stream->size += size;
    print_lines(stream, false);
    return true;
}

static void *relay_run(void *argument) {
    const struct relay *relay = argument;
    struct stream streams[RELAY_STREAMS] = {{relay, stdout}, {relay, stderr}};
    struct pollfd watched[] = {
        {relay->pipes[0], POLLIN, 0}, {relay->pipes[1], POLLIN, 0}, {relay->ended, POLLIN, 0}};
    for (int reads_left = LAST_READS; reads_left > 0;) {
        int ready = poll(watched, RELAY_STREAMS + 1, -1);
        for (int i = 0; ready > 0 && i < RELAY_STREAMS; i++)
            if (watched[i].revents && !pass_on(&streams[i], watched[i].fd))
                watched[i].fd = -1;
        if (ready > 0 && watched[RELAY_STREAMS].revents)
            reads_left = ready == 1 ? 0 : reads_left - 1;
    }
    for (int i = 0; i < RELAY_STREAMS; i++) {
        if (streams[i].size)
            print_lines(&streams[i], true);
        free(streams[i].pending);
    }
    return NULL;
}

int relay_start(struct relay *relay) { return thread_start(&relay->thread, relay_run, relay); }

void relay_finish(struct relay *relay) {
    eventfd_write(relay->ended, 1);
    pthread_join(relay->thread, NULL);
}
