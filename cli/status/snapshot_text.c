#include "cli/status/snapshot_text.h"

#include "cli/table.h"
#include "report/size.h"

/* Limits that keep the text short. --json has everything. */
enum {
    MAX_THREADS_SHOWN = 12, /* for each process */
    MAX_ROWS = 100,         /* in the tables of channels and of objects */
    MAX_IN_CELL = 4,        /* waiters, leases or pins in one cell */
    MAX_DEAD_SHOWN = 10,    /* the newest */
    MAX_NAMED = 8,          /* waits, holders or leases in one phrase */
};

/* Phrases that the tables and the deadlock report share. */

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
                                           {"window", "to put in"},
                                           {"reply", "to put a result in"},
                                           {"fetch", "to fetch from"},
                                           {"join", "for the end of the jobs in"},
                                           {"await_end", "for the end of"},
                                           {"pool_run", "for a batch in"},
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
        print_sanitized(out, text_at(object, "label"));
        fputc('"', out);
    }
}

/* Prints what a thread waits for, such as: waits to take from channel 1.2 "jobs". */
static void print_waits(FILE *out, const json_t *snapshot, const json_t *thread) {
    EACH_AT (wait, thread, "waits") {
        if (wait_index == MAX_NAMED) {
            fprintf(out, ", or for %zu more", count_at(thread, "waits") - MAX_NAMED);
            break;
        }
        fputs(wait_index ? ", or " : "waits ", out);
        print_wait(out, snapshot, wait);
    }
}

/* Prints the ids of an object's holders, such as "1, 2, 5". */
static void print_holders(FILE *out, const json_t *object) {
    EACH_AT (holder, object, "holders")
        if (holder_index < MAX_NAMED)
            fprintf(out, "%s%lld", holder_index ? ", " : "", json_integer_value(holder));
    if (count_at(object, "holders") > MAX_NAMED)
        fprintf(out, " and %zu more", count_at(object, "holders") - MAX_NAMED);
}

/* The tables. */

static double seconds_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

/* Fills the cells CALL and THREAD. Both are empty if `thread` is NULL. */
static void add_thread(struct table *table, const json_t *snapshot, const json_t *thread) {
    fputs(text_at(thread, "function"), table->cell);
    if (number_at(thread, "caller"))
        fprintf(table->cell, " from %lld, %.1f s", number_at(thread, "caller"),
                seconds_at(thread, "call_seconds"));
    table_next_cell(table);
    print_waits(table->cell, snapshot, thread);
    if (count_at(thread, "waits"))
        fprintf(table->cell, ", %.1f s%s", seconds_at(thread, "wait_seconds"),
                flag_at(thread, "has_timeout") ? ", with a timeout" : "");
    else if (thread)
        fputs("runs", table->cell);
    table_next_cell(table);
}

/* Adds a row for each thread of the process, or one row if it has none. */
static void add_process(struct table *table, const json_t *snapshot, const json_t *process) {
    size_t threads = count_at(process, "threads");
    for (size_t i = 0; !i || (i < threads && i <= MAX_THREADS_SHOWN); i++) {
        table_cell(table, "%lld", number_at(process, "process"));
        table_cell(table, "%s", text_at(process, "role"));
        table_cell(table, "%s", text_at(process, "host"));
        table_cell(table, "%lld", number_at(process, "pid"));
        table_cell(table, "%s", text_at(process, "state"));
        table_cell(table, "%lld", number_at(process, "queued_calls"));
        if (i < MAX_THREADS_SHOWN) {
            add_thread(table, snapshot, json_array_get(json_object_get(process, "threads"), i));
        } else {
            table_next_cell(table);
            table_cell(table, "and %zu more", threads - i);
        }
    }
}

/* Fills one cell with the first few entries of the array at `key`. */
static void add_list(struct table *table, const json_t *object, const char *key,
                     void (*print)(FILE *out, const json_t *entry)) {
    EACH_AT (entry, object, key) {
        if (entry_index == MAX_IN_CELL) {
            fprintf(table->cell, " and %zu more", count_at(object, key) - MAX_IN_CELL);
            break;
        }
        fputs(entry_index ? ", " : "", table->cell);
        print(table->cell, entry);
    }
    table_next_cell(table);
}

static void print_waiter(FILE *out, const json_t *waiter) {
    fprintf(out, "%lld %s", number_at(waiter, "process"), text_at(waiter, "for"));
}

static void print_lease(FILE *out, const json_t *lease) {
    fprintf(out, "%lld has %s", number_at(lease, "process"), text_at(lease, "item"));
    if (number_at(lease, "attempt") > 1)
        fprintf(out, " (run %lld)", number_at(lease, "attempt"));
}

static void print_pin(FILE *out, const json_t *pin) {
    fprintf(out, "%lld for %lld", number_at(pin, "by"), number_at(pin, "for"));
}

