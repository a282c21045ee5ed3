/* The definition of rchan_dataset, which is the result of a load. The thread that runs the load
 * fills it in, and it does not change after rchan_load returns. */
#pragma once

#include "loaders/io/read_context.h"
#include "loaders/load/destination.h"
#include "loaders/load/digest.h"

#include <rchan/array.h>

/* What the caller knows about one tile. A tile is "in place" once its rows have reached their
 * destination and its result has been taken. */
struct tile {
    rchan_tile_report report; /* `report.worker` is 0 while the tile is not in place */
    rchan_object *resident;   /* with RCHAN_INTO_TILES, the tile on its worker */
    struct digest digest;
    bool digested, retried;
    int digest_deaths; /* how many workers have died while digesting it */
};

struct rchan_dataset {
    rchan_load_report report;
    int64_t shape[RCHAN_MAX_NDIM];
    struct load_spec *spec;
    struct destination *destination; /* NULL unless the load is into RCHAN_INTO_ARRAY */
    struct digest *array_digests;    /* one for each array of a source of all arrays, or NULL */
    char io_fallback[FALLBACK_BYTES];
    struct tile tiles[];
};

/* Makes a dataset in which no tile is in place yet. It retains the spec. */
rchan_status dataset_new(rchan_dataset **out, struct load_spec *spec);

/* Records the I/O paths that a tile's reads took. */
void dataset_note_paths(rchan_dataset *dataset, struct tile *tile,
                        const struct read_counters *counters);

/* Records why the load took a slower way. Only the first reason is kept. */
void dataset_note_fallback(rchan_dataset *dataset, const char *what, const char *why);

/* Fails with RCHAN_INVALID, naming `call`, if the source is one of all arrays. */
rchan_status dataset_check_one_array(const rchan_dataset *dataset, const char *call);

/* Digests the caller's memory on several threads, tile by tile or, for a source of all arrays,
 * array by array. */
rchan_status dataset_digest_destination(rchan_dataset *dataset);

/* Releases what a worker sent for the tile, and marks the tile as not in place. */
void tile_reset(struct tile *tile);

/* Adds up the tiles' counters and digests. Call it once every tile is in place and, if the spec
 * asks for that, digested. */
void dataset_finish_report(rchan_dataset *dataset);
