#include "cli/channels/resuming.h"

#include "cli/command.h"
#include "common/clock.h"
#include "common/errors.h"

#define START_UP_CHANNEL "rchan.start-up"

enum { START_UP_MS = 2000 };

static rchan_channel *start_up; /* NULL unless it is open */
static int64_t start_up_deadline;
static int has_several_sources;

/* Calls `print` for each row of a query that gives a channel's name and a count. */
static rchan_status print_counts(const char *query, void (*print)(const char *, long long)) {
    RCHAN_AUTO rchan_value *rows = NULL;
    TRY(rchan_journal_sql(&rows, query, NULL));
    for (size_t i = 0; i < rchan_value_length(rows); i++) {
        RCHAN_AUTO const char *name = NULL;
        long long count = 0;
        TRY(rchan_value_at(rows, i, &name, &count));
        print(name, count);
    }
    return RCHAN_OK;
}

static void print_given_up(const char *name, long long count) {
    print_message("rchan: an earlier run gave up %lld job%s of '%s'; `rchan serve --retry-failed` "
                  "tries %s again",
                  count, count == 1 ? "" : "s", name, count == 1 ? "it" : "them");
}

static void print_left(const char *name, long long count) {
    print_message("rchan: the script has ended, and the journal still has %lld item%s in '%s'",
                  count, count == 1 ? "" : "s", name);
}

rchan_status resuming_begin(void) {
    RCHAN_AUTO rchan_value *rows = NULL;
    int resumes = 0;
    TRY(rchan_journal_sql(&rows,
                          "SELECT count(*) OR EXISTS (SELECT 1 FROM items), "
                          "min(channel) IS NOT max(channel) FROM inputs",
                          NULL));
    TRY(rchan_value_at(rows, 0, &resumes, &has_several_sources));
    if (!resumes)
        return RCHAN_OK;
    TRY(rchan_channel_named(&start_up, START_UP_CHANNEL));
    start_up_deadline = deadline_after(has_several_sources ? START_UP_MS : 0);
    resuming_close_if_due();
    return print_counts("SELECT channel, count(*) FROM items WHERE failures > 0 GROUP BY channel",
                        print_given_up);
}

void resuming_close_if_due(void) {
    if (!start_up || deadline_remaining_ms(start_up_deadline))
        return;
    rchan_close(start_up, NULL);
    rchan_release(start_up);
    start_up = NULL;
}

void resuming_report_left(void) {
    if (has_several_sources)
        print_counts("SELECT channel, count(*) FROM items WHERE failures = 0 GROUP BY channel",
                     print_left);
}

rchan_status resuming_join(bool *resumes, rchan_channel *results) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    rchan_status status = rchan_lookup(&channel, START_UP_CHANNEL);
    *resumes = !status;
    if (status)
        return status == RCHAN_NOT_FOUND ? RCHAN_OK : status;
    bool is_closed = false;
    TRY(rchan_channel_is_closed(channel, &is_closed));
    return is_closed ? RCHAN_OK : rchan_close_after(results, channel);
}
