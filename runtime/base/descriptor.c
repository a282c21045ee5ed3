#include "runtime/base/descriptor.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    WANTED = 1 << 16, /* the soft limit; a much higher one slows a child that closes every number */
    RESERVED_FRACTION = 4, /* the top quarter of the range is kept for the links */
    MAX_SPARES = 16,
    TOP = 64, /* how many of the highest numbers are looked at to tell whether plenty are free */
};

static pthread_mutex_t spare_mutex = PTHREAD_MUTEX_INITIALIZER;
static int spares[MAX_SPARES];
static _Atomic int spare_count; /* changed under the mutex */

void descriptor_fill_spares(void) {
    pthread_mutex_lock(&spare_mutex);
    while (spare_count < MAX_SPARES) {
        int spare = open("/", O_PATH | O_CLOEXEC);
        if (spare < 0)
            break;
        spares[spare_count++] = spare;
    }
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
    bool has_one = spare_count > 0;
    if (has_one)
        close(spares[--spare_count]);
    pthread_mutex_unlock(&spare_mutex);
    return has_one;
}

/* Counts the free descriptors with fcntl, and then closes spare ones until there are enough. To
 * open one as a test could take the last descriptor just when ZeroMQ needs it. */
bool descriptor_make_room(size_t wanted) {
    size_t free = 0;
    for (size_t number = descriptor_limit(); free < wanted && number-- > 0;)
        free += fcntl((int)number, F_GETFD) < 0;
    while (free < wanted && descriptor_release_spare())
        free++;
    return free >= wanted;
}

/* The kernel gives out the highest numbers last. So if most of the TOP highest numbers are free,
 * plenty of descriptors are. */
void descriptor_refill_spares_if_plenty(void) {
    size_t limit = spare_count < MAX_SPARES ? descriptor_limit() : 0;
    size_t free = 0;
    for (size_t i = 1; i <= limit && i <= TOP; i++)
        free += fcntl((int)(limit - i), F_GETFD) < 0;
    if (free > TOP - MAX_SPARES)
        descriptor_fill_spares();
}

void descriptor_close(int descriptor) {
    if (descriptor >= 0)
        close(descriptor);
}