static void add_channel(struct table *table, const json_t *channel) {
    table_cell(table, "%s", text_at(channel, "object"));
    table_cell(table, "%s", text_at(channel, "label"));
    table_cell(table, "%lld", number_at(channel, "length"));
    if (json_is_integer(json_object_get(channel, "capacity")))
        table_cell(table, "%lld", number_at(channel, "capacity"));
    else
        table_cell(table, "unbounded");
    fputs(*text_at(channel, "error")   ? "failed"
          : flag_at(channel, "closed") ? "closed"
                                       : "open",
          table->cell);
    if (number_at(channel, "set_aside"))
        fprintf(table->cell, ", %lld set aside", number_at(channel, "set_aside"));
    table_next_cell(table);
    add_list(table, channel, "waiters", print_waiter);
    add_list(table, channel, "leases", print_lease);
}

static void add_object(struct table *table, const json_t *object) {
    table_cell(table, "%s", text_at(object, "object"));
    table_cell(table, "%s", text_at(object, "kind"));
    table_cell(table, "%s", text_at(object, *text_at(object, "label") ? "label" : "type_name"));
    table_cell(table, "%lld", number_at(object, "owner"));
    print_holders(table->cell, object);
    table_next_cell(table);
    add_list(table, object, "pins", print_pin);
    bool is_sized = json_is_integer(json_object_get(object, "bytes"));
    table_cell(table, "%s", is_sized ? size_text(number_at(object, "bytes")).text : "");
}

static void print_dead(FILE *out, const json_t *snapshot) {
    struct table table;
    size_t count = count_at(snapshot, "dead");
    table_open(&table, "DEAD REPLACEMENT REASON");
    EACH_AT (process, snapshot, "dead") {
        if (process_index + MAX_DEAD_SHOWN < count)
            continue;
        table_cell(&table, "%lld", number_at(process, "process"));
        if (number_at(process, "replacement"))
            table_cell(&table, "%lld", number_at(process, "replacement"));
        else
            table_next_cell(&table);
        table_cell(&table, "%s", text_at(process, "reason"));
    }
    table_close(&table, out);
    if (count > MAX_DEAD_SHOWN)
        fprintf(out, "%zu more died earlier; --json lists them.\n\n", count - MAX_DEAD_SHOWN);
}

void print_tables(FILE *out, const json_t *snapshot) {
    struct table table;
    long long owned = 0;
    table_open(&table, "PROCESS ROLE HOST PID STATE QUEUED CALL THREAD");
    EACH_AT (process, snapshot, "processes") {
        add_process(&table, snapshot, process);
        owned += number_at(process, "owned");
    }
    table_close(&table, out);

    print_dead(out, snapshot);

    int channels = 0;
    table_open(&table, "CHANNEL LABEL LENGTH CAPACITY STATE WAITERS LEASES");
    EACH_AT (object, snapshot, "objects")
        if (text_is(object, "kind", "channel") && channels++ < MAX_ROWS)
            add_channel(&table, object);
    table_close(&table, out);

    table_open(&table, "OBJECT KIND LABEL OWNER HOLDERS PINS SIZE");
    EACH_AT (object, snapshot, "objects")
        if (object_index < MAX_ROWS)
            add_object(&table, object);
    table_close(&table, out);
    if (owned > MAX_ROWS)
        fprintf(out, "There are %lld objects; --json lists more than these.\n", owned);
}

/* The deadlock report. */

/* Says why a wait on this object does not end, and which processes hold the object. */
static void print_cause(FILE *out, const json_t *object) {
    const json_t *capacity = json_object_get(object, "capacity");
    long long length = number_at(object, "length");
    if (text_is(object, "kind", "future")) {
        fputs("it has no value yet", out);
    } else if (text_is(object, "kind", "run queue")) {
        fprintf(out, "process %lld is running a batch of a map", number_at(object, "owner"));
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
        if (lease_index < MAX_NAMED)
            fprintf(out, ", process %lld has a lease of it", number_at(lease, "process"));
    fputs("; its holders are ", out);
    print_holders(out, object);
}

/* A thread that waits on several objects gets a line for each of them. */
static void print_causes(FILE *out, const json_t *snapshot, const json_t *thread) {
    EACH_AT (wait, thread, "waits") {
        const json_t *object =
            wait_index < MAX_NAMED ? find_object(snapshot, text_at(wait, "object")) : NULL;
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
            if (thread_index == MAX_THREADS_SHOWN) {
                fprintf(out, " has %zu more.\n", count_at(process, "threads") - thread_index);
                break;
            }
            fputs(*text_at(thread, "function") ? ", in " : "", out);
            print_sanitized(out, text_at(thread, "function"));
            fputs(*text_at(thread, "function") ? ", " : " ", out);
            print_waits(out, snapshot, thread);
            print_causes(out, snapshot, thread);
            fputs(".\n", out);
        }
    }
    fputs("Only a guest, or a thread that has not used rchan yet, could wake them.\n", out);
}
