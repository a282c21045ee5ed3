/* `rchan work`: runs a command on each item of the channel JOBS, and puts its output in RESULTS.
 *
 * The main thread connects as a guest, and asks the channels' owner to close RESULTS after JOBS. It
 * then leases a job whenever fewer than -j are running, and starts a thread for it. That thread
 * runs the command (job.c), and ends the lease in one of three ways:
 *
 *   - The command succeeded. The thread puts the result and finishes the lease, in one step.
 *   - The command failed. The thread releases the lease unfinished. The owner counts a failed run,
 *     and either returns the job to JOBS or sets it aside. If the output was too large, the thread
 *     has the job set aside at once.
 *   - Something failed that is not the job's fault, such as a missing program. The thread returns
 *     the job with no run counted, and sets `fatal_error`, so that no more jobs start.
 *
 * The main thread exits once no job is running and either JOBS has ended or `fatal_error` is set.
 * If the owner dies it exits at once, which ends the running commands. The owner counts the runs
 * and closes RESULTS, so both still happen if this process is killed.
 *
 * In the script of `rchan serve`, a work that fails also ends the waits that depend on it, as
 * work_failure.h describes. Elsewhere RESULTS stays open, because another work may still come.
 *
 * `work.mutex` guards `ended` and `fatal_error`, and is never held while waiting in rchan. */
#include "cli/channels/items.h"
#include "cli/channels/job.h"
#include "cli/channels/placeholder.h"
#include "cli/channels/script.h"
#include "cli/channels/work_failure.h"
#include "cli/launch.h"
#include "common/try.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS, JSON, CAPACITY };
enum { JOBS_WORD, RESULTS_WORD, COMMAND_WORD };
enum { OWNER_CHECK_NS = 100000000, SECOND_NS = 1000000000 };
enum { OWN_DESCRIPTORS = 64 }; /* an allowance for what the process opens apart from its jobs */

static struct {
    /* These are set before the first job starts, and never change. */
    const struct arguments *arguments;
    rchan_channel *jobs, *results;
    bool is_in_script;

    size_t started; /* runs that have started; only the main thread uses it */

    pthread_mutex_t mutex;
    pthread_cond_t job_ended;
    size_t ended;            /* runs that have ended, in any way */
    const char *fatal_error; /* the message of the first failure that was no job's fault */
} work = {.mutex = PTHREAD_MUTEX_INITIALIZER, .job_ended = PTHREAD_COND_INITIALIZER};

static void report_failed_run(const rchan_lease *lease) {
    RCHAN_AUTO const char *name = NULL;
    rchan_value_json(rchan_lease_value(lease), &name);
    print_message("rchan: run %d of the job %.1000s failed: %s", rchan_lease_attempt(lease),
                  name ? name : "", rchan_error());
}

/* Runs the job's command, and puts its result. A failed run is only reported on stderr. A status is
 * returned only for a failure that is not the job's fault. */
static rchan_status run_job(rchan_lease *lease) {
    const struct arguments *arguments = work.arguments;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_status status = job_run(&result, arguments->words + COMMAND_WORD,
                                  rchan_lease_value(lease), arguments->values[JSON]);
    if (status == RCHAN_NOT_FOUND)
        return status;
    if (status == RCHAN_UNSUPPORTED || status == RCHAN_NO_MEMORY)
        return rchan_fail("the next job cannot be an argument, because %s", rchan_error());
    if (status) {
        report_failed_run(lease);
        return status == RCHAN_LIMIT ? rchan_lease_give_up(lease) : RCHAN_OK;
    }
    status = rchan_lease_reply(lease, work.results, result);
    if (status)
        return rchan_fail_with(status, "cannot put a result in '%s': %s",
                               arguments->words[RESULTS_WORD], rchan_error());
    return RCHAN_OK;
}

static void *job_thread(void *lease) {
    rchan_status status = run_job(lease);
    if (status && status != RCHAN_DIED)
        rchan_lease_keep(lease, 0); /* returns the job without counting this run */
    rchan_release(lease);

    pthread_mutex_lock(&work.mutex);
    if (status && !work.fatal_error) {
        const char *copy = strdup(rchan_error());
        work.fatal_error = copy ? copy : "out of memory";
    }
    work.ended++;
    pthread_cond_signal(&work.job_ended);
    pthread_mutex_unlock(&work.mutex);
    return NULL;
}

/* Takes over the lease. If no thread can be made, the job runs on the calling thread. */
static void start_job(rchan_lease *lease) {
    pthread_t thread;
    work.started++;
    if (pthread_create(&thread, NULL, job_thread, lease))
        job_thread(lease);
    else
        pthread_detach(thread);
}

/* Waits until `count` runs have ended, or for OWNER_CHECK_NS. Returns how many have ended. */
static size_t await_ended_briefly(size_t count) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += OWNER_CHECK_NS;
    until = (struct timespec){until.tv_sec + until.tv_nsec / SECOND_NS, until.tv_nsec % SECOND_NS};
    pthread_mutex_lock(&work.mutex);
    while (work.ended < count &&
           !pthread_cond_clockwait(&work.job_ended, &work.mutex, CLOCK_MONOTONIC, &until))
        continue;
    size_t ended = work.ended;
    pthread_mutex_unlock(&work.mutex);
    return ended;
}

/* Waits until at least `count` runs have ended, and gives their number. Returns RCHAN_DIED as soon
 * as the channels' owner is gone, so that the commands do not outlive the cluster. */
static rchan_status await_ended(size_t count, size_t *ended) {
    for (;;) {
        *ended = await_ended_briefly(count);
        if (*ended >= count)
            return RCHAN_OK;
        if (rchan_process_describe(rchan_owner(work.jobs), &(rchan_process_info){0}))
            return RCHAN_DIED;
    }
}

