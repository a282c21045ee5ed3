/* The main thread leases a job whenever a slot is free, and each job has a thread of its own. The
 * channels' owner counts the runs and closes RESULTS, so neither depends on this process. */
#include "cli/channels/items.h"
#include "cli/channels/job.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { SLOTS, JSON, CAPACITY };
enum { JOBS_WORD, RESULTS_WORD, COMMAND_WORD };
enum { OWNER_CHECK_NS = 100000000, SECOND_NS = 1000000000, OWN_DESCRIPTORS = 64 };

static struct {
    const struct arguments *arguments;
    rchan_channel *jobs, *results;

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t job_ended;
    size_t started, ended;
    const char *failure; /* no more jobs are to start */
} work = {.mutex = PTHREAD_MUTEX_INITIALIZER, .job_ended = PTHREAD_COND_INITIALIZER};

static void complain(const rchan_lease *lease) {
    RCHAN_AUTO const char *name = NULL;
    rchan_value_json(rchan_lease_value(lease), &name);
    fprintf(stderr, "rchan: run %d of the job %.1000s failed: %s\n", rchan_lease_attempt(lease),
            name ? name : "", rchan_error());
}

/* It fails only where the job is not to blame, and then that run does not count. */
static rchan_status do_job(rchan_lease *lease) {
    const struct arguments *arguments = work.arguments;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_status status = job_run(&result, arguments->words + COMMAND_WORD,
                                  rchan_lease_value(lease), arguments->values[JSON]);
    if (status == RCHAN_UNSUPPORTED) {
        rchan_fail("the next job cannot be an argument, as %s", rchan_error());
    } else if (status && status != RCHAN_NOT_FOUND) {
        complain(lease);
        return RCHAN_OK;
    }
    if (!status && (status = rchan_lease_reply(lease, work.results, result)))
        rchan_fail("cannot put a result in '%s': %s", arguments->words[RESULTS_WORD],
                   rchan_error());
    if (status && status != RCHAN_DIED)
        rchan_lease_keep(lease, 0);
    return status;
}

static void end_job(rchan_lease *lease, rchan_status status) {
    rchan_release(lease);
    pthread_mutex_lock(&work.mutex);
    if (status && !work.failure && !(work.failure = strdup(rchan_error())))
        work.failure = "out of memory";
    work.ended++;
    pthread_cond_signal(&work.job_ended);
    pthread_mutex_unlock(&work.mutex);
}

static void *run_job(void *lease) {
    end_job(lease, do_job(lease));
    return NULL;
}

static void start_job(rchan_lease *lease) {
    pthread_t thread;
    work.started++;
    if (pthread_create(&thread, NULL, run_job, lease))
        run_job(lease);
    else
        pthread_detach(thread);
}

/* Gives how many have ended, which may be fewer. */
static size_t await_briefly(size_t count) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += OWNER_CHECK_NS;
    until = (struct timespec){until.tv_sec + until.tv_nsec / SECOND_NS, until.tv_nsec % SECOND_NS};
    pthread_mutex_lock(&work.mutex);
    while (work.ended < count &&
           !pthread_cond_clockwait(&work.job_ended, &work.mutex, CLOCK_MONOTONIC, &until))
        continue;
    count = work.ended;
    pthread_mutex_unlock(&work.mutex);
    return count;
}

/* RCHAN_DIED once the results have nowhere to go, so that no command outlives the cluster. */
static rchan_status await_ended(size_t count, size_t *ended) {
    while ((*ended = await_briefly(count)) < count)
        if (rchan_process_describe(rchan_owner(work.jobs), &(rchan_process_info){0}))
            return RCHAN_DIED;
    return RCHAN_OK;
}

static bool has_failed(void *unused) {
    (void)unused;
    pthread_mutex_lock(&work.mutex);
    bool failed = work.failure;
    pthread_mutex_unlock(&work.mutex);
    return failed;
}

/* While a job runs here it may yet return, so the end of JOBS is final only when none was running.
 */
static rchan_status lease_jobs(size_t slots) {
    for (size_t wanted = 0;;) {
        rchan_lease *lease = NULL;
        size_t ended = 0;
        if (await_ended(wanted, &ended))
            return RCHAN_DIED;
        rchan_set_interrupt(has_failed, NULL);
        if (has_failed(NULL))
            return RCHAN_CANCELLED;
        rchan_status status = rchan_lease_take(work.jobs, RCHAN_FOREVER, &lease);
        if (status && (ended == work.started || status == RCHAN_DIED))
            return status;
        if (!status)
            start_job(lease);
        wanted = status ? ended + 1 : work.started < slots ? 0 : work.started - slots + 1;
    }
}

