/* Finds the processes that have failed without exiting. failure_detector.c explains how. */
#pragma once

#include "runtime/core/core.h"

struct peer;

/* Tells the core the time, on any clock that does not go back. The driver calls it after each read
 * of the link, and sets `is_behind` if that read gave any messages. Returns how many milliseconds
 * may pass before the next call, or RCHAN_FOREVER. */
int failure_detector_tick(struct core *core, int64_t now_ms, bool is_behind);

/* Starts the count of a peer's silence again, as a message from it does. */
void failure_detector_note_alive(struct peer *peer);

/* Returns false if a report of this peer's silence is out of date. */
bool failure_detector_is_silent(const struct peer *peer);

/* Returns whether a silent peer has stayed so for half a timeout since an earlier call. The first
 * call returns false, and has the peer reported again after that time unless it is heard from. */
bool failure_detector_confirm_silence(struct peer *peer);

/* Reports a peer that the link has failed to reach for a whole failure timeout. */
void failure_detector_note_unreachable(struct core *core, int id);

/* Checks a message from another process, and notes that its sender is alive. Returns false if the
 * message must be discarded: it is only a heartbeat, or its sender has broken the protocol. */
bool failure_detector_accept(struct core *core, struct peer *sender, const struct message *message);

/* Returns whether a request to a process failed as it would behind a firewall: it timed out, or the
 * process was ended for being unreachable. It needs no lock. */
bool failure_suggests_firewall(rchan_status status, const char *error);
