/* The journal's public calls, and its writer: a thread that stores each group of changes.
 *
 * The writer sleeps until changes.c tells it of a change. It then takes the open group, commits it
 * without the core's lock, and has the group's replies sent. What changes meanwhile makes the next
 * group, so the groups grow with the load, and no reply waits for a timer. The writer also syncs
 * the file, half a second after the first commit that is not yet on the disk.
 *
 * A shutdown first has the writer commit one last group, while the members can still get its
 * replies. Nothing that changes later is stored or acknowledged, such as a lease that the shutdown
 * ends.
 *
 * `file.mutex` is taken before the core's lock, and `writer.mutex` after either. */
#include "channels/journal/journal.h"

#include "abi/sized.h"
#include "channels/channel.h"
#include "channels/journal/statements.h"
#include "channels/journal/tables.h"

#include <rchan/journal.h>
#include <rchan/process.h>

#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

/* This leaves the other half of a second for the sync itself. */
enum { SYNC_DELAY_MS = 500 };

static void on_change(struct journal *unused);

static struct journal journal = {on_change}; /* the core's lock guards it */

static struct {
    pthread_mutex_t mutex;
    _Atomic pid_t opener; /* 0 unless the journal is open */
    bool has_names;       /* some channel has been given a name */
    bool has_shut_down;   /* the journal was closed while rchan was running */
    struct database database;
    struct tables tables;
} file = {PTHREAD_MUTEX_INITIALIZER};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t woken;
    pthread_t thread;
    bool has_changes, must_end;
    int64_t sync_deadline;
} writer = {PTHREAD_MUTEX_INITIALIZER, .sync_deadline = DEADLINE_NEVER};

/* The writer. */

static void on_change(struct journal *unused) {
    (void)unused;
    pthread_mutex_lock(&writer.mutex);
    writer.has_changes = true;
    pthread_mutex_unlock(&writer.mutex);
    pthread_cond_signal(&writer.woken);
}

static void schedule_sync(void) {
    pthread_mutex_lock(&writer.mutex);
    writer.sync_deadline = MIN(writer.sync_deadline, deadline_after(SYNC_DELAY_MS));
    pthread_cond_signal(&writer.woken);
    pthread_mutex_unlock(&writer.mutex);
}

/* Stops the journal, for the reason in this thread's error. */
static void stop(struct core *core) {
    rchan_fail(
        "%s; all that was acknowledged is kept, and running again resumes it once that is mended",
        rchan_error());
    journal_stop(&journal, core, rchan_error());
}

static void commit_open_group(void) {
    struct core *core = owner_lock();
    const struct group *group = journal_begin_commit(&journal);
    owner_send_and_unlock(core);
    if (!group)
        return;
    pthread_mutex_lock(&file.mutex);
    rchan_status status = tables_commit(&file.tables, group);
    pthread_mutex_unlock(&file.mutex);
    core = owner_lock();
    if (status)
        stop(core);
    else
        journal_end_commit(&journal, core);
    owner_send_and_unlock(core);
    schedule_sync();
}

static void sync_file(void) {
    pthread_mutex_lock(&file.mutex);
    rchan_status status = database_sync(&file.database);
    pthread_mutex_unlock(&file.mutex);
    if (!status)
        return;
    struct core *core = owner_lock();
    stop(core);
    owner_send_and_unlock(core);
}

enum writer_task { COMMIT, SYNC, END };

static enum writer_task await_task(void) {
    pthread_mutex_lock(&writer.mutex);
    while (!writer.has_changes && !writer.must_end && deadline_remaining_ms(writer.sync_deadline)) {
        int64_t deadline = writer.sync_deadline;
        struct timespec time = {deadline / SECOND_NS, deadline % SECOND_NS};
        pthread_cond_timedwait(&writer.woken, &writer.mutex, &time);
    }
    enum writer_task task = COMMIT;
    if (writer.must_end) {
        task = END;
    } else if (!deadline_remaining_ms(writer.sync_deadline)) {
        writer.sync_deadline = DEADLINE_NEVER;
        task = SYNC;
    } else {
        writer.has_changes = false;
    }
    pthread_mutex_unlock(&writer.mutex);
    return task;
}

static void *run_writer(void *unused) {
    for (enum writer_task task = await_task(); task != END; task = await_task()) {
        if (task == COMMIT)
            commit_open_group();
        else
            sync_file();
    }
    commit_open_group();
    return unused;
}

/* The first sync is for what a killed master had committed and not synced. */
static rchan_status start_writer(void) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&writer.woken, &attributes);
    pthread_condattr_destroy(&attributes);
    writer.must_end = false;
    schedule_sync();
    return thread_start_or_fail(&writer.thread, run_writer, NULL);
}

static void end_writer(void) {
    pthread_mutex_lock(&writer.mutex);
    writer.must_end = true;
    pthread_cond_signal(&writer.woken);
    pthread_mutex_unlock(&writer.mutex);
    pthread_join(writer.thread, NULL);
}

/* Opening and closing. */

/* The writer needs the mutex in order to end. If rchan has started, the channels still refer to the
 * journal, so that is not freed. A forked child leaves the file to its parent. */
static rchan_status close_journal(bool has_started) {
    if (file.opener != getpid())
        return RCHAN_OK;
    pthread_mutex_lock(&file.mutex);
    file.opener = 0;
    file.has_shut_down = has_started;
    pthread_mutex_unlock(&file.mutex);
    end_writer();
    pthread_mutex_lock(&file.mutex);
    rchan_status status = database_end_writing(&file.database);
    database_close(&file.database);
    if (journal.failure)
        status = rchan_fail_with(RCHAN_IO, "%s", journal.failure);
    if (has_started)
        journal_free_restored(&journal);
    else
        journal_free(&journal);
    pthread_mutex_unlock(&file.mutex);
    return status;
}

