#include "runtime/base/descriptor.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

/* Far more would slow any child program that closes every possible descriptor. */
enum { WANTED = 1 << 16, RESERVED_FRACTION = 4, MOST_PUT_ASIDE = 16, TOP = 64 };

static pthread_mutex_t spare_mutex = PTHREAD_MUTEX_INITIALIZER;
static int aside[MOST_PUT_ASIDE];
static _Atomic int aside_count; /* changed under the mutex */

void descriptor_fill_spares(void) {
    pthread_mutex_lock(&spare_mutex);
    for (int taken = 0;
         aside_count < MOST_PUT_ASIDE && (taken = open("/", O_PATH | O_CLOEXEC)) >= 0;)
        aside[aside_count++] = taken;
    pthread_mutex_unlock(&spare_mutex);
}

void descriptor_budget_open(void) {
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur < WANTED) {
        limit.rlim_cur = limit.rlim_max < WANTED ? limit.rlim_max : WANTED;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    int lowest = STDIN_FILENO;
    while (lowest >= 0 && lowest <= STDERR_FILENO)
        lowest = open("/dev/null", O_RDWR);
    if (lowest >= 0)
        close(lowest);
    descriptor_fill_spares();
}

size_t descriptor_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) ? WANTED : limit.rlim_cur;
}

bool descriptor_is_reserved(int descriptor) {
    size_t limit = descriptor_limit();
    return descriptor >= 0 && (size_t)descriptor >= limit - limit / RESERVED_FRACTION;
}

bool descriptor_release_spare(void) {
    pthread_mutex_lock(&spare_mutex);
    bool has_one = aside_count > 0;
    if (has_one)
        close(aside[--aside_count]);
    pthread_mutex_unlock(&spare_mutex);
    return has_one;
}

/* It counts without taking any, since ZeroMQ may want the last one just then. */
bool descriptor_make_room(size_t wanted) {
    size_t free = 0;
    for (size_t number = descriptor_limit(); free < wanted && number-- > 0;)
        free += fcntl((int)number, F_GETFD) < 0;
    while (free < wanted && descriptor_release_spare())
        free++;
    return free >= wanted;
}

/* The highest numbers are the last to be used. */
void descriptor_refill_spares_if_plenty(void) {
    size_t limit = aside_count < MOST_PUT_ASIDE ? descriptor_limit() : 0;
    size_t free = 0;
    for (size_t i = 1; i <= limit && i <= TOP; i++)
        free += fcntl((int)(limit - i), F_GETFD) < 0;
    if (free > TOP - MOST_PUT_ASIDE)
        descriptor_fill_spares();
}

void descriptor_close(int descriptor) {
    if (descriptor >= 0)
        close(descriptor);
}
