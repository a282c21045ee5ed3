/* rchan_snapshot, on which `rchan status` is built.
 *
 * A snapshot is taken in rounds. In each, the observer calls REPORT_FUNCTION on every process,
 * which answers with its threads, objects and pins as JSON. That call runs in the system pool, so
 * it does not wait behind users' calls.
 *
 * The processes answer at different times, so one round cannot prove a deadlock. The cluster is
 * stuck if two rounds in a row find every thread waiting with no timeout, and as many messages
 * received as sent, and if no message was sent between the two. */
#include "runtime/calls/calls.h"
#include "runtime/inspect/inspect.h"

#include "runtime/core/departed.h"
#include "runtime/core/describe.h"
#include "runtime/core/members.h"
#include "runtime/driver/activity.h"
#include "runtime/driver/member_list.h"

/* Its argument says whether the caller is an observer: a guest that holds no object. The messages
 * of an observer are not counted, and it is left out of the snapshot. */
#define REPORT_FUNCTION SYSTEM_FUNCTION_PREFIX "report"

/* One process's report. */

/* A report is made under the core's lock, so its size is bounded. Past this many objects, it lists
 * only those that someone is waiting on. */
enum { MAX_LISTED = 10000 };

static bool has_waiters(const struct object *object) {
    for (int queue = 0; queue < OBJECT_WAIT_QUEUES; queue++)
        if (object->wait_queues[queue])
            return true;
    return false;
}

static json_t *list_objects(struct core *core) {
    json_t *objects = json_array();
    TABLE_EACH (struct object, object, &core->objects)
        if (json_array_size(objects) < MAX_LISTED || has_waiters(object))
            json_array_append_new(objects, describe_object(object, false));
    return objects;
}

static json_t *list_pins(struct core *core) {
    json_t *pins = json_array();
    TABLE_EACH (struct use, use, &core->uses)
        for (const struct pin *pin = use->pins; pin && json_array_size(pins) < MAX_LISTED;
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
    struct threadpool_load calls = threadpool_load(driver_pool(CALL_POOL));
    /* This report is itself running in the system pool. */
    bool is_busy = calls.running || threadpool_load(driver_pool(FINALIZER_POOL)).running ||
                   threadpool_load(driver_pool(SYSTEM_POOL)).running > 1;
    return json_pack("{so sI sI so so sb sb sI sI}", "threads", activities_describe(),
                     "queued_calls", (json_int_t)calls.waiting, "owned",
                     (json_int_t)table_count(&core->objects), "objects", list_objects(core), "pins",
                     list_pins(core), "observer", is_observer, "busy", is_busy, "sent", sent,
                     "received", received);
}

static rchan_status make_report(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    bool is_observer = false;
    struct core *core = NULL;
    TRY(rchan_unpack(args, &is_observer));
    TRY(driver_lock_running(&core));
    peer_find(core, activity_caller())->is_observer = is_observer;
    json_auto_t *object = describe_process(core);
    core_unlock(core);
    char *text = json_dumps(object, JSON_COMPACT);
    rchan_status status = text ? rchan_pack(result, text) : fail_memory();
    free(text);
    return status;
}

__attribute__((constructor)) static void register_report(void) {
    function_register_wrapper(REPORT_FUNCTION, make_report);
}

/* Putting the reports together. */

/* Several rounds may be needed, because the observer's own joining keeps the others busy briefly.
 */
enum { MAX_ROUNDS = 8 };

struct round {
    json_t *processes, *objects, *pins;
    json_int_t sent, received;
    bool can_progress; /* some thread is running or may wake by itself, or a process did not answer
                        */
    bool is_busy, has_waiter;
};

static json_int_t number_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* A thread that waits for credit counts too, because its probe may win it some. */
static bool may_wake_itself(const json_t *thread) {
    const json_t *wait = json_array_get(json_object_get(thread, "waits"), 0);
    return json_is_true(json_object_get(thread, "has_timeout")) ||
           (wait && !strcmp(json_string_value(json_object_get(wait, "for")), "credit"));
}

/* Adds a report, or NULL for none, to the round's totals. Returns the state of that process. */
static const char *count_threads(struct round *round, const json_t *report) {
    const json_t *threads = json_object_get(report, "threads");
    bool runs = false;
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        runs |= !json_array_size(json_object_get(thread, "waits"));
        round->can_progress |= may_wake_itself(thread);
    }
    round->can_progress |= !report || runs;
    round->has_waiter |= json_array_size(threads) > 0;
    round->is_busy |= json_is_true(json_object_get(report, "busy"));
    round->sent += number_at(report, "sent");
    round->received += number_at(report, "received");
    return !report ? "silent" : runs ? "running" : json_array_size(threads) ? "blocked" : "idle";
}

static void add_report(struct round *round, int id, const struct message *reply) {
    rchan_process_info info;
    json_auto_t *report = reply ? json_loadb(rchan_value_bytes(reply->value),
                                             rchan_value_length(reply->value), 0, NULL)
                                : NULL;
    if (json_is_true(json_object_get(report, "observer")))
        return;
    if (rchan_process_describe(id, &info)) {
        round->is_busy = true;
        return;
    }
    json_t *threads = report ? json_incref(json_object_get(report, "threads")) : json_array();
    const char *role = id == MASTER ? "master" : is_guest(id) ? "guest" : "worker";
    json_array_append_new(round->processes,
                          json_pack("{si ss so si ss so sI sI}", "process", id, "role", role,
                                    "host", describe_text(info.host), "pid", info.pid, "state",
                                    count_threads(round, report), "threads", threads,
                                    "queued_calls", number_at(report, "queued_calls"), "owned",
                                    number_at(report, "owned")));
    json_array_extend(round->objects, json_object_get(report, "objects"));
    json_array_extend(round->pins, json_object_get(report, "pins"));
}

