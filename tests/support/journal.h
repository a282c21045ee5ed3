/* What the suites of the journal share. A test's own process is the last run, and the earlier runs
 * are its children. */
#pragma once

#include "tests/support/cluster.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static inline const char *journal_path(void) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/run.journal", scratch_folder());
    return path;
}

static inline void start_with_journal(int workers) {
    OK(rchan_journal_open(journal_path(), NULL));
    start(workers);
}

/* Runs `steps` as a master with the journal, in a child. The child is then killed or, if
 * `ends_cleanly`, shuts down. */
static inline void earlier_run_ending(bool ends_cleanly, int workers, void (*steps)(void)) {
    int status = 0;
    journal_path();
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (!child) {
        start_with_journal(workers);
        steps();
        if (!ends_cleanly)
            raise(SIGKILL);
        _exit(rchan_shutdown());
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, ends_cleanly ? 0 : SIGKILL);
}

static inline void earlier_run(void (*steps)(void)) { earlier_run_ending(false, 0, steps); }

/* The table of names holds the channel, and so does this function, until its next call for a name
 * with the same first letter. */
static inline rchan_channel *named(const char *name) {
    static rchan_channel *held[UCHAR_MAX + 1];
    rchan_channel **channel = &held[(unsigned char)*name];
    rchan_channel *earlier = *channel;
    OK(rchan_channel_named(channel, name));
    rchan_release(earlier);
    return *channel;
}

/* Takes all the items, and compares them with a JSON list. */
static inline void expect_items(rchan_channel *channel, const char *wanted) {
    enum { MOST = 64 };
    rchan_value *values[MOST];
    rchan_item items[MOST];
    RCHAN_AUTO rchan_value *list = NULL;
    size_t count = 0;
    rchan_status status = rchan_take_many(channel, values, MOST, 0, &count);
    ck_assert(status == RCHAN_OK || status == RCHAN_TIMEOUT);
    for (size_t i = 0; i < count; i++)
        items[i] = RCHAN_ITEM(values[i]);
    OK(rchan_list_new(&list, items, count));
    expect_json(list, wanted);
    while (count)
        rchan_release(values[--count]);
}

/* Puts each letter as an input of its own, and returns how many were added. */
static inline size_t put_letters(rchan_channel *channel, const char *letters) {
    rchan_value *values[64];
    size_t count = strlen(letters);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        OK(rchan_text_new(&values[i], letters + i, 1));
    for (size_t sent = 0, moved = 0, added = 0; sent < count; sent += moved, total += added)
        OK(rchan_put_inputs(channel, values + sent, count - sent, PATIENCE_MS, &moved, &added));
    while (count)
        rchan_release(values[--count]);
    return total;
}

static inline void expect_rows(const char *query, const char *wanted) {
    RCHAN_AUTO rchan_value *rows = NULL;
    OK(rchan_journal_sql(&rows, query, NULL));
    expect_json(rows, wanted);
}
