/* The processes answer at different times, so one round proves nothing. They are stuck if two
 * rounds find every thread waiting without a timeout, as many messages received as sent, and none
 * sent between the two. */
#include "runtime/inspect/snapshot.h"

#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/describe.h"
#include "runtime/driver/cancel.h"
#include "runtime/inspect/report.h"
#include "runtime/driver/driver.h"
#include "runtime/driver/member_list.h"
#include "runtime/driver/sleeper.h"

#include <rchan/inspect.h>

/* The observer's own arrival stirs the others for a moment. */
enum { MAX_ROUNDS = 8 };

struct round {
    json_t *processes, *objects, *pins;
    json_int_t sent, received;
    bool can_progress; /* some thread is not blocked for good, or may not be */
    bool is_busy, has_waiter;
};

static json_int_t number_at(const json_t *facts, const char *key) {
    return json_integer_value(json_object_get(facts, key));
}

/* One that waits for credit may win some by a probe. */
static bool may_wake_itself(const json_t *thread) {
    const json_t *wait = json_array_get(json_object_get(thread, "waits"), 0);
    return json_is_true(json_object_get(thread, "has_timeout")) ||
           (wait && !strcmp(json_string_value(json_object_get(wait, "for")), "credit"));
}

static const char *judge(struct round *round, const json_t *report) {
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
                                    judge(round, report), "threads", threads, "queued_calls",
                                    number_at(report, "queued_calls"), "owned",
                                    number_at(report, "owned")));
    json_array_extend(round->objects, json_object_get(report, "objects"));
    json_array_extend(round->pins, json_object_get(report, "pins"));
}

static rchan_status ask_all(struct pending_request *questions, const struct member_list *member_list,
                            int timeout_ms) {
    struct core *core = &process.core;
    RCHAN_AUTO rchan_value *is_observer = NULL;
    struct waits_for waits_for;
    rchan_status status = process_lock();
    if (status)
        return status;
    status = rchan_pack(&is_observer, (bool)(is_guest(core->id) && !table_count(&core->uses)));
    size_t asked = status ? 0 : member_list->count;
    sleeper_init(&waits_for);
    for (size_t i = 0; i < asked; i++)
        sleeper_ask(&waits_for, &questions[i],
                    &(struct message){MESSAGE_CALL, .code = CALL_REPLY, .text = REPORT_FUNCTION,
                                      .value = is_observer, .to = member_list->ids[i]});
    int64_t deadline = deadline_after(timeout_ms);
    for (size_t left = asked; left && waiter_wait(&waits_for, deadline, true);)
        left--;
    for (size_t i = 0; i < asked; i++)
        request_abandon(core, &questions[i].request);
    core_unlock(core);
    sleeper_destroy(&waits_for);
    if (!status && core->halted)
        return process_report(core->halted, core->halt_reason);
    return status ? status : cancel_check();
}

static void round_clear(struct round *round) {
    json_decref(round->processes);
    json_decref(round->objects);
    json_decref(round->pins);
}

static rchan_status take_round(struct round *round, int timeout_ms) {
    RCHAN_AUTO struct member_list *member_list = NULL;
    round_clear(round);
    *round = (struct round){json_array(), json_array(), json_array()};
    rchan_status status = member_list_get(&member_list, MEMBERS_ALIVE);
    if (status)
        return status;
    struct pending_request *questions = calloc(member_list->count, sizeof *questions);
    if (!questions)
        return fail_memory();
    status = ask_all(questions, member_list, timeout_ms);
    for (size_t i = 0; i < member_list->count; i++) {
        if (!status)
            add_report(round, member_list->ids[i], questions[i].request.reply);
        request_clear(&questions[i].request);
    }
    free(questions);
    return status;
}

/* Pins are held by senders, and shown with their objects. */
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

rchan_status snapshot_take(json_t **out, int timeout_ms) {
    __attribute__((cleanup(round_clear))) struct round round = {0};
    json_int_t sent_when_quiet = -1;
    bool is_stuck = false;
    for (int left = MAX_ROUNDS; left && !is_stuck && !round.can_progress; left--) {
        rchan_status status = take_round(&round, timeout_ms);
        if (status)
            return status;
        bool is_quiet =
            round.has_waiter && !round.can_progress && !round.is_busy && round.sent == round.received;
        is_stuck = is_quiet && round.sent == sent_when_quiet;
        sent_when_quiet = is_quiet ? round.sent : -1;
    }
    move_pins(&round);
    *out = json_pack("{sO sO sb}", "processes", round.processes, "objects", round.objects, "stuck",
                     is_stuck);
    return *out ? RCHAN_OK : fail_memory();
}

rchan_status rchan_snapshot(const char **json, int timeout_ms) {
    struct saved_error saved;
    json_auto_t *snapshot = NULL;
    error_save(&saved);
    rchan_status status = json ? snapshot_take(&snapshot, timeout_ms) : fail_null("json");
    if (status)
        return status;
    char *text = json_dumps(snapshot, JSON_REAL_PRECISION(10));
    const char *copy = text ? text_copy(text) : NULL;
    free(text);
    if (!copy)
        return fail_memory();
    *json = copy;
    return error_restore(&saved, RCHAN_OK);
}
