/* `rchan map`: runs a command on each input. It is serve, put, work and take in one command:
 *
 *     inputs.c -> the jobs channel -> the slots of worker.c -> the results channel -> results.c
 *
 * This process is the master, and owns both channels. They are bounded, so its memory does not grow
 * with the inputs. One thread reads the inputs, and the main thread prints the results. The slots
 * run in this process, or on the workers that the launch options start (dispatch.c), and in any
 * guest that comes with --join. The results channel closes when the jobs channel is finished.
 *
 * With --journal, the results channel stores each job's last record as it is put (result_table.c).
 * The jobs are not stored: a later run reads its inputs again, and leaves out those that have a
 * stored result (resume.c). */
#include "cli/jobs/joblog.h"
#include "cli/jobs/shell_line.h"
#include "cli/launch.h"
#include "cli/map/dispatch.h"
#include "cli/map/result_table.h"
#include "cli/map/results.h"
#include "cli/map/resume.h"
#include "cli/map/screen.h"
#include "cli/map/worker.h"
#include "cli/signals.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { JOURNAL = AFTER_JOB_FLAGS, FORCE, NULLS, COLSEP, KEEP_ORDER, TAG, JSON, NO_BAR, WORKERS };
enum { JOIN = WORKERS + 1 + LAUNCH_FLAG_COUNT };
enum { QUEUED_JOBS = 1024, QUEUED_RESULTS = 16, LAST_WRITES_MS = 1000 };

/* Threads use these until the process ends. */
static struct sweep sweep;
static struct inputs inputs;

/* The command line. */

/* Ends the command at the first :::, and returns the words after that, or NULL. */
static const char *const *split_off_lists(const struct arguments *arguments) {
    const char **words = (const char **)arguments->words;
    const char *const *lists = NULL;
    for (size_t i = 0; i < arguments->word_count; i++) {
        const char *word = words[i];
        if (!strcmp(word, "::::") || !strcmp(word, "::::+") || !strcmp(word, ":::+"))
            usage_error(arguments->command,
                        "there is no %s; give a file as stdin, and pair values with `paste` and "
                        "--colsep '\\t'",
                        word);
        if (!lists && !strcmp(word, LIST_MARK)) {
            words[i] = NULL;
            lists = words + i + 1;
        }
    }
    return lists;
}

static bool is_shell_operator(const char *word, const char *program) {
    static const char *const operators[] = {"|", "||", "&&", ">", ">>", "<", "2>", "2>&1", NULL};
    for (const char *const *known = operators; *known; known++)
        if (!strcmp(word, *known))
            return true;
    bool redirects = word[strspn(word, "2&")] == '>' && strpbrk(word, "{/");
    return redirects || (!strcmp(word, ";") && strcmp(program, "find") != 0);
}

/* GNU parallel joins its words and gives them to a shell, so its users write such words. */
static void check_shell_words(const struct arguments *arguments) {
    const char *const *words = arguments->words;
    if (words[1] && strchr(*words, ' ') && !strchr(*words, '{') && access(*words, F_OK))
        usage_error(arguments->command,
                    "there is no program '%s'; to run a shell, quote the whole command as one word",
                    *words);
    for (size_t i = 1; words[i]; i++)
        if (is_shell_operator(words[i], *words))
            print_message("rchan: '%s' is passed to the program as an argument; to run a shell, "
                          "quote the whole command as one word",
                          words[i]);
}

static void read_command_line(const struct arguments *arguments) {
    const char *const *values = arguments->values;
    const char *const *words = arguments->words;
    inputs.lists = split_off_lists(arguments);
    if (!*words || !**words)
        usage_error(arguments->command,
                    "COMMAND is missing; to run each input as a command, give sh -c {}");
    if (values[TAG] && values[JSON])
        usage_error(arguments->command, "give --tag or --json, not both");
    if (values[NULLS] && inputs.lists)
        usage_error(arguments->command, "-0 is for stdin, which is not read if there is a :::");
    if (values[JOURNAL] && !*values[JOURNAL])
        flag_error(arguments, JOURNAL, "a file");
    if (values[FORCE] && !values[JOURNAL])
        usage_error(arguments->command, "--force is for --journal");
    sweep.settings = read_job_flags(arguments);
    sweep.template = template_of(words, ALL_PLACEHOLDERS, is_shell_line(words));
    sweep.has_joblog = values[JOBLOG];
    inputs.has_journal = values[JOURNAL];
    inputs.template = &sweep.template;
    inputs.terminator = values[NULLS] ? '\0' : '\n';
    if ((values[COLSEP] && separator_parse(&inputs.separator, values[COLSEP])) ||
        template_check(&sweep.template) || inputs_check(&inputs))
        usage_error(arguments->command, "%s", rchan_error());
    check_shell_words(arguments);
}

