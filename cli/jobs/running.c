#include "cli/jobs/running.h"

#include "cli/jobs/processes.h"
#include "cli/jobs/run.h"
#include "common/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

struct entry {
    _Atomic uint64_t number; /* of the run, counted from 1; 0 if the entry is free */
    _Atomic pid_t pid;       /* also the id of its session and its process group; 0 at first */
};

static struct entry *table;
static char prefix[40]; /* A value of RUN_VARIABLE is this text, and then the run's number. */
static pid_t watchdog;

/* A copy of some entries, which stays as it is while their commands exit. */
struct search {
    const struct pause *pause; /* or NULL */
    size_t count;
    struct {
        uint64_t number;
        pid_t pid;
    } runs[MAX_SLOTS];
};

/* Returns the number of the run whose variable the process has, or 0. */
static uint64_t run_number_of(pid_t pid) {
    char value[RUN_VARIABLE_CAPACITY];
    bool is_ours = process_variable(value, sizeof value, pid, RUN_VARIABLE) &&
                   !strncmp(value, prefix, strlen(prefix));
    return is_ours ? strtoull(value + strlen(prefix), NULL, 10) : 0;
}

static bool is_of_runs(const struct process_set *set, const struct process *process) {
    const struct search *search = set->context;
    /* The leader of its session counts too, since the table may not yet have the command's id. */
    if (process_set_contains(set, process->parent) || process_set_contains(set, process->session))
        return true;
    for (size_t i = 0; i < search->count; i++)
        if (process->session && process->session == search->runs[i].pid)
            return true;
    uint64_t number = run_number_of(process->pid);
    for (size_t i = 0; number && i < search->count; i++)
        if (number == search->runs[i].number)
            return true;
    return false;
}

/* Without /proc, only the commands' own process groups can be reached. */
static void signal_groups(const struct search *search, int signal_number) {
    for (size_t i = 0; i < search->count; i++)
        if (search->runs[i].pid)
            kill(-search->runs[i].pid, signal_number);
}

static void end_groups(const struct search *search, bool is_polite) {
    if (is_polite) {
        signal_groups(search, SIGTERM);
        poll(NULL, 0, TERMINATE_MS);
    }
    signal_groups(search, SIGKILL);
}

static void call_pause(const void *context, int timeout_ms) {
    const struct pause *pause = ((const struct search *)context)->pause;
    pause->call(pause->context, timeout_ms);
}

/* A process that starts after the SIGTERM does not get one, because it may be the clean-up that a
 * script runs in its trap. */
static void end_processes(const struct search *search, bool is_polite) {
    struct process_set set = {is_of_runs, search, search->pause ? call_pause : NULL};
    process_set_update(&set);
    if (is_polite) {
        process_set_signal(&set, SIGTERM);
        process_set_wait(&set, 0, TERMINATE_MS);
    }
    process_set_signal(&set, SIGKILL);
    process_set_wait(&set, SIGKILL, KILL_MS);
    free(set.at);
}

static void end_entries(size_t first, size_t count, bool is_polite, const struct pause *pause) {
    struct search search;
    search.pause = pause;
    search.count = 0;
    for (const struct entry *entry = table + first; entry < table + first + count; entry++) {
        search.runs[search.count].number = entry->number;
        search.runs[search.count].pid = entry->pid;
        search.count += search.runs[search.count].number != 0;
    }
    if (search.count && processes_can_be_listed())
        end_processes(&search, is_polite);
    else if (search.count)
        end_groups(&search, is_polite);
}

void running_end_all(void) { end_entries(0, MAX_SLOTS, true, NULL); }

void running_end(size_t index, const struct pause *pause) { end_entries(index, 1, pause, pause); }

/* A command whose id has not been stored is known only by its variable, which /proc shows only once
 * the exec is complete. */
static void after_death(void) {
    enum { EXEC_MS = 100 };
    bool is_starting = false;
    for (size_t i = 0; i < MAX_SLOTS; i++)
        is_starting |= table[i].number && !table[i].pid;
    poll(NULL, 0, is_starting ? EXEC_MS : 0);
    running_end_all();
}

/* An idle watchdog is reaped here, because the first process of a container may reap no orphan. */
static void stop_watchdog_if_idle(void) {
    for (size_t i = 0; i < MAX_SLOTS; i++)
        if (table[i].number)
            return;
    watchdog_stop(watchdog);
}

rchan_status running_watch(void) {
    snprintf(prefix, sizeof prefix, "%d-%" PRIx64 "-", getpid(), clock_ns());
    table = mmap(NULL, MAX_SLOTS * sizeof *table, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    watchdog = table == MAP_FAILED ? -1 : watchdog_start("job-watchdog", true, after_death);
    if (watchdog < 0)
        return rchan_fail("cannot start a process to watch the jobs: %s", strerror(errno));
    atexit(stop_watchdog_if_idle);
    return RCHAN_OK;
}

void running_add(size_t index, char variable[static RUN_VARIABLE_CAPACITY]) {
    static _Atomic uint64_t last_number;
    uint64_t number = ++last_number;
    table[index].pid = 0;
    table[index].number = number;
    snprintf(variable, RUN_VARIABLE_CAPACITY, RUN_VARIABLE "=%s%" PRIu64, prefix, number);
}

void running_set_pid(size_t index, pid_t pid) { table[index].pid = pid; }

void running_remove(size_t index) { table[index].number = 0; }
