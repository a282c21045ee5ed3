#include "cli/status/snapshot_text.h"
#include "cli/status/table.h"

enum { MOST_NAMED = 8 };

static const json_t *find_object(const json_t *snapshot, const char *id) {
    EACH_AT (object, snapshot, "objects")
        if (text_is(object, "object", id))
            return object;
    return NULL;
}

static const char *verb_of(const json_t *wait) {
    static const char *const verbs[][2] = {{"take", "to take from"},
                                           {"lease", "to lease from"},
                                           {"put", "to put in"},
                                           {"reply", "to put a result in"},
                                           {"fetch", "to fetch from"},
                                           {"join", "for the end of the jobs in"},
                                           {"await_end", "for the end of"},
                                           {"call", "for a method of"}};
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (text_is(wait, "for", verbs[i][0]))
            return verbs[i][1];
    return "on";
}

static void print_wait(FILE *out, const json_t *snapshot, const json_t *wait) {
    const json_t *object = find_object(snapshot, text_at(wait, "object"));
    if (!*text_at(wait, "object")) {
        fprintf(out, "for %s process %lld",
                text_is(wait, "for", "call")     ? "a call on"
                : text_is(wait, "for", "credit") ? "room in the queue of"
                                              : "an answer from",
                number_at(wait, "process"));
        return;
    }
    fprintf(out, "%s %s %s", verb_of(wait), object ? text_at(object, "kind") : "object",
            text_at(wait, "object"));
    if (*text_at(object, "label")) {
        fputs(" \"", out);
        print_tamed(out, text_at(object, "label"));
        fputc('"', out);
    }
}

void print_waits(FILE *out, const json_t *snapshot, const json_t *thread) {
    EACH_AT (wait, thread, "waits") {
        if (wait_index == MOST_NAMED) {
            fprintf(out, ", or for %zu more", count_at(thread, "waits") - MOST_NAMED);
            break;
        }
        fputs(wait_index ? ", or " : "waits ", out);
        print_wait(out, snapshot, wait);
    }
}

void print_holders(FILE *out, const json_t *object) {
    EACH_AT (holder, object, "holders")
        if (holder_index < MOST_NAMED)
            fprintf(out, "%s%lld", holder_index ? ", " : "", json_integer_value(holder));
    if (count_at(object, "holders") > MOST_NAMED)
        fprintf(out, " and %zu more", count_at(object, "holders") - MOST_NAMED);
}

static void print_cause(FILE *out, const json_t *object) {
    const json_t *capacity = json_object_get(object, "capacity");
    long long length = number_at(object, "length");
    if (text_is(object, "kind", "future")) {
        fputs("it has no value yet", out);
    } else if (!text_is(object, "kind", "channel")) {
        fputs("it has nothing to give", out);
    } else {
        fprintf(out, "it is %s and %s", flag_at(object, "closed") ? "closed" : "open",
                json_is_integer(capacity) && !json_integer_value(capacity) ? "unbuffered"
                : !length                                                  ? "empty"
                : json_is_integer(capacity) && length >= json_integer_value(capacity)
                    ? "full"
                    : "not drained");
    }
    EACH_AT (lease, object, "leases")
        if (lease_index < MOST_NAMED)
            fprintf(out, ", process %lld has a lease of it", number_at(lease, "process"));
    fputs("; its holders are ", out);
    print_holders(out, object);
}

/* One with several waits has a line for each. */
static void print_causes(FILE *out, const json_t *snapshot, const json_t *thread) {
    EACH_AT (wait, thread, "waits") {
        const json_t *object =
            wait_index < MOST_NAMED ? find_object(snapshot, text_at(wait, "object")) : NULL;
        if (!object)
            continue;
        if (count_at(thread, "waits") > 1)
            fprintf(out, ".\n    As for %s", text_at(object, "object"));
        fputs(": ", out);
        print_cause(out, object);
    }
}

void print_deadlock(FILE *out, const json_t *snapshot) {
    fputs("Stuck: every thread that has used rchan waits, and no message is on its way.\n", out);
    EACH_AT (process, snapshot, "processes") {
        EACH_AT (thread, process, "threads") {
            fprintf(out, "  Process %lld", number_at(process, "process"));
            if (thread_index == MOST_THREADS_SHOWN) {
                fprintf(out, " has %zu more.\n", count_at(process, "threads") - thread_index);
                break;
            }
            fputs(*text_at(thread, "function") ? ", in " : "", out);
            print_tamed(out, text_at(thread, "function"));
            fputs(*text_at(thread, "function") ? ", " : " ", out);
            print_waits(out, snapshot, thread);
            print_causes(out, snapshot, thread);
            fputs(".\n", out);
        }
    }
    fputs("Only a guest, or a thread that has not used rchan yet, could wake them.\n", out);
}
