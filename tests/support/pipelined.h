/* What the suites of pipelined puts share. A full channel keeps items on their way for as long as a
 * test needs. */
#pragma once

#include "tests/support/cluster.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { WINDOW = 8192, WINDOW_MIB = 8, MANY = 3 * WINDOW + 5, FILLER = -1 };

static inline rchan_status put_range(rchan_channel *channel, int first, int end) {
    for (int i = first; i < end; i++)
        TRY(rchan_put_pipelined(channel, i));
    return RCHAN_OK;
}

static inline void take_range(rchan_channel *channel, int first, int end) {
    while (first < end) {
        rchan_value *items[256];
        size_t count = 0;
        OK(rchan_take_many(channel, items, end - first < 256 ? end - first : 256, PATIENCE_MS,
                           &count));
        for (size_t i = 0; i < count; i++, first++) {
            int item = 0;
            if (rchan_unpack(items[i], &item) || item != first)
                ck_abort_msg("wanted item %d, got %d", first, item);
            rchan_release(items[i]);
        }
    }
}

static inline uint64_t stored_in(rchan_channel *channel) {
    uint64_t stored = UINT64_MAX;
    OK(rchan_pipelined_stored(channel, &stored));
    return stored;
}

static inline rchan_channel *ints_on(int owner, size_t capacity) {
    rchan_channel *channel = NULL;
    OK(rchan_channel_new(&channel, owner, capacity, "int"));
    return channel;
}

/* Returns a channel of integers that FILLER fills. take_range(channel, FILLER, n) expects it. */
static inline rchan_channel *full_on(int owner) {
    rchan_channel *channel = ints_on(owner, 1);
    OK(rchan_put(channel, FILLER));
    return channel;
}

/* Pipelines 0, 1 and an item of the wrong type, so that no call has given the refusal yet. */
static inline rchan_status put_wrong_third(rchan_channel *channel) {
    TRY(put_range(channel, 0, 2));
    return rchan_put_pipelined(channel, "wrong");
}

/* A step has made no progress if rchan checks twice for an interrupt during it. */
static int step, step_at_last_check;

static inline bool is_waiting(void *unused) {
    (void)unused;
    bool is_same = step == step_at_last_check;
    step_at_last_check = step;
    return is_same;
}

static inline void interrupt_when_waiting(void) {
    step = 0;
    step_at_last_check = -1;
    rchan_set_interrupt(is_waiting, NULL);
}

#define EXPECT_WAIT(call)                        \
    do {                                         \
        interrupt_when_waiting();                \
        EXPECT(RCHAN_CANCELLED, call, "cancel"); \
        rchan_set_interrupt(NULL, NULL);         \
    } while (0)

REMOTE(produce) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int count = 0;
    TRY(rchan_unpack(args, &channel, &count));
    return put_range(channel, 0, count);
}

/* Returns once the call has ended, or waits with its items parked at the owner. */
static inline rchan_future *start_producer(int id, rchan_channel *channel, int count) {
    rchan_future *call = NULL;
    OK(rchan_remotecall(&call, id, "produce", channel, count));
    for (double end = now_ms() + PATIENCE_MS; !is_ready(call);) {
        RCHAN_AUTO const char *snapshot = NULL;
        OK(rchan_snapshot(&snapshot, PATIENCE_MS));
        if (strstr(snapshot, "\"waits\": [{\"for\": \"put\""))
            break;
        ck_assert(now_ms() < end);
    }
    await_blocked(id, channel);
    return call;
}

REMOTE(consume) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    int first = 0;
    int end = 0;
    TRY(rchan_unpack(args, &channel, &first, &end));
    for (int item = 0; first < end; first++) {
        TRY(rchan_take(channel, &item));
        if (item != first)
            return rchan_fail("wanted item %d, got %d", first, item);
    }
    return RCHAN_OK;
}

static inline rchan_future *start_consumer(rchan_channel *channel, int first, int end) {
    rchan_future *call = NULL;
    OK(rchan_remotecall(&call, 3, "consume", channel, first, end));
    return call;
}

REMOTE(close) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    TRY(rchan_unpack(args, &channel));
    return rchan_close(channel, NULL);
}

/* The stderr of this process, and of any that it forks, goes to a file from now on. */
static inline int capture_stderr(void) {
    char path[64];
    snprintf(path, sizeof path, "%s/stderr", scratch_folder());
    int file = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    ck_assert(file >= 0 && dup2(file, STDERR_FILENO) >= 0);
    return file;
}

static inline const char *text_of(int file) {
    static char text[4096];
    ssize_t size = pread(file, text, sizeof text - 1, 0);
    ck_assert(size >= 0);
    text[size] = '\0';
    ck_assert_msg(!strstr(text, "Sanitizer") && !strstr(text, "runtime error"), "%.3000s", text);
    return text;
}

static inline void await_printed(int file, const char *words) {
    for (double end = now_ms() + PATIENCE_MS; !strstr(text_of(file), words); usleep(1000))
        if (now_ms() > end)
            ck_abort_msg("wanted \"%s\", got \"%.3000s\"", words, text_of(file));
}
