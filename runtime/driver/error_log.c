#include "runtime/driver/error_log.h"

#include "runtime/driver/driver.h"

/* While stderr is this far behind, they are only counted. */
enum { MOST_WAITING = 50000 };

static atomic_size_t waiting, left_out;

void complain(const char *sentence) {
    core_lock(&process.core);
    core_queue_copy(&process.core, MASTER, (struct message){MESSAGE_LOG_ERROR, .text = sentence});
    core_unlock(&process.core);
}

static void print(void *argument) {
    struct message *complaint = argument;
    fprintf(stderr, "rchan: %s\n", complaint->text ? complaint->text : "");
    message_free(complaint);
    size_t count = --waiting ? 0 : atomic_exchange(&left_out, 0);
    if (count)
        fprintf(stderr, "rchan: and %zu more failures, which came faster than stderr took them\n",
                count);
}

void error_log_print(struct message *complaint) {
    if (waiting >= MOST_WAITING) {
        left_out++;
        message_free(complaint);
        return;
    }
    waiting++;
    if (!pool_submit(&process.chores, print, complaint))
        print(complaint);
}
