#include "cli/map/results.h"

#include "cli/jobs/joblog.h"
#include "cli/map/open_tries.h"
#include "cli/map/render.h"
#include "cli/map/result_table.h"
#include "cli/map/resume.h"
#include "cli/map/screen.h"
#include "cli/signals.h"
#include "common/clock.h"
#include "common/writes.h"

enum { REDRAW_MS = 200, NAMED_JOBS = 20 };

/* Text that is written through a stream. It starts zeroed, and text_free frees it. */
struct text {
    FILE *stream;
    char *bytes;
    size_t size;
};

#define TEXT_AUTO __attribute__((cleanup(text_free)))

static rchan_status text_open(struct text *text) {
    text->stream = memory_stream_open(&text->bytes, &text->size);
    return text->stream ? RCHAN_OK : fail_memory();
}

/* Gives what has been written so far. */
static rchan_status text_read(struct text *text, struct span *out) {
    if (fflush(text->stream) || ferror(text->stream))
        return fail_memory();
    *out = (struct span){text->size ? text->bytes : "", text->size};
    return RCHAN_OK;
}

static void text_free(struct text *text) {
    if (text->stream)
        fclose(text->stream);
    free(text->bytes);
}

struct printer {
    const struct sweep *sweep;
    struct results_options options;
    struct results_count count;
    int64_t not_given;      /* how many stored results were printed that no input matched */
    struct buffer given_up; /* a bit for each job, up to the last that was given up */
    struct text names;      /* of the first jobs that were given up, one on each line */
};

static bool is_given_up(const struct printer *printer, int64_t number) {
    return (size_t)number / 8 < printer->given_up.size &&
           (uint8_t)printer->given_up.bytes[number / 8] >> number % 8 & 1;
}

static rchan_status note_given_up(struct printer *printer, const struct record *record) {
    struct buffer *bits = &printer->given_up;
    while (bits->size <= (size_t)record->number / 8) {
        if (!buffer_reserve(bits, 1))
            return fail_memory();
        bits->bytes[bits->size++] = 0;
    }
    ((uint8_t *)bits->bytes)[record->number / 8] |= 1 << record->number % 8;
    if (printer->count.given_up++ < NAMED_JOBS) {
        fputs("  ", printer->names.stream);
        render_job_name(printer->names.stream, record);
        fputc('\n', printer->names.stream);
    }
    return RCHAN_OK;
}

/* Printing a record. */

static rchan_status print_text(struct text *text) {
    struct span span;
    TRY(text_read(text, &span));
    return screen_write(STDERR_FILENO, span);
}

static rchan_status print_retry(const struct printer *printer, const struct record *record) {
    TEXT_AUTO struct text message = {0};
    TRY(text_open(&message));
    render_failure(message.stream, record, printer->sweep->settings.tries);
    return print_text(&message);
}

/* Gives what is to be printed on stdout. It is in `text` unless it is the job's own, unchanged. */
static rchan_status output_of(struct span *out, struct text *text, const struct printer *printer,
                              const struct record *record) {
    *out = span_of(record->output);
    if (!printer->options.as_json && !printer->options.tags)
        return RCHAN_OK;
    TRY(text_open(text));
    TRY(printer->options.as_json
            ? render_json(text->stream, record)
            : render_tagged(text->stream, record, *out, isatty(STDOUT_FILENO)));
    return text_read(text, out);
}

/* Works as output_of does, for stderr. The line that gives a job up follows the job's own. */
static rchan_status errors_of(struct span *out, struct text *text, const struct printer *printer,
                              const struct record *record) {
    *out = span_of(printer->options.as_json ? NULL : record->errors);
    if (!*record->error && !(printer->options.tags && out->size))
        return RCHAN_OK;
    TRY(text_open(text));
    if (printer->options.tags)
        TRY(render_tagged(text->stream, record, *out, isatty(STDERR_FILENO)));
    else
        fwrite(out->bytes, 1, out->size, text->stream);
    if (*record->error) {
        fputs(out->size && out->bytes[out->size - 1] != '\n' ? "\n" : "", text->stream);
        render_failure(text->stream, record, printer->sweep->settings.tries);
    }
    return text_read(text, out);
}

