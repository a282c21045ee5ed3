/* `rchan work`: runs a command on each item of the channel JOBS, and puts its output in RESULTS.
 *
 * The main thread connects as a guest, asks the channels' owner to close RESULTS after JOBS, and
 * starts the slots of slots.h. A slot runs the command, and ends the lease in one of three ways:
 *
 *   - The command succeeded. The slot puts the result and finishes the lease, in one step.
 *   - The command failed. The slot releases the lease unfinished. The owner counts a failed run,
 *     and either returns the job to JOBS or sets it aside. If the output was too large, the slot
 *     has the job set aside at once.
 *   - Something happened that is not the job's fault, such as a missing program or a SIGTERM. The
 *     slot returns the job with no run counted, and no more jobs start.
 *
 * The owner counts the runs and closes RESULTS, so both still happen if this process is killed.
 *
 * In the script of `rchan serve`, a work that fails also ends the waits that depend on it, as
 * work_failure.h describes. Elsewhere RESULTS stays open, because another work may still come. */
#include "cli/channels/items.h"
#include "cli/channels/resuming.h"
#include "cli/channels/script.h"
#include "cli/channels/work_failure.h"
#include "cli/jobs/joblog.h"
#include "cli/jobs/slots.h"
#include "cli/jobs/template.h"
#include "cli/launch.h"
#include "cli/signals.h"
#include "common/clock.h"

#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

enum { JSON = AFTER_JOB_FLAGS, CAPACITY };
enum { JOBS_WORD, RESULTS_WORD, COMMAND_WORD };
enum { STOP_CHECK_MS = 20 };

static atomic_bool has_halted; /* because of --halt-after */

/* These are set before the first job starts, and never change. */
static struct {
    const struct arguments *arguments;
    struct job_settings settings;
    struct template template;
    struct slots slots;
    char place[300]; /* the host and the process, for messages */
    rchan_channel *jobs, *results;
    size_t given_up_before; /* the jobs that were given up before this work began */
    bool is_in_script;
} work;

/* Running a job. */

static void report_failed_run(const struct slot *slot, const rchan_lease *lease) {
    RCHAN_AUTO const char *name = NULL;
    rchan_value_json(rchan_lease_value(lease), &name);
    print_message("rchan: run %d of the job %.1000s failed%s%s: %s", rchan_lease_attempt(lease),
                  name ? name : "", slot->options.gpu ? " on GPU " : "",
                  slot->options.gpu ? slot->options.gpu : "", rchan_error());
}

/* Returns the size of the text without its last LF or CRLF. */
static size_t size_without_line_end(const char *text, size_t size) {
    if (!size || text[size - 1] != '\n')
        return size;
    return size - (size > 1 && text[size - 2] == '\r' ? 2 : 1);
}

static rchan_status parse_output(rchan_value **result, const struct run *run) {
    const char *text = run->output.size ? run->output.bytes : "";
    rchan_status status = item_parse(result, text, size_without_line_end(text, run->output.size),
                                     work.arguments->values[JSON]);
    return status ? run_refuse_output(run, status) : RCHAN_OK;
}

static rchan_status log_run(const struct run *run, char *const *words) {
    static _Atomic int64_t last_number;
    if (!work.arguments->values[JOBLOG])
        return RCHAN_OK;
    char *command = quote_words(words);
    rchan_status status = joblog_add(++last_number, NULL, &run->summary, command);
    free(command);
    return status;
}

/* Ends the lease as the run's `status` requires. */
static rchan_status finish_job(const struct slot *slot, rchan_lease *lease, rchan_status status,
                               const rchan_value *result) {
    if (status) {
        report_failed_run(slot, lease);
        return status == RCHAN_LIMIT ? rchan_lease_give_up(lease) : RCHAN_OK;
    }
    status = rchan_lease_reply(lease, work.results, result);
    if (status)
        return rchan_fail_with(status, "cannot put a result in '%s': %s",
                               work.arguments->words[RESULTS_WORD], rchan_error());
    return RCHAN_OK;
}

