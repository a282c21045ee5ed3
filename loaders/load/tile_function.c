#include "loaders/load/tile_function.h"

#include "loaders/base/support.h"

#include <pthread.h>
#include <stdatomic.h>

struct entry {
    const struct entry *next;
    struct tile_callable callable;
    char name[];
};

/* Entries are only ever added, at the head, so reading needs no lock. */
static _Atomic(const struct entry *) entries;

static const struct entry *find(const char *name) {
    const struct entry *entry = entries;
    while (entry && strcmp(entry->name, name) != 0)
        entry = entry->next;
    return entry;
}

static rchan_status add(const char *name, struct tile_callable callable) {
    if (find(name))
        return rchan_fail_with(RCHAN_INVALID, "a tile function named \"%s\" is registered already",
                               name);
    struct entry *entry = malloc(sizeof *entry + strlen(name) + 1);
    if (!entry)
        return fail_allocation();
    *entry = (struct entry){entries, callable};
    stpcpy(entry->name, name);
    entries = entry;
    return RCHAN_OK;
}

rchan_status rchan_register_tile_function(const char *name, rchan_tile_function *function,
                                          void *context) {
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    if (!name || !function)
        return rchan_fail_with(RCHAN_INVALID, "the tile function or its name is NULL");
    pthread_mutex_lock(&adding);
    rchan_status status = add(name, (struct tile_callable){function, context});
    pthread_mutex_unlock(&adding);
    return status;
}

rchan_status tile_function_find(struct tile_callable *out, const char *name) {
    const struct entry *entry = find(name);
    if (!entry)
        return rchan_fail_with(RCHAN_NOT_FOUND,
                               "process %d has no tile function \"%s\"; name it with "
                               "rchan_register_tile_function before rchan_init",
                               rchan_myid(), name);
    *out = entry->callable;
    return RCHAN_OK;
}
