/* The journal's file: its format, its lock, damage, a full disk, and a crash of the host. */
#include "tests/support/journal.h"

#include "common/buffer.h"
#include "tests/support/random.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static struct buffer read_file(const char *path) {
    struct stat file;
    int descriptor = open(path, O_RDONLY);
    ck_assert(descriptor >= 0 && !fstat(descriptor, &file));
    struct buffer content = {malloc(file.st_size + 1)};
    ck_assert_ptr_nonnull(content.bytes);
    content.size = read(descriptor, content.bytes, file.st_size);
    close(descriptor);
    return content;
}

static void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "w");
    ck_assert(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
}

static void edit_journal(const char *statements) {
    sqlite3 *connection = NULL;
    ck_assert_int_eq(sqlite3_open(journal_path(), &connection), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(connection, statements, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(connection);
}

/* Checks that opening fails, and leaves the file as it was. */
static void expect_refusal(rchan_status status, const char *words) {
    struct buffer before = read_file(journal_path());
    EXPECT(status, rchan_journal_open(journal_path(), NULL), words);
    ck_assert_ptr_nonnull(strstr(rchan_error(), journal_path()));
    struct buffer after = read_file(journal_path());
    ck_assert(before.size == after.size && !memcmp(before.bytes, after.bytes, after.size));
    free(before.bytes);
    free(after.bytes);
}

static bool has_log(void) {
    char log[PATH_MAX + 8];
    snprintf(log, sizeof log, "%s-wal", journal_path());
    return !access(log, F_OK);
}

/* The format. */

/* This is what format 1 stores. It never changes: every later rchan must open it. */
static const char format_1[] =
    "PRAGMA application_id = 1919117422; PRAGMA user_version = 1;"
    "CREATE TABLE items(id INTEGER PRIMARY KEY, channel TEXT NOT NULL, text TEXT, msgpack BLOB, "
    "arrays BLOB, failures INTEGER NOT NULL, checksum INTEGER NOT NULL);"
    "INSERT INTO items VALUES(-1,'jobs','-1',X'ff',NULL,0,-1707788116);"
    "INSERT INTO items VALUES(1,'jobs','a',NULL,NULL,1,541482674);"
    "INSERT INTO items VALUES(2,'jobs','b',NULL,NULL,0,275072479);"
    "INSERT INTO items VALUES(3,'jobs','b',NULL,NULL,0,-86659697);"
    "INSERT INTO items VALUES(4,'jobs','[1, 0.5]',X'9201cb3fe0000000000000',NULL,0,-646988418);"
    "INSERT INTO items "
    "VALUES(5,'arrays','\"<array>\"',X'd40800',X'9193a5696e7431369102c40405000600',0,1757714497);"
    "CREATE TABLE inputs(channel TEXT NOT NULL, hash BLOB NOT NULL, checksum INTEGER NOT NULL);"
    "INSERT INTO inputs VALUES('jobs',X'3b4903fd144659dbbae4c337b5e78d68',1383249898);"
    "INSERT INTO inputs VALUES('jobs',X'9b101a0983973d2e4e62a077062e0f06',-2033009462);"
    "INSERT INTO inputs VALUES('jobs',X'9b101a0983973d2e4e62a077062e0f06',-2033009462);"
    "INSERT INTO inputs VALUES('arrays',X'19e21b2bb4139d7154732712d822045b',960855957);";

TEST(a_journal_of_format_1_opens_whole) {
    RCHAN_AUTO rchan_array *array = NULL;
    RCHAN_AUTO rchan_value *item = NULL;
    size_t added = 1;
    edit_journal(format_1);
    start_with_journal(0);
    ck_assert_int_eq(put_letters(named("jobs"), "abbc"), 1);
    expect_items(named("jobs"), "[-1, \"b\", \"b\", [1, 0.5], \"c\"]");
    EXPECT(RCHAN_FAILED, rchan_join(named("jobs"), 0), "1 unfinished lease: \"a\"");
    OK(rchan_fetch(named("arrays"), &array));
    ck_assert_str_eq(rchan_array_dtype(array), "int16");
    ck_assert(!memcmp(rchan_array_data(array), (int16_t[]){5, 6}, 4));
    OK(rchan_take(named("arrays"), &item));
    OK(rchan_put_inputs(named("arrays"), &item, 1, 0, &(size_t){0}, &added));
    ck_assert_int_eq(added, 0);
}

static void give_ab(void) { put_letters(named("jobs"), "ab"); }

TEST(a_newer_format_is_refused) {
    earlier_run_ending(true, 0, give_ab);
    edit_journal("PRAGMA user_version = 2");
    expect_refusal(RCHAN_UNSUPPORTED, "format 2");
}

TEST(a_file_that_is_no_journal_is_refused) {
    static const char text[] = "one job on each line\n";
    write_file(journal_path(), text, strlen(text));
    expect_refusal(RCHAN_IO, "not a journal");
    write_file(journal_path(), text, 1);
    expect_refusal(RCHAN_IO, "not a journal");
    ck_assert(!unlink(journal_path()));
    edit_journal("CREATE TABLE items(id); PRAGMA user_version = 1");
    expect_refusal(RCHAN_IO, "not a journal");
    EXPECT(RCHAN_IO, rchan_journal_open(scratch_folder(), NULL), "is a folder");
    EXPECT(RCHAN_IO, rchan_journal_open("/dev/null", NULL), "is a device");
    ck_assert(!chdir(scratch_folder()));
    EXPECT(RCHAN_IO, rchan_journal_open("missing/run.journal", NULL), "No such file");
    EXPECT(RCHAN_INVALID, rchan_journal_open("", NULL), "empty");
}

TEST_EACH(any_name_is_a_file, index, 2, _i) {
    const char *name = index ? ":memory:" : "file:run?mode=memory";
    struct stat file;
    ck_assert(!chdir(scratch_folder()));
    OK(rchan_journal_open(name, NULL));
    ck_assert(!stat(name, &file) && file.st_size > 0);
}

enum { MANY = 2000 };

static void put_many_items(void) {
    rchan_channel *jobs = named("jobs");
    for (int job = 0; job < MANY; job++)
        OK(rchan_put_pipelined(jobs, job, "some text, so that the items fill several pages"));
    OK(rchan_flush(jobs, PATIENCE_MS));
}

static void take_many_items(void) {
    RCHAN_AUTO rchan_lease *lease = NULL;
    OK(rchan_lease_take_many(named("jobs"), MANY + 1, 0, &lease));
    const rchan_value *jobs = rchan_lease_value(lease);
    ck_assert_int_eq(rchan_value_length(jobs), MANY);
    for (int job = 0, number = 0; job < MANY; job++) {
        RCHAN_AUTO const char *text = NULL;
        if (rchan_value_at(jobs, job, &number, &text) || number != job ||
            strcmp(text, "some text, so that the items fill several pages") != 0)
            ck_abort_msg("item %d has changed", job);
    }
    OK(rchan_lease_done(lease));
}

TEST(a_finished_run_leaves_one_small_file) {
    struct stat file;
    earlier_run(put_many_items);
    ck_assert(has_log());
    earlier_run_ending(true, 0, take_many_items);
    ck_assert(!has_log() && !stat(journal_path(), &file));
    ck_assert_int_le(file.st_size, 16 << 10);
}

TEST(a_journal_is_closed_though_rchan_never_started) {
    earlier_run(give_ab);
    OK(rchan_journal_open(journal_path(), NULL));
    OK(rchan_shutdown());
    ck_assert(!has_log());
    start_with_journal(0);
    expect_items(named("jobs"), "[\"a\", \"b\"]");
}

TEST(the_log_of_a_journal_that_was_removed_is_not_used) {
    earlier_run(give_ab);
    ck_assert(has_log() && !unlink(journal_path()));
    start_with_journal(0);
    ck_assert_int_eq(put_letters(named("jobs"), "a"), 1);
    expect_items(named("jobs"), "[\"a\"]");
}

/* Damage. */

TEST(a_changed_row_or_table_is_refused) {
    static const char *const edits[] = {
        "UPDATE items SET text = 'c' WHERE text = 'b'",
        "UPDATE items SET failures = 1",
        "UPDATE inputs SET channel = 'other'",
        "DROP TABLE inputs",
    };
    earlier_run_ending(true, 0, give_ab);
    struct buffer good = read_file(journal_path());
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        write_file(journal_path(), good.bytes, good.size);
        edit_journal(edits[i]);
        expect_refusal(RCHAN_IO, "is damaged");
    }
    free(good.bytes);
}

/* Returns whether a child could open the journal. It must then have found every item unchanged. */
static bool opens_whole(void) {
    int status = 0;
    pid_t child = fork();
    if (!child) {
        if (rchan_journal_open(journal_path(), NULL))
            _exit(strstr(rchan_error(), "damaged") ? 2 : 3);
        start(0);
        take_many_items();
        _exit(rchan_shutdown());
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(!status || (WIFEXITED(status) && WEXITSTATUS(status) == 2), "status %x", status);
    return !status;
}

TEST(damage_is_refused_or_harmless) {
    enum { TRIES = 60, PAGE = 4096 };
    uint64_t random = 1;
    int refusals = 0;
    earlier_run_ending(true, 0, put_many_items);
    for (int try = 0; try < TRIES; try++) {
        struct buffer file = read_file(journal_path());
        struct buffer good = read_file(journal_path());
        size_t at = 1 + random_below(&random, (int)file.size - 1);
        if (try % 3 == 0)
            file.size = at;
        else if (try % 3 == 1)
            memset(file.bytes + at / PAGE * PAGE, 0, PAGE);
        else
            file.bytes[at] ^= 1;
        write_file(journal_path(), file.bytes, file.size);
        refusals += !opens_whole();
        write_file(journal_path(), good.bytes, good.size);
        free(file.bytes);
        free(good.bytes);
    }
    ck_assert_int_gt(refusals, TRIES * 3 / 4);
    ck_assert(opens_whole());
}

/* A second master. */

/* Starts a master that puts two items, and waits until it is killed or gets an alarm. */
static pid_t start_first_master(unsigned seconds) {
    int ready[2];
    journal_path();
    ck_assert(!pipe(ready));
    pid_t child = fork();
    if (!child) {
        start_with_journal(0);
        give_ab();
        signal(SIGALRM, SIG_DFL);
        alarm(seconds);
        ck_assert_int_eq(write(ready[1], "", 1), 1);
        for (;;)
            pause();
    }
    close(ready[1]);
    ck_assert_int_eq(read(ready[0], &(char){0}, 1), 1);
    close(ready[0]);
    return child;
}

TEST(a_second_master_is_refused_after_two_seconds) {
    pid_t first = start_first_master(2 * PATIENCE_MS / 1000);
    double began_ms = now_ms();
    EXPECT(RCHAN_TIMEOUT, rchan_journal_open(journal_path(), NULL), "another master");
    ck_assert(now_ms() - began_ms >= 2000);
    ck_assert(!kill(first, SIGKILL) && waitpid(first, NULL, 0) == first);
    start_with_journal(0);
    expect_items(named("jobs"), "[\"a\", \"b\"]");
}

TEST(a_second_master_waits_for_the_first_to_be_gone) {
    pid_t first = start_first_master(1);
    start_with_journal(0);
    ck_assert_int_eq(waitpid(first, NULL, 0), first);
    expect_items(named("jobs"), "[\"a\", \"b\"]");
}

TEST(a_forked_child_leaves_the_journal_alone) {
    int status = 0;
    earlier_run(give_ab);
    OK(rchan_journal_open(journal_path(), NULL));
    pid_t child = fork();
    if (!child) {
        EXPECT(RCHAN_INVALID, rchan_journal_sql(NULL, "SELECT 1", NULL), "forked child");
#ifndef __SANITIZE_THREAD__ /* It lets no child of a process with threads start one. */
        start(0);
        EXPECT(RCHAN_INVALID, rchan_channel_named(&(rchan_channel *){0}, "jobs"), "forked child");
#endif
        _exit(rchan_shutdown());
    }
    ck_assert(waitpid(child, &status, 0) == child && !status);
    ck_assert(has_log());
    OK(rchan_shutdown());
}

/* A full disk. A limit on the size of files stands in for it. */

static int *acknowledged; /* shared with the child */

static void fill_the_disk(void) {
    rchan_channel *jobs = named("jobs");
    rchan_channel *unnamed = channel_on(1, 1);
    rchan_future *taker = blocked_take(2, named("empty"));
    rchan_lease *lease = NULL;
    OK(rchan_put(named("leased"), 7));
    OK(rchan_lease_take(named("leased"), 0, &lease));
    ck_assert(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}));
    rchan_status status = RCHAN_OK;
    while (!(status = rchan_put(jobs, *acknowledged)))
        ++*acknowledged;
    EXPECT(RCHAN_IO, status, "cannot write the journal");
    EXPECT(RCHAN_IO, rchan_take(jobs, &(int){0}), "File too large");
    EXPECT(RCHAN_FAILED, rchan_wait(taker, PATIENCE_MS), "File too large");
    EXPECT(RCHAN_IO, rchan_lease_reply(lease, unnamed, 1), "File too large");
    EXPECT(RCHAN_IO, rchan_put(named("new"), 1), "File too large");
    OK(rchan_put(unnamed, 1));
    OK(rchan_lease_take(unnamed, 0, &lease));
    OK(rchan_lease_done(lease));
    EXPECT(RCHAN_IO, rchan_shutdown(), "running again resumes");
}

