/* Processes. The master is 1, workers count from 2, and no id is used twice.
 * A worker is this same executable, started again with the same arguments. A guest is any
 * program that has connected by itself; guests count from 1,000,001. */
#ifndef RCHAN_PROCESS_H
#define RCHAN_PROCESS_H

#include <rchan/placement.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A field that is zero is taken from its variable, as rchan_init found it and `rchan run` sets it.
 * The first three of those for other hosts go together, with `flags`: giving one sets all aside. */
typedef struct rchan_launch {
    int threads; /* calls that a worker runs at once, besides those blocked in rchan; RCHAN_THREADS,
                    or 1 */
    rchan_pin pin;     /* RCHAN_PIN: none, cores or nodes */
    bool replace_dead; /* start a new worker, with a new id, for each of these that dies */

    /* RCHAN_LAUNCHER: "local", "ssh", "srun", "mpirun", one that is registered, or "join" to wait
     * for workers that come by themselves. The default is "ssh" if there are hosts, or "local". */
    const char *launcher;
    const char *hosts;    /* RCHAN_HOSTS: such as "4*a,me@b:2222,node[01-04]" */
    const char *hostfile; /* RCHAN_HOSTFILE: or a file of those */
    const char *flags;    /* RCHAN_LAUNCH_FLAGS: more words for its command, split at blanks */
    int timeout_ms; /* for all to join; RCHAN_LAUNCH_TIMEOUT in seconds, or 60; or RCHAN_FOREVER */
    const char *cluster; /* RCHAN_CLUSTER: write this file, by which workers can join from now on */

    /* The first launch that needs the network settles these. */
    const char *listen; /* RCHAN_LISTEN: an interface, an address, a subnet, or "any" */
    const char *ports;  /* RCHAN_PORTS: such as "9000-9100" */
    bool unencrypted;   /* RCHAN_ENCRYPT=off */
} rchan_launch;

typedef struct rchan_process_info {
    int pid;
    int rank; /* the lowest number from 0 that no other worker on its host had when it started */
    int node; /* that it is pinned to, or RCHAN_ANY_NODE */
    char host[256]; /* its variable RCHAN_HOSTNAME, or else the host's name */
} rchan_process_info;

typedef struct rchan_traffic {
    uint64_t bytes_sent, bytes_received;
} rchan_traffic;

/* For rchan_watch_new. A watcher borrows `sentence`, which says what happened. */
typedef enum rchan_event { RCHAN_EVENT_JOINED, RCHAN_EVENT_LEFT, RCHAN_EVENT_DIED } rchan_event;
typedef void rchan_watcher(rchan_event event, int id, const char *sentence, void *context);
typedef struct rchan_watch rchan_watch;

/* Call it once, early in main, after rchan_register. In a worker it serves, and never returns.
 * RCHAN_FAILURE_TIMEOUT is the seconds after which a silent worker is killed and declared dead:
 * 10 by default, and 0 for never. RCHAN_LINK is auto, for shared memory, or zmq. RCHAN_INVALID if
 * either is bad. With RCHAN_WORKERS, a number or "auto", it also does rchan_addprocs. That variable
 * and those of rchan_launch are then unset, so that programs which this one starts are on their
 * own. So are RCHAN_TRACE, a folder to record a trace in, and RCHAN_DEBUG, which as "objects" lists
 * those still alive at shutdown. RCHAN_IO if the trace cannot be begun. */
rchan_status rchan_init(int argc, char **argv);

/* In place of rchan_init: makes this process a guest of the cluster that wrote this file, or with
 * NULL the one in RCHAN_CLUSTER. A guest can do all that a worker can, but is not listed as one, is
 * given no work unasked, and causes no notices. Once the master has ended, or has shut it out for
 * being silent, its calls give RCHAN_DIED. RCHAN_NOT_FOUND if there is no such file or master, and
 * then it can be called again; RCHAN_UNSUPPORTED for a master of another protocol; RCHAN_LIMIT. */
rchan_status rchan_connect(const char *cluster_file);

/* Ends the workers, whatever they are doing, and frees this process's objects. Calls that are
 * blocked give RCHAN_DIED or RCHAN_INVALID, and later ones that need a process RCHAN_INVALID. It
 * also happens at exit. A guest just leaves, and its leases return. Not for a worker. */
rchan_status rchan_shutdown(void);

/* Starts workers, and waits until every process knows them. It adds all or none: RCHAN_DIED if one
 * or its launcher ends first, RCHAN_TIMEOUT if one has not reached rchan_init in time, RCHAN_LIMIT
 * past 1,000 workers or the descriptor limit, RCHAN_FAILED if a call that rchan_everywhere replays
 * fails, RCHAN_NOT_FOUND for an unknown launcher or interface. Master only. */
rchan_status rchan_addprocs(int count, const rchan_launch *options);
rchan_status rchan_addprocs_sized(int count, const rchan_launch *options, size_t options_size);
#define rchan_addprocs(...) rchan_addprocs_sized(__VA_ARGS__, sizeof(rchan_launch))

/* Removes workers and waits until they are gone. What they had sent arrives, and their unfinished
 * calls give RCHAN_DIED. Any still there after timeout_ms is killed, which gives RCHAN_TIMEOUT.
 * RCHAN_NOT_FOUND, with none removed, if an id was never a worker's. Master only. */
rchan_status rchan_rmprocs(const int *ids, size_t count, int timeout_ms);

/* This process's id. */
int rchan_myid(void);

/* Stores up to `capacity` ids, ascending, and returns how many workers there are.
 * With no workers, process 1 is the only worker, or for a guest the guest. A replacement counts
 * from its forerunner's death, and calls to it wait until it has joined. */
size_t rchan_workers(int *ids, size_t capacity);

/* As rchan_workers, with the master. */
size_t rchan_procs(int *ids, size_t capacity);

/* Each worker in turn, for a call that can run anywhere. A pool finds one that is idle. */
int rchan_any_worker(void);

/* What this process has sent to the others and received from them. Arrays count in full, even if
 * they were lent; segments and shared arrays do not. */
rchan_traffic rchan_traffic_so_far(void);

/* Where a living process runs. It does not block. RCHAN_NOT_FOUND for one that has not
 * joined. */
rchan_status rchan_process_describe(int id, rchan_process_info *out);

/* Whether that process is alive and on this host, where it can share memory with this one. */
bool rchan_process_is_local(int id);

/* A new unbounded channel, owned by the caller, that gets one item for each later change of
 * membership: (text event, int id, text sentence), the event being "joined", "left" or "died".
 * A process is reported gone only once it has exited. Release the channel to stop listening. */
rchan_status rchan_notices(rchan_channel **out);

/* The same as callbacks, made in order on a thread of the watch's own, which may use rchan.
 * Releasing the watch ends them, and waits for one that is running on another thread. */
rchan_status rchan_watch_new(rchan_watch **out, rchan_watcher *watcher, void *context);

#ifdef __cplusplus
}
#endif
#endif
