/* A slot reports each try of a job as a record in the results channel:
 *
 *   - After a success, it puts the record and finishes the lease in one step. So a job has exactly
 *     one such record, whichever process dies.
 *   - After a failure, it puts the record, and then releases the lease or gives the job up.
 *
 * Only the last try's record has the command's output. An earlier one has only the end of stderr.
 */
#include "cli/map/worker.h"

#include "cli/jobs/joblog.h"
#include "cli/map/record.h"
#include "cli/map/sweep.h"
#include "cli/signals.h"

#include <sys/param.h>

enum { KEPT_ERROR_BYTES = 1024 };

/* These are set before the first job starts, and never change. */
static struct sweep sweep;
static struct slots slots;
static rchan_process_info process;

/* Returns NULL if there is no memory. */
static char **words_of(const struct record *job, int slot) {
    size_t count = rchan_value_length(job->columns);
    rchan_value **values = calloc(count + 1, sizeof(rchan_value *));
    struct span *columns = calloc(count + 1, sizeof *columns);
    size_t read = 0;
    for (; values && columns && read < count && !rchan_value_at(job->columns, read, &values[read]);
         read++)
        columns[read] = span_of(values[read]);
    struct job_input input = {columns, count, job->number, slot};
    char **words = read == count ? template_expand(&sweep.template, &input) : NULL;
    while (read)
        rchan_release(values[--read]);
    free(values);
    free(columns);
    return words;
}

/* Makes text of no more than the last `limit` bytes. */
static rchan_status text_of(rchan_value **out, const struct buffer *buffer, size_t limit) {
    size_t size = MIN(buffer->size, limit);
    return rchan_text_new(out, size ? buffer->bytes + buffer->size - size : "", size);
}

static rchan_status pack_with_output(rchan_value **out, struct record record,
                                     const struct run *run) {
    RCHAN_AUTO rchan_value *output = NULL;
    RCHAN_AUTO rchan_value *errors = NULL;
    TRY(text_of(&output, &run->output, record.is_last ? SIZE_MAX : 0));
    TRY(text_of(&errors, &run->errors, record.is_last ? SIZE_MAX : KEPT_ERROR_BYTES));
    record.output = output;
    record.errors = errors;
    return record_pack(out, &record);
}

static bool is_last_try(int attempt, rchan_status status) {
    return !status || status == RCHAN_LIMIT || attempt >= sweep.settings.tries;
}

/* The record's error is this thread's, if `status` is a failure. */
static rchan_status pack_outcome(rchan_value **out, struct record record, const struct run *run,
                                 rchan_status status) {
    record.error = status ? rchan_error() : "";
    record.is_last = is_last_try(record.attempt, status);
    return pack_with_output(out, record, run);
}

/* Packs the record of a run that ended with *status. If the output does not fit in the record, that
 * becomes the run's failure. An output that was refused is left out, since it may not be whole. */
static rchan_status pack_run(rchan_value **out, struct record record, const struct run *run,
                             rchan_status *status) {
    if (!run->is_refused) {
        rchan_status packed = pack_outcome(out, record, run, *status);
        if (!packed)
            return RCHAN_OK;
        *status = run_refuse_output(run, packed);
    }
    return pack_outcome(out, record, &(struct run){0}, *status);
}

/* With this, the master can log and name the try even if this process dies during it. */
static rchan_status report_start(struct record record) {
    RCHAN_AUTO rchan_value *packed = NULL;
    record.is_start = true;
    record.error = "";
    TRY(pack_with_output(&packed, record, &(struct run){0}));
    return rchan_put(sweep.results, packed);
}

/* Reports the end of a run that ended with *outcome, which pack_run may change. It frees the run's
 * output, so that only the record holds it while the put waits. */
static rchan_status report_end(rchan_lease *lease, struct record record, struct run *run,
                               rchan_status *outcome) {
    RCHAN_AUTO rchan_value *packed = NULL;
    TRY(pack_run(&packed, record, run, outcome));
    run_free(run);
    return *outcome ? rchan_put(sweep.results, packed)
                    : rchan_lease_reply(lease, sweep.results, packed);
}

