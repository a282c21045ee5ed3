#include "cli/map/open_tries.h"

#include "common/clock.h"
#include "common/errors.h"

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

/* Its end is not known, so its time runs until now. */
static rchan_status report_lost(struct open_try lost, record_handler *on_lost, void *context) {
    __attribute__((cleanup(record_release))) struct record start = {0};
    TRY(record_unpack(&start, lost.item));
    struct record record = start;
    record.is_start = false;
    record.error = LOST_TRY_ERROR;
    record.run = (struct run_summary){lost.start, time_of_day() - lost.start, LOST_EXIT_CODE};
    return on_lost(&record, context);
}

/* `on_lost` is NULL if the try was not lost. */
static rchan_status close_try(size_t index, record_handler *on_lost, void *context) {
    struct open_try found = tries[index];
    tries[index] = tries[--count];
    rchan_status status = on_lost ? report_lost(found, on_lost, context) : RCHAN_OK;
    rchan_release(found.item);
    return status;
}

/* An open try with the record's own attempt has now ended, or was given back and does not count. */
rchan_status open_tries_note(const struct record *record, const rchan_value *item,
                             record_handler *on_lost, void *context) {
    size_t i = 0;
    while (i < count && tries[i].number != record->number)
        i++;
    if (i < count)
        TRY(close_try(i, tries[i].attempt < record->attempt ? on_lost : NULL, context));
    if (!record->is_start)
        return RCHAN_OK;
    struct open_try *larger = reallocarray(tries, count + 1, sizeof *tries);
    if (!larger)
        return fail_memory();
    rchan_retain(item);
    tries = larger;
    tries[count++] = (struct open_try){record->number, record->attempt, time_of_day(), item};
    return RCHAN_OK;
}

rchan_status open_tries_end(record_handler *on_lost, void *context) {
    while (count)
        TRY(close_try(0, on_lost, context));
    return RCHAN_OK;
}
