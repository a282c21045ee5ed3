/* A new worker's side of the calls that rchan_everywhere replays: it runs them, and holds its other
 * calls until they have succeeded. */
#pragma once

#include "runtime/core/message.h"

/* Its argument is a list of (function, arguments). */
#define REPLAY_FUNCTION "rchan.replay"

/* In a worker that will get such a call, before it starts to serve. */
void replays_expect(void);

/* Takes a call that must wait until the replayed ones have succeeded, and says whether it did. */
bool replays_hold(struct message *call);
