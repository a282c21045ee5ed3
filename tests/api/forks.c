/* A forked child is not a member: it uses no link, and ends when the function that forked does. */
#include "tests/support/cluster.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RETURNS, FAILS, EXITS, ENDINGS, EXIT_STATUS = 7 };

static atomic_bool is_child;

/* It runs after rchan's own exit handler. A child has none of its parent's other threads, so a
 * sanitizer's check at exit would take their memory for leaks. */
static void skip_leak_check(void) {
    if (is_child)
        _exit(EXIT_STATUS);
}

__attribute__((constructor)) static void register_exit_handler(void) { atexit(skip_leak_check); }

/* Takes the result of a fork. Returns -1 in the child. In the parent, it waits for the child and
 * returns its exit status. */
static int await_child(pid_t child) {
    int ending = 0;
    is_child = !child;
    if (is_child) {
        alarm(PATIENCE_MS / 1000);
        return -1;
    }
    return waitpid(child, &ending, 0) == child && WIFEXITED(ending) ? WEXITSTATUS(ending) : 99;
}

static int fork_and_wait(void) { return await_child(fork()); }

static bool is_refused(rchan_status status) {
    return status == RCHAN_INVALID && strstr(rchan_error(), "this process was forked");
}

static bool refuses_all(rchan_channel *channel, rchan_lease *lease) {
    RCHAN_AUTO rchan_value *list = NULL;
    rchan_value *out = NULL;
    rchan_traffic_so_far();
    return !rchan_pack(&list, 1, 2) && is_refused(rchan_put(channel, 1)) &&
           is_refused(rchan_lease_done(lease)) && is_refused(rchan_remote_do(1, "echo")) &&
           is_refused(rchan_select(&channel, 1, RCHAN_FOREVER, NULL, &out)) &&
           is_refused(rchan_pmap(&out, "echo", list, NULL)) && is_refused(rchan_init(0, NULL)) &&
           is_refused(rchan_connect("none")) && is_refused(rchan_shutdown());
}

static void ignore(rchan_event event, int id, const char *sentence, void *context) {
    (void)event, (void)id, (void)sentence, (void)context;
}

/* The child releases the handles too. That must not return the lease, or free the channel. */
REMOTE(fork_with_handles) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    RCHAN_AUTO rchan_lease *lease = NULL;
    RCHAN_AUTO rchan_watch *watch = NULL;
    int ending = 0;
    TRY(rchan_unpack(args, &ending));
    TRY(rchan_channel_new(&channel, 1, 1, NULL));
    TRY(rchan_put(channel, 0));
    TRY(rchan_lease_take(channel, 0, &lease));
    TRY(rchan_watch_new(&watch, ignore, NULL));
    int status = fork_and_wait();
    if (!is_child) {
        TRY(rchan_lease_done(lease));
        return rchan_pack(result, status);
    }
    if (!refuses_all(channel, lease))
        _exit(98);
    if (ending == EXITS)
        exit(EXIT_STATUS);
    return ending == FAILS ? rchan_fail("the child fails") : rchan_pack(result, -1);
}

OWNER_TEST(the_child_of_a_call_ends_with_it) {
    static const int statuses[] = {[RETURNS] = 0, [FAILS] = 1, [EXITS] = EXIT_STATUS};
    for (int ending = 0; ending < ENDINGS; ending++) {
        int status = -1;
        OK(rchan_remotecall_fetch(&status, owner, "fork_with_handles", ending));
        ck_assert_int_eq(status, statuses[ending]);
    }
    ck_assert_uint_eq(rchan_workers(NULL, 0), 3);
    ck_assert_uint_eq(owned_by(1), 0);
}

/* ThreadSanitizer does not hear of such a fork, so the child could wait for one of its locks. */
#ifndef __SANITIZE_THREAD__

/* As _Fork does, this runs no fork handlers. */
static pid_t raw_fork(void) { return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); }

REMOTE(fork_without_handlers) {
    int status = await_child(raw_fork());
    return is_child ? RCHAN_FAILED : rchan_pack(result, status);
}

OWNER_TEST(a_child_made_without_fork_handlers_answers_no_call) {
    for (int i = 0; i < 2; i++) {
        int status = -1;
        OK(rchan_remotecall_fetch(&status, owner, "fork_without_handlers"));
        ck_assert_int_eq(status, 1);
    }
}

static void fork_in_destructor(void *statuses) {
    int status = await_child(raw_fork());
    if (!is_child)
        rchan_put(statuses, status);
}

TEST(a_child_made_without_fork_handlers_ends_with_its_destructor) {
    static const rchan_object_type type = {"forking", .destroy = fork_in_destructor};
    start(0);
    RCHAN_AUTO rchan_channel *statuses = channel_on(1, 1);
    rchan_object *object = NULL;
    OK(rchan_object_new(&object, &type, statuses));
    rchan_release(object);
    ck_assert_int_eq(take_int(statuses), 0);
}

#endif

/* A child that went on to the batch's next item would end with another status. */
REMOTE(fork_once) {
    if (is_child)
        _exit(97);
    return rchan_pack(result, fork_and_wait());
}

TEST(the_child_of_a_map_runs_no_further_item) {
    RCHAN_AUTO rchan_value *items = list_to(4);
    RCHAN_AUTO rchan_value *results = NULL;
    start(1);
    OK(rchan_pmap(&results, "fork_once", items, &(rchan_pmap_options){.batch_size = 4}));
    expect_json(results, "[0, 0, 0, 0]");
}

static rchan_status fork_in_tile(const rchan_tile *tile, const rchan_value *args,
                                 rchan_value **result, void *context) {
    (void)tile;
    return remote_fork_once(args, result, context);
}

__attribute__((constructor)) static void register_tile_function(void) {
    rchan_register_tile_function("fork_in_tile", fork_in_tile, NULL);
}

TEST_EACH(the_child_of_a_tile_function_ends_with_it, workers, 2, _i) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    const char *folder = scratch_folder();
    start(workers);
    OK(rchan_write_shards(folder, &(rchan_write_options){2, 1, &(int64_t){40}}));
    OK(rchan_source_open(&source, &folder, 1));
    rchan_load_options options = {
        .device = RCHAN_DEVICE_CPU, .tile_rows = 10, .function = "fork_in_tile"};
    OK(rchan_load(&dataset, source, &options));
    for (int i = 0; i < 4; i++)
        expect_json(rchan_dataset_tile(dataset, i)->value, "0");
}

enum { FORKS = 30 };

static atomic_bool has_forked_all;

/* Thread 0 forks while the others keep the core's lock busy. */
static void fork_or_use(int index, void *channel) {
    while (index && !has_forked_all) {
        OK(rchan_put(channel, 1));
        take_int(channel);
    }
    for (int i = 0; !index && i < FORKS; i++) {
        RCHAN_AUTO rchan_channel *own = channel_on(2, 1);
        int status = fork_and_wait();
        if (is_child) {
            rchan_release(own);
            _exit(!is_refused(rchan_put(channel, 1)));
        }
        ck_assert_int_eq(status, 0);
        OK(rchan_put(own, 1));
    }
    has_forked_all = true;
}

TEST(the_child_of_a_busy_master_can_release_its_handles) {
    start(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, RCHAN_UNBOUNDED);
    in_threads(3, fork_or_use, channel);
}
