/* The callee's side of a call: the registered functions, and running one. */
#pragma once

#include "runtime/core/message.h"

/* Takes a MESSAGE_CALL and queues it. Call it without the core's lock. */
void functions_start_call(struct message *call);
