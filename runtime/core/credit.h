/* Flow control for calls whose caller does not wait for a reply.
 *
 * A caller counts the bytes of each call that it sends to a callee. The callee returns that credit
 * in batches, with MESSAGE_CREDIT, as the calls start. rchan_remote_do waits while a whole window
 * of bytes is outstanding (see calls/caller.c), so a fast caller cannot fill a callee's memory. */
#pragma once

#include "runtime/core/members.h"

/* Each call costs CALL_BYTES for its own records, besides the size of its arguments. */
enum { CALL_BYTES = 512, CREDIT_WINDOW_BYTES = 32 << 20, MAX_QUEUED_CALLS = 1 << 20 };

/* On the caller: counts a call that is about to be sent, and writes its cost into it. */
void credit_spend(struct peer *callee, struct message *call);

/* On the callee: credit_earn is called when a call starts or is refused, and credit_end when it has
 * ended. */
void credit_earn(struct core *core, const struct message *call);
void credit_end(struct core *core, const struct message *call);

/* Looks for a deadlock. If calls on several processes wait for each other's credit in a cycle, none
 * can ever earn any. A probe is passed from each stalled process to the processes that it waits
 * for. If the probe returns to this process, there is a cycle, and this process grants itself some
 * credit. */
void credit_probe(struct core *core, const struct peer *callee);

/* When either handler frees some credit, it passes the message on to the driver, which wakes the
 * waiting callers. */
void credit_on_message(struct core *core, struct message *message);
void credit_on_probe(struct core *core, struct message *message);