static bool has_fatal_error(void *unused) {
    (void)unused;
    pthread_mutex_lock(&work.mutex);
    bool has_error = work.fatal_error;
    pthread_mutex_unlock(&work.mutex);
    return has_error;
}

/* Leases and starts jobs, with at most `slots` running at a time. Returns the status that ended
 * that: RCHAN_CLOSED at the clean end of JOBS, or RCHAN_CANCELLED after a fatal error. */
static rchan_status lease_jobs(size_t slots) {
    size_t must_end = 0; /* how many runs must have ended before the next lease */
    for (;;) {
        size_t ended = 0;
        TRY(await_ended(must_end, &ended));
        rchan_set_interrupt(has_fatal_error, NULL);
        if (has_fatal_error(NULL))
            return RCHAN_CANCELLED;
        rchan_lease *lease = NULL;
        rchan_status status = rchan_lease_take(work.jobs, RCHAN_FOREVER, &lease);
        if (!status) {
            start_job(lease);
            must_end = work.started < slots ? 0 : work.started - slots + 1;
        } else if (status == RCHAN_DIED || ended == work.started) {
            return status;
        } else {
            /* JOBS seems to have ended, but a job that was running here may fail and return to it.
             * So ask again when the next run has ended. */
            must_end = ended + 1;
        }
    }
}

static rchan_status open_channels(const struct arguments *arguments) {
    TRY(open_with_capacity(&work.results, arguments, RESULTS_WORD, CAPACITY));
    TRY(open_channel(&work.jobs, arguments, JOBS_WORD));
    if (rchan_owner(work.jobs) != rchan_owner(work.results))
        return rchan_fail("'%s' is on process %d and '%s' on %d; work needs one owner for both",
                          arguments->words[JOBS_WORD], rchan_owner(work.jobs),
                          arguments->words[RESULTS_WORD], rchan_owner(work.results));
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
    rchan_set_interrupt(NULL, NULL);
    if (rchan_isready(work.jobs, &(bool){false}))
        return exit_status(rchan_fail("%s", work.fatal_error));
    if (!work.is_in_script)
        return exit_status(
            rchan_fail("%s; the unfinished jobs stay in '%s'", work.fatal_error, jobs));
    print_message("rchan: %s; the unfinished jobs can be taken from '%s' until the script ends",
                  work.fatal_error, jobs);
    rchan_fail("%s", work.fatal_error);
    log_failure(work.arguments);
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
static int do_all_jobs(size_t slots) {
    rchan_status status = lease_jobs(slots);
    size_t ended = 0;
    if (status == RCHAN_DIED || await_ended(work.started, &ended))
        return fail_with_jobs_error(RCHAN_DIED);
    if (has_fatal_error(NULL))
        return fail_with_fatal_error();
    return status == RCHAN_CLOSED ? exit_status(RCHAN_OK) : fail_with_jobs_error(status);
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

/* Only the hard limit on open files matters, because rchan_connect raises the soft limit to it. */
static void check_open_file_limit(const struct arguments *arguments, size_t slots) {
    struct rlimit limit;
    size_t needed = OWN_DESCRIPTORS + slots * JOB_DESCRIPTORS;
    if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_max < needed)
        usage_error(arguments->command,
                    "-j %zu needs %zu open files, but the limit is %zu; lower -j, raise "
                    "`ulimit -Hn`, or run `rchan work` several times at once",
                    slots, needed, (size_t)limit.rlim_max);
}

static int run(const struct arguments *arguments) {
    const char *const *words = arguments->words;
    size_t slots = arguments->values[SLOTS] ? flag_number(arguments, SLOTS, 1, 1000) : 1;
    if (arguments->before_dashes != COMMAND_WORD || arguments->word_count == COMMAND_WORD)
        usage_error(arguments->command, "give JOBS and RESULTS, and then -- and a command");
    if (!strcmp(words[JOBS_WORD], words[RESULTS_WORD]))
        usage_error(arguments->command, "JOBS and RESULTS must be two channels");
    if (check_placeholders(words + COMMAND_WORD))
        usage_error(arguments->command, "%s", rchan_error());
    check_open_file_limit(arguments, slots);

    /* A command that is a master, such as `rchan load`, must not write this cluster's file. */
    work.is_in_script = is_in_served_script();
    const char *cluster = getenv("RCHAN_CLUSTER");
    if (cluster && is_for_another_cluster()) {
        setenv("RCHAN_SERVING", cluster, true);
        unsetenv(SCRIPT_VARIABLE);
    }
    signal(SIGCHLD, SIG_DFL); /* If it were ignored, waitpid could not give exit statuses. */
    work.arguments = arguments;
    return open_channels(arguments) ? fail_and_end_wait() : do_all_jobs(slots);
}

const struct command work_command = {
    "work",
    "JOBS RESULTS -- COMMAND [ARG...]",
    "Run a command on each item of one channel, and put its output in another",
    run,
    {
        {"jobs", "N", "run this many jobs at once (default 1)", 'j'},
        {"json", NULL, "pass each item as JSON, and read the output as JSON"},
        {"capacity", "N", "wait while RESULTS has N items that nobody has taken"},
    },
    .details =
        "The item is the command's last argument, or takes the place of {}. No shell reads it.\n"
        "If the command fails, or `rchan work` is killed, the job is run again. After three "
        "failed\n"
        "runs it is set aside, and `rchan take JOBS --set-aside` lists it. RESULTS is closed once\n"
        "JOBS is closed and all its jobs have ended, with an error if any was set aside.",
    .example = "rchan work jobs done -j 4 -- ./shrink {} small/{}",
    .after_usage_error = after_usage_error,
};