static rchan_status run_words(const struct slot *slot, rchan_lease *lease, char *const *words,
                              bool *has_failed) {
    RCHAN_AUTO rchan_value *result = NULL;
    struct run run = {0};
    struct run_options options = slot->options;
    options.program_is_input = work.template.program_is_input;
    rchan_status status = run_execute(&run, words, &options);
    if (!status)
        status = parse_output(&result, &run);
    run_free(&run);
    if (status == RCHAN_NOT_FOUND || status == RCHAN_CANCELLED)
        return status;
    *has_failed = status;
    TRY(finish_job(slot, lease, status, result));
    return log_run(&run, words);
}

static rchan_status run_job(const struct slot *slot, rchan_lease *lease, bool *has_failed) {
    struct item_text text;
    if (item_print(&text, rchan_lease_value(lease), work.arguments->values[JSON]))
        return rchan_fail("the next job cannot be an argument, because %s", rchan_error());
    struct job_input input = {&(struct span){text.bytes, text.size}, 1};
    *has_failed = memchr(text.bytes, '\0', text.size);
    char **words = *has_failed ? NULL : template_expand(&work.template, &input);
    free(text.json);
    if (*has_failed)
        return finish_job(slot, lease, rchan_fail("it has a NUL, and so cannot be an argument"),
                          NULL);
    if (!words)
        return rchan_fail("the next job cannot be an argument, because there is no memory for its "
                          "text");
    rchan_status status = run_words(slot, lease, words, has_failed);
    free(words);
    return status;
}

/* With --halt-after, a slot whose job may be tried again takes no other until it may have that one
 * back. Otherwise a command that always fails would go through many jobs before it gave one up. */
static rchan_status halt_if_due(int attempt) {
    size_t given_up = 0;
    if (!work.settings.halt_after)
        return RCHAN_OK;
    TRY(count_given_up(work.jobs, &given_up));
    given_up -= work.given_up_before;
    if (given_up >= work.settings.halt_after)
        has_halted = true;
    if (has_halted)
        return rchan_fail("%zu job%s given up, so --halt-after %zu starts no more", given_up,
                          given_up == 1 ? " was" : "s were", work.settings.halt_after);
    int64_t deadline = deadline_after(attempt < work.settings.tries ? RETRY_DELAY_MS : 0);
    while (deadline_remaining_ms(deadline) && !runs_are_stopping())
        poll(NULL, 0, STOP_CHECK_MS);
    return RCHAN_OK;
}

static void warn(const char *message) { print_message("rchan: %s", message); }

/* Starting and ending. */

static rchan_status open_channels(bool *resumes, const struct arguments *arguments) {
    TRY(open_with_capacity(&work.results, arguments, RESULTS_WORD, CAPACITY));
    TRY(open_channel(&work.jobs, arguments, JOBS_WORD));
    if (rchan_owner(work.jobs) != rchan_owner(work.results))
        return rchan_fail("'%s' is on process %d and '%s' on %d; work needs one owner for both",
                          arguments->words[JOBS_WORD], rchan_owner(work.jobs),
                          arguments->words[RESULTS_WORD], rchan_owner(work.results));
    if (arguments->values[RETRIES])
        TRY(rchan_lease_limit(work.jobs, work.settings.tries));
    if (work.settings.halt_after)
        TRY(count_given_up(work.jobs, &work.given_up_before));
    TRY(resuming_join(resumes, work.results));
    return rchan_close_after(work.results, work.jobs);
}

/* A mistake at the prompt of `rchan serve -- bash` can be corrected. */
static bool is_typed(void) { return isatty(STDIN_FILENO) && getpgrp() == getpid(); }

/* Tells serve of this thread's error, and of the channels as far as the command line names them.
 * With only two words, the second may be the command. */
