/* Processes. The master is 1, workers count from 2, and no id is used twice.
 * A worker is this same executable, started again with the same arguments. */
#ifndef RCHAN_PROCESS_H
#define RCHAN_PROCESS_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rchan_launch {
    int threads; /* calls that a worker runs at once, besides those blocked in rchan; default 1 */
} rchan_launch;

typedef struct rchan_process_info {
    int pid;
    int rank; /* the lowest number from 0 that no other worker on its host had when it started */
    char host[256];
} rchan_process_info;

/* Call it once, early in main, after rchan_register. In a worker it serves, and never returns. */
rchan_status rchan_init(int argc, char **argv);

/* Ends the workers, whatever they are doing, and frees this process's objects. Calls that are
 * blocked, and any made later, give RCHAN_INVALID. It also happens at exit. Master only. */
rchan_status rchan_shutdown(void);

/* Starts workers on this host, and waits until every process knows them. It adds all or none:
 * RCHAN_DIED if one ends first, RCHAN_TIMEOUT if one has not reached rchan_init in 60 s,
 * RCHAN_LIMIT past 1,000 workers or the descriptor limit. Master only. */
rchan_status rchan_addprocs(int count, const rchan_launch *options);

/* Removes workers and waits until they are gone. What they had sent arrives, and their unfinished
 * calls give RCHAN_DIED. Any still there after timeout_ms is killed, which gives RCHAN_TIMEOUT.
 * RCHAN_NOT_FOUND, with none removed, if an id was never a worker's. Master only. */
rchan_status rchan_rmprocs(const int *ids, size_t count, int timeout_ms);

int rchan_myid(void);

/* Stores up to `capacity` ids, ascending, and returns how many workers there are.
 * With no workers, process 1 is the only worker. */
size_t rchan_workers(int *ids, size_t capacity);

/* Where a living process runs. It does not block. RCHAN_NOT_FOUND for an unknown id. */
rchan_status rchan_process_describe(int id, rchan_process_info *out);

/* A new unbounded channel, owned by the caller, that gets one item for each later change of
 * membership: (text event, int id, text sentence), the event being "joined", "left" or "died".
 * A process is reported gone only once it has exited. Release the channel to stop listening. */
rchan_status rchan_notices(rchan_channel **out);

#ifdef __cplusplus
}
#endif
#endif
