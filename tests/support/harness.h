/* Check, with tests that list themselves. Each runs in a process of its own, within a time limit.
 * The workers of a test are the test program, started again. */
#pragma once

#include "common/try.h"

#include <rchan/rchan.h>

#include <check.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The time limit of a wait that must succeed. */
enum { PATIENCE_MS = 30000 };

void harness_add(const TTest *test, int variants);

/* NOLINTBEGIN(bugprone-macro-parentheses): `parameter` is a name. */
#define TEST_EACH(name, parameter, variants, argument)                                         \
    static void name##_body(int parameter);                                                    \
    START_TEST(name) { name##_body(argument); }                                                \
    END_TEST                                                                                   \
    __attribute__((constructor)) static void name##_add(void) { harness_add(name, variants); } \
    static void name##_body(__attribute__((unused)) int parameter)
/* NOLINTEND(bugprone-macro-parentheses) */

#define TEST(name) TEST_EACH(name, variant, 1, 0)

/* Defines a test that has workers 2, 3 and 4, and runs twice: with `owner` 1, which is the test's
 * own process, and with `owner` 2. */
#define OWNER_TEST(name) TEST_EACH(name, owner, 2, (start(3), _i + 1))

/* Defines and registers a function for calls. */
#define REMOTE(name)                                                                   \
    static rchan_function remote_##name;                                               \
    __attribute__((constructor)) static void name##_register(void) {                   \
        rchan_register(#name, remote_##name, NULL);                                    \
    }                                                                                  \
    static rchan_status remote_##name(__attribute__((unused)) const rchan_value *args, \
                                      __attribute__((unused)) rchan_value **result,    \
                                      __attribute__((unused)) void *context)

/* Fails the test unless the call returns this status and its error contains these words. */
#define EXPECT(status, call, words) expect_at(__FILE__, __LINE__, status, call, words)
#define OK(call) EXPECT(RCHAN_OK, call, "")
void expect_at(const char *file, int line, rchan_status wanted, rchan_status got,
               const char *words);

/* Starts rchan, with this many workers. The launcher "pretend" puts them on made-up hosts. */
void start(int workers);

/* Runs `count` threads, each with its index, and waits for them. */
void in_threads(int count, void (*run)(int index, void *context), void *context);

double now_ms(void);

/* Returns the test's own folder, which is removed when the test ends. */
const char *scratch_folder(void);

#ifdef __cplusplus
}
#endif
