/* The simulated store, and the driver that commits the journal's groups to it. A commit is three
 * events: the driver takes the group, the store gets it, and the driver ends the commit. */
#include "tests/sim/journal/model.h"

static const char *const names[STAGES] = {"first", "second", "results"};

static int max_commit_ms;
static const struct group *committing; /* NULL between commits */
static bool is_stored;                 /* the store has that group */
static bool is_busy;                   /* one of the driver's events is scheduled */

/* Entries. */

struct entry *entry_new(enum stage stage, int from) {
    REQUIRE(model.entry_count < MAX_ENTRIES, "there are too many items");
    model.entries[model.entry_count] = (struct entry){stage, 1, model.run, from};
    return &model.entries[model.entry_count++];
}

rchan_value *entry_pack(const struct entry *entry) {
    rchan_value *value = NULL;
    REQUIRE(!rchan_pack(&value, serial_of(entry)), "no memory");
    return value;
}

struct entry *entry_of(const rchan_value *value) {
    int serial = -1;
    REQUIRE(!rchan_unpack(value, &serial) && serial >= 0 && serial < model.entry_count,
            "a value is one that nobody sent");
    return &model.entries[serial];
}

/* Storing a group. */

static struct row *row_at_or_after(int64_t id) {
    struct row *row = model.rows;
    while (row < model.rows + model.row_count && row->id < id)
        row++;
    return row;
}

static void add_row(const struct change *change) {
    struct entry *entry = entry_of(change->value);
    struct row *row = row_at_or_after(change->id);
    size_t later = model.rows + model.row_count - row;
    REQUIRE(model.row_count < MAX_ROWS, "there are too many rows");
    REQUIRE(change->id && (!later || row->id != change->id), "two items have the same id");
    REQUIRE(!strcmp(change->channel->name, names[entry->stage]),
            "item %d is stored in another channel", serial_of(entry));
    REQUIRE(entry->added < entry->given, "item %d is added more often than it was given",
            serial_of(entry));
    memmove(row + 1, row, later * sizeof *row);
    *row = (struct row){change->id, entry, .commit = model.commits};
    model.row_count++;
    entry->added++;
    entry->stored++;
    if (entry->job)
        entry->job->results++;
}

static struct row *find_row(const struct change *change) {
    struct row *row = row_at_or_after(change->id);
    REQUIRE(row < model.rows + model.row_count && row->id == change->id && !row->attempts &&
                !strcmp(change->channel->name, names[row->entry->stage]),
            "a change is to an item that is not in its channel");
    return row;
}

static void remove_row(struct row *row) {
    row->entry->stored--;
    model.row_count--;
    memmove(row, row + 1, (model.rows + model.row_count - row) * sizeof *row);
}

static void set_aside(struct row *row, int attempts) {
    REQUIRE(attempts > 0 && row->entry->failures,
            "item %d is set aside for good, though no living taker failed it",
            serial_of(row->entry));
    row->attempts = attempts;
    row->entry->set_aside++;
}

static void add_hash(struct input_hash hash) {
    REQUIRE(model.hash_count < model.input_count, "more inputs are stored than were given");
    model.hashes[model.hash_count++] = hash;
}

static void apply(const struct change *change) {
    switch (change->type) {
    case CHANGE_ADD:
        add_row(change);
        break;
    case CHANGE_REMOVE:
        remove_row(find_row(change));
        break;
    case CHANGE_SET_ASIDE:
        set_aside(find_row(change), change->attempts);
        break;
    case CHANGE_INPUT:
        add_hash(change->hash);
        break;
    case CHANGE_STATEMENT:
        entry_of(change->value)->statements++;
        break;
    }
}

/* What must hold after every transaction. */
static void check_store(void) {
    int inputs = 0;
    EACH_ENTRY(entry) {
        inputs += entry->is_input ? entry->added : 0;
        REQUIRE(entry->stage == RESULTS || entry->added == entry->stored + entry->results,
                "job %d has %d results, but %d of its copies are finished", serial_of(entry),
                entry->results, entry->added - entry->stored);
        REQUIRE(!entry->first || entry->added == entry->first->added,
                "only a part of the request that put item %d is stored", serial_of(entry));
        REQUIRE(entry->stage != RESULTS || entry->is_put_back || entry->statements == entry->added,
                "the statement for item %d is not committed with its put", serial_of(entry));
    }
    REQUIRE(inputs == model.hash_count, "an input and its hash are not committed together");
}

