/* The inside of a dataset. Only the load that makes it changes it. */
#pragma once

#include "loaders/io/read_context.h"
#include "loaders/load/destination.h"
#include "loaders/load/digest.h"

#include <rchan/array.h>

struct tile {
    rchan_tile_report report; /* its worker is 0 while the tile is not in place */
    rchan_object *resident;
    struct digest digest;
    bool digested, retried;
    int digest_deaths;
};

struct rchan_dataset {
    rchan_load_report report;
    int64_t shape[RCHAN_MAX_NDIM];
    struct job *job;
    struct destination *destination; /* for RCHAN_INTO_ARRAY */
    struct digest *array_digests;    /* with all the arrays, if the job wants digests */
    char io_fallback[FALLBACK_BYTES];
    struct tile tiles[];
};

/* With no tile in place. It retains the job. */
rchan_status dataset_new(rchan_dataset **out, struct job *job);

void dataset_note_paths(rchan_dataset *dataset, struct tile *tile, const struct read_counters *read_counters);

/* Notes why a slower way was taken, unless something has been noted already. */
void dataset_note_fallback(rchan_dataset *dataset, const char *what, const char *why);

/* RCHAN_INVALID, naming the call, for a dataset of all the arrays of a source. */
rchan_status dataset_check_one_array(const rchan_dataset *dataset, const char *call);

/* Digests what is in the destination: each tile or, with all the arrays, each array. */
rchan_status dataset_digest_destination(rchan_dataset *dataset);

/* Forgets what a worker sent for the tile. */
void tile_reset(struct tile *tile);

/* Once every tile is in place, and digested if the job wants that: completes the report. */
void dataset_finish_report(rchan_dataset *dataset);
