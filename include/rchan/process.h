/* Processes: starting, ending and listing the members of a cluster.
 *
 * Each process has an id, and no id is used twice. The master is 1. A worker is the master's
 * executable, started again with the same arguments. Workers are numbered from 2, and private
 * workers from 500,001. A guest is any program that joins a running cluster by itself, and guests
 * are numbered from 1,000,001. */
#ifndef RCHAN_PROCESS_H
#define RCHAN_PROCESS_H

#include <rchan/placement.h>
#include <rchan/value.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Options for rchan_addprocs. A field that is zero takes its value from the environment variable
 * that its comment names, as rchan_init found it. `rchan run` sets these variables.
 *
 * `launcher`, `hosts`, `hostfile` and `flags` are taken from the environment as a group. If any of
 * the first three is set here, the variables of all four are ignored. */
typedef struct rchan_launch {
    /* How many calls each worker runs at once, not counting calls that are blocked in rchan.
     * RCHAN_THREADS; the default is 1. */
    int threads;
    rchan_pin pin;     /* RCHAN_PIN: none, cores or nodes */
    bool replace_dead; /* when one of these workers dies, start another with a new id */

    /* RCHAN_LAUNCHER: "local", "ssh", "srun", "mpirun", the name of a registered launcher, or
     * "join" to wait for workers that are started separately. The default is "ssh" if hosts are
     * given, and "local" otherwise. */
    const char *launcher;
    const char *hosts;    /* RCHAN_HOSTS: a list such as "4*a,me@b:2222,node[01-04]" */
    const char *hostfile; /* RCHAN_HOSTFILE: a file that lists the hosts, instead of `hosts` */
    const char *flags; /* RCHAN_LAUNCH_FLAGS: extra arguments for the launcher, split at blanks */

    /* How long to wait for all the workers to join, or RCHAN_FOREVER. RCHAN_LAUNCH_TIMEOUT gives it
     * in seconds; the default is 60 seconds. */
    int timeout_ms;
    const char *cluster; /* RCHAN_CLUSTER: write a cluster file here, so that others can join */

    /* The first launch that needs the network fixes these for the whole cluster. */
    const char *listen; /* RCHAN_LISTEN: an interface, an address, a subnet, or "any" */
    const char *ports;  /* RCHAN_PORTS: a range such as "9000-9100" */
    bool unencrypted;   /* RCHAN_ENCRYPT=off */

    /* Environment variables that these workers get, on top of those that they inherit. Each is
     * "NAME=value", the list ends with NULL, and it may take 1 MiB in all. If a name is listed
     * several times, this launch's workers on each host take its values in turn. A replacement has
     * the values of the worker that it replaces. */
    const char *const *variables;

    /* If this is not NULL, a launch that succeeds stores here a list of the ids that it added, in
     * ascending order. The caller releases the list. */
    rchan_value **added;

    /* These workers and their replacements are private: they get work only when a call or a pool
     * names their id. No process finds them in rchan_workers, rchan_procs or rchan_notices, so
     * default pools, maps, loads and rchan_everywhere leave them out, and they run no replayed
     * call. Their output is forwarded without the prefix "From worker N: ". */
    bool is_private;
} rchan_launch;

/* The count for rchan_addprocs that means as many workers as RCHAN_WORKERS=auto would start with
 * the same launcher, hosts and flags. */
#define RCHAN_WORKERS_AUTO INT32_MIN

/* Where a process runs, as rchan_process_describe reports it. */
typedef struct rchan_process_info {
    int pid;
    int rank; /* the lowest number from 0 that no other worker on its host had when it started */
    int node; /* the memory node that it is pinned to, or RCHAN_ANY_NODE */
    char host[256]; /* its variable RCHAN_HOSTNAME, or else the host's name */
} rchan_process_info;

/* What rchan_traffic_so_far returns. */
typedef struct rchan_traffic {
    uint64_t bytes_sent, bytes_received;
} rchan_traffic;

/* The types for rchan_watch_new. A watcher is told which process joined, left or died. `sentence`
 * says what happened, and is borrowed until the watcher returns. */
