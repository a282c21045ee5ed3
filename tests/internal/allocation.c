/* Runs a small program again and again. The first run fails rchan's first allocation, the second
 * run fails the second, and so on. The program may fail, but it must never crash, hang, give a
 * wrong result or make a sanitizer report.
 *
 * The linker sends the library's calls of the allocator here, and leaves ZeroMQ's alone. */
#include "tests/support/cluster.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FAILED_CLEANLY = 2, WRONG = 3, WORKER_CRASHED = 4 };

#ifdef RCHAN_SANITIZED
enum { STRIDE = 11 };
#else
enum { STRIDE = 1 };
#endif

static atomic_long allocations, first_failure = -1;
static atomic_bool keeps_failing;

static bool fails(void) {
    long number = first_failure < 0 ? -2 : allocations++;
    return number == first_failure || (keeps_failing && number > first_failure);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names. */
#define WRAP(type, name, parameters, arguments) \
    type __real_##name parameters;              \
    type __wrap_##name parameters { return fails() ? NULL : __real_##name arguments; }
WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t most), (text, most))
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

/* The master and its workers each append their stderr to the file that TEST_ERRORS names. The
 * master cannot be left to forward its workers' output, as that needs memory too. */
__attribute__((constructor)) static void redirect_errors(void) {
    const char *path = getenv("TEST_ERRORS");
    if (!path)
        return;
    int file = open(path, O_WRONLY | O_APPEND);
    if (file < 0 || dup2(file, STDERR_FILENO) < 0)
        abort();
    close(file);
}

REMOTE(fail_from) {
    long first = 0;
    bool lasting = false;
    TRY(rchan_unpack(args, &first, &lasting));
    keeps_failing = lasting;
    first_failure = first;
    return RCHAN_OK;
}

REMOTE(allocations) {
    first_failure = -1;
    return rchan_pack(result, (long)allocations);
}

static void require(bool is_right) {
    if (!is_right)
        _exit(WRONG);
}

REMOTE(double_one) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    RCHAN_AUTO rchan_lease *lease = NULL;
    RCHAN_AUTO rchan_array *array = NULL;
    int number = 0;
    TRY(rchan_unpack(args, &jobs, &results));
    TRY(rchan_lease_take(jobs, RCHAN_FOREVER, &lease));
    TRY(rchan_unpack(rchan_lease_value(lease), &number, &array));
    return rchan_lease_reply(lease, results, 2 * number, array, jobs);
}

static rchan_status use_channels(int owner) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    RCHAN_AUTO rchan_channel *again = NULL;
    RCHAN_AUTO rchan_array *array = NULL;
    RCHAN_AUTO rchan_array *returned = NULL;
    RCHAN_AUTO rchan_future *call = NULL;
    RCHAN_AUTO rchan_value *result = NULL;
    int number = 0;
    TRY(rchan_channel_new(&jobs, owner, 1, "int,array"));
    TRY(rchan_channel_new(&results, owner, 1, NULL));
    TRY(rchan_array_new(&array, "int32", 1, &(int64_t){5}));
    TRY(rchan_remotecall(&call, 2, "double_one", jobs, results));
    TRY(rchan_bind(results, &call, 1));
    TRY(rchan_put(jobs, 21, array));
    TRY(rchan_select(&results, 1, RCHAN_FOREVER, NULL, &result));
    TRY(rchan_unpack(result, &number, &returned, &again));
    require(number == 42 && rchan_array_nbytes(returned) == 20 && rchan_owner(again) == owner);
    return rchan_fetch(call);
}

/* The items are of three sizes. After a refusal the channel must have exactly the prefix. */
static rchan_status use_pipeline(int owner) {
    enum { COUNT = 8 };
    static char text[5000];
    RCHAN_AUTO rchan_channel *channel = NULL;
    uint64_t stored = 0;
    TRY(rchan_channel_new(&channel, owner, COUNT, NULL));
    rchan_status status = RCHAN_OK;
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; !status && i < COUNT; i++)
        status = rchan_put_pipelined(channel, i, text + (i == 5 ? 0 : i == 3 ? 4000 : 4990));
    rchan_status flushed = rchan_flush(channel, RCHAN_FOREVER);
    TRY(rchan_pipelined_stored(channel, &stored));
    require(status || flushed || stored == COUNT);
    for (uint64_t i = 0, number = 0; i <= stored; i++) {
        RCHAN_AUTO rchan_value *rest = NULL;
        rchan_status taken = rchan_take_within(channel, 0, &number, &rest);
        require(taken != (i < stored ? RCHAN_TIMEOUT : RCHAN_OK) && (taken || number == i));
        if (taken && taken != RCHAN_TIMEOUT)
            return taken;
    }
    return flushed ? flushed : status;
}

/* One job goes round. It counts its rounds, and each round adds an item to the log. */
REMOTE(go_round) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *log = NULL;
    RCHAN_AUTO rchan_lease *lease = NULL;
    RCHAN_AUTO rchan_array *array = NULL;
    size_t rounds = 0;
    size_t logged = 0;
    size_t others = 0;
    TRY(rchan_channel_named(&jobs, "jobs"));
    TRY(rchan_channel_named(&log, "log"));
    rchan_status status = rchan_lease_take(jobs, 0, &lease);
    require(status != RCHAN_TIMEOUT);
    TRY(status);
    TRY(rchan_unpack(rchan_lease_value(lease), &rounds, &array));
    TRY(rchan_channel_length(log, &logged));
    TRY(rchan_channel_length(jobs, &others));
    require(logged == rounds && !others && rchan_array_nbytes(array) == 20);
    TRY(rchan_lease_put(lease, log, "a round"));
    return rchan_lease_reply(lease, jobs, rounds + 1, array);
}

