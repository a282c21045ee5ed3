/* A trace is one file of JSON lines for each process. It has the core's events, which come through
 * the core's trace hook, and the calls and spans that run on the process.
 *
 * Each line is written with one system call, under the core's lock. So a message is on record
 * before it leaves, and a process that is killed loses none of its earlier events. The file is
 * closed when the core halts, or when a write fails. */
#include "runtime/driver/trace.h"
#include "common/folders.h"
#include "common/text.h"
#include "runtime/base/error.h"
#include "runtime/base/identity.h"
#include "runtime/base/thread.h"
#include "runtime/core/describe.h"
#include "runtime/core/trace_hook.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/state.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <rchan/inspect.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { TRACE_VERSION = 1 };

/* Recording any core. */

static void stop_recording(struct core *core) {
    close(((struct recorder *)core->trace_context)->file);
    core->trace_hook = NULL;
}

/* Returns 0, or an errno. */
static int write_line(struct recorder *recorder, const json_t *json) {
    char *line = json_dumps(json, JSON_COMPACT);
    if (!line)
        return ENOMEM;
    size_t size = strlen(line) + 1;
    line[size - 1] = '\n';
    int error = size > recorder->room ? EFBIG : 0;
    for (size_t done = 0; !error && done < size;) {
        ssize_t written = write(recorder->file, line + done, size - done);
        error = written < 0 && errno != EINTR ? errno : 0;
        done += written > 0 ? written : 0;
    }
    recorder->room -= size;
    free(line);
    return error;
}

/* Writes one event, and releases `json`, which is NULL if there was no memory for it. It needs the
 * core's lock held. */
static void recorder_write(struct core *core, const char *event, json_t *json) {
    struct recorder *recorder = core->trace_context;
    json_auto_t *taken = json;
    if (!core->trace_hook)
        return;
    json_auto_t *line =
        json_pack("{sI ss}", "time", (json_int_t)recorder->now_us(), "event", event);
    int error = json_object_update(line, taken) ? ENOMEM : write_line(recorder, line);
    if (!error)
        return;
    dprintf(STDERR_FILENO, "rchan: the trace of process %d ends here: %s\n", core->id,
            strerror(error));
    stop_recording(core);
}

static void write_message(struct core *core, const struct core_event *event) {
    const struct message *message = event->message;
    bool is_sent = event->type == EVENT_SEND;
    if (message->type == MESSAGE_HEARTBEAT)
        return;
    json_t *json =
        json_pack("{si sI}", is_sent ? "to" : "from", is_sent ? message->to : message->from,
                  "number", (json_int_t)event->count);
    if (json_object_update_new(json, describe_message(message))) {
        json_decref(json);
        json = NULL;
    }
    recorder_write(core, is_sent ? "send" : "receive", json);
}

static void record_core_event(struct core *core, const struct core_event *event) {
    static const char *const names[] = {
        [EVENT_CREATE] = "create", [EVENT_CHANGE] = "change", [EVENT_FREE] = "free",
        [EVENT_PIN] = "pin",       [EVENT_UNPIN] = "unpin",   [EVENT_HALT] = "halt"};
    const char *name = names[event->type];
    if (event->message) {
        write_message(core, event);
    } else if (event->object) {
        /* An object gets its first holder just before it is created. That change is left out. */
        if (event->type != EVENT_CHANGE || event->object->kind || event->object->holder_count > 1)
            recorder_write(core, name, describe_object(event->object, true));
    } else if (event->type != EVENT_HALT) {
        recorder_write(core, name,
                       json_pack("{so si sI}", "object", describe_id(event->id), "about",
                                 event->borrower, "count", (json_int_t)event->count));
    } else {
        recorder_write(core, name, json_pack("{so}", "text", describe_text(core->halt_reason)));
        if (core->trace_hook)
            stop_recording(core);
    }
}

static rchan_status make_trace_folder(const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/", folder);
    if (!folders_make(path))
        return rchan_fail_with(RCHAN_IO, "cannot make %s: %s", path, strerror(errno));
    return RCHAN_OK;
}

