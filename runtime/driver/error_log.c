/* The error log has the failures that no caller is waiting to hear of, such as that of a detached
 * call. Any process sends them to the master, which prints them on its stderr. */
#include "common/errors.h"
#include "common/text.h"
#include "runtime/driver/state.h"

/* While this many wait for a slow stderr, further ones are counted and not printed. */
enum { MAX_WAITING = 50000 };

static atomic_size_t waiting, left_out;

void error_log_send(const char *text) {
    core_queue_copy(driver_lock(), MASTER, (struct message){MESSAGE_LOG_ERROR, .text = text});
    core_send_and_unlock(&driver.core);
}

static void print(void *argument) {
    struct message *message = argument;
    char text[ERROR_CAPACITY];
    snprintf(text, sizeof text, "%s", message->text ? message->text : "");
    sanitize(text, "\n\t"); /* A function's failure may have many lines, as a traceback does. */
    fprintf(stderr, "rchan: %s\n", text);
    message_free(message);
    size_t count = --waiting ? 0 : atomic_exchange(&left_out, 0);
    if (count)
        fprintf(stderr, "rchan: and %zu more failures, which came faster than stderr took them\n",
                count);
}

void error_log_print(struct message *message) {
    if (waiting >= MAX_WAITING) {
        left_out++;
        message_free(message);
        return;
    }
    waiting++;
    if (!threadpool_submit(&driver.pools[FINALIZER_POOL], print, NULL, message))
        print(message);
}
