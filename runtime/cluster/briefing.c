#include "runtime/cluster/briefing.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

static int own_id;
static struct briefing own_briefing;

/* A signal from the pipe ends even a worker that is stopped or stuck. PR_SET_PDEATHSIG would fire
 * as soon as the thread that called rchan_addprocs ended. */
static void hold_lifeline(int lifeline) {
    if (fcntl(lifeline, F_SETFD, FD_CLOEXEC) || fcntl(lifeline, F_SETOWN, getpid()) ||
        fcntl(lifeline, F_SETSIG, SIGKILL) || fcntl(lifeline, F_SETFL, O_ASYNC | O_NONBLOCK) ||
        read(lifeline, &own_briefing, sizeof own_briefing) != sizeof own_briefing)
        own_briefing.role.credentials.version = 0;
    else if (poll(&(struct pollfd){lifeline, POLLIN, 0}, 1, 0) > 0) /* the master has ended */
        _exit(EXIT_FAILURE);
}

/* Before main, which may be slow to reach rchan_init, and may start programs that must not take
 * themselves for workers. */
__attribute__((constructor)) static void read_variable(void) {
    const char *variable = getenv(WORKER_VARIABLE);
    if (!variable)
        return;
    char *end = NULL;
    int id = (int)strtol(variable, &end, 10);
    if (id > MASTER && *end == ',') {
        own_id = id;
        hold_lifeline((int)strtol(end + 1, NULL, 10));
        setvbuf(stdout, NULL, _IOLBF, 0);
    }
    unsetenv(WORKER_VARIABLE);
}

int is_worker(void) { return own_id; }

rchan_status spawned_briefing(struct briefing *out) {
    if (own_briefing.role.credentials.version != PROTOCOL_VERSION)
        return rchan_fail_with(
            RCHAN_INVALID,
            WORKER_VARIABLE " is set, but no master of this build of rchan started this process");
    *out = own_briefing;
    return RCHAN_OK;
}
