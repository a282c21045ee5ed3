/* Writes a run in Chrome's Trace Event Format. Each of our events becomes entries of these phases:
 *
 *   a call's start and end   "B" and "E", a slice on the track of its thread
 *   a span                   "b" and "e", an asynchronous slice, because spans may overlap
 *   a send or a receive      "X", a slice of no length; and "s" or "f", one end of an arrow
 *   anything else            "i", an instant
 *
 * Events that have no thread, such as messages, go on one more track in each process. */
#include "cli/trace/writers.h"

#include "common/try.h"

#include <stdlib.h>

enum { PROTOCOL_TRACK = 0 };

struct chrome {
    FILE *out;
    json_t *flows; /* the arrow id of each message that is sent and not yet received */
    size_t count;  /* entries written so far, which also serves as a source of unique ids */
};

/* Writes one entry, with the event's time, process and thread. The keys of `more` are added to
 * those, or replace them. This releases `more`. */
static void emit(struct chrome *chrome, const json_t *event, const char *phase, const char *name,
                 json_t *more) {
    json_auto_t *entry = json_pack("{ss ss ss sI sI sI}", "ph", phase, "name", name, "cat", "rchan",
                                   "ts", number_at(event, "time"), "pid",
                                   number_at(event, "process"), "tid", number_at(event, "thread"));
    json_object_update(entry, more);
    json_decref(more);
    fputs(chrome->count++ ? ",\n" : "", chrome->out);
    json_dumpf(entry, chrome->out, JSON_COMPACT);
}

static void emit_names(struct chrome *chrome, const json_t *header) {
    json_t *name =
        json_sprintf("process %lld on %s", number_at(header, "process"), text_at(header, "host"));
    emit(chrome, header, "M", "process_name", json_pack("{s{so}}", "args", "name", name));
    emit(chrome, header, "M", "thread_name",
         json_pack("{si s{ss}}", "tid", PROTOCOL_TRACK, "args", "name", "messages"));
}

/* Returns the id of a message's arrow: a new one at its send, and the same one at its receive. The
 * key itself cannot be the id, because Perfetto drops an arrow whose id is not a number. */
static json_int_t flow_id(struct chrome *chrome, long long from, long long to, long long number) {
    char key[64];
    snprintf(key, sizeof key, "%lld %lld %lld", from, to, number);
    json_int_t id = number_at(chrome->flows, key);
    if (id) {
        json_object_del(chrome->flows, key);
    } else {
        id = (json_int_t)chrome->count;
        json_object_set_new(chrome->flows, key, json_integer(id));
    }
    return id;
}

static void emit_message(struct chrome *chrome, json_t *event) {
    bool is_sent = text_is(event, "event", "send");
    long long from = number_at(event, is_sent ? "process" : "from");
    long long to = number_at(event, is_sent ? "to" : "process");
    json_auto_t *name =
        json_sprintf("%s %s", text_at(event, "event"),
                     text_at(event, *text_at(event, "operation") ? "operation" : "type"));
    emit(chrome, event, "X", json_string_value(name),
         json_pack("{si sO}", "dur", 0, "args", event));
    if (from != to)
        emit(chrome, event, is_sent ? "s" : "f", "message",
             json_pack("{sI ss}", "id", flow_id(chrome, from, to, number_at(event, "number")), "bp",
                       "e"));
}

static void emit_span(struct chrome *chrome, json_t *event) {
    json_int_t id = (json_int_t)chrome->count;
    long long begun = number_at(event, "time") - number_at(event, "duration");
    emit(
        chrome, event, "b", text_at(event, "name"),
        json_pack("{s{sI} sI sO}", "id2", "local", id, "ts", begun > 0 ? begun : 0, "args", event));
    emit(chrome, event, "e", text_at(event, "name"), json_pack("{s{sI}}", "id2", "local", id));
}

static void emit_event(struct chrome *chrome, json_t *event) {
    if (text_is(event, "event", "send") || text_is(event, "event", "receive"))
        emit_message(chrome, event);
    else if (text_is(event, "event", "span"))
        emit_span(chrome, event);
    else if (text_is(event, "event", "start") || text_is(event, "event", "end"))
        emit(chrome, event, text_is(event, "event", "start") ? "B" : "E",
             text_at(event, "function"), json_pack("{sO}", "args", event));
    else
        emit(chrome, event, "i", text_at(event, "event"), json_pack("{sO}", "args", event));
}

rchan_status write_chrome(FILE *out, struct run *run) {
    json_auto_t *flows = json_object();
    struct chrome chrome = {out, flows};
    fputs("{\"traceEvents\":[\n", out);
    for (size_t i = 0; i < run->stream_count; i++)
        emit_names(&chrome, run->streams[i].header);
    while (!ferror(out)) {
        json_auto_t *event = NULL;
        TRY(run_next(run, &event));
        if (!event)
            break;
        emit_event(&chrome, event);
    }
    fputs("\n]}\n", out);
    return RCHAN_OK;
}
