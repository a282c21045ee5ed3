/* Named channels. The master keeps the table of names, and every public call here is a remote call
 * on the master. A mutex guards the table. The table holds each channel until its name is removed.
 */
#include "channels/channel.h"
#include "channels/journal/journal.h"

#include <rchan/rchan.h>

#define NAMES_FUNCTION SYSTEM_FUNCTION_PREFIX "names"

enum action { FIND_OR_CREATE, PUBLISH, LOOK_UP, UNPUBLISH };

/* The master's side. */

struct entry {
    UT_hash_handle hh;
    rchan_channel *channel;
    char name[];
};

static struct entry *entries; /* a hash table, by name */
static pthread_mutex_t entries_mutex = PTHREAD_MUTEX_INITIALIZER;

static void remove_entry(struct entry *entry) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the table's shape. */
    HASH_DELETE(hh, entries, entry);
    rchan_release(entry->channel);
    free(entry);
}

/* A channel is lost with its owner. This removes the name of a lost channel, and returns NULL. */
static struct entry *find_entry(const char *name) {
    struct entry *entry = NULL;
    size_t length = strlen(name);
    HASH_FIND(hh, entries, name, length, entry);
    if (entry && process_check(rchan_owner(entry->channel)) == RCHAN_DIED) {
        remove_entry(entry);
        return NULL;
    }
    return entry;
}

static rchan_status add_entry(const char *name, rchan_channel *channel) {
    size_t length = strlen(name);
    struct entry *entry = malloc(sizeof *entry + length + 1);
    if (!entry)
        return fail_memory();
    memcpy(entry->name, name, length + 1);
    HASH_ADD_KEYPTR(hh, entries, entry->name, length, entry);
    if (!entry->hh.tbl) { /* uthash's sign that it ran out of memory */
        free(entry);
        return fail_memory();
    }
    entry->channel = retained(channel);
    rchan_status status = journal_add_name(name, channel);
    if (status)
        remove_entry(entry);
    else
        rchan_set_label(channel, name);
    return status;
}

/* `published` is the channel for PUBLISH. The result of every action is the name's channel. */
static rchan_status perform(enum action action, const char *name, const rchan_value *published,
                            rchan_value **result) {
    struct entry *entry = find_entry(name);
    if (entry && action == PUBLISH)
        return rchan_fail_with(RCHAN_INVALID, "a channel is named \"%s\" already", name);
    if (entry && action == UNPUBLISH)
        TRY(journal_check_removal(name));
    if (entry) {
        TRY(rchan_pack(result, entry->channel));
        if (action == UNPUBLISH)
            remove_entry(entry);
        return RCHAN_OK;
    }
    RCHAN_AUTO rchan_channel *channel = NULL;
    if (action == FIND_OR_CREATE)
        TRY(rchan_channel_new(&channel, MASTER, RCHAN_UNBOUNDED, NULL));
    else if (action == PUBLISH)
        TRY(rchan_unpack(published, &channel));
    else
        return rchan_fail_with(RCHAN_NOT_FOUND, "no channel is named \"%s\"", name);
    TRY(add_entry(name, channel));
    return rchan_pack(result, channel);
}

static rchan_status serve_names(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO const char *name = NULL;
    RCHAN_AUTO rchan_value *published = NULL;
    int action = 0;
    TRY(rchan_unpack(args, &action, &name, &published));
    pthread_mutex_lock(&entries_mutex);
    rchan_status status = perform(action, name, published, result);
    pthread_mutex_unlock(&entries_mutex);
    return status;
}

__attribute__((constructor)) static void register_names(void) {
    function_register_wrapper(NAMES_FUNCTION, serve_names);
}

/* The caller's side. */

/* `out` and `published` may be NULL. */
static rchan_status call_master(rchan_channel **out, enum action action, const char *name,
                                rchan_channel *published) {
    if (!name || !*name)
        return rchan_fail_with(RCHAN_INVALID, "a channel's name is %s", name ? "empty" : "NULL");
    rchan_item items[] = {RCHAN_ITEM((int)action), RCHAN_ITEM(name),
                          published ? RCHAN_ITEM(published) : (rchan_item){0}};
    return rchan_remotecall_fetch_items(out ? RCHAN_OUT(out) : (rchan_out){0}, MASTER,
                                        NAMES_FUNCTION, items, sizeof items / sizeof *items);
}

rchan_status rchan_channel_named(rchan_channel **out, const char *name) {
    return out ? call_master(out, FIND_OR_CREATE, name, NULL) : fail_null("out");
}

rchan_status rchan_lookup(rchan_channel **out, const char *name) {
    return out ? call_master(out, LOOK_UP, name, NULL) : fail_null("out");
}

rchan_status rchan_publish(const char *name, rchan_channel *channel) {
    TRY(channel_check(channel));
    return call_master(NULL, PUBLISH, name, channel);
}

rchan_status rchan_unpublish(const char *name) { return call_master(NULL, UNPUBLISH, name, NULL); }