/* Every run has the same journal, so each checks what the failures of the earlier ones left. */
static rchan_status use_journal(void) {
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_array *array = NULL;
    RCHAN_AUTO rchan_value *job = NULL;
    char path[64];
    snprintf(path, sizeof path, "%s/.journal", scratch_folder());
    rchan_status status = rchan_journal_open(path, NULL);
    require(!status || status == RCHAN_NO_MEMORY);
    TRY(status);
    TRY(rchan_channel_named(&jobs, "jobs"));
    TRY(rchan_array_new(&array, "int32", 1, &(int64_t){5}));
    TRY(rchan_pack(&job, 0, array));
    TRY(rchan_put_inputs(jobs, &job, 1, RCHAN_FOREVER, &(size_t){0}, NULL));
    return rchan_remotecall_fetch(NULL, 2, "go_round");
}

static rchan_status use_parallel(void) {
    RCHAN_AUTO rchan_value *items = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    RCHAN_AUTO rchan_shared_array *shared = NULL;
    RCHAN_AUTO const char *json = NULL;
    TRY(rchan_pack(&items, 1, "two", 3.5));
    TRY(rchan_pmap(&results, "echo", items, &(rchan_pmap_options){.batch_size = 2}));
    TRY(rchan_value_json(results, &json));
    require(!strcmp(json, "[1, \"two\", 3.5]"));
    TRY(rchan_shared_array_new(&shared, "int64", 1, &(int64_t){9}, NULL));
    return rchan_everywhere("myid", shared);
}

static uint32_t right_crc32;

static rchan_status use_loader(rchan_destination into) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    TRY(rchan_source_open(&source, &(const char *){scratch_folder()}, 1));
    TRY(rchan_load(
        &dataset, source,
        &(rchan_load_options){RCHAN_DEVICE_CPU, into, .tile_rows = 6, .checksum = true}));
    uint32_t crc32 = rchan_dataset_report(dataset)->crc32;
    require(!right_crc32 || crc32 == right_crc32);
    right_crc32 = crc32;
    return RCHAN_OK;
}

static rchan_status use_membership(void) {
    TRY(rchan_addprocs(1, NULL));
    return rchan_rmprocs((int[]){3}, 1, RCHAN_FOREVER);
}

enum { PROGRAMS = 9 };

static rchan_status run_program(int program) {
    return program < 2    ? use_channels(1 + program)
           : program == 2 ? use_parallel()
           : program == 3 ? use_membership()
           : program == 8 ? use_journal()
           : program >= 6 ? use_pipeline(program - 5)
                          : use_loader(program == 4 ? RCHAN_INTO_TILES : RCHAN_INTO_ARRAY);
}

/* Exits with 0 if the program made too few allocations to reach the failing one. */
static _Noreturn void try_once(int program, int id, long first, bool lasting) {
    long made = 0;
    signal(SIGALRM, SIG_DFL);
    alarm(PATIENCE_MS / 1000);
    redirect_errors();
    require(!rchan_init(0, NULL) && !rchan_addprocs(1, NULL));
    require(program < 4 || program >= 6 || !run_program(program));
    rchan_status status = rchan_remotecall_fetch(NULL, id, "fail_from", first, lasting);
    if (!status)
        status = run_program(program);
    require(!status || *rchan_error());
    first_failure = -1;
    rchan_status last = rchan_remotecall_fetch(&made, id, "allocations");
    if (rchan_remotecall_fetch(NULL, 2, "myid") && strstr(rchan_error(), "signal") &&
        !strstr(rchan_error(), "signal 9"))
        _exit(WORKER_CRASHED);
    rchan_shutdown();
    _exit(status || last || made > first ? FAILED_CLEANLY : 0);
}

/* Returns what the last run wrote to stderr, and empties the file for the next run. */
static const char *take_errors(int file) {
    static char text[1 << 16];
    ssize_t size = pread(file, text, sizeof text - 1, 0);
    ck_assert(size >= 0 && !ftruncate(file, 0));
    text[size] = '\0';
    return text;
}

TEST_EACH(each_allocation_can_fail, variant, 4 * PROGRAMS, _i) {
    int program = variant % PROGRAMS;
    int id = 1 + variant / PROGRAMS % 2;
    bool lasting = variant >= 2 * PROGRAMS;
    OK(rchan_write_shards(scratch_folder(), &(rchan_write_options){2, 1, &(int64_t){10}}));
    char path[64];
    snprintf(path, sizeof path, "%s/.errors", scratch_folder());
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    setenv("TEST_ERRORS", path, true);
    int ending = 1;
    long first = 0;
    for (; ending; first += STRIDE) {
        if (!fork())
            try_once(program, id, first, lasting);
        ck_assert(wait(&ending) > 0);
        const char *errors = take_errors(file);
        bool has_report = strstr(errors, "Sanitizer") || strstr(errors, "runtime error");
        ck_assert_msg(!has_report && (!ending || ending == W_EXITCODE(FAILED_CLEANLY, 0)),
                      "program %d, with allocation %ld failing on %d, ended with 0x%x:\n%.3000s",
                      program, first, id, ending, errors);
    }
    close(file);
    ck_assert_int_gt(first, STRIDE);
}
