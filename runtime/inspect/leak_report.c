/* RCHAN_DEBUG=objects, which lists the objects that are still alive at shutdown. */
#include "runtime/inspect/inspect.h"

#include "common/text.h"
#include "runtime/base/error.h"

#include <rchan/gc.h>

enum { TIMEOUT_MS = 2000 };

static bool is_wanted;

rchan_status leak_report_read_variable(void) {
    const char *text = getenv("RCHAN_DEBUG");
    is_wanted = text && !strcmp(text, "objects");
    if (is_wanted || !text || !*text)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID, "RCHAN_DEBUG wants objects, not '%s'", text);
}

static void print_object(const json_t *object) {
    const json_t *holders = json_object_get(object, "holders");
    const json_t *label = json_object_get(object, "label");
    label = json_is_string(label) ? label : json_object_get(object, "type_name");
    fprintf(stderr, "  %s %s ", json_string_value(json_object_get(object, "kind")),
            json_string_value(json_object_get(object, "object")));
    if (json_is_string(label)) {
        fputc('"', stderr);
        print_sanitized(stderr, json_string_value(label));
        fputs("\" ", stderr);
    }
    fprintf(stderr, "on process %lld, held by",
            json_integer_value(json_object_get(object, "owner")));
    for (size_t i = 0; i < json_array_size(holders); i++)
        fprintf(stderr, "%s %lld", i ? "," : "", json_integer_value(json_array_get(holders, i)));
    fputc('\n', stderr);
}

static void print_all(const json_t *snapshot) {
    const json_t *processes = json_object_get(snapshot, "processes");
    const json_t *objects = json_object_get(snapshot, "objects");
    json_int_t count = 0;
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *each = json_array_get(processes, i);
        count += json_integer_value(json_object_get(each, "owned"));
        if (!strcmp(json_string_value(json_object_get(each, "state")), "silent"))
            fprintf(stderr, "rchan: process %lld does not say what it owns\n",
                    json_integer_value(json_object_get(each, "process")));
    }
    fprintf(stderr, "rchan: %lld %s still alive at shutdown\n", count,
            count == 1 ? "object is" : "objects are");
    for (size_t i = 0; i < json_array_size(objects); i++)
        print_object(json_array_get(objects, i));
}

void leak_report_print(void) {
    json_auto_t *snapshot = NULL;
    if (!is_wanted)
        return;
    PRESERVE_ERROR();
    rchan_gc_settle(TIMEOUT_MS);
    if (snapshot_take(&snapshot, TIMEOUT_MS))
        print_message("rchan: cannot list the objects: %s", rchan_error());
    else
        print_all(snapshot);
}
