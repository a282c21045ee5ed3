#include "channels/parallel/task_table.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/base/thread.h"

#include <stdlib.h>
#include <utlist.h>

/* Workers often die together. The pause lets the others' deaths be noticed, or an item could use up
 * its attempts on workers that never start it. */
enum { DEFAULT_RUNS_AFTER_DEATHS = 3, PAUSE_AFTER_DEATH_MS = 100 };

rchan_status ledger_open(struct ledger *ledger, size_t count, const rchan_pmap_options *options) {
    *ledger = (struct ledger){.options = *options};
    for (size_t i = 0; options->retry_delays_ms && i < options->retries; i++)
        if (options->retry_delays_ms[i] < 0)
            return rchan_fail_with(RCHAN_INVALID, "retry delay %zu is negative", i);
    if (options->retry_delays_ms && !options->retries)
        return rchan_fail_with(RCHAN_INVALID,
                               "there are retry delays, but `retries` does not say how many");
    return row_new(&ledger->results, count);
}

void ledger_abort(struct ledger *ledger, rchan_status status) {
    if (!status || ledger->status)
        return;
    ledger->status = status;
    ledger->error = text_copy(*rchan_error() ? rchan_error() : rchan_status_name(status));
}

int64_t ledger_next_due(const struct ledger *ledger) {
    if (ledger->status)
        return DEADLINE_NEVER;
    if (ledger->fresh < ledger->results->count)
        return 0;
    return ledger->waiting ? ledger->waiting->due : DEADLINE_NEVER;
}

static void drop_first(struct ledger *ledger) {
    struct lot *lot = ledger->waiting;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(ledger->waiting, lot);
    free(lot);
}

struct lot ledger_draw(struct ledger *ledger, size_t most) {
    struct lot *waiting = ledger->waiting;
    size_t fresh = ledger->results->count - ledger->fresh;
    if (!waiting || (fresh && deadline_remaining_ms(waiting->due))) {
        struct lot lot = {.first = ledger->fresh, .count = fresh < most ? fresh : most};
        ledger->fresh += lot.count;
        return lot;
    }
    struct lot lot = *waiting;
    lot.count = lot.count < most ? lot.count : most;
    waiting->first += lot.count;
    if (!(waiting->count -= lot.count))
        drop_first(ledger);
    return lot;
}

void ledger_put_back(struct ledger *ledger, struct lot lot) {
    struct lot *copy = lot.count ? malloc(sizeof *copy) : NULL;
    if (!copy) {
        ledger_abort(ledger, lot.count ? fail_memory() : RCHAN_OK);
        return;
    }
    *copy = lot;
    struct lot *before = ledger->waiting ? ledger->waiting->prev : NULL;
    while (before && before->due > lot.due)
        before = before == ledger->waiting ? NULL : before->prev;
    DL_APPEND_ELEM(ledger->waiting, before, copy);
}

void ledger_succeed(struct ledger *ledger, size_t index, const rchan_value *result) {
    const rchan_pmap_options *options = &ledger->options;
    ledger->results->at[index] = handle_share(result);
    ledger->done++;
    if (!options->progress || ledger->status)
        return;
    error_clear();
    ledger_abort(ledger, options->progress(index, result, ledger->done, ledger->results->count,
                                           options->context));
}

static bool deserves_retry(const rchan_pmap_options *options, const rchan_pmap_failure *failure) {
    bool has_policy = options->retries || options->on_error;
    bool allowed =
        has_policy ? (size_t)failure->attempts <= options->retries
                   : failure->status == RCHAN_DIED && failure->attempts < DEFAULT_RUNS_AFTER_DEATHS;
    return failure->worker && allowed &&
           (!options->retry_check || options->retry_check(failure, options->context));
}

static rchan_status hand_to_handler(struct ledger *ledger, const rchan_pmap_failure *failure) {
    const rchan_pmap_options *options = &ledger->options;
    RCHAN_AUTO rchan_value *result = NULL;
    rchan_fail("%s", failure->error); /* so that a handler can just return the status */
    rchan_status status =
        options->on_error ? options->on_error(failure, &result, options->context) : failure->status;
    if (!status && result && handle_type(result) != HANDLE_VALUE)
        status = rchan_fail("the handler's result is not an rchan_value; make one with rchan_pack");
    if (status || (!result && (status = rchan_pack(&result))))
        return status;
    ledger_succeed(ledger, failure->index, result);
    return RCHAN_OK;
}

void ledger_fail(struct ledger *ledger, rchan_pmap_failure failure) {
    const int *delays = ledger->options.retry_delays_ms;
    if (ledger->status)
        return;
    if (failure.status == RCHAN_NOT_FOUND) { /* no retry or handler mends a wrong name */
        ledger_abort(ledger, rchan_fail_with(failure.status, "%s", failure.error));
        return;
    }
    if (deserves_retry(&ledger->options, &failure)) {
        int delay = delays ? delays[failure.attempts - 1] : 0;
        if (failure.status == RCHAN_DIED && delay < PAUSE_AFTER_DEATH_MS)
            delay = PAUSE_AFTER_DEATH_MS;
        ledger_put_back(ledger, (struct lot){.first = failure.index,
                                             .count = 1,
                                             .attempts = failure.attempts,
                                             .due = deadline_after(delay)});
        return;
    }
    rchan_status status = hand_to_handler(ledger, &failure);
    if (status && failure.attempts > 1)
        rchan_fail("item %zu, after %d attempts: %s", failure.index, failure.attempts,
                   rchan_error());
    else if (status)
        rchan_fail("item %zu: %s", failure.index, rchan_error());
    ledger_abort(ledger, status);
}

static rchan_status list_partial(rchan_value **out, struct row *results) {
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < results->count; i++) {
        RCHAN_AUTO rchan_value *result = results->at[i];
        results->at[i] = NULL;
        if (result)
            status = rchan_pack(&results->at[i], i, result);
    }
    return status ? status : row_list(out, results);
}

rchan_status ledger_close(struct ledger *ledger, rchan_value **out) {
    RCHAN_AUTO struct row *results = ledger->results;
    RCHAN_AUTO const char *error = ledger->error;
    while (ledger->waiting)
        drop_first(ledger);
    if (!ledger->status)
        return out ? row_list(out, results) : RCHAN_OK;
    if (ledger->options.partial)
        list_partial(ledger->options.partial, results);
    return rchan_fail_with(ledger->status, "%s", error ? error : "out of memory");
}