static rchan_status request_reports(struct pending_request *requests,
                                    const struct member_list *members, int timeout_ms) {
    struct core *core = NULL;
    RCHAN_AUTO rchan_value *is_observer = NULL;
    struct waiter waiter = {0};
    TRY(driver_lock_running(&core));
    rchan_status status =
        rchan_pack(&is_observer, (bool)(is_guest(core->id) && !table_count(&core->uses)));
    size_t asked = status ? 0 : members->count;
    for (size_t i = 0; i < asked; i++)
        waiter_start_request(&waiter, &requests[i],
                             &(struct message){MESSAGE_CALL, .code = CALL_REPLY,
                                               .text = REPORT_FUNCTION, .value = is_observer,
                                               .to = members->ids[i]});
    int64_t deadline = deadline_after(timeout_ms);
    for (size_t left = asked; left && waiter_wait(&waiter, deadline, true);)
        left--;
    for (size_t i = 0; i < asked; i++)
        request_abandon(core, &requests[i].request);
    core_send_and_unlock(core);
    if (!status && core->halted)
        return error_set(core->halted, core->halt_reason);
    return status ? status : cancel_check();
}

static void round_clear(struct round *round) {
    json_decref(round->processes);
    json_decref(round->objects);
    json_decref(round->pins);
}

static rchan_status take_round(struct round *round, int timeout_ms) {
    RCHAN_AUTO struct member_list *members = NULL;
    round_clear(round);
    *round = (struct round){json_array(), json_array(), json_array()};
    TRY(member_list_get(&members, MEMBERS_ALIVE));
    struct pending_request *requests = calloc(members->count, sizeof *requests);
    if (!requests)
        return fail_memory();
    rchan_status status = request_reports(requests, members, timeout_ms);
    for (size_t i = 0; i < members->count; i++) {
        if (!status)
            add_report(round, members->ids[i], requests[i].request.reply);
        request_clear(&requests[i].request);
    }
    free(requests);
    return status;
}

/* Each pin is reported by its lender, but the snapshot shows it with its object. */
static void move_pins(const struct round *round) {
    json_auto_t *lists = json_object();
    for (size_t i = 0; i < json_array_size(round->objects); i++) {
        json_t *object = json_array_get(round->objects, i);
        json_object_set_new(object, "pins", json_array());
        json_object_set(lists, json_string_value(json_object_get(object, "object")),
                        json_object_get(object, "pins"));
    }
    for (size_t i = 0; i < json_array_size(round->pins); i++) {
        json_t *pin = json_array_get(round->pins, i);
        json_array_append(json_object_get(lists, json_string_value(json_object_get(pin, "object"))),
                          pin);
        json_object_del(pin, "object");
    }
}

/* Adds a process to the list, unless it left in order. */
static void add_if_dead(json_t *dead, struct exit_record record) {
    if (record.has_left)
        return;
    json_t *replacement = record.replacement ? json_integer(record.replacement) : json_null();
    json_array_append_new(dead,
                          json_pack("{si ss so so}", "process", record.id, "role",
                                    is_guest(record.id) ? "guest" : "worker", "reason",
                                    describe_text(record.exit_reason), "replacement", replacement));
}

/* Every member hears of each death, so the observer's own records are enough. */
static json_t *list_dead(void) {
    json_t *dead = json_array();
    struct core *core = driver_lock();
    size_t count = 0;
    const struct exit_record *records = departed_records(core, &count);
    for (size_t i = 0; i < count; i++)
        add_if_dead(dead, records[i]);
    TABLE_EACH (struct peer, peer, &core->peers)
        if (peer->state == PEER_GONE)
            add_if_dead(dead, peer_exit_record(peer));
    core_unlock(core);
    return dead;
}

rchan_status snapshot_take(json_t **out, int timeout_ms) {
    __attribute__((cleanup(round_clear))) struct round round = {0};
    json_int_t sent_when_quiet = -1;
    bool is_stuck = false;
    for (int left = MAX_ROUNDS; left && !is_stuck && !round.can_progress; left--) {
        TRY(take_round(&round, timeout_ms));
        bool is_quiet = round.has_waiter && !round.can_progress && !round.is_busy &&
                        round.sent == round.received;
        is_stuck = is_quiet && round.sent == sent_when_quiet;
        sent_when_quiet = is_quiet ? round.sent : -1;
    }
    move_pins(&round);
    *out = json_pack("{sO sO sb so}", "processes", round.processes, "objects", round.objects,
                     "stuck", is_stuck, "dead", list_dead());
    return *out ? RCHAN_OK : fail_memory();
}

rchan_status rchan_snapshot(const char **json, int timeout_ms) {
    struct saved_error saved;
    json_auto_t *snapshot = NULL;
    error_save(&saved);
    TRY(json ? snapshot_take(&snapshot, timeout_ms) : fail_null("json"));
    char *text = json_dumps(snapshot, JSON_REAL_PRECISION(10));
    const char *copy = text ? text_copy(text) : NULL;
    free(text);
    if (!copy)
        return fail_memory();
    *json = copy;
    return error_restore(&saved, RCHAN_OK);
}