/* A file that this process opens must not take the number of a standard stream. */
static rchan_status check_streams(void) {
    if (!inputs.lists && fcntl(STDIN_FILENO, F_GETFD) < 0)
        return rchan_fail("stdin is closed");
    if (fcntl(STDOUT_FILENO, F_GETFD) < 0)
        return rchan_fail("stdout is closed");
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    return RCHAN_OK;
}

/* The master. */

/* The workers are given no arguments but the command's name, since they ask for the sweep. */
static rchan_status start_master(void) {
    char *words[] = {program_invocation_name, "map", NULL};
    TRY(rchan_init(2, words));
    /* With --halt-after, no job is queued before a slot is ready for it: see sweep.h. */
    TRY(rchan_channel_new(&sweep.jobs, rchan_myid(), sweep.settings.halt_after ? 0 : QUEUED_JOBS,
                          NULL));
    TRY(rchan_channel_new(&sweep.results, rchan_myid(), QUEUED_RESULTS, NULL));
    rchan_set_label(sweep.jobs, "jobs");
    rchan_set_label(sweep.results, "results");
    if (inputs.has_journal)
        TRY(result_table_attach(sweep.results));
    TRY(rchan_lease_limit(sweep.jobs, sweep.settings.tries));
    return rchan_close_after(sweep.results, sweep.jobs);
}

static rchan_status open_joblog(const char *path, const char *journal, bool resumes) {
    struct stat log;
    struct stat other;
    if (journal && !stat(path + (*path == '+'), &log) && !stat(journal, &other) &&
        log.st_dev == other.st_dev && log.st_ino == other.st_ino)
        return rchan_fail("--joblog and --journal need a file each");
    return joblog_open(path, resumes);
}

static rchan_status start_sweep(const struct arguments *arguments) {
    const char *journal = arguments->values[JOURNAL];
    bool resumes = false;
    TRY(check_streams());
    TRY(runs_prepare());
    dispatch_configure(arguments, WORKERS);
    if (journal)
        TRY(resume_start(&resumes, &sweep, journal, inputs.separator.text,
                         arguments->values[FORCE]));
    TRY(sweep_register());
    rchan_status status = start_master();
    if (!status && sweep.has_joblog)
        status = open_joblog(arguments->values[JOBLOG], journal, resumes);
    sweep_publish(status ? NULL : &sweep);
    TRY(status);
    catch_signals();
    keep_writing_after_signal(LAST_WRITES_MS);
    bool logs_to_stdout = sweep.has_joblog && !strcmp(arguments->values[JOBLOG], "-");
    bool is_typed = !inputs.lists && isatty(STDIN_FILENO);
    inputs.reads_ahead = screen_start(!arguments->values[NO_BAR] && !is_typed && !logs_to_stdout);
    inputs.jobs = sweep.jobs;
    TRY(inputs_start(&inputs));
    return dispatch_start(&sweep);
}

static const char *advice_to_resume(void) {
    return inputs.has_journal ? "; run the same command again to resume" : "";
}

/* Fails unless every input has had its result. A scheduler may end the last worker before it
 * signals this process, so that failure has the same advice as a signal. */
static rchan_status check_complete(struct results_count count) {
    long long ended = count.done + count.given_up;
    bool has_ended = inputs.has_ended;
    if (has_ended && ended == inputs.total)
        return *inputs.error.message ? rchan_fail("%s", inputs.error.message) : RCHAN_OK;
    if (dispatch_failure())
        return rchan_fail("%s; the sweep ends after %lld job%s%s", dispatch_failure(), ended,
                          ended == 1 ? "" : "s",
                          dispatch_has_lost_worker() ? advice_to_resume() : "");
    if (sweep.settings.halt_after && (size_t)count.given_up >= sweep.settings.halt_after)
        return rchan_fail("--halt-after %zu started no job after job %lld",
                          sweep.settings.halt_after, ended);
    return rchan_fail("the sweep ended after only %lld of its jobs", ended);
}

