/* Looking at the reference counts from outside. */
#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/core/objects.h"
#include "runtime/driver/request.h"
#include "runtime/base/threadpool.h"
#include "runtime/driver/member_list.h"
#include "runtime/calls/put_fetch_wait.h"

#include <rchan/gc.h>

#include <time.h>

enum { NOT_QUIET = -1 };

/* Sums every process's figures. *activity is NOT_QUIET if one is busy or a message is in flight. */
static rchan_status survey_all(int64_t *activity, int64_t deadline) {
    RCHAN_AUTO struct member_list *member_list = NULL;
    int64_t sums[MESSAGE_NUMBERS] = {0};
    rchan_status status = member_list_get(&member_list, MEMBERS_ALIVE);
    for (size_t i = 0; !status && i < member_list->count; i++) {
        MESSAGE_AUTO struct message *reply = NULL;
        status = request_to_process(member_list->ids[i], (struct message){.type = MESSAGE_SURVEY},
                             deadline_remaining_ms(deadline), &reply);
        for (int figure = 0; !status && figure < MESSAGE_NUMBERS; figure++)
            sums[figure] += reply->numbers[figure];
    }
    *activity =
        status || sums[SURVEY_BUSY] || sums[SURVEY_BALANCE] ? NOT_QUIET : sums[SURVEY_ACTIVITY];
    return status == RCHAN_DIED ? RCHAN_OK : status;
}

/* One survey is no snapshot, as it asks the processes at different times. Two quiet ones with no
 * activity between them prove that there was a moment when all were quiet together. */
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
    rchan_status status =
        request_to_process(id, (struct message){.type = MESSAGE_SURVEY}, RCHAN_FOREVER, &reply);
    if (!status)
        *out = reply->numbers[SURVEY_OWNED];
    return status;
}

rchan_status rchan_gc_holders(const void *handle, int *ids, size_t capacity, size_t *count) {
    STATE_AUTO struct future_state target = {0};
    MESSAGE_AUTO struct message *reply = NULL;
    if (!count || (capacity && !ids))
        return fail_null(count ? "ids" : "count");
    rchan_status status = proxy_read(&target, handle);
    if (!status && target.reference)
        status = proxy_request(target.reference, (struct message){.code = OPERATION_HOLDERS},
                           RCHAN_FOREVER, NEVER_WAITS, &reply);
    return status ? status : roster_unpack(reply ? reply->value : NULL, ids, capacity, count);
}
