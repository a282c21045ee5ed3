#include "cli/channels/deserted.h"

#include "cli/channels/work_failure.h"
#include "cli/command.h"
#include "cli/json_fields.h"
#include "cli/json_memory.h"
#include "common/clock.h"

#include <limits.h>
#include <unistd.h>

/* DESERTED_MS gives another process of the script the time to start and open the channel. */
enum { DESERTED_MS = 2000, CHECK_MS = 500, MASTER = 1 };

/* Returns how long the process has waited on the channel, in milliseconds, or -1 if it does not. */
static double waited_ms(const json_t *process, const json_t *channel) {
    EACH_AT (thread, process, "threads")
        EACH_AT (wait, thread, "waits")
            if (text_is(wait, "object", text_at(channel, "object")))
                return 1e3 * json_number_value(json_object_get(thread, "wait_seconds"));
    return -1;
}

static const json_t *find_process(const json_t *snapshot, long long id) {
    EACH_AT (process, snapshot, "processes")
        if (number_at(process, "process") == id)
            return process;
    return NULL;
}

/* Returns the shortest wait among the channel's holders, or -1 if it is not deserted. The master
 * holds every named channel, and does not count. */
static double shortest_wait_ms(const json_t *snapshot, const json_t *channel) {
    double shortest = -1;
    EACH_AT (holder, channel, "holders") {
        if (json_integer_value(holder) == MASTER)
            continue;
        double waited = waited_ms(find_process(snapshot, json_integer_value(holder)), channel);
        if (waited < 0)
            return -1;
        shortest = shortest < 0 || waited < shortest ? waited : shortest;
    }
    return shortest;
}

static void close_if_explained(const char *script, const json_t *channel) {
    const char *name = text_at(channel, "label");
    EACH_AT (waiter, channel, "waiters") {
        if (number_at(waiter, "process") == MASTER ||
            !work_failure_explains(script, name, text_at(waiter, "for")))
            continue;
        struct saved_error error;
        RCHAN_AUTO rchan_channel *handle = NULL;
        error_save(&error);
        if (!rchan_lookup(&handle, name))
            rchan_close(handle, error.message);
        return;
    }
}

/* Returns NULL if there is no whole snapshot. */
static json_t *take_snapshot(void) {
    RCHAN_AUTO const char *text = NULL;
    if (rchan_snapshot(&text, CHECK_MS))
        return NULL;
    json_memory_begin();
    json_auto_t *snapshot = json_loads(text, 0, NULL);
    return json_memory_end(RCHAN_OK) ? NULL : json_incref(snapshot);
}

void close_deserted_channels(const char *script) {
    static json_t *deadlines; /* when to close each channel that the last check found deserted */
    static int64_t next_check;
    char log[PATH_MAX];
    if (deadline_remaining_ms(next_check) || !work_failure_log_path(log, script) ||
        access(log, F_OK))
        return;
    json_auto_t *snapshot = take_snapshot();
    json_auto_t *earlier = deadlines;
    deadlines = json_object();
    EACH_AT (channel, snapshot, "objects") {
        const char *id = text_at(channel, "object");
        bool is_open = json_is_false(json_object_get(channel, "closed"));
        if (!is_open || number_at(channel, "owner") != MASTER)
            continue;
        double waited = shortest_wait_ms(snapshot, channel);
        if (waited < 0)
            continue;
        int64_t deadline =
            number_at(earlier, id) ? number_at(earlier, id) : deadline_after(DESERTED_MS);
        json_object_set_new(deadlines, id, json_integer(deadline));
        if (waited >= DESERTED_MS && !deadline_remaining_ms(deadline))
            close_if_explained(script, channel);
    }
    next_check = deadline_after(CHECK_MS);
}
