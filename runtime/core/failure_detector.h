/* Finding the processes that have failed without exiting. suspicion.c explains how. */
#pragma once

#include "runtime/core/core.h"

/* Tells the core the time, on any clock that does not go back. It returns how many milliseconds
 * may pass before the next call, or RCHAN_FOREVER. The driver calls it after each batch that it
 * reads, and `is_behind` unless that was empty. */
int failure_detector_tick(struct core *core, int64_t now_ms, bool is_behind);

/* For a peer that the link has tried in vain to reach for the failure timeout. */
void failure_detector_note_unreachable(struct core *core, int id);

/* For each message from another process. False if nothing more is to be done with it. */
struct peer;
bool failure_detector_accept(struct core *core, struct peer *sender, const struct message *message);