static rchan_status read_and_start(const char *path, bool retry_failed) {
    signal_ignore_if_default(SIGXFSZ); /* A write past `ulimit -f` then just fails. */
    TRY(database_open(&file.database, path));
    TRY(tables_restore(&file.database, &journal, retry_failed));
    TRY(database_begin_writing(&file.database));
    TRY(tables_prepare(&file.tables, &file.database, retry_failed));
    return start_writer();
}

static rchan_status fail_shut_down(void) {
    return rchan_fail_with(RCHAN_INVALID, "rchan has shut down, and has closed the journal");
}

static rchan_status open_journal(const char *path, bool retry_failed) {
    if (file.opener)
        return rchan_fail_with(RCHAN_INVALID,
                               "the journal '%s' is open already, and a master can have only one",
                               file.database.path);
    if (file.has_shut_down)
        return fail_shut_down();
    if (file.has_names)
        return rchan_fail_with(RCHAN_INVALID, "open the journal before any channel gets a name");
    rchan_status status = read_and_start(path, retry_failed);
    if (status) {
        database_close(&file.database);
        journal_free(&journal);
        return status;
    }
    file.opener = getpid();
    owner_before_shutdown(close_journal);
    return RCHAN_OK;
}

/* A forked child must not even take the mutex, which another thread may have held at the fork. */
static rchan_status lock_file(void) {
    pid_t opener = file.opener;
    if (opener && opener != getpid())
        return rchan_fail_with(RCHAN_INVALID, "a forked child cannot use its parent's journal");
    pthread_mutex_lock(&file.mutex);
    return RCHAN_OK;
}

rchan_status rchan_journal_open_sized(const char *path, const rchan_journal_options *options,
                                      size_t options_size) {
    rchan_journal_options own;
    struct saved_error saved;
    TRY(sized_read(&own, sizeof own, options, options_size));
    if (!path || !*path)
        return rchan_fail_with(RCHAN_INVALID, "the journal's path is %s", path ? "empty" : "NULL");
    if (is_guest(rchan_myid()))
        return rchan_fail_with(RCHAN_INVALID, "only the master keeps a journal, and this process "
                                              "is a guest; give --journal to `rchan serve`");
    if (is_worker(rchan_myid()))
        return RCHAN_OK;
    error_save(&saved);
    TRY(lock_file());
    rchan_status status = open_journal(path, own.retry_failed);
    pthread_mutex_unlock(&file.mutex);
    return error_restore(&saved, status);
}

/* Names. */

rchan_status journal_add_name(const char *name, rchan_channel *channel) {
    TRY(lock_file());
    rchan_status status = file.has_shut_down ? fail_shut_down() : RCHAN_OK;
    file.has_names = true;
    if (file.opener) {
        struct core *core = owner_lock();
        status = journal_attach(&journal, core, object_find_created(core, proxy_id(channel)), name);
        owner_send_and_unlock(core);
    }
    pthread_mutex_unlock(&file.mutex);
    return status;
}

rchan_status journal_check_removal(const char *name) {
    if (!file.opener)
        return RCHAN_OK;
    struct core *core = owner_lock();
    const struct journal_channel *channel = journal_find(&journal, name);
    bool is_journaled = channel && channel->object.owner;
    owner_send_and_unlock(core);
    if (is_journaled)
        return rchan_fail_with(
            RCHAN_INVALID, "the journal keeps the channel \"%s\", so its name cannot be removed",
            name);
    return RCHAN_OK;
}

/* A program's own statements. */

static rchan_status prepare(sqlite3_stmt **out, const char *text) {
    if (!text)
        return fail_null("the statement");
    if (!file.opener)
        return rchan_fail_with(RCHAN_INVALID, "this process has no journal open");
    return statement_prepare(out, &file.database, text);
}

static rchan_status run_statement(rchan_value **rows, const char *text,
                                  const rchan_value *parameters) {
    STATEMENT_AUTO sqlite3_stmt *statement = NULL;
    TRY(prepare(&statement, text));
    if (!sqlite3_stmt_readonly(statement))
        schedule_sync();
    return statement_run(rows, &file.database, statement, parameters);
}

rchan_status rchan_journal_sql(rchan_value **rows, const char *statement,
                               const rchan_value *parameters) {
    if (parameters && !has_type(parameters, HANDLE_VALUE))
        return rchan_fail_with(RCHAN_INVALID, "the parameters are not a value");
    TRY(lock_file());
    rchan_status status = run_statement(rows, statement, parameters);
    pthread_mutex_unlock(&file.mutex);
    return status;
}

static rchan_status attach_statement(rchan_channel *channel, const char *text) {
    STATEMENT_AUTO sqlite3_stmt *statement = NULL;
    TRY(prepare(&statement, text));
    struct core *core = owner_lock();
    struct object *object = object_find_created(core, proxy_id(channel));
    rchan_status status = journal_attach_statement(&journal, core, object, statement);
    owner_send_and_unlock(core);
    if (!status)
        statement = NULL; /* database_close finalizes it. */
    return status;
}

rchan_status rchan_journal_on_put(rchan_channel *channel, const char *statement) {
    TRY(channel_check(channel));
    TRY(lock_file());
    rchan_status status = attach_statement(channel, statement);
    pthread_mutex_unlock(&file.mutex);
    return status;
}
