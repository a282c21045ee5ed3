/* The calls of rchan/gc.h, which let a program or a test observe reference counting. */
#include "runtime/calls/calls.h"
#include "runtime/driver/member_list.h"

#include <time.h>

enum { NOT_QUIET = -1 };

/* Asks every process for its survey, and sums their activity. *activity is NOT_QUIET if a process
 * is busy or has just died, or if an ADD, UNPIN or DEL is still on its way. */
static rchan_status survey_all(int64_t *activity, int64_t deadline) {
    RCHAN_AUTO struct member_list *members = NULL;
    struct survey total = {0};
    rchan_status status = member_list_get(&members, MEMBERS_ALIVE);
    for (size_t i = 0; !status && i < members->count; i++) {
        MESSAGE_AUTO struct message *reply = NULL;
        status = request_to_process(members->ids[i], (struct message){.type = MESSAGE_SURVEY},
                                    deadline_remaining_ms(deadline), &reply);
        if (status)
            break;
        total.activity += reply->survey.activity;
        total.balance += reply->survey.balance;
        total.is_busy |= reply->survey.is_busy;
    }
    *activity = status || total.is_busy || total.balance ? NOT_QUIET : total.activity;
    return status == RCHAN_DIED ? RCHAN_OK : status;
}

/* One quiet survey proves nothing, because it asks the processes at different times. Two quiet
 * surveys with no activity between them prove that there was a moment when all were quiet together.
 */
rchan_status rchan_gc_settle(int timeout_ms) {
    struct saved_error saved;
    error_save(&saved);
    int64_t deadline = deadline_after(timeout_ms);
    for (;;) {
        int64_t first = NOT_QUIET;
        int64_t second = NOT_QUIET;
        rchan_status status = survey_all(&first, deadline);
        if (!status && first != NOT_QUIET)
            status = survey_all(&second, deadline);
        if (status || (first == second && first != NOT_QUIET))
            return error_restore(&saved, status);
        if (!deadline_remaining_ms(deadline))
            return rchan_fail_with(RCHAN_TIMEOUT, "reference counting had not settled after %d ms",
                                   timeout_ms);
        threadpool_block();
        nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
        threadpool_unblock();
    }
}

rchan_status rchan_gc_owned(int id, size_t *out) {
    MESSAGE_AUTO struct message *reply = NULL;
    if (!out)
        return fail_null("out");
    TRY(request_to_process(id, (struct message){.type = MESSAGE_SURVEY}, RCHAN_FOREVER, &reply));
    *out = reply->survey.owned;
    return RCHAN_OK;
}

rchan_status rchan_gc_holders(const void *handle, int *ids, size_t capacity, size_t *count) {
    STATE_AUTO struct future_state target = {0};
    MESSAGE_AUTO struct message *reply = NULL;
    if (!count || (capacity && !ids))
        return fail_null(count ? "ids" : "count");
    TRY(proxy_read(&target, handle));
    if (target.reference)
        TRY(proxy_request(target.reference, (struct message){.code = OPERATION_HOLDERS},
                          RCHAN_FOREVER, NEVER_WAITS, &reply));
    const rchan_value *holders = reply ? reply->value : NULL;
    for (size_t i = 0; i < rchan_value_length(holders) && i < capacity; i++)
        TRY(rchan_value_at(holders, i, &ids[i]));
    *count = rchan_value_length(holders);
    return RCHAN_OK;
}
