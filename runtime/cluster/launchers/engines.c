#include "runtime/cluster/launchers/engines.h"

#include "runtime/core/message.h"

#include <rchan/placement.h>

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_LAUNCHERS = 32 };

rchan_status count_cores(int *out) {
    const rchan_topology *topology = NULL;
    rchan_status status = rchan_topology_get(&topology);
    int available = rchan_cores_available();
    *out = status ? 0 : MIN(MIN(topology->core_count, available), MAX_WORKERS);
    return status;
}

static rchan_status count_one(int *out, void *context) {
    (void)context;
    *out = 1;
    return RCHAN_OK;
}

const rchan_launcher local_launcher = {"local"}, join_launcher = {"join", .count = count_one};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const rchan_launcher *launchers[MOST_LAUNCHERS + 1] = {
    &local_launcher, &ssh_launcher, &srun_launcher, &mpirun_launcher, &join_launcher};

/* Of the one with that name, or else of the first free place. */
static size_t place_of(const char *name) {
    size_t place = 0;
    while (launchers[place] && strcmp(launchers[place]->name, name) != 0)
        place++;
    return place;
}

rchan_status rchan_launcher_register(const rchan_launcher *launcher) {
    if (!launcher || !launcher->name || !launcher->start)
        return rchan_fail_with(RCHAN_INVALID, "a launcher needs a name and a start");
    rchan_status status = RCHAN_OK;
    pthread_mutex_lock(&mutex);
    size_t place = place_of(launcher->name);
    if (launchers[place])
        status = rchan_fail_with(RCHAN_INVALID, "there is a launcher called %s", launcher->name);
    else if (place == MOST_LAUNCHERS)
        status = rchan_fail_with(RCHAN_LIMIT, "there can be only %d launchers", MOST_LAUNCHERS);
    else
        launchers[place] = launcher;
    pthread_mutex_unlock(&mutex);
    return status;
}

rchan_status launcher_find(const rchan_launcher **out, const char *name) {
    pthread_mutex_lock(&mutex);
    *out = launchers[place_of(name)];
    if (!*out)
        rchan_fail("there is no launcher called '%s', only", name);
    for (size_t i = 0; !*out && launchers[i]; i++)
        rchan_fail("%s%s %s", rchan_error(), i ? "," : "", launchers[i]->name);
    pthread_mutex_unlock(&mutex);
    return *out ? RCHAN_OK : RCHAN_NOT_FOUND;
}
