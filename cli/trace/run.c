/* The merge. Each step takes the earliest of the streams' next events, but passes over a receive
 * whose send has not been merged yet. A sender numbers its messages to each receiver, so comparing
 * two numbers tells whether it has.
 *
 * An event that was passed over may then be earlier than the event before it, which means that its
 * process's clock is behind. The difference is added to that event and to all the later events of
 * that process, so merged times never go backwards. run.h gives the life cycle of a run. */
#include "cli/trace/run.h"

#include "cli/command.h"
#include "common/try.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

static int is_run(const struct dirent *entry) {
    return !fnmatch("run-[0-9]*[0-9]", entry->d_name, 0);
}

static int is_stream(const struct dirent *entry) {
    size_t digits = strspn(entry->d_name, "0123456789");
    return digits && !strcmp(entry->d_name + digits, ".jsonl");
}

static void free_entries(struct dirent **entries, int count) {
    while (count > 0)
        free(entries[--count]);
    free(entries);
}

/* A run's folder is named after its start time, so the newest is the last in order. A folder with
 * no runs in it is taken to be a run's own. */
static rchan_status choose_folder(struct run *run, const char *given) {
    struct dirent **entries = NULL;
    int count = scandir(given, &entries, is_run, versionsort);
    if (count < 0)
        return rchan_fail_with(RCHAN_NOT_FOUND, "cannot read the folder %s: %s", given,
                               strerror(errno));
    snprintf(run->folder, sizeof run->folder, "%s%s%s", given, count ? "/" : "",
             count ? entries[count - 1]->d_name : "");
    run->older_runs = count ? count - 1 : 0;
    free_entries(entries, count);
    return RCHAN_OK;
}

static rchan_status add_stream(struct run *run, const char *name) {
    char path[PATH_MAX + NAME_MAX + 1];
    struct stream *stream = &run->streams[run->stream_count];
    snprintf(path, sizeof path, "%s/%s", run->folder, name);
    rchan_status status = stream_open(stream, path);
    if (status || !stream->header)
        stream_close(stream);
    else
        run->stream_count++;
    return status;
}

static int compare_processes(const void *a, const void *b) {
    return ((const struct stream *)a)->process - ((const struct stream *)b)->process;
}

rchan_status run_open(struct run *run, const char *folder) {
    *run = (struct run){.first_us = -1, .events_left = SIZE_MAX};
    struct dirent **entries = NULL;
    TRY(choose_folder(run, folder));
    int count = scandir(run->folder, &entries, is_stream, NULL);
    run->streams = count > 0 ? calloc(count, sizeof *run->streams) : NULL;
    rchan_status status = count > 0 && !run->streams ? fail_memory() : RCHAN_OK;
    for (int i = 0; !status && run->streams && i < count; i++)
        status = add_stream(run, entries[i]->d_name);
    free_entries(entries, count);
    if (run->streams && run->stream_count)
        qsort(run->streams, run->stream_count, sizeof *run->streams, compare_processes);
    else if (!status)
        return rchan_fail_with(RCHAN_NOT_FOUND,
                               "%s has no trace; a program records one if it is started with "
                               "RCHAN_TRACE=DIR",
                               run->folder);
    return status;
}

/* A process id as text, to be a key of `last_sent`. */
struct key {
    char text[24];
};

static struct key key_of(long long process) {
    struct key key;
    snprintf(key.text, sizeof key.text, "%lld", process);
    return key;
}

/* Whether the stream's next event is a receive whose send has yet to be merged. If the sender's
 * file is missing or has ended, the send will never come, so the receive does not wait for it. */
static bool awaits_sender(const struct run *run, const struct stream *stream) {
    if (!text_is(stream->head, "event", "receive"))
        return false;
    const struct stream *sender =
        bsearch(&(struct stream){.process = (int)number_at(stream->head, "from")}, run->streams,
                run->stream_count, sizeof *sender, compare_processes);
    return sender && sender != stream && sender->head &&
           number_at(sender->last_sent, key_of(stream->process).text) <
               number_at(stream->head, "number");
}

static int64_t time_of(const struct stream *stream) {
    return stream->time_us + stream->clock_offset_us;
}

/* Returns the stream whose next event is earliest, or NULL. With `is_causal`, streams that wait for
 * a sender are passed over. */
static struct stream *earliest(const struct run *run, bool is_causal) {
    struct stream *best = NULL;
    for (struct stream *stream = run->streams; stream < run->streams + run->stream_count; stream++)
        if (stream->head && (!best || time_of(stream) < time_of(best)) &&
            !(is_causal && awaits_sender(run, stream)))
            best = stream;
    return best;
}

bool run_has_more(const struct run *run) { return earliest(run, false); }

rchan_status run_next(struct run *run, json_t **out) {
    struct stream *stream = earliest(run, true);
    *out = NULL;
    if (!run->events_left || (!stream && !run_has_more(run)))
        return RCHAN_OK;
    if (!stream)
        return rchan_fail_with(RCHAN_IO,
                               "%s, line %zu: its message was never sent; are the files of "
                               "one run?",
                               earliest(run, false)->path, earliest(run, false)->line);
    if (time_of(stream) < run->now_us)
        stream->clock_offset_us = run->now_us - stream->time_us;
    run->now_us = time_of(stream);
    if (run->first_us < 0)
        run->first_us = run->now_us;
    run->events_left--;
    json_auto_t *event = json_incref(stream->head);
    json_object_set_new(event, "time", json_integer(run->now_us - run->first_us));
    json_object_set_new(event, "process", json_integer(stream->process));
    if (text_is(event, "event", "send"))
        json_object_set(stream->last_sent, key_of(number_at(event, "to")).text,
                        json_object_get(event, "number"));
    TRY(stream_advance(stream));
    *out = json_incref(event);
    return RCHAN_OK;
}

json_t *run_processes(const struct run *run) {
    json_t *list = json_array();
    for (size_t i = 0; i < run->stream_count; i++)
        json_array_append(list, run->streams[i].header);
    return list;
}

void run_close(struct run *run) {
    while (run->stream_count)
        stream_close(&run->streams[--run->stream_count]);
    free(run->streams);
}
