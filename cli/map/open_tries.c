#include "cli/map/open_tries.h"

#include "cli/jobs/joblog.h"
#include "common/clock.h"
#include "common/errors.h"

#include <limits.h>

enum { LOST_EXIT_CODE = -1 };

struct open_try {
    int64_t number;
    int attempt;
    double start;
    const rchan_value *item;
};

/* There are about as many as there are slots. */
static struct open_try *tries;
static size_t count;

static rchan_status add_row(const struct record *record) {
    const char *host = record->process == rchan_myid() ? NULL : record->host;
    return joblog_add(record->number, host, &record->run, record->command);
}

/* Its end is not known, so its time runs until now. */
static rchan_status add_lost_row(struct open_try lost) {
    __attribute__((cleanup(record_release))) struct record record = {0};
    TRY(record_unpack(&record, lost.item));
    record.run = (struct run_summary){lost.start, time_of_day() - lost.start, LOST_EXIT_CODE};
    return add_row(&record);
}

/* Forgets the job's open try. That try was lost if it came before `attempt`. Otherwise it has
 * ended, or was given back and does not count. */
static rchan_status close_try(int64_t number, int attempt) {
    for (size_t i = 0; i < count; i++) {
        struct open_try found = tries[i];
        if (found.number != number)
            continue;
        tries[i] = tries[--count];
        rchan_status status = found.attempt < attempt ? add_lost_row(found) : RCHAN_OK;
        rchan_release(found.item);
        return status;
    }
    return RCHAN_OK;
}

rchan_status log_try(const struct record *record, const rchan_value *item) {
    TRY(close_try(record->number, record->attempt));
    if (!record->is_start)
        return add_row(record);
    struct open_try *larger = reallocarray(tries, count + 1, sizeof *tries);
    if (!larger)
        return fail_memory();
    rchan_retain(item);
    tries = larger;
    tries[count++] = (struct open_try){record->number, record->attempt, time_of_day(), item};
    return RCHAN_OK;
}

rchan_status log_lost_try(int64_t number) { return close_try(number, INT_MAX); }