static rchan_status print_output(const struct printer *printer, const struct record *record,
                                 bool keeps_order) {
    TEXT_AUTO struct text output_text = {0};
    TEXT_AUTO struct text errors_text = {0};
    struct span output;
    struct span errors;
    TRY(output_of(&output, &output_text, printer, record));
    TRY(errors_of(&errors, &errors_text, printer, record));
    if (keeps_order)
        return write_in_order(record->number, output, errors, screen_write);
    TRY(screen_write(STDOUT_FILENO, output));
    return screen_write(STDERR_FILENO, errors);
}

static rchan_status print_last_try(struct printer *printer, const struct record *record) {
    if (*record->error)
        TRY(note_given_up(printer, record));
    else
        printer->count.done++;
    return print_output(printer, record, printer->options.keeps_order);
}

static rchan_status print_stored(const struct record *record, void *context) {
    struct printer *printer = context;
    printer->count.stored++;
    return print_last_try(printer, record);
}

static rchan_status print_stored_batch(struct printer *printer, const rchan_value *batch) {
    screen_gather();
    rchan_status status = resume_read_batch(batch, print_stored, printer);
    TRY(screen_flush());
    return status;
}

static rchan_status print_warning(const rchan_value *item) {
    TEXT_AUTO struct text message = {0};
    RCHAN_AUTO const char *warning = NULL;
    TRY(rchan_unpack(item, &warning));
    TRY(text_open(&message));
    fputs("rchan: ", message.stream);
    print_sanitized(message.stream, warning);
    fputc('\n', message.stream);
    return print_text(&message);
}

/* A job that was given up is tried again if its slot dies between saying so and telling the jobs
 * channel. The first record stands. */
static rchan_status print_try(struct printer *printer, const struct record *record) {
    if (!is_given_up(printer, record->number))
        TRY(record->is_last ? print_last_try(printer, record) : print_retry(printer, record));
    const char *host = record->process == rchan_myid() ? NULL : record->host;
    return joblog_add(record->number, host, &record->run, record->command);
}

/* No slot puts the record of a lost try into the channel, so the master must store it. */
static rchan_status store_if_given_up(const struct printer *printer, const struct record *lost) {
    bool is_due = lost->row && lost->is_last && !is_given_up(printer, lost->number);
    return is_due ? result_table_store(lost) : RCHAN_OK;
}

static rchan_status print_lost_try(const struct record *lost, void *context) {
    struct printer *printer = context;
    struct record record = *lost;
    record.is_last = record.attempt >= printer->sweep->settings.tries;
    TRY(store_if_given_up(printer, &record));
    return print_try(printer, &record);
}

static rchan_status print_item(struct printer *printer, const rchan_value *item) {
    __attribute__((cleanup(record_release))) struct record record = {0};
    if (rchan_value_kind(item) == RCHAN_KIND_TEXT)
        return print_warning(item);
    if (rchan_value_kind(item) == RCHAN_KIND_BYTES)
        return print_stored_batch(printer, item);
    TRY(record_unpack(&record, item));
    TRY(open_tries_note(&record, item, print_lost_try, printer));
    return record.is_start ? RCHAN_OK : print_try(printer, &record);
}

/* The end. */

/* A job has no record if its worker died as soon as it had leased it for the last try. */
static rchan_status print_if_lost(struct printer *printer, const rchan_value *job) {
    __attribute__((cleanup(record_release))) struct record lost = {0};
    TRY(record_read_job(&lost, job));
    if (is_given_up(printer, lost.number))
        return RCHAN_OK;
    TRY(rchan_text_new(&lost.output, "", 0));
    struct record record = lost;
    record.attempt = printer->sweep->settings.tries;
    record.is_last = true;
    record.error = LOST_TRY_ERROR;
    record.process = rchan_myid();
    record.host = record.gpu = record.command = "";
    record.errors = lost.output;
    TRY(store_if_given_up(printer, &record));
    return print_last_try(printer, &record);
}

static rchan_status print_lost_jobs(struct printer *printer) {
    RCHAN_AUTO rchan_value *set_aside = NULL;
    TRY(open_tries_end(print_lost_try, printer));
    TRY(rchan_lease_set_aside(printer->sweep->jobs, &set_aside));
    for (size_t i = 0; i < rchan_value_length(set_aside); i++) {
        RCHAN_AUTO rchan_value *job = NULL;
        TRY(rchan_value_at(set_aside, i, &job));
        TRY(print_if_lost(printer, job));
    }
    return RCHAN_OK;
}