static void store_group(void) {
    REQUIRE(!committing->is_incomplete, "no memory");
    trace("a group of %zu changes is stored", group_length(committing));
    model.commits++;
    counts.commits++;
    for (size_t i = 0; i < group_length(committing); i++)
        apply(group_change(committing, i));
    is_stored = true;
    check_store();
}

/* The driver. */

static void begin_commit(struct node *master, void *unused);

static void end_commit(struct node *master, void *unused) {
    committing = NULL;
    LOCKED (master)
        journal_end_commit(&model.journal, core);
    schedule(below(3), master, begin_commit, unused);
}

/* The journal may also stop between commits, as it does when a checkpoint fails. */
static bool fails_now(struct node *master) {
    if (model.commits_to_failure-- != 0)
        return false;
    trace("the disk is full");
    counts.failed_commits++;
    committing = NULL;
    LOCKED (master)
        journal_stop(&model.journal, core, "the disk is full");
    return true;
}

static void write_group(struct node *master, void *unused) {
    if (fails_now(master))
        return;
    store_group();
    schedule(below(max_commit_ms), master, end_commit, unused);
}

static void begin_commit(struct node *master, void *unused) {
    if (one_in(4) && fails_now(master))
        return;
    LOCKED (master)
        committing = journal_begin_commit(&model.journal);
    is_stored = false;
    is_busy = committing;
    if (committing)
        schedule(below(max_commit_ms), master, write_group, unused);
}

static void on_change(struct journal *journal) {
    (void)journal;
    if (!is_busy)
        schedule(below(max_commit_ms), MASTER_NODE, begin_commit, NULL);
    is_busy = true;
}

void store_note_crash(void) {
    if (committing && !is_stored && one_in(2))
        store_group();
    counts.crashes_with_a_group_open += model.journal.has_changes;
    counts.crashes_that_lose_a_commit += committing && !is_stored;
    counts.crashes_before_the_replies += committing && is_stored;
    counts.crashes_between_commits += !committing;
}

/* Opening. */

/* Items that were put back come first, those of the latest run foremost. The others are in the
 * order in which each process put them. */
static bool may_precede(const struct entry *a, const struct entry *b) {
    if (a->stage != b->stage)
        return true;
    if (a->is_put_back != b->is_put_back)
        return a->is_put_back;
    if (a->is_put_back)
        return a->first == b->first ? a < b : a->run >= b->run;
    if (a->is_input || b->is_input)
        return true;
    if (a->run != b->run)
        return a->run < b->run;
    return !a->from || a->from != b->from || a < b;
}

static void restore(struct row *row, bool retry_failed) {
    RCHAN_AUTO rchan_value *value = entry_pack(row->entry);
    for (const struct row *earlier = model.rows; earlier < row; earlier++)
        REQUIRE(may_precede(earlier->entry, row->entry), "item %d is stored out of order",
                serial_of(row->entry));
    if (retry_failed)
        row->attempts = row->entry->set_aside = 0;
    counts.restored_items++;
    counts.restored_set_aside += row->attempts != 0;
    REQUIRE(journal_restore_item(&model.journal, names[row->entry->stage], row->id, value,
                                 row->attempts),
            "no memory");
}

void store_open(bool retry_failed) {
    max_commit_ms = 2 << below(7);
    committing = NULL;
    is_busy = false;
    model.journal = (struct journal){on_change};
    EACH_ROW(row)
    restore(row, retry_failed);
    for (int i = 0; i < model.hash_count; i++)
        REQUIRE(journal_restore_input(&model.journal, names[FIRST], model.hashes[i]), "no memory");
    journal_end_restore(&model.journal);
}

void store_attach(enum stage stage) {
    static char statement;
    LOCKED (MASTER_NODE) {
        struct object *object = object_find_created(core, model.channels[MASTER][stage]->id);
        REQUIRE(!journal_attach(&model.journal, core, object, names[stage]), "%s", rchan_error());
        if (stage == RESULTS)
            REQUIRE(!journal_attach_statement(&model.journal, core, object, &statement), "%s",
                    rchan_error());
    }
}
