#include "runtime/cluster/remote/wards.h"

#include "runtime/base/thread.h"
#include "runtime/cluster/child.h"

#include <sys/eventfd.h>
#include <sys/wait.h>
#include <utlist.h>

struct ward {
    struct ward *prev, *next;
    struct ward_state state;
    struct child child;
    pid_t pid; /* 0 once it is reaped */
    bool has_watcher, is_finished;
    pthread_t watcher;
};

/* It guards what the watchers write: a ward's pid, fate and `is_finished`, and `any_failed`. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct ward *wards;
static bool any_failed;
static int end_signal, highest_id;

void wards_open(int signal) { end_signal = signal; }

static void *watch(void *argument) {
    struct ward *ward = argument;
    char fate[EXIT_REASON_CAPACITY];
    bool succeeded = child_await_exit(ward->pid, fate);
    pthread_mutex_lock(&mutex);
    waitpid(ward->pid, NULL, WNOHANG);
    ward->pid = 0;
    any_failed |= !succeeded;
    stpcpy(ward->state.fate, fate);
    pthread_mutex_unlock(&mutex);
    eventfd_write(end_signal, 1);
    spawn_finish(&ward->child);
    pthread_mutex_lock(&mutex);
    ward->is_finished = true;
    pthread_mutex_unlock(&mutex);
    return NULL;
}

/* With no memory, it is tried again at the next orders. */
static void start(const struct order *order) {
    struct ward *ward = calloc(1, sizeof *ward);
    if (!ward)
        return;
    highest_id = ward->state.id = order->briefing.role.credentials.id;
    DL_APPEND(wards, ward);
    if (child_spawn_worker(&ward->child, &ward->pid, order->briefing, order->pin)) {
        snprintf(ward->state.fate, EXIT_REASON_CAPACITY, "failed (%.140s)", rchan_error());
        ward->is_finished = true;
    } else if (!(ward->has_watcher = !thread_start(&ward->watcher, watch, ward))) {
        kill(ward->pid, SIGKILL);
        watch(ward);
    }
}

static void forget(struct ward *ward) {
    if (ward->has_watcher)
        pthread_join(ward->watcher, NULL);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(wards, ward);
    free(ward);
}

/* Gives whether it is finished. */
static bool visit(const struct ward *ward, bool is_doomed) {
    pthread_mutex_lock(&mutex);
    if (is_doomed && ward->pid)
        kill(ward->pid, SIGKILL);
    bool is_finished = ward->is_finished;
    pthread_mutex_unlock(&mutex);
    return is_finished;
}

void wards_obey(const struct orders *orders) {
    const struct order *end = orders->at + orders->count;
    for (const struct order *order = orders->at; order < end; order++)
        if (order->briefing.role.credentials.id > highest_id)
            start(order);
    for (struct ward *ward = wards, *next = NULL; ward; ward = next) {
        const struct order *order = orders->at;
        while (order < end && order->briefing.role.credentials.id != ward->state.id)
            order++;
        next = ward->next;
        if (visit(ward, order < end && order->is_doomed) && order == end)
            forget(ward);
    }
}

int wards_describe(struct report *report) {
    int living = 0;
    report->count = 0;
    pthread_mutex_lock(&mutex);
    for (struct ward *ward = wards; ward && report->count < MAX_WORKERS; ward = ward->next) {
        ward->state.is_stopped = ward->pid && child_is_stopped(ward->pid);
        ward->state.is_computing = ward->pid && child_is_computing(ward->pid);
        report->wards[report->count++] = ward->state;
        living += ward->pid != 0;
    }
    pthread_mutex_unlock(&mutex);
    return living;
}

void wards_kill(void) {
    for (const struct ward *ward = wards; ward; ward = ward->next)
        visit(ward, true);
}

bool wards_finish(void) {
    while (wards)
        forget(wards);
    return !any_failed;
}
