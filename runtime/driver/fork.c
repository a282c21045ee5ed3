/* The forking thread holds the core's lock across the fork, so that the child gets whole tables.
 * The child then halts its copy of the core, without tearing it down. A halted core fails every
 * request and drops every message, so the child can still release its handles. */
#include "runtime/driver/fork.h"

#include "runtime/base/error.h"
#include "runtime/base/fork_marker.h"
#include "runtime/base/thread.h"
#include "runtime/driver/state.h"

#define FORKED                                                                                 \
    "rchan was running when this process was forked, and cannot be used in it; start workers " \
    "with rchan_addprocs, or run a new program"

static bool is_child;

bool fork_is_child(void) { return is_child || (fork_marker_is_wiped() && driver.has_started); }

rchan_status fork_check(void) {
    return fork_is_child() ? error_set(RCHAN_INVALID, FORKED) : RCHAN_OK;
}

/* A signal handler that forks may have interrupted this thread while it held the lock. */
static void lock_core(void) {
    if (!core_is_entered())
        mutex_lock(&driver.core.mutex);
}

static void unlock_core(void) {
    if (!core_is_entered())
        mutex_unlock(&driver.core.mutex);
}

static void halt_in_child(void) {
    struct core *core = &driver.core;
    unlock_core();
    if (!driver.has_started || is_child)
        return;
    is_child = true;
    mutex_is_annotated = false;
    core->mutex = (struct mutex){0};
    driver.link_mutex = (struct mutex){0};
    driver.other_thread_exits = false;
    trace_is_on = false;
    core->trace_hook = NULL;
    core->torn_down = true; /* A teardown would run the destructors of the parent's objects. */
    core->driver = NULL;    /* It would use the links. */
    if (!core->halted) {
        core->halt_reason = text_copy(FORKED);
        core->halted = RCHAN_INVALID;
    }
}

/* The handlers that are installed last run first. These are not installed by a constructor, because
 * the core's lock must be taken before those that the other handlers take. */
static void install(void) { pthread_atfork(lock_core, unlock_core, halt_in_child); }

void fork_install_handlers(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    fork_marker_set();
}