/* `record` borrows its texts, and has all but what the run adds. */
static rchan_status run_and_report(const struct slot *slot, rchan_lease *lease, char *const *words,
                                   struct record record, bool *has_failed) {
    __attribute__((cleanup(run_free))) struct run run = {0};
    struct run_options options = slot->options;
    options.keeps_errors = true;
    options.program_is_input = sweep.template.program_is_input;
    if (rchan_myid() != rchan_owner(sweep.results))
        TRY(report_start(record));
    rchan_status status = run_execute(&run, words, &options);
    if (status == RCHAN_NOT_FOUND || status == RCHAN_CANCELLED)
        return status;
    record.run = run.summary;
    rchan_status reported = report_end(lease, record, &run, &status);
    if (reported == RCHAN_LIMIT) { /* The record is too large for the journal. */
        status = run_refuse_output(&run, reported);
        reported = report_end(lease, record, &run, &status);
    }
    TRY(reported);
    *has_failed = status;
    return status && is_last_try(record.attempt, status) ? rchan_lease_give_up(lease) : RCHAN_OK;
}

static rchan_status run_job(const struct slot *slot, rchan_lease *lease, bool *has_failed) {
    __attribute__((cleanup(record_release))) struct record job = {0};
    TRY(record_read_job(&job, rchan_lease_value(lease)));
    char **words = words_of(&job, slot->number);
    char *command = words && sweep.has_joblog ? quote_words(words) : NULL;
    struct record record = {.number = job.number,
                            .input = job.input,
                            .columns = job.columns,
                            .row = job.row,
                            .attempt = rchan_lease_attempt(lease),
                            .process = rchan_myid(),
                            .slot = slot->number,
                            .host = process.host,
                            .gpu = slot->options.gpu ? slot->options.gpu : "",
                            .command = command ? command : ""};
    rchan_status status = words && (command || !sweep.has_joblog)
                              ? run_and_report(slot, lease, words, record, has_failed)
                              : fail_memory();
    free(command);
    free(words);
    return status;
}

static rchan_status halt_if_due(int attempt) {
    (void)attempt;
    return sweep_halt_if_due(&sweep);
}

static void warn(const char *message) { rchan_put(sweep.results, message); }

static rchan_status configure(struct worker_share share, const struct job_settings *own) {
    TRY(sweep_fetch(&sweep));
    TRY(rchan_process_describe(rchan_myid(), &process));
    struct job_settings settings = sweep.settings;
    if (own && (own->slots || *own->gpus))
        settings.slots = own->slots;
    if (own && *own->gpus)
        settings.gpus = own->gpus;
    size_t default_count = share.has_one_slot ? 1 : MIN(rchan_cores_available(), MAX_SLOTS);
    if (getenv("SLURM_GPUS_PER_TASK") && !strcmp(settings.gpus, "all"))
        share = (struct worker_share){0, 1}; /* Slurm has shared them out. */
    TRY(slots_configure(&slots, &settings, default_count, share.rank, share.sharers));
    slots.jobs = sweep.jobs;
    slots.host = rchan_myid() == rchan_owner(sweep.jobs) ? NULL : process.host;
    slots.run = run_job;
    slots.after_failure = halt_if_due;
    slots.warn = warn;
    return sweep_number_slots(&slots.first_number, slots.count);
}

/* A channel that has jobs set aside ends with RCHAN_FAILED. The master reports those jobs. */
struct slots_end worker_run(struct worker_share share, const struct job_settings *own) {
    rchan_status status = configure(share, own);
    struct slots_end end =
        status ? (struct slots_end){status, .is_from_callback = true} : slots_run(&slots);
    if (!end.is_from_callback && (end.status == RCHAN_CLOSED || end.status == RCHAN_FAILED))
        end.status = RCHAN_OK;
    return end;
}

/* The result is the reason why the worker stopped early, or "". */
static rchan_status work(const rchan_value *args, rchan_value **result, void *context) {
    struct worker_share share;
    (void)context;
    TRY(rchan_unpack(args, &share.rank, &share.sharers, &share.has_one_slot));
    catch_signals();
    rchan_status status = worker_run(share, NULL).status;
    raise_caught_signal();
    return rchan_pack(result, status ? rchan_error() : "");
}

rchan_status worker_prepare(void) {
    TRY(runs_prepare());
    return rchan_register(WORK_FUNCTION, work, NULL);
}