/* Closes the journal, and returns the exit status. A failure that has been reported is not reported
 * again, as it would be if the library shut down at exit. */
static int shut_down(int code) {
    rchan_status status = inputs.has_journal ? rchan_shutdown() : RCHAN_OK;
    return status && !code ? exit_status(status) : code;
}

static int run_master(const struct arguments *arguments) {
    const char *const *values = arguments->values;
    struct results_options options = {values[KEEP_ORDER], values[TAG], values[JSON]};
    struct results_count count = {0};
    read_command_line(arguments);
    if (start_sweep(arguments))
        return shut_down(exit_status(RCHAN_FAILED));
    rchan_status status = results_print(&count, &sweep, &inputs, options);
    if (!status && !caught_signal())
        status = check_complete(count);
    int code = status == RCHAN_CANCELLED ? EXIT_FAILURE : exit_status(status);
    runs_stop();
    if (caught_signal())
        print_message("rchan: stopped by a signal, with %lld done and %lld given up%s",
                      (long long)count.done, (long long)count.given_up, advice_to_resume());
    raise_caught_signal();
    if (status == RCHAN_CANCELLED && signal(SIGPIPE, SIG_DFL) != SIG_ERR && !rchan_shutdown())
        raise(SIGPIPE);
    code = shut_down(code);
    return count.given_up ? EXIT_FAILURE : code;
}

/* --join. */

/* The master exits as soon as the last job has ended, so its end is no failure for idle slots. */
static int run_guest(const struct arguments *arguments) {
    for (int flag = JOB_TIMEOUT; flag < JOIN; flag++)
        if (arguments->values[flag])
            usage_error(arguments->command, "with --join, --%s is the master's to choose",
                        arguments->command->flags[flag].name);
    if (arguments->word_count)
        usage_error(arguments->command, "with --join, the command is the master's to choose");
    if (!*arguments->values[JOIN])
        flag_error(arguments, JOIN, "a cluster file");
    struct job_settings own = read_job_flags(arguments);
    if (runs_prepare() || rchan_connect(arguments->values[JOIN]))
        return exit_status(RCHAN_FAILED);
    catch_signals();
    struct slots_end end = worker_run((struct worker_share){0, 1}, &own);
    raise_caught_signal();
    return exit_status(end.status == RCHAN_DIED && !end.has_lost_runs ? RCHAN_OK : end.status);
}

static int run(const struct arguments *arguments) {
    return arguments->values[JOIN] ? run_guest(arguments) : run_master(arguments);
}

const struct command map_command = {
    "map",
    "[--] COMMAND [ARG...] [::: VALUE...]...",
    "Run a command on each line of stdin, or on each combination of values",
    run,
    {
        JOB_FLAGS("run this many jobs at once (default: one for each core, or for each GPU)"),
        {"journal", "FILE", "keep the results in this SQLite file, and resume from it"},
        {"force", NULL, "resume from the journal even though the command has changed"},
        {"null", NULL, "each input on stdin ends with a NUL instead of a newline", '0'},
        {"colsep", "TEXT", "split each input into columns at this text, such as , or '\\t'"},
        {"keep-order", NULL, "print the outputs in the order of the inputs", 'k'},
        {"tag", NULL, "start each line of output with the job's input and a tab"},
        {"json", NULL, "print a record for each job, with its input, status and output"},
        {"no-bar", NULL, "draw no progress bar on a terminal"},
        {"workers", "N",
         "how many workers to launch (default: the hosts' slots, or Slurm's tasks)"},
        LAUNCH_FLAGS,
        {"join", "FILE", "run jobs for the map that wrote this cluster file"},
    },
    .takes_command = true,
    .details =
        "The input is the command's last argument, or takes the place of a placeholder:\n"
        "  {} the input       {.} without its extension    {/} its file name   {//} its folder\n"
        "  {2} its column 2   {/.} name without extension  {#} job's number    {%} slot's number\n"
        "A command that is quoted as one word is run by bash. An input never becomes shell code.\n"
        "Each job's output is printed whole. A job that fails is tried again, in another slot if\n"
        "there is one. The exit status is 1 if a job was given up.\n"
        "With --journal, run the same command again to resume: only the jobs that have not\n"
        "succeeded are run, and all the results are printed.",
    .example = "rchan map --gpus all --timeout 2h --tag -- ./train --lr {1} --seed {2} \\\n"
               "    ::: 0.1 0.01 ::: 1 2 3",
};