typedef enum rchan_event { RCHAN_EVENT_JOINED, RCHAN_EVENT_LEFT, RCHAN_EVENT_DIED } rchan_event;
typedef void rchan_watcher(rchan_event event, int id, const char *sentence, void *context);
typedef struct rchan_watch rchan_watch;

/* Starts rchan. Call it once, early in main, after the calls to rchan_register. In the master it
 * returns. In a worker it never returns: the process serves calls until it is told to exit.
 *
 * It reads these environment variables, and those that rchan_launch names:
 *
 *   RCHAN_WORKERS          A number, or "auto". rchan_init also starts these workers, and waits and
 *                          fails as rchan_addprocs does.
 *   RCHAN_FAILURE_TIMEOUT  The seconds after which a silent worker is killed and declared dead. The
 *                          default is 10, and 0 means never.
 *   RCHAN_LINK             "auto" for shared memory, or "zmq", between the processes of one host.
 *   RCHAN_TRACE            A folder to record a trace in.
 *   RCHAN_DEBUG            "objects" lists the objects that are still alive at shutdown.
 *
 * It then unsets all of them except RCHAN_FAILURE_TIMEOUT and RCHAN_LINK, so that the programs
 * which this one starts do not inherit them. Gives RCHAN_INVALID if a variable has a bad value, and
 * RCHAN_IO if the trace cannot be started. */
rchan_status rchan_init(int argc, char **argv);

/* Makes a worker run calls on the thread that calls rchan_init, which is usually its main thread.
 * Call it before rchan_init. It has no effect in the master or in a guest. That thread is given the
 * next call whenever it is not in one. So in a worker with one thread it runs every call, except
 * those that start while it is blocked in rchan.
 *
 * `on_idle` may be NULL. The thread calls it each time that it is about to sleep for lack of calls,
 * and again whenever a signal handler has interrupted that sleep. An interpreter can run its own
 * signal handlers there. The next call waits until it has returned. */
void rchan_use_main_thread(void (*on_idle)(void *context), void *context);

/* Joins a running cluster as a guest, and waits until the master has admitted it. Call it instead
 * of rchan_init. `cluster_file` is the file that the master wrote, or NULL for the file that
 * RCHAN_CLUSTER names.
 *
 * A guest can do everything that a worker can. But it is not listed as a worker, it is given no
 * work unless a call names its id, and rchan_notices does not report it. Its calls give RCHAN_DIED
 * once the master has ended, or has declared the guest dead for being silent.
 *
 * Gives RCHAN_NOT_FOUND if there is no such file or master, and may then be called again. Gives
 * RCHAN_UNSUPPORTED if the master speaks another version of the protocol, and RCHAN_LIMIT if a
 * resource such as descriptors has run out. */
rchan_status rchan_connect(const char *cluster_file);

/* Stops rchan in this process. It is also called at exit. In the master, it ends the workers,
 * whatever they are doing, waits for them, and frees this process's objects. A guest only leaves
 * the cluster, and its leased items return to their channels. In a worker it gives RCHAN_INVALID.
 *
 * It first flushes the pipelined puts of every thread. If that fails, it still stops rchan, and
 * gives the failure. At exit the failure is printed, and an exit status of 0 becomes 1. The master
 * waits up to 2 seconds for room in a channel. A guest waits without limit, unless it is exiting
 * with a status other than 0.
 *
 * Calls that are blocked in other threads give RCHAN_DIED or RCHAN_INVALID. Later calls that need a
 * process give RCHAN_INVALID. */
rchan_status rchan_shutdown(void);

/* Starts `count` workers, and waits until every process knows of them. Only the master may call it.
 * It adds either all the workers or none, and fails with:
 *
 *   RCHAN_DIED       if a worker or its launcher exits before the worker has joined.
 *   RCHAN_TIMEOUT    if a worker has not reached rchan_init in time.
 *   RCHAN_LIMIT      beyond 1,000 workers, or at the limit on descriptors.
 *   RCHAN_FAILED     if a call that rchan_everywhere_with replays fails on a new worker.
 *   RCHAN_NOT_FOUND  if the launcher or the network interface is unknown.
 *   RCHAN_INVALID    for `is_private` or `variables` with the launcher "join". */
