/* Jansson does not report every allocation that fails. Its parser drops the characters that it has
 * no room for, and its printer drops keys. The command therefore gives Jansson an allocator that
 * notes a failure, and surrounds its uses of Jansson with json_memory_begin and json_memory_end. */
#pragma once

#include <rchan/status.h>

/* Call it before any thread starts. */
void json_memory_install(void);

/* Until json_memory_end, once one of Jansson's allocations fails on this thread, all its later ones
 * fail too. That stops the parser before it uses a token that it has cut short. */
void json_memory_begin(void);

/* Returns RCHAN_NO_MEMORY if an allocation failed since json_memory_begin, and else `status`. */
rchan_status json_memory_end(rchan_status status);
