#include "cli/report.h"
#include "cli/status/snapshot_text.h"
#include "cli/status/table.h"

enum { MOST_ROWS = 100, MOST_IN_CELL = 4 };

static double seconds_at(const json_t *facts, const char *key) {
    return json_number_value(json_object_get(facts, key));
}

static void add_thread(struct table *table, const json_t *snapshot, const json_t *thread) {
    fputs(text_at(thread, "function"), table->cell);
    if (number_at(thread, "caller"))
        fprintf(table->cell, " from %lld, %.1f s", number_at(thread, "caller"),
                seconds_at(thread, "call_seconds"));
    table_next(table);
    print_waits(table->cell, snapshot, thread);
    if (count_at(thread, "waits"))
        fprintf(table->cell, ", %.1f s%s", seconds_at(thread, "wait_seconds"),
                flag_at(thread, "has_timeout") ? ", with a timeout" : "");
    else if (thread)
        fputs("runs", table->cell);
    table_next(table);
}

/* It has a row for each thread. */
static void add_process(struct table *table, const json_t *snapshot, const json_t *process) {
    size_t threads = count_at(process, "threads");
    for (size_t i = 0; !i || (i < threads && i <= MOST_THREADS_SHOWN); i++) {
        table_cell(table, "%lld", number_at(process, "process"));
        table_cell(table, "%s", text_at(process, "role"));
        table_cell(table, "%s", text_at(process, "host"));
        table_cell(table, "%lld", number_at(process, "pid"));
        table_cell(table, "%s", text_at(process, "state"));
        table_cell(table, "%lld", number_at(process, "queued_calls"));
        if (i < MOST_THREADS_SHOWN) {
            add_thread(table, snapshot, json_array_get(json_object_get(process, "threads"), i));
        } else {
            table_next(table);
            table_cell(table, "and %zu more", threads - i);
        }
    }
}

static void add_list(struct table *table, const json_t *object, const char *key,
                     void (*print)(FILE *out, const json_t *entry)) {
    EACH_AT (entry, object, key) {
        if (entry_index == MOST_IN_CELL) {
            fprintf(table->cell, " and %zu more", count_at(object, key) - MOST_IN_CELL);
            break;
        }
        fputs(entry_index ? ", " : "", table->cell);
        print(table->cell, entry);
    }
    table_next(table);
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
    table_next(table);
    add_list(table, channel, "waiters", print_waiter);
    add_list(table, channel, "leases", print_lease);
}

static void add_object(struct table *table, const json_t *object) {
    table_cell(table, "%s", text_at(object, "object"));
    table_cell(table, "%s", text_at(object, "kind"));
    table_cell(table, "%s", text_at(object, *text_at(object, "label") ? "label" : "type_name"));
    table_cell(table, "%lld", number_at(object, "owner"));
    print_holders(table->cell, object);
    table_next(table);
    add_list(table, object, "pins", print_pin);
    bool is_sized = json_is_integer(json_object_get(object, "bytes"));
    table_cell(table, "%s", is_sized ? size_text(number_at(object, "bytes")).text : "");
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

    int channels = 0;
    table_open(&table, "CHANNEL LABEL LENGTH CAPACITY STATE WAITERS LEASES");
    EACH_AT (object, snapshot, "objects")
        if (text_is(object, "kind", "channel") && channels++ < MOST_ROWS)
            add_channel(&table, object);
    table_close(&table, out);

    table_open(&table, "OBJECT KIND LABEL OWNER HOLDERS PINS SIZE");
    EACH_AT (object, snapshot, "objects")
        if (object_index < MOST_ROWS)
            add_object(&table, object);
    table_close(&table, out);
    if (owned > MOST_ROWS)
        fprintf(out, "There are %lld objects; --json lists more than these.\n", owned);
}
