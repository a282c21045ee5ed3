#include "tests/support/harness.h"

#include <errno.h>
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TEST_LIMIT_SECONDS = 120 };

static Suite *suite;

void harness_add(const TTest *test, int variants) {
    if (rchan_myid() != 1)
        return;
    if (!suite)
        suite = suite_create(program_invocation_short_name);
    TCase *alone = tcase_create(test->name); /* so that CK_RUN_CASE can choose it */
    tcase_set_timeout(alone, TEST_LIMIT_SECONDS);
    tcase_add_loop_test(alone, test, 0, variants);
    suite_add_tcase(suite, alone);
}

void expect_at(const char *file, int line, rchan_status wanted, rchan_status got,
               const char *words) {
    if (got != wanted || !strstr(rchan_error(), words))
        ck_abort_msg("%s:%d: wanted %s with \"%s\", got %s with \"%.900s\"", file, line,
                     rchan_status_name(wanted), words, rchan_status_name(got), rchan_error());
}

/* The launcher "pretend". Each of its hosts is this machine under another name, so its workers are
 * reached by TCP on loopback. */
static rchan_status pretend(const rchan_launch_request *request, void *context) {
    (void)context;
    for (const rchan_host *host = request->hosts; host < request->hosts + request->host_count;
         host++) {
        char name[300];
        snprintf(name, sizeof name, "RCHAN_HOSTNAME=%s", host->name);
        const char *words[] = {"env", name, "sh", "-c", request->script, NULL};
        TRY(rchan_launch_run(request, words, host->name, 1, host->workers));
    }
    return RCHAN_OK;
}

__attribute__((constructor)) static void register_pretend(void) {
    static const rchan_launcher launcher = {"pretend", pretend};
    rchan_launcher_register(&launcher);
    setenv("RCHAN_LISTEN", "lo", true);
}

void start(int workers) {
    OK(rchan_init(0, NULL));
    OK(rchan_addprocs(workers, NULL));
}

struct thread {
    pthread_t id;
    void (*run)(int index, void *context);
    int index;
    void *context;
};

static void *run_thread(void *argument) {
    const struct thread *thread = argument;
    thread->run(thread->index, thread->context);
    return NULL;
}

void in_threads(int count, void (*run)(int index, void *context), void *context) {
    struct thread threads[count];
    for (int i = 0; i < count; i++) {
        threads[i] = (struct thread){.run = run, .index = i, .context = context};
        ck_assert_int_eq(pthread_create(&threads[i].id, NULL, run_thread, &threads[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i].id, NULL);
}

double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *place) {
    (void)facts, (void)type, (void)place;
    return remove(path);
}

static void remove_scratch(void) { nftw(scratch_folder(), remove_entry, 4, FTW_DEPTH | FTW_PHYS); }

const char *scratch_folder(void) {
    static char folder[] = "rchan-test.XXXXXX";
    static bool made;
    if (!made) {
        ck_assert_ptr_nonnull(mkdtemp(folder));
        atexit(remove_scratch);
    }
    made = true;
    return folder;
}

int main(int argc, char **argv) {
    if (rchan_myid() != 1)
        return getenv("TEST_WORKERS_FAIL") ? 7 : (int)rchan_init(argc, argv);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