rchan_status rchan_addprocs(int count, const rchan_launch *options);
rchan_status rchan_addprocs_sized(int count, const rchan_launch *options, size_t options_size);
#define rchan_addprocs(...) rchan_addprocs_sized(__VA_ARGS__, sizeof(rchan_launch))

/* Removes workers, and waits until they are gone. Only the master may call it. Messages that they
 * have already sent are still delivered, and their unfinished calls give RCHAN_DIED.
 *
 * A worker that has not exited after timeout_ms is killed, and the call then gives RCHAN_TIMEOUT.
 * If an id has never been a worker's, it gives RCHAN_NOT_FOUND and removes none. */
rchan_status rchan_rmprocs(const int *ids, size_t count, int timeout_ms);

/* Kills a worker at once, and waits until it is gone. Only the master may call it. This counts as a
 * death: the worker's unfinished calls give RCHAN_DIED, and it is replaced if it was started with
 * `replace_dead`. Unlike other deaths, it is not printed. `reason` is a phrase such as "ran for too
 * long", and those calls then fail with "worker 2 on node1 ran for too long, and was killed".
 *
 * It does nothing if the worker is gone already. Gives RCHAN_NOT_FOUND if the id has never been a
 * worker's, and RCHAN_INVALID for the master, a guest or an empty reason. */
rchan_status rchan_kill(int id, const char *reason);

/* Returns the id of the worker that was started in place of a dead one, or 0 if there is none. That
 * worker may have died in its turn. It does not block.
 *
 * In the master, the answer holds from the moment that any call gives RCHAN_DIED for the worker,
 * until rchan_shutdown. Another process knows only of the last 1,000 deaths that it has heard of.
 */
int rchan_replacement(int id);

/* Returns this process's id. */
int rchan_myid(void);

/* Stores up to `capacity` ids of workers, in ascending order, and returns how many workers there
 * are, not counting private ones. It does not block. If there are none, it lists the master as the
 * only worker; a guest or a private worker lists itself.
 *
 * A worker that replaces a dead one is listed from the moment of that death. Calls to it wait until
 * it has joined. */
size_t rchan_workers(int *ids, size_t capacity);

/* Works as rchan_workers does, and lists the master too. */
size_t rchan_procs(int *ids, size_t capacity);

/* Returns the id of each worker in turn, for a call that can run anywhere. The worker may be busy.
 * To find an idle one, see pool.h. */
int rchan_any_worker(void);

/* Returns how many bytes this process has sent to other processes, and received from them. An array
 * counts in full, even if it was lent and not copied. The content of a segment or a shared array
 * does not count. */
rchan_traffic rchan_traffic_so_far(void);

/* Tells where a living process runs. It does not block. Gives RCHAN_NOT_FOUND if the process has
 * not joined, and RCHAN_DIED if it is gone. */
rchan_status rchan_process_describe(int id, rchan_process_info *out);

/* Returns whether a process is alive and on this host, so that it can share memory with this
 * one. */
bool rchan_process_is_local(int id);

/* Creates an unbounded channel, owned by this process, that gets one item whenever a worker joins,
 * leaves or dies from now on. Each item is a tuple of (text event, int id, text sentence), where
 * the event is "joined", "left" or "died". A worker is reported as gone only once it has exited.
 * Release the channel to stop the notices. */
rchan_status rchan_notices(rchan_channel **out);

/* Calls `watcher` for each event that rchan_notices would report. The calls are made in order, on a
 * thread that belongs to the watch, and they may use rchan. Releasing the watch stops them, and
 * waits for a call that is running on another thread. Gives RCHAN_LIMIT if the thread cannot be
 * started. */
rchan_status rchan_watch_new(rchan_watch **out, rchan_watcher *watcher, void *context);

#ifdef __cplusplus
}
#endif
#endif