TEST(a_full_disk_stops_the_journal_and_loses_nothing) {
    acknowledged =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    earlier_run_ending(false, 1, fill_the_disk);
    start_with_journal(0);
    size_t length = 0;
    OK(rchan_channel_length(named("jobs"), &length));
    ck_assert_int_gt(length, 0);
    ck_assert_int_eq(length, *acknowledged);
    for (int job = 0; job < *acknowledged; job++)
        ck_assert_int_eq(take_int(named("jobs")), job);
    expect_items(named("leased"), "[7]");
}

/* A crash of the host. This function replaces the C library's for SQLite, and keeps a copy of each
 * file as it was when it was last synced. Those copies are what is sure to survive. */

static atomic_bool keeps_copies;
static atomic_int synced_logs;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved. */
int fdatasync(int descriptor) {
    char link[32];
    char path[PATH_MAX] = "";
    char copy[PATH_MAX + 16];
    struct stat file;
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (keeps_copies && readlink(link, path, sizeof path - 1) > 0 && !fstat(descriptor, &file) &&
        S_ISREG(file.st_mode)) {
        snprintf(copy, sizeof copy, "%s/synced-%s", scratch_folder(), basename(path));
        int out = creat(copy, 0600);
        ck_assert_int_eq(sendfile(out, descriptor, &(off_t){0}, file.st_size), file.st_size);
        close(out);
        synced_logs += strstr(path, "-wal") != NULL;
    }
    return (int)syscall(SYS_fdatasync, descriptor);
}

