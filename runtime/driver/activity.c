#include "runtime/driver/activity.h"

#include "runtime/base/thread.h"
#include "runtime/core/describe.h"
#include "runtime/driver/request.h"
#include "runtime/driver/state.h"

#include <time.h>
#include <unistd.h>
#include <utlist.h>

#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_release)

struct activity {
    struct activity *prev, *next;
    int thread; /* its id from gettid; 0 until it is listed */
    bool is_in_pool;
    _Atomic(const char *) function;
    atomic_int caller;
    _Atomic int64_t call_began_ms;

    /* The core's lock guards the rest. */
    const struct waiter *waiter;
    int awaited_callee;
    int64_t wait_began_ms;
    bool has_timeout;
};

static _Thread_local struct activity own;
static struct activity *activities;
static pthread_mutex_t mutex =
    PTHREAD_MUTEX_INITIALIZER;      /* guards the list; taken after the core's lock */
static pthread_key_t at_thread_end; /* its destructor takes a thread off the list */

/* The coarse clock is cheap enough to read for every call and every wait. */
static int64_t coarse_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void unregister(void *record) {
    struct activity *activity = record;
    pthread_mutex_lock(&mutex);
    DL_DELETE(activities, activity); /* NOLINT: it is in the list */
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void make_key(void) {
    pthread_key_create(&at_thread_end, unregister);
}

void activity_register(void) {
    struct activity *activity = &own;
    if (activity->thread || pthread_setspecific(at_thread_end, activity))
        return;
    activity->thread = gettid();
    activity->is_in_pool = !threadpool_is_own(NULL);
    pthread_mutex_lock(&mutex);
    DL_APPEND(activities, activity);
    pthread_mutex_unlock(&mutex);
}

void activity_begin_call(int caller) {
    activity_register();
    SET(own.caller, caller);
    SET(own.call_began_ms, coarse_ms());
}

int activity_caller(void) { return own.caller ? own.caller : rchan_myid(); }

const char *activity_set_function(const char *function) {
    const char *outer = own.function;
    SET(own.function, function);
    return outer;
}

void activity_wait(const struct waiter *waiter, int64_t deadline) {
    own.waiter = waiter;
    own.has_timeout = deadline != DEADLINE_NEVER;
    if (waiter)
        own.wait_began_ms = coarse_ms();
}

void activity_wait_for_credit(int callee) {
    own.awaited_callee = callee;
    own.wait_began_ms = coarse_ms();
}

static json_t *describe_wait(const struct request *request) {
    return json_pack("{ss so si}", "for", request_name(request->type, request->code), "object",
                     describe_id(request->object), "process", request->peer);
}

/* Returns a JSON object that maps each waiter's address to the list of its pending requests. */
static json_t *gather_waits(void) {
    json_t *all = json_object();
    char key[24];
    TABLE_EACH (struct request, request, &driver.core.requests) {
        snprintf(key, sizeof key, "%p", (const void *)waiter_of(request));
        if (!json_object_get(all, key))
            json_object_set_new(all, key, json_array());
        json_array_append_new(json_object_get(all, key), describe_wait(request));
    }
    return all;
}

static json_t *seconds_since(int64_t ms) { return json_real((double)(coarse_ms() - ms) / 1e3); }

/* Returns the list of what a thread waits for, or NULL if it is not waiting. */
static json_t *waits_of(const struct activity *activity, const json_t *all_waits) {
    char key[24];
    if (activity->awaited_callee)
        return json_pack("[{ss sn si}]", "for", "credit", "object", "process",
                         activity->awaited_callee);
    if (!activity->waiter || activity->waiter->answered)
        return NULL;
    if (activity->waiter->watching)
        return json_pack("[o]", describe_wait(activity->waiter->watching));
    snprintf(key, sizeof key, "%p", (const void *)activity->waiter);
    return json_incref(json_object_get(all_waits, key));
}

static json_t *describe(const struct activity *activity, const char *function, json_t *all_waits) {
    json_auto_t *waits = waits_of(activity, all_waits);
    int caller = activity->caller;
    return json_pack("{si so so so so so sb}", "thread", activity->thread, "function",
                     describe_text(function), "caller", caller ? json_integer(caller) : json_null(),
                     "call_seconds", caller ? seconds_since(activity->call_began_ms) : json_null(),
                     "waits", waits ? json_incref(waits) : json_array(), "wait_seconds",
                     waits ? seconds_since(activity->wait_began_ms) : json_null(), "has_timeout",
                     waits && activity->has_timeout);
}

json_t *activities_describe(void) {
    json_auto_t *all_waits = gather_waits();
    json_t *threads = json_array();
    pthread_mutex_lock(&mutex);
    for (const struct activity *activity = activities; activity; activity = activity->next) {
        const char *function = activity->function;
        if (activity != &own && (function || !activity->is_in_pool))
            json_array_append_new(threads, describe(activity, function, all_waits));
    }
    pthread_mutex_unlock(&mutex);
    return threads;
}
