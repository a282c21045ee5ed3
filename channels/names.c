/* The master's table of named channels, and the calls that reach it. */
#include "channels/channel.h"
#include "runtime/base/error.h"
#include "runtime/calls/callee.h"

#include <rchan/rchan.h>

#define NAMES_FUNCTION SYSTEM_FUNCTION_PREFIX "names"

enum action { FIND_OR_CREATE, PUBLISH, LOOK_UP, UNPUBLISH };

struct entry {
    struct table_row row;
    rchan_channel *channel;
    char name[];
};

static struct table entries;
static pthread_mutex_t entries_mutex = PTHREAD_MUTEX_INITIALIZER;

static void drop(struct entry *entry) {
    table_remove(&entries, entry);
    rchan_release(entry->channel);
    free(entry);
}

static struct entry *find(const char *name) {
    struct entry *entry = table_find(&entries, name, strlen(name));
    if (!entry ||
        rchan_process_describe(rchan_owner(entry->channel), &(rchan_process_info){0}) != RCHAN_DIED)
        return entry;
    drop(entry);
    return NULL;
}

static rchan_status add(const char *name, rchan_channel *channel) {
    size_t length = strlen(name);
    struct entry *entry = malloc(sizeof *entry + length + 1);
    if (entry)
        memcpy(entry->name, name, length + 1);
    if (!entry || !table_add(&entries, entry, entry->name, length)) {
        free(entry);
        return fail_memory();
    }
    entry->channel = handle_share(channel);
    rchan_set_label(channel, name);
    return RCHAN_OK;
}

static rchan_status perform(enum action action, const char *name, const rchan_value *published,
                        rchan_value **result) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    struct entry *entry = find(name);
    rchan_status status = RCHAN_OK;
    if (entry && action == PUBLISH)
        return rchan_fail_with(RCHAN_INVALID, "a channel is named \"%s\" already", name);
    if (entry && !(status = rchan_pack(result, entry->channel)) && action == UNPUBLISH)
        drop(entry);
    if (entry)
        return status;
    if (action != FIND_OR_CREATE && action != PUBLISH)
        return rchan_fail_with(RCHAN_NOT_FOUND, "no channel is named \"%s\"", name);
    status = action == FIND_OR_CREATE ? rchan_channel_new(&channel, MASTER, RCHAN_UNBOUNDED, NULL)
                            : rchan_unpack(published, &channel);
    return status || (status = add(name, channel)) ? status : rchan_pack(result, channel);
}

static rchan_status serve_names(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO const char *name = NULL;
    RCHAN_AUTO rchan_value *published = NULL;
    int action = 0;
    rchan_status status = rchan_unpack(args, &action, &name, &published);
    if (status)
        return status;
    pthread_mutex_lock(&entries_mutex);
    status = perform(action, name, published, result);
    pthread_mutex_unlock(&entries_mutex);
    return status;
}

__attribute__((constructor)) static void register_names(void) {
    function_register_wrapper(NAMES_FUNCTION, serve_names);
}

static rchan_status ask(rchan_channel **out, enum action action, const char *name,
                        rchan_channel *published) {
    if (!name || !*name)
        return rchan_fail_with(RCHAN_INVALID, "a channel's name is %s", name ? "empty" : "NULL");
    rchan_item items[] = {RCHAN_ITEM((int)action), RCHAN_ITEM(name),
                          published ? RCHAN_ITEM(published) : (rchan_item){0}};
    return rchan_remotecall_fetch_items(out ? RCHAN_OUT(out) : (rchan_out){0}, MASTER, NAMES_FUNCTION,
                                        items, 3);
}

rchan_status rchan_channel_named(rchan_channel **out, const char *name) {
    return out ? ask(out, FIND_OR_CREATE, name, NULL) : fail_null("out");
}

rchan_status rchan_lookup(rchan_channel **out, const char *name) {
    return out ? ask(out, LOOK_UP, name, NULL) : fail_null("out");
}

rchan_status rchan_publish(const char *name, rchan_channel *channel) {
    rchan_status status = channel_check(channel);
    return status ? status : ask(NULL, PUBLISH, name, channel);
}

rchan_status rchan_unpublish(const char *name) { return ask(NULL, UNPUBLISH, name, NULL); }
