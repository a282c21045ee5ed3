/* Assertions that stay on in every build. They guard the library's own invariants. A mistake by a
 * user or a peer is never an assertion: it is a status. */
#pragma once

/* Prints the place and the condition to stderr, and aborts. */
_Noreturn __attribute__((cold)) void assertion_failed(const char *file, int line,
                                                      const char *condition);

#define ASSERT(condition)                         \
    (__builtin_expect(!!(condition), 1) ? (void)0 \
                                        : assertion_failed(__FILE__, __LINE__, #condition))
