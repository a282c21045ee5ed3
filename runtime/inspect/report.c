#include "runtime/inspect/report.h"

#include "runtime/base/error.h"
#include "runtime/core/describe.h"
#include "runtime/core/members.h"
#include "runtime/core/references.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/driver.h"

/* The lock is held meanwhile. Past this many, only those that someone waits on are listed. */
enum { MOST_LISTED = 10000 };

static bool has_waiters(const struct object *object) {
    for (int line = 0; line < OBJECT_WAIT_QUEUES; line++)
        if (object->lines[line])
            return true;
    return false;
}

static json_t *list_objects(struct core *core) {
    json_t *objects = json_array();
    TABLE_EACH (struct object, object, &core->objects)
        if (json_array_size(objects) < MOST_LISTED || has_waiters(object))
            json_array_append_new(objects, describe_object(object, false));
    return objects;
}

static json_t *list_pins(struct core *core) {
    json_t *pins = json_array();
    TABLE_EACH (struct use, use, &core->uses)
        for (const struct pin *pin = use->pins; pin && json_array_size(pins) < MOST_LISTED;
             pin = pin->next)
            json_array_append_new(pins, json_pack("{so si si sI}", "object", describe_id(use->id),
                                                  "by", core->id, "for", pin->borrower, "count",
                                                  (json_int_t)pin->count));
    return pins;
}

static json_t *describe_process(struct core *core) {
    json_int_t sent = 0;
    json_int_t received = 0;
    TABLE_EACH (struct peer, peer, &core->peers) {
        bool counts = peer->state != PEER_GONE && !peer->is_observer;
        sent += counts ? (json_int_t)peer->sent : 0;
        received += counts ? (json_int_t)peer->received : 0;
    }
    bool is_observer = peer_find(core, core->id)->is_observer && !table_count(&core->uses);
    struct threadpool_load calls = threadpool_load(&process.calls);
    bool is_busy = calls.running || threadpool_load(&process.chores).running ||
                   threadpool_load(&process.errands).running > 1;
    return json_pack("{so sI sI so so sb sb sI sI}", "threads", activities_describe(),
                     "queued_calls", (json_int_t)calls.waiting, "owned",
                     (json_int_t)table_count(&core->objects), "objects", list_objects(core), "pins",
                     list_pins(core), "observer", is_observer, "busy", is_busy, "sent", sent,
                     "received", received);
}

static rchan_status report(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    bool is_observer = false;
    rchan_status status = rchan_unpack(args, &is_observer);
    if (status || (status = process_lock()))
        return status;
    peer_find(&process.core, activity_caller())->is_observer = is_observer;
    json_auto_t *facts = describe_process(&process.core);
    core_unlock(&process.core);
    char *text = json_dumps(facts, JSON_COMPACT);
    status = text ? rchan_pack(result, text) : fail_memory();
    free(text);
    return status;
}

__attribute__((constructor)) static void register_report(void) {
    function_register_wrapper(REPORT_FUNCTION, report);
}
