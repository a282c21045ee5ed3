/* Naming an object for those who look at it. */
#include "runtime/base/error.h"
#include "runtime/core/objects.h"
#include "runtime/driver/request.h"
#include "runtime/driver/driver.h"
#include "runtime/calls/put_fetch_wait.h"

#include <rchan/inspect.h>

enum { LONGEST_LABEL = 200 };

rchan_status rchan_set_label(const void *handle, const char *label) {
    STATE_AUTO struct future_state target = {0};
    char cut[LONGEST_LABEL + 1];
    rchan_status status = label ? proxy_read(&target, handle) : fail_null("the label");
    if (status || !target.reference || (status = process_lock()))
        return status;
    size_t size = strnlen(label, LONGEST_LABEL);
    while (size && (label[size] & 0xc0) == 0x80)
        size--;
    snprintf(cut, size + 1, "%s", label);
    struct message draft =
        addressed((struct message){.code = OPERATION_LABEL, .text = cut}, target.reference);
    core_queue_copy(&process.core, draft.to, draft);
    core_unlock(&process.core);
    return RCHAN_OK;
}
