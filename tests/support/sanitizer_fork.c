/* Makes fork safe in a sanitized test that has threads.
 *
 * The C library locks its allocator across a fork. The sanitizers of GCC 12 replace that allocator
 * and do not lock their own. So if another thread is allocating at that moment, as every new thread
 * does, the child inherits a held lock and its next allocation can hang. To prevent that, a fork
 * first waits until the other threads are asleep.
 *
 * This handler is installed before rchan starts, so it runs after rchan has taken the core's lock.
 * Threads that are busy with rchan therefore fall asleep on that lock. */
#include <glob.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CHECKS = 2000, PAUSE_US = 500 };

static bool is_running(const char *stat_path) {
    char line[128] = "";
    FILE *file = fopen(stat_path, "re");
    if (!file)
        return false;
    const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    return name_end && (!strncmp(name_end, ") R", 3) || !strncmp(name_end, ") D", 3));
}

static bool others_are_asleep(void) {
    glob_t threads = {0};
    int running = 0;
    glob("/proc/self/task/*/stat", GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        running += is_running(threads.gl_pathv[i]);
    globfree(&threads);
    return running <= 1; /* The caller is running. */
}

/* It takes two checks in a row, because a thread can wake another that was already looked at. If a
 * thread never sleeps, the fork goes ahead. */
static void await_sleeping_threads(void) {
    for (int checks = 0, passed = 0; checks < MAX_CHECKS && passed < 2; checks++) {
        passed = others_are_asleep() ? passed + 1 : 0;
        if (!passed)
            usleep(PAUSE_US);
    }
}

__attribute__((constructor)) static void register_fork_handler(void) {
    pthread_atfork(await_sleeping_threads, NULL, NULL);
}
