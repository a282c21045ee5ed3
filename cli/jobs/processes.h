/* Finding a set of processes in /proc and ending them, and a watchdog that can do so after this
 * process has been killed. `rchan serve` uses it for its script, and a slot for its job. */
#pragma once

#include <rchan/status.h>

#include <sys/types.h>

enum { TERMINATE_MS = 3000, KILL_MS = 1000 }; /* how long to wait after SIGTERM and SIGKILL */

struct process {
    pid_t pid, parent, group, session;
    unsigned long long start_time; /* With it, an id that is used again is told apart. */
    bool ignores_hangup, is_signalled;
};

/* A process that has been found stays in the set until it exits, even if its parent ends. */
struct process_set {
    /* Decides whether a process belongs. It is not asked about one that is older than this one. */
    bool (*admits)(const struct process_set *set, const struct process *process);
    const void *context;

    /* If set, it is called instead of sleeping while the set is waited for. */
    void (*pause)(const void *context, int timeout_ms);

    struct process self; /* the process that is looking */
    struct process *at;  /* for the caller to free */
    size_t count;
};

/* After `unshare --pid` without --mount-proc, the ids in /proc are not those that kill takes. Every
 * set is then empty. */
bool processes_can_be_listed(void);

/* Copies the value that a variable had when the process started. Returns false if it had none. */
bool process_variable(char *out, size_t capacity, pid_t pid, const char *name);

bool process_set_contains(const struct process_set *set, pid_t pid);

/* Drops the processes that have exited, and adds new ones. */
void process_set_update(struct process_set *set);

/* Sends the signal once to each process of the set. */
void process_set_signal(struct process_set *set, int signal_number);

/* Returns when the set is empty, or at the timeout. Each process that is added meanwhile gets the
 * signal, unless that is 0. */
void process_set_wait(struct process_set *set, int signal_number, int timeout_ms);

/* Starts a watchdog process, which calls `after_death` once this process has ended. It shares only
 * the memory that is mapped with MAP_SHARED. It has a name of its own, so that `killall -9 rchan`
 * leaves it to do its work. Call this before any thread starts. Returns the watchdog's id, or -1
 * with errno set. */
pid_t watchdog_start(const char *name, bool has_own_session, void (*after_death)(void));

/* Ends the watchdog, which then calls nothing. It does nothing if the id is 0. */
void watchdog_stop(pid_t watchdog);