static void put_and_await_sync(void) {
    give_ab();
    int before = synced_logs;
    for (double end = now_ms() + PATIENCE_MS; synced_logs == before; usleep(1000))
        ck_assert(now_ms() < end);
    OK(rchan_journal_sql(NULL, "SELECT 1", NULL)); /* It waits for the rest of the sync. */
}

TEST(a_commit_reaches_the_disk_though_nothing_follows_it) {
    char synced[PATH_MAX];
    keeps_copies = true;
    earlier_run(put_and_await_sync);
    keeps_copies = false;
    snprintf(synced, sizeof synced, "%s/synced-run.journal", scratch_folder());
    OK(rchan_journal_open(synced, NULL));
    start(0);
    expect_items(named("jobs"), "[\"a\", \"b\"]");
}

static void put_twice_and_await_sync(void) {
    OK(rchan_put(named("jobs"), 1));
    put_and_await_sync();
}

TEST(a_sync_leaves_no_log_whose_damage_could_undo_it) {
    char log[PATH_MAX + 8];
    struct stat file;
    keeps_copies = true;
    earlier_run(put_twice_and_await_sync);
    snprintf(log, sizeof log, "%s-wal", journal_path());
    ck_assert(!stat(log, &file));
    ck_assert_int_eq(file.st_size, 0);
}