static rchan_status open_channels(const struct arguments *arguments) {
    rchan_status status = open_with_capacity(&work.results, arguments, RESULTS_WORD, CAPACITY);
    if (status || (status = open_channel(&work.jobs, arguments, JOBS_WORD)))
        return status;
    if (rchan_owner(work.jobs) != rchan_owner(work.results))
        return rchan_fail("'%s' is on process %d and '%s' on %d; work needs one owner for both",
                          arguments->words[JOBS_WORD], rchan_owner(work.jobs),
                          arguments->words[RESULTS_WORD], rchan_owner(work.results));
    return rchan_close_after(work.results, work.jobs);
}

/* Elsewhere another `work` may yet come, but a script would wait for its results for ever. */
static rchan_status give_up(bool is_in_script) {
    if (is_in_script)
        rchan_close(work.results, work.failure);
    return rchan_fail("%s; the unfinished jobs stay in '%s'", work.failure,
                      work.arguments->words[JOBS_WORD]);
}

static rchan_status conclude(rchan_status status) {
    const char *jobs = work.arguments->words[JOBS_WORD];
    RCHAN_AUTO rchan_value *set_aside = NULL;
    if (status == RCHAN_CLOSED)
        return RCHAN_OK;
    rchan_fail("working on '%s': %s", jobs, rchan_error());
    if (status != RCHAN_DIED && !rchan_lease_set_aside(work.jobs, &set_aside) &&
        rchan_value_length(set_aside))
        rchan_fail("%s; `rchan take --set-aside` lists them in full", rchan_error());
    return status;
}

/* Connecting raises the soft limit to the hard one. */
static void check_open_file_limit(const struct arguments *arguments, size_t slots) {
    struct rlimit limit;
    size_t needed = OWN_DESCRIPTORS + slots * JOB_DESCRIPTORS;
    if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_max < needed)
        usage_error(arguments->command,
                    "-j %zu needs %zu open files, but the limit is %zu; lower -j, raise "
                    "`ulimit -Hn`, or start several works",
                    slots, needed, (size_t)limit.rlim_max);
}

static int run(const struct arguments *arguments) {
    const char *const *words = arguments->words;
    size_t slots = arguments->values[SLOTS] ? flag_number(arguments, SLOTS, 1, 1000) : 1;
    if (arguments->before_dashes != COMMAND_WORD || arguments->word_count == COMMAND_WORD)
        usage_error(arguments->command, "it wants JOBS and RESULTS, and then -- and a command");
    if (!strcmp(words[JOBS_WORD], words[RESULTS_WORD]))
        usage_error(arguments->command, "JOBS and RESULTS must be two channels");
    if (job_unsafe_word(words + COMMAND_WORD))
        usage_error(arguments->command,
                    "an item in place of the {} in '%s' could be run as code; give it as an "
                    "argument, as in sh -c '... \"$1\"' sh {}, and write other braces as { }",
                    job_unsafe_word(words + COMMAND_WORD));
    check_open_file_limit(arguments, slots);
    const char *cluster = getenv("RCHAN_CLUSTER");
    const char *served = getenv("RCHAN_SERVING");
    bool is_in_script = cluster && served && !strcmp(cluster, served);
    if (cluster && !is_in_script)
        setenv("RCHAN_SERVING", cluster, true);
    signal(SIGCHLD, SIG_DFL);
    work.arguments = arguments;
    rchan_status status = open_channels(arguments);
    if (status)
        return exit_status(status);
    if ((status = lease_jobs(slots)) == RCHAN_DIED || await_ended(work.started, &(size_t){0}))
        return exit_status(conclude(RCHAN_DIED));
    return exit_status(work.failure ? give_up(is_in_script) : conclude(status));
}

const struct command work_command = {
    "work",
    "JOBS RESULTS -- COMMAND [ARG...]",
    "Run a command on each item of one channel, and put its output in another",
    run,
    {
        {"jobs", "N", "run this many at once (default 1)", 'j'},
        {"json", NULL, "pass each item as JSON, and read the output as JSON"},
        {"capacity", "N", "of RESULTS, so that work waits for whoever takes them"},
    },
    .details =
        "The item is the command's last argument, or takes the place of {}. No shell reads it.\n"
        "A job whose command fails, or whose work is killed, is run again, three times in all,\n"
        "and is then set aside. RESULTS closes when JOBS is closed and finished, with an error\n"
        "if a job was set aside.",
    .example = "rchan work jobs done -j 4 -- ./shrink {} small/{}",
};
