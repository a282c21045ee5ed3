#include "runtime/driver/recorder.h"

#include "runtime/core/trace_hook.h"
#include "runtime/base/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void stop(struct core *core) {
    close(((struct recorder *)core->witness_context)->file);
    core->trace_hook = NULL;
}

/* Returns an errno. */
static int write_line(struct recorder *recorder, const json_t *facts) {
    char *line = json_dumps(facts, JSON_COMPACT);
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

void recorder_write(struct core *core, const char *event, json_t *facts) {
    struct recorder *recorder = core->witness_context;
    json_auto_t *taken = facts;
    if (!core->trace_hook)
        return;
    json_auto_t *line =
        json_pack("{sI ss}", "time", (json_int_t)recorder->now_us(), "event", event);
    int error = json_object_update(line, taken) ? ENOMEM : write_line(recorder, line);
    if (!error)
        return;
    dprintf(STDERR_FILENO, "rchan: the trace of process %d ends here: %s\n", core->id,
            strerror(error));
    stop(core);
}

static void write_message(struct core *core, const struct core_event *event) {
    const struct message *message = event->message;
    bool is_sent = event->type == EVENT_SEND;
    if (message->type == MESSAGE_HEARTBEAT)
        return;
    json_t *facts =
        json_pack("{si sI}", is_sent ? "to" : "from", is_sent ? message->to : message->from,
                  "number", (json_int_t)event->count);
    describe_more(facts, describe_message(message));
    recorder_write(core, is_sent ? "send" : "receive", facts);
}

static void trace_hook(struct core *core, const struct core_event *event) {
    static const char *const names[] = {
        [EVENT_CREATE] = "create", [EVENT_CHANGE] = "change", [EVENT_FREE] = "free",
        [EVENT_PIN] = "pin",       [EVENT_UNPIN] = "unpin",   [EVENT_HALT] = "halt"};
    const char *name = names[event->type];
    if (event->message) {
        write_message(core, event);
    } else if (event->object) {
        /* Each object has its first holder just before it is made. */
        if (event->type != EVENT_CHANGE || event->object->kind || event->object->holder_count > 1)
            recorder_write(core, name, describe_object(event->object, true));
    } else if (event->type != EVENT_HALT) {
        recorder_write(core, name,
                       json_pack("{so si sI}", "object", describe_id(event->id), "about",
                                 event->borrower, "count", (json_int_t)event->count));
    } else {
        recorder_write(core, name, json_pack("{so}", "text", describe_text(core->halt_reason)));
        if (core->trace_hook)
            stop(core);
    }
}

rchan_status folder_make(const char *path) {
    char part[PATH_MAX];
    for (size_t end = 1; end <= strlen(path) && end < sizeof part; end++) {
        if (path[end] && path[end] != '/')
            continue;
        snprintf(part, end + 1, "%s", path);
        if (mkdir(part, ACCESSPERMS) && errno != EEXIST)
            return rchan_fail_with(RCHAN_IO, "cannot make %s: %s", part, strerror(errno));
    }
    return RCHAN_OK;
}

rchan_status recorder_open(struct recorder *recorder, struct core *core, const char *folder,
                           int64_t (*now_us)(void)) {
    char path[PATH_MAX];
    char host[256];
    struct rlimit limit = {RLIM_INFINITY};
    if (folder_make(folder))
        return RCHAN_IO;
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
    core->trace_hook = trace_hook;
    core->witness_context = recorder;
    return RCHAN_OK;
}