static void log_failure(const struct arguments *arguments) {
    const char *const *words = arguments->words;
    bool has_results = arguments->before_dashes == COMMAND_WORD && words[COMMAND_WORD] &&
                       strcmp(words[JOBS_WORD], words[RESULTS_WORD]) != 0;
    if (!is_typed())
        work_failure_log(arguments->before_dashes ? words[JOBS_WORD] : "",
                         has_results ? words[RESULTS_WORD] : "");
}

/* Gives this thread's error to whatever waits for the results. `work.results` may be NULL. */
static void end_wait_for_results(void) {
    struct saved_error error;
    error_save(&error);
    bool is_closed = work.results && !rchan_close(work.results, error.message);
    error_restore_always(&error);
    if (!is_closed)
        work_failure_record();
}

/* Prints this thread's error, and returns the exit status. The error is printed first, because the
 * script may end as soon as RESULTS is closed. */
static int fail_and_end_wait(void) {
    int code = exit_status(RCHAN_FAILED);
    log_failure(work.arguments);
    if (work.is_in_script)
        end_wait_for_results();
    return code;
}

/* Says where the unfinished jobs are only if their channel still answers. If it does not, either
 * the cluster has ended, or it has evicted this process and another work may do the jobs. */
static int fail_with_fatal_error(void) {
    const char *jobs = work.arguments->words[JOBS_WORD];
    struct saved_error fatal;
    error_save(&fatal);
    if (rchan_isready(work.jobs, &(bool){false}))
        return exit_status(rchan_fail("%s", fatal.message));
    if (!work.is_in_script)
        return exit_status(rchan_fail("%s; the unfinished jobs stay in '%s'", fatal.message, jobs));
    print_message("rchan: %s; the unfinished jobs can be taken from '%s' until the script ends",
                  fatal.message, jobs);
    rchan_fail("%s", fatal.message);
    log_failure(work.arguments);
    if (!has_halted) /* After a halt, other works may go on. If there is none, serve ends the wait.
                      */
        end_wait_for_results();
    return EXIT_FAILURE;
}

/* Adds the name of JOBS to the error with which a lease from it failed. Jobs that the error names
 * may have been set aside in JOBS itself, or in an earlier stage that fills it. */
static int fail_with_jobs_error(rchan_status status) {
    const char *jobs = work.arguments->words[JOBS_WORD];
    RCHAN_AUTO rchan_value *set_aside = NULL;
    rchan_fail("working on '%s': %s", jobs, rchan_error());
    if (status != RCHAN_DIED && !rchan_lease_set_aside(work.jobs, &set_aside))
        explain_set_aside(rchan_value_length(set_aside) ? jobs : NULL);
    /* If JOBS itself has failed, its owner closes RESULTS. An evicted work is as a killed one. */
    return status == RCHAN_FAILED || status == RCHAN_DIED ? exit_status(status)
                                                          : fail_and_end_wait();
}

/* Returns the exit status. */
static int do_all_jobs(void) {
    struct slots *slots = &work.slots;
    rchan_process_info process = {0};
    rchan_process_describe(rchan_myid(), &process);
    snprintf(work.place, sizeof work.place, "%s, in process %d,", process.host, getpid());
    slots->jobs = work.jobs;
    slots->first_number = 1;
    slots->host = work.place;
    slots->run = run_job;
    slots->after_failure = halt_if_due;
    slots->warn = warn;
    catch_signals();
    struct slots_end end = slots_run(slots);
    raise_caught_signal();
    if (end.is_from_callback)
        return fail_with_fatal_error();
    return end.status == RCHAN_CLOSED ? exit_status(RCHAN_OK) : fail_with_jobs_error(end.status);
}