static rchan_status print_not_given(const struct record *record, void *context) {
    struct printer *printer = context;
    if (caught_signal())
        return RCHAN_CANCELLED;
    printer->not_given++;
    return print_output(printer, record, false);
}

/* Only a run that has read all its inputs can tell which stored results belong to none of them. */
static rchan_status print_rest_of_journal(struct printer *printer, const struct inputs *inputs) {
    if (inputs->has_ended && !*inputs->error.message && !caught_signal()) {
        screen_gather();
        rchan_status status = resume_read_unmatched(inputs->total, print_not_given, printer);
        TRY(screen_flush());
        TRY(status);
    }
    long long stored = printer->count.stored;
    long long not_given = printer->not_given;
    screen_erase();
    if (stored)
        print_message("rchan: %lld result%s came from the journal", stored, stored == 1 ? "" : "s");
    if (not_given)
        print_message("rchan: the last %lld result%s from the journal, for %s not given this time",
                      not_given, not_given == 1 ? " is" : "s are",
                      not_given == 1 ? "an input that was" : "inputs that were");
    return RCHAN_OK;
}

static rchan_status print_summary(struct printer *printer) {
    long long given_up = printer->count.given_up;
    long long ended = given_up + printer->count.done;
    if (!given_up)
        return RCHAN_OK;
    screen_erase();
    print_message("rchan: %lld of %lld job%s failed and %s given up:", given_up, ended,
                  ended == 1 ? "" : "s", given_up == 1 ? "was" : "were");
    if (given_up > NAMED_JOBS)
        fprintf(printer->names.stream, "  and %lld more, which are named above\n",
                given_up - NAMED_JOBS);
    return print_text(&printer->names);
}

static bool is_interrupted(void *unused) {
    (void)unused;
    return caught_signal();
}

/* A slot halts the sweep when it gives a job up. This does so if a worker's death gave it up. */
static rchan_status check_halt_now_and_then(const struct sweep *sweep) {
    static int64_t next_check;
    if (deadline_remaining_ms(next_check))
        return RCHAN_OK;
    next_check = deadline_after(REDRAW_MS);
    return sweep_halt_if_due(sweep);
}

/* The channel ends cleanly, or with a failure that the caller learns of in other ways. It returns
 * at a signal too. */
static rchan_status print_items(struct printer *printer, const struct inputs *inputs) {
    rchan_set_interrupt(is_interrupted, NULL);
    while (!caught_signal()) {
        RCHAN_AUTO rchan_value *item = NULL;
        screen_draw(printer->count.done, printer->count.stored, printer->count.given_up,
                    inputs->total, inputs->read);
        TRY(check_halt_now_and_then(printer->sweep));
        rchan_status status = rchan_take_within(printer->sweep->results, REDRAW_MS, &item);
        if (status == RCHAN_CLOSED || status == RCHAN_FAILED || status == RCHAN_CANCELLED)
            break;
        if (status != RCHAN_TIMEOUT)
            TRY(status ? status : print_item(printer, item));
    }
    return RCHAN_OK;
}

/* After a signal, the jobs that had finished are still printed. */
static rchan_status print_queued_items(struct printer *printer) {
    rchan_set_interrupt(NULL, NULL);
    rchan_close(printer->sweep->results, NULL);
    for (;;) {
        RCHAN_AUTO rchan_value *item = NULL;
        if (rchan_take_within(printer->sweep->results, 0, &item))
            return RCHAN_OK;
        TRY(print_item(printer, item));
    }
}

static rchan_status print_all(struct printer *printer, const struct inputs *inputs) {
    TRY(text_open(&printer->names));
    TRY(print_items(printer, inputs));
    TRY(caught_signal() ? print_queued_items(printer) : print_lost_jobs(printer));
    TRY(write_held(screen_write));
    if (inputs->has_journal)
        TRY(print_rest_of_journal(printer, inputs));
    if (!writes_have_arrived(STDOUT_FILENO))
        return rchan_fail_with(RCHAN_IO, "cannot write to stdout: %s", strerror(errno));
    return print_summary(printer);
}

rchan_status results_print(struct results_count *count, const struct sweep *sweep,
                           const struct inputs *inputs, struct results_options options) {
    struct printer printer = {sweep, options};
    rchan_status status = print_all(&printer, inputs);
    rchan_set_interrupt(NULL, NULL);
    screen_erase();
    *count = printer.count;
    text_free(&printer.names);
    free(printer.given_up.bytes);
    return status;
}
