/* Lesson 9: a slow worker and a frozen worker look the same to their caller. Only their heartbeats
 * tell them apart. */
#include "../example.h"

#include <signal.h>
#include <unistd.h>

enum { SLOW = 2, FROZEN = 3, SHORT_WAIT_MS = 100 };
enum { SLOW_SECONDS = 3 };

/* Takes longer than the failure timeout. A thread of rchan's sends heartbeats meanwhile. */
static rchan_status take_long(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    sleep(SLOW_SECONDS);
    return RCHAN_OK;
}

/* Stops every thread of the process, and so its heartbeats too. The process does not exit. */
static rchan_status freeze(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    raise(SIGSTOP);
    return RCHAN_OK;
}

static void wait_for(const char *which, rchan_future *call, int timeout_ms) {
    rchan_status status = rchan_wait(call, timeout_ms);
    printf("a %s wait for the %s worker gives %s\n", timeout_ms == RCHAN_FOREVER ? "full" : "short",
           which, rchan_status_name(status));
    fflush(stdout);
}

int main(int argc, char **argv) {
    setenv("RCHAN_FAILURE_TIMEOUT", "2", 0); /* This is in seconds. A value that you set wins. */
    check(rchan_register("take_long", take_long, NULL));
    check(rchan_register("freeze", freeze, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));

    RCHAN_AUTO rchan_future *slow = NULL;
    RCHAN_AUTO rchan_future *frozen = NULL;
    check(rchan_remotecall(&slow, SLOW, "take_long"));
    check(rchan_remotecall(&frozen, FROZEN, "freeze"));

    wait_for("frozen", frozen, SHORT_WAIT_MS);
    wait_for("slow", slow, SHORT_WAIT_MS);

    wait_for("frozen", frozen, RCHAN_FOREVER);
    wait_for("slow", slow, RCHAN_FOREVER);
}
