#include "tests/support/cluster.h"

#include <dirent.h>
#include <glob.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic(const rchan_value *) kept;

REMOTE(echo) { return rchan_pack(result, args); }

REMOTE(fail) {
    RCHAN_AUTO const char *text = NULL;
    TRY(rchan_unpack(args, &text));
    return rchan_fail("%s", text);
}

REMOTE(take) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    TRY(rchan_unpack(args, &channel));
    return rchan_take(channel, result);
}

static rchan_status unpack_target(void **out, const rchan_value *value) {
    return rchan_value_kind(value) == RCHAN_KIND_FUTURE
               ? rchan_unpack(value, (rchan_future **)out)
               : rchan_unpack(value, (rchan_channel **)out);
}

REMOTE(put) {
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO rchan_value *item = NULL;
    RCHAN_AUTO void *target = NULL;
    TRY(rchan_unpack(args, &packed, &item));
    TRY(unpack_target(&target, packed));
    return rchan_put(target, item);
}

REMOTE(fetch) {
    RCHAN_AUTO void *target = NULL;
    TRY(unpack_target(&target, args));
    return rchan_fetch(target, result);
}

REMOTE(touch) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    TRY(rchan_unpack(args, &channel));
    return rchan_isready(channel, &(bool){false});
}

REMOTE(spin) {
    static atomic_bool never;
    while (!never)
        continue;
    return RCHAN_OK;
}

REMOTE(hold) {
    rchan_retain(args);
    rchan_release(atomic_exchange(&kept, args));
    return RCHAN_OK;
}

REMOTE(drop) {
    rchan_release(atomic_exchange(&kept, NULL));
    return RCHAN_OK;
}

REMOTE(held) { return rchan_pack(result, atomic_load(&kept)); }

rchan_channel *channel_on(int owner, size_t capacity) {
    rchan_channel *channel = NULL;
    OK(rchan_channel_new(&channel, owner, capacity, NULL));
    return channel;
}

int take_int(rchan_channel *channel) {
    int item = 0;
    OK(rchan_take_within(channel, PATIENCE_MS, &item));
    return item;
}

int fetch_int(void *target) {
    int item = 0;
    OK(rchan_fetch_within(target, PATIENCE_MS, &item));
    return item;
}

bool is_ready(void *target) {
    bool ready = false;
    OK(rchan_isready(target, &ready));
    return ready;
}

/* A process starts a call only when its earlier calls are blocked, and its link delivers in order.
 * So the answer to "touch" shows that the earlier requests have reached the owner. */
void await_blocked(int id, rchan_channel *channel) {
    OK(rchan_remotecall_fetch(NULL, id, "touch", channel));
}

rchan_future *blocked_take(int id, rchan_channel *channel) {
    rchan_future *call = NULL;
    OK(rchan_remotecall(&call, id, "take", channel));
    await_blocked(id, channel);
    return call;
}

rchan_future *blocked_put(int id, rchan_channel *channel, int item) {
    rchan_future *call = NULL;
    OK(rchan_remotecall(&call, id, "put", channel, item));
    await_blocked(id, channel);
    return call;
}

pid_t pid_of(int id) {
    rchan_process_info info;
    OK(rchan_process_describe(id, &info));
    return info.pid;
}

void start_impatient(int workers) {
    setenv("RCHAN_FAILURE_TIMEOUT", "1", 1);
    start(workers);
}

void kill_worker(int id) {
    RCHAN_AUTO rchan_channel *notices = NULL;
    OK(rchan_notices(&notices));
    ck_assert_int_eq(kill(pid_of(id), SIGKILL), 0);
    OK(rchan_wait(notices, PATIENCE_MS));
    OK(rchan_gc_settle(PATIENCE_MS));
}

static bool is_stopped(const char *status_path) {
    char text[256] = "";
    FILE *file = fopen(status_path, "re");
    return !file ||
           (fread(text, 1, sizeof text - 1, file) && !fclose(file) && strstr(text, "(stopped)"));
}

void stop_worker(int id) {
    char pattern[64];
    glob_t threads;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/status", pid_of(id));
    ck_assert(!kill(pid_of(id), SIGSTOP) && !glob(pattern, 0, NULL, &threads));
    double end = now_ms() + PATIENCE_MS;
    for (size_t i = 0; i < threads.gl_pathc && now_ms() < end;)
        i += is_stopped(threads.gl_pathv[i]);
    globfree(&threads);
    ck_assert(now_ms() < end);
}

size_t owned_by(int id) {
    size_t count = 0;
    OK(rchan_gc_settle(PATIENCE_MS));
    OK(rchan_gc_owned(id, &count));
    return count;
}

void expect_holders(const void *handle, const char *wanted) {
    int ids[8];
    size_t count = 0;
    char text[64] = "";
    OK(rchan_gc_settle(PATIENCE_MS));
    OK(rchan_gc_holders(handle, ids, 8, &count));
    for (size_t i = 0; i < count; i++)
        snprintf(text + strlen(text), 8, "%s%d", i ? "," : "", ids[i]);
    ck_assert_str_eq(text, wanted);
}

void expect_json(const rchan_value *value, const char *wanted) {
    RCHAN_AUTO const char *json = NULL;
    OK(rchan_value_json(value, &json));
    ck_assert_str_eq(json, wanted);
}

REMOTE(myid) { return rchan_pack(result, rchan_myid()); }

REMOTE(count_entries) {
    RCHAN_AUTO const char *path = NULL;
    TRY(rchan_unpack(args, &path));
    DIR *folder = opendir(path);
    if (!folder)
        return rchan_fail("cannot list %s", path);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return rchan_pack(result, count - 2);
}

int entries_in(int id, const char *folder) {
    int count = 0;
    OK(rchan_remotecall_fetch(&count, id, "count_entries", folder));
    return count;
}

rchan_value *list_to(int count) {
    rchan_item *items = calloc(count + 1, sizeof *items);
    rchan_value *list = NULL;
    for (int i = 0; i < count; i++)
        items[i] = RCHAN_ITEM(i);
    OK(rchan_list_new(&list, items, count));
    free(items);
    return list;
}

struct memory memory_of_self(void) {
    char line[128] = "";
    char *rest = NULL;
    FILE *pages = fopen("/proc/self/statm", "r");
    if (!pages || !fgets(line, sizeof line, pages) || fclose(pages))
        abort();
    size_t mapped = strtoull(line, &rest, 10) * getpagesize();
    return (struct memory){mapped, strtoull(rest, NULL, 10) * getpagesize()};
}
