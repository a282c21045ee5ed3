/* What the journal does under the core's lock. Nothing here does I/O, so the simulator runs it too.
 *
 * 1. A driver reads the stored items and inputs, and passes them to the `journal_restore_` calls.
 * 2. When a channel gets its name, journal_attach gives it the items of that name.
 * 3. Each change to that channel's items joins the open group. While any change is uncommitted, the
 *    channel's replies join a group too, instead of being sent.
 * 4. The driver takes the open group with journal_begin_commit, and stores it in one transaction,
 *    without the lock. A group ends only between two requests, so the changes of one request, such
 *    as the finish of a lease, are stored all or not at all.
 * 5. journal_end_commit sends the group's replies. If the commit failed, the journal stops: those
 *    replies become failures, and so does every later operation on a journaled channel.
 *
 * Granting and returning a lease change nothing that is stored. So after a restart a leased item is
 * simply in its channel, and has no failure counted against it.
 *
 * Every call needs the core's lock held, except those that are made before the first attach. */
#pragma once

#include "channels/item_buffer.h"
#include "channels/journal/inputs.h"
#include "common/errors.h"

struct journal_channel;
struct queue;

/* A stored item's id is unique in the journal, and a channel's items are in the order of their ids.
 * No item has the id 0. */
struct change {
    enum {
        CHANGE_ADD,       /* `id`, `value`: an item was put, or put back */
        CHANGE_REMOVE,    /* `id`: it was taken, or its lease was finished */
        CHANGE_SET_ASIDE, /* `id`, `attempts` */
        CHANGE_INPUT,     /* `hash`: an input was added, which later runs will match */
        CHANGE_STATEMENT, /* `statement`, `value`: the channel's statement is run for that item */
    } type;
    int attempts;
    const struct journal_channel *channel;
    rchan_value *value;
    union {
        int64_t id;
        struct input_hash hash;
        void *statement;
    };
};

/* The changes that one transaction stores, and the replies that wait for it. It starts zeroed. */
struct group {
    struct buffer changes; /* an array of `struct change` */
    struct message *replies;
    bool is_incomplete; /* there was no memory for one of its changes, so it must not be stored */
};

static inline size_t group_length(const struct group *group) {
    return group->changes.size / sizeof(struct change);
}

static inline const struct change *group_change(const struct group *group, size_t index) {
    return (const struct change *)(const void *)group->changes.bytes + index;
}

/* It starts zeroed, except for `on_change`. */
struct journal {
    /* Is called, with the lock held, when the open group gets its first change. */
    void (*on_change)(struct journal *journal);

    struct group open, committing;
    bool has_changes;                 /* in the open group */
    bool is_committing;               /* the driver is storing the other group */
    int64_t lowest_id, highest_id;    /* of all the items so far, or 0 */
    struct journal_channel *channels; /* a list of them all */
    struct journal_channel *by_name;  /* a hash table of those that have a name */
    const char *failure;              /* NULL until the journal has stopped, and then `reason` */
    char reason[ERROR_CAPACITY];
};

/* The journal's record of one channel. It lasts as long as the journal. */
struct journal_channel {
    struct journal *journal;
    char *name;              /* NULL if the channel's items are not stored */
    void *statement;         /* the driver's, for rchan_journal_on_put, or NULL */
    struct object_id object; /* zeroed until it is attached */
    struct queue *restored;  /* has its items until then */
    struct input_set inputs;

    /* The ids of the items in the queue's item buffer, in order, from the byte `ids_start` on. */
    struct buffer ids;
    size_t ids_start;

    struct journal_channel *next;
    UT_hash_handle hh;
};

/* For the driver. */

/* These take what earlier runs stored, and return false when out of memory. Items must come in the
 * order of their ids. `attempts` is 0 unless the item was set aside. */
bool journal_restore_item(struct journal *journal, const char *name, int64_t id,
                          const rchan_value *value, int attempts);
bool journal_restore_input(struct journal *journal, const char *name, struct input_hash hash);

/* Call it after the last of those, and before the first attach. */
void journal_end_restore(struct journal *journal);

/* Returns the record of that name, or NULL. */
struct journal_channel *journal_find(const struct journal *journal, const char *name);

/* Journals an object under a name, if it is an ordinary channel that has no name in the journal
 * yet. The channel must have no items. On failure it sets the thread's error. */
rchan_status journal_attach(struct journal *journal, struct core *core, struct object *object,
                            const char *name);

/* Gives an ordinary channel its statement. On failure it sets the thread's error. */
rchan_status journal_attach_statement(struct journal *journal, struct core *core,
                                      struct object *object, void *statement);

/* Returns the group to store, or NULL if there is no change. Only one is stored at a time. */
const struct group *journal_begin_commit(struct journal *journal);

/* Ends the commit of that group, which has been stored. */
void journal_end_commit(struct journal *journal, struct core *core);

/* Stops the journal for this reason, unless it has stopped already. Call it in place of
 * journal_end_commit if a group could not be stored, and at any time between commits. */
void journal_stop(struct journal *journal, struct core *core, const char *reason);

/* Frees the items that no channel has been given. No channel may be attached afterwards. It needs
 * no lock. */
void journal_free_restored(struct journal *journal);

/* Frees what the journal holds. No channel that was attached may exist any more. */
void journal_free(struct journal *journal);

/* For the queue. */

/* Returns why the journal cannot store an item, or RCHAN_OK. It fills in *why. */
rchan_status journal_check_item(const struct journal_channel *channel, const rchan_value *value,
                                struct mismatch *why);

/* Records a value, or a view of one, that has joined the tail of the item buffer. */
void journal_note_push(struct journal_channel *channel, const rchan_value *value, bool is_view);

/* Returns the id of the item that has just left the head of the item buffer. */
int64_t journal_pop_id(struct journal_channel *channel);

/* Records a value that goes ahead of every other item, and returns its id. */
int64_t journal_note_put_back(struct journal_channel *channel, const rchan_value *value);

void journal_note_removal(struct journal_channel *channel, int64_t id);
void journal_note_set_aside(struct journal_channel *channel, int64_t id, int attempts);

/* Returns whether an earlier run put this input, and no earlier call has matched that one. */
bool journal_match_input(struct journal_channel *channel, const rchan_value *value);

/* Records an input that was not matched, and has been added. */
void journal_note_input(struct journal_channel *channel, const rchan_value *value);

/* Makes the next commit fail, because the queue had no memory to complete a change. */
void journal_note_no_memory(struct journal_channel *channel);
