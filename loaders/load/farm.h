/* The caller's side of a load: the two channels, and the workers that serve them. In a load into
 * its own array, the caller serves them too. One thread uses a farm.
 *
 * A worker that dies gives its leased tiles back by itself. Those that were resident on it are put
 * in the jobs channel again, which is why that stays open until the load is over. So is the tile of
 * a worker that gives up. */
#pragma once

#include "loaders/load/dataset.h"
#include "loaders/load/session.h"
#include "loaders/load/worker.h"

struct worker_slot {
    int id;
    rchan_future *call;   /* NULL once the worker is gone */
    rchan_channel *setup; /* see worker_start */
    bool gave_up;
};

struct farm {
    rchan_dataset *dataset;
    rchan_load_progress *progress;
    void *progress_context;

    struct worker_call call; /* which has the jobs and results channels */
    rchan_channel *notices;
    rchan_object *writer;    /* or NULL */
    struct session *session; /* the caller's own, or NULL */
    struct worker_slot *workers;
    size_t worker_count;
    bool caller_reads_alone;
    size_t tiles_in_place, bytes_in_place;
    char exit_reason[512];    /* of the latest worker to go */
    char give_up_reason[512]; /* of the latest to give up */
};

/* Lists the present workers. `farm` starts zeroed; close it whatever this returns. */
rchan_status farm_open(struct farm *farm);

/* Whether any of those is another process. */
bool coordinator_has_other_workers(const struct farm *farm);

/* Queues every tile of farm->dataset, and sets the workers to them, as it will any that join. They
 * write the dataset's destination if `shares_destination`, and otherwise send its rows. If the
 * caller reads, it does so with that many threads. */
rchan_status farm_start(struct farm *farm, const rchan_value *job, bool shares_destination,
                        int caller_threads);

/* Waits until every tile is in place. */
rchan_status farm_collect(struct farm *farm);

/* Queues again what was resident on a worker that is gone. It may be told twice. */
rchan_status farm_lose(struct farm *farm, int worker, const char *exit_reason);

/* Waits until no worker is using the load's memory or files. It leaves the error alone. */
void farm_close(struct farm *farm);
