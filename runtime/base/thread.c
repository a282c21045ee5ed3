#include "runtime/base/thread.h"

#include "runtime/base/headroom.h"
#include "runtime/base/small_file.h"

#include <rchan/handle.h>

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* libzmq aborts if its own threads find no memory. So under `ulimit -v`, a new stack must not take
 * the last of the address space. If a stack does not fit at all, the C library may reuse one. */
static bool would_fill_address_space(void) {
    enum { SPARE_BYTES = 2 << 20 };
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    if (pthread_getattr_default_np(&attributes))
        return true;
    pthread_attr_getstacksize(&attributes, &stack_bytes);
    pthread_attr_destroy(&attributes);
    return !headroom_can_map(stack_bytes + SPARE_BYTES) && headroom_can_map(stack_bytes);
}

rchan_status thread_start_or_fail(pthread_t *out, void *(*run)(void *argument), void *argument) {
    int error = would_fill_address_space() ? EAGAIN : thread_start(out, run, argument);
    if (!error)
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_LIMIT,
                           "cannot start a thread: %s; the process is out of memory (ulimit -v), "
                           "or at its limit on threads (ulimit -u)",
                           strerror(error));
}

int thread_start(pthread_t *out, void *(*run)(void *argument), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t unjoined;
    int error = pthread_create(out ? out : &unjoined, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error || out ? error : pthread_detach(unjoined);
}

/* pthread_clockjoin_np would take the deadline as it is, but ThreadSanitizer does not know it. */
void thread_join_until(pthread_t thread, int64_t deadline) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t end =
        now.tv_sec * SECOND_NS + now.tv_nsec + deadline_remaining_ms(deadline) * MILLISECOND_NS;
    struct timespec until = {end / SECOND_NS, end % SECOND_NS};
    if (pthread_timedjoin_np(thread, NULL, &until))
        pthread_detach(thread);
}

/* The fourth field of /proc/loadavg starts with the number of threads that can run now. */
static long runnable_threads(void) {
    RCHAN_AUTO const char *text = NULL;
    small_file_read(&text, &(size_t){0}, "/proc/loadavg", "the load average");
    const char *field = text;
    for (int skipped = 0; field && skipped < 3; skipped++)
        field = strchr(field + 1, ' ');
    return field ? strtol(field, NULL, 10) : LONG_MAX;
}

void thread_move_if_cpu_is_idle(void) {
    cpu_set_t allowed;
    int cpu = sched_getcpu();
    if (cpu < 0 || sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < 2 ||
        runnable_threads() > CPU_COUNT(&allowed))
        return;
    cpu_set_t others = allowed;
    CPU_CLR(cpu, &others);
    if (!sched_setaffinity(0, sizeof others, &others))
        sched_setaffinity(0, sizeof allowed, &allowed);
}

void signal_catch_if_default(int signal_number, void (*handler)(int signal_number)) {
    struct sigaction before;
    if (!sigaction(signal_number, NULL, &before) && before.sa_handler == SIG_DFL)
        sigaction(signal_number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART},
                  NULL);
}

static void do_nothing(int signal_number) { (void)signal_number; }

void signal_ignore_if_default(int signal_number) {
    signal_catch_if_default(signal_number, do_nothing);
}