static void after_usage_error(const struct arguments *arguments) {
    const char *const *words = arguments->words;
    log_failure(arguments);
    if (!is_in_served_script() || is_typed())
        return;
    rchan_fail("`rchan work` could not start: %s", rchan_error());
    /* If the -- was forgotten, the second word is probably RESULTS, but that is not certain. */
    bool is_certain = arguments->before_dashes == COMMAND_WORD;
    bool is_likely = arguments->before_dashes > COMMAND_WORD && !words[arguments->before_dashes];
    if (!is_certain)
        work_failure_record();
    if (!work.results && (is_certain || is_likely) && *words[RESULTS_WORD] &&
        strcmp(words[JOBS_WORD], words[RESULTS_WORD]) != 0) {
        PRESERVE_ERROR();
        open_channel(&work.results, arguments, RESULTS_WORD);
    }
    end_wait_for_results();
}

/* Programs have long been given such words as text, so they stay text. */
static void warn_of_other_placeholders(const char *const *words) {
    struct placeholder placeholder;
    for (; *words; words++) {
        const char *at = placeholder_find(&placeholder, *words, *words, ALL_PLACEHOLDERS);
        while (at && placeholder.length == strlen("{}"))
            at = placeholder_find(&placeholder, *words, at + 1, ALL_PLACEHOLDERS);
        if (at) {
            print_message("rchan: work replaces only {}, and passes %.*s as it is; `rchan map` "
                          "replaces that too",
                          placeholder.length, at);
            return;
        }
    }
}

static rchan_status prepare(const struct arguments *arguments) {
    bool resumes = false;
    TRY(runs_prepare());
    TRY(slots_configure(&work.slots, &work.settings, 1, 0, 1));
    TRY(open_channels(&resumes, arguments));
    return arguments->values[JOBLOG] ? joblog_open(arguments->values[JOBLOG], resumes) : RCHAN_OK;
}

static int run(const struct arguments *arguments) {
    const char *const *words = arguments->words;
    work.settings = read_job_flags(arguments);
    if (arguments->before_dashes != COMMAND_WORD || arguments->word_count == COMMAND_WORD)
        usage_error(arguments->command, "give JOBS and RESULTS, and then -- and a command");
    if (!strcmp(words[JOBS_WORD], words[RESULTS_WORD]))
        usage_error(arguments->command, "JOBS and RESULTS must be two channels");
    work.template = template_of(words + COMMAND_WORD, ONLY_EMPTY_BRACES, false);
    if (template_check(&work.template))
        usage_error(arguments->command, "%s", rchan_error());
    warn_of_other_placeholders(words + COMMAND_WORD);

    /* A command that is a master, such as `rchan load`, must not write this cluster's file. */
    work.is_in_script = is_in_served_script();
    const char *cluster = getenv("RCHAN_CLUSTER");
    if (cluster && is_for_another_cluster()) {
        setenv("RCHAN_SERVING", cluster, true);
        unsetenv(SCRIPT_VARIABLE);
    }
    work.arguments = arguments;
    return prepare(arguments) ? fail_and_end_wait() : do_all_jobs();
}

const struct command work_command = {
    "work",
    "JOBS RESULTS -- COMMAND [ARG...]",
    "Run a command on each item of one channel, and put its output in another",
    run,
    {
        JOB_FLAGS("run this many jobs at once (default 1, or one for each GPU)"),
        {"json", NULL, "pass each item as JSON, and read the output as JSON"},
        {"capacity", "N", "wait while RESULTS has N items that nobody has taken"},
    },
    .details =
        "The item is the command's last argument, or takes the place of {}. No shell reads it.\n"
        "If the command fails, or `rchan work` is killed, the job is run again. After its last\n"
        "retry it is given up, and `rchan take JOBS --set-aside` lists it. A SIGTERM to work\n"
        "counts against no job. RESULTS is closed once JOBS is closed and all its jobs have\n"
        "ended, with an error if any was given up. If the master has a journal, a finished job\n"
        "never runs again, and `rchan serve --retry-failed` tries those that were given up.",
    .example = "rchan work jobs done -j 4 -- ./shrink {} small/{}",
    .after_usage_error = after_usage_error,
};
