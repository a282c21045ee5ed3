#include "cli/signals.h"

#include "common/clock.h"

#include <rchan/process.h>

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { SIGNAL_CHECK_MS = 100 };

static atomic_int caught;
static int last_writes_ms;

static void note_signal(int signal_number) {
    if (signal_number != SIGPIPE && signal_number != SIGXFSZ)
        caught = signal_number;
}

/* The handler is set without SA_RESTART, so that a signal ends a write that is blocked. */
void catch_signals(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction before;
        if (!sigaction(signals[i], NULL, &before) && before.sa_handler == SIG_DFL)
            sigaction(signals[i], &(struct sigaction){.sa_handler = note_signal}, NULL);
    }
}

void keep_writing_after_signal(int timeout_ms) { last_writes_ms = timeout_ms; }

int caught_signal(void) { return caught; }

void raise_caught_signal(void) {
    int signal_number = caught;
    if (!signal_number)
        return;
    signal(signal_number, SIG_DFL);
    rchan_shutdown(); /* A worker cannot do this, and the signal ends it all the same. */
    raise(signal_number);
}

static sigset_t only_sigcont(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCONT);
    return set;
}

void block_sigcont(bool blocks) {
    sigset_t set = only_sigcont();
    pthread_sigmask(blocks ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

int64_t sigcont_deadline(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static int64_t latest;
    sigset_t set = only_sigcont();
    pthread_mutex_lock(&mutex);
    if (sigtimedwait(&set, NULL, &(struct timespec){0}) == SIGCONT)
        latest = deadline_after(SAME_SIGNAL_MS);
    int64_t deadline = latest;
    pthread_mutex_unlock(&mutex);
    return deadline;
}

/* A signal that arrived just before a blocking write would not interrupt it. So for a pipe or a
 * terminal this waits in poll, and then writes only as much as is sure to fit. */
rchan_status write_until_signal(int descriptor, const char *bytes, size_t size, size_t *written) {
    bool can_block = *written < size && lseek(descriptor, 0, SEEK_CUR) < 0;
    for (int blocked_ms = 0; *written < size;) {
        if (caught && blocked_ms >= last_writes_ms)
            return RCHAN_CANCELLED;
        if (can_block && poll(&(struct pollfd){descriptor, POLLOUT}, 1, SIGNAL_CHECK_MS) <= 0) {
            blocked_ms += caught ? SIGNAL_CHECK_MS : 0;
            continue;
        }
        ssize_t more = write(descriptor, bytes + *written,
                             MIN(size - *written, can_block ? PIPE_BUF : SIZE_MAX));
        if (more < 0 && errno != EINTR && errno != EAGAIN)
            return rchan_fail_with(
                errno == EPIPE ? RCHAN_CANCELLED : RCHAN_IO, "cannot write to %s: %s",
                descriptor == STDOUT_FILENO ? "stdout" : "stderr", strerror(errno));
        *written += MAX(more, 0);
    }
    return RCHAN_OK;
}
