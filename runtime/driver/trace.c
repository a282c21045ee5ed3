#include "runtime/driver/trace.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/recorder.h"
#include "runtime/driver/driver.h"

#include <rchan/inspect.h>

#include <errno.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

atomic_bool trace_is_on;

static struct recorder recorder;
static int64_t boot_us; /* the calendar's time when the monotonic clock began */

static int64_t now_us(void) { return boot_us + clock_ns() / 1000; }

rchan_status trace_choose_folder(struct trace_folder *out) {
    const char *given = getenv("RCHAN_TRACE");
    char whole[PATH_MAX];
    char date[32];
    struct timespec now;
    if (!given || !*given)
        return RCHAN_OK;
    if (folder_make(given))
        return rchan_fail_with(RCHAN_IO, "RCHAN_TRACE: %s", rchan_error());
    if (!realpath(given, whole))
        return rchan_fail_with(RCHAN_IO, "RCHAN_TRACE: cannot find %s: %s", given, strerror(errno));
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime_r(&now.tv_sec, &(struct tm){0}));
    if (snprintf(out->path, sizeof out->path, "%s/run-%s.%06ld-%d", whole, date, now.tv_nsec / 1000,
                 getpid()) < (int)sizeof out->path)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID, "RCHAN_TRACE: the path %s is too long; 470 bytes will do",
                           whole);
}

rchan_status trace_open(const struct trace_folder *folder) {
    struct saved_error saved;
    struct timespec now;
    if (!folder->path[0])
        return RCHAN_OK;
    error_save(&saved);
    clock_gettime(CLOCK_REALTIME, &now);
    boot_us = (now.tv_sec * 1000000000 + now.tv_nsec - clock_ns()) / 1000;
    rchan_status status = recorder_open(&recorder, &process.core, folder->path, now_us);
    trace_is_on = !status;
    if (status && process.core.id == MASTER)
        return rchan_fail_with(status, "RCHAN_TRACE: %s", rchan_error());
    if (status)
        fprintf(stderr, "rchan: process %d is not traced: %s\n", process.core.id, rchan_error());
    return error_restore(&saved, RCHAN_OK);
}

static void record(const char *event, json_t *facts) {
    json_object_set_new(facts, "thread", json_integer(gettid()));
    core_lock(&process.core);
    recorder_write(&process.core, event, facts);
    core_unlock(&process.core);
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

int64_t rchan_span_begin(void) { return trace_is_on ? now_us() : 0; }

void rchan_span_end(int64_t begun, const char *name, const char *label) {
    if (begun && trace_is_on)
        record("span", json_pack("{so so sI}", "name", describe_text(name ? name : "span"), "label",
                                 describe_text(label), "duration", (json_int_t)(now_us() - begun)));
}
