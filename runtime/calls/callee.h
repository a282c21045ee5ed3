/* The callee's side of a call: the registered functions, and running one. */
#pragma once

#include "runtime/core/message.h"

#include <rchan/call.h>

/* A function whose name starts so is brief, and does not wait behind the user's calls. */
#define SYSTEM_FUNCTION_PREFIX "rchan.errand."

struct callable {
    rchan_function *function;
    void *context;
    const char *name; /* it lasts for good */
    bool is_wrapper;
};

/* Takes a MESSAGE_CALL and queues it. Call it without the core's lock. */
void functions_start_call(struct message *call);

/* Registers a function of the library's that runs others. It starts even if its call is cancelled
 * or refused, so it must not block, and its failure reaches the caller as it is. */
void function_register_wrapper(const char *name, rchan_function *function);

/* Whether the name is the library's. It bounds the number of such calls itself. */
bool function_is_builtin(const char *name);

/* RCHAN_NOT_FOUND unless this process has that function. */
rchan_status functions_check(const char *name);

/* Runs a function in this thread, and fails as a call of it would. On success *result is set. */
rchan_status function_run(const char *name, const rchan_value *args, rchan_value **result);