rchan_status recorder_open(struct recorder *recorder, struct core *core, const char *folder,
                           int64_t (*now_us)(void)) {
    char path[PATH_MAX];
    char host[256];
    struct rlimit limit = {RLIM_INFINITY};
    TRY(make_trace_folder(folder));
    snprintf(path, sizeof path, "%s/%d.jsonl", folder, core->id);
    host_name(host, sizeof host);
    getrlimit(RLIMIT_FSIZE, &limit);
    *recorder = (struct recorder){
        now_us, open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE), limit.rlim_cur};
    json_auto_t *head =
        json_pack("{ss si si so si}", "format", "rchan-trace", "version", TRACE_VERSION, "process",
                  core->id, "host", describe_text(host), "pid", getpid());
    int error = recorder->file < 0 ? errno : write_line(recorder, head);
    if (error && recorder->file >= 0)
        close(recorder->file);
    if (error)
        return rchan_fail_with(RCHAN_IO, "cannot write %s: %s", path, strerror(error));
    core->trace_hook = record_core_event;
    core->trace_context = recorder;
    return RCHAN_OK;
}

/* The trace of this process. */

atomic_bool trace_is_on;

static struct recorder own_recorder;
static int64_t boot_us; /* the wall-clock time at which the monotonic clock was 0 */

static int64_t wall_us(void) { return boot_us + clock_ns() / 1000; }

rchan_status trace_choose_folder(struct trace_folder *out) {
    const char *given = getenv("RCHAN_TRACE");
    char absolute[PATH_MAX];
    char date[32];
    struct timespec now;
    if (!given || !*given)
        return RCHAN_OK;
    if (make_trace_folder(given))
        return rchan_fail_with(RCHAN_IO, "RCHAN_TRACE: %s", rchan_error());
    if (!realpath(given, absolute))
        return rchan_fail_with(RCHAN_IO, "RCHAN_TRACE: cannot find %s: %s", given, strerror(errno));
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime_r(&now.tv_sec, &(struct tm){0}));
    if (snprintf(out->path, sizeof out->path, "%s/run-%s.%06ld-%d", absolute, date,
                 now.tv_nsec / 1000, getpid()) < (int)sizeof out->path)
        return RCHAN_OK;
    return rchan_fail_with(
        RCHAN_INVALID, "RCHAN_TRACE: the path %s is too long; the limit is 470 bytes", absolute);
}

rchan_status trace_open(struct core *core, const struct trace_folder *folder) {
    struct saved_error saved;
    struct timespec now;
    if (!folder->path[0])
        return RCHAN_OK;
    error_save(&saved);
    clock_gettime(CLOCK_REALTIME, &now);
    boot_us = (now.tv_sec * 1000000000 + now.tv_nsec - clock_ns()) / 1000;
    rchan_status status = recorder_open(&own_recorder, core, folder->path, wall_us);
    trace_is_on = !status;
    if (status && core->id == MASTER)
        return rchan_fail_with(status, "RCHAN_TRACE: %s", rchan_error());
    if (status)
        print_message("rchan: process %d is not traced: %s", core->id, rchan_error());
    return error_restore(&saved, RCHAN_OK);
}

static void record(const char *event, json_t *json) {
    json_object_set_new(json, "thread", json_integer(gettid()));
    recorder_write(driver_lock(), event, json);
    core_unlock(&driver.core);
}

void trace_call_start(const char *function) {
    record("start",
           json_pack("{so si}", "function", describe_text(function), "about", activity_caller()));
}

void trace_call_end(const char *function, rchan_status status, const rchan_value *result) {
    record("end", json_pack("{so ss so}", "function", describe_text(function), "status",
                            rchan_status_name(status), "text",
                            status ? describe_text(rchan_error()) : describe_value(result)));
}

int64_t rchan_span_begin(void) { return trace_is_on ? wall_us() : 0; }

void rchan_span_end(int64_t begun, const char *name, const char *label) {
    if (begun && trace_is_on)
        record("span",
               json_pack("{so so sI}", "name", describe_text(name ? name : "span"), "label",
                         describe_text(label), "duration", (json_int_t)(wall_us() - begun)));
}
