/* Programs that tests/cli watches from outside. The argument names the scene. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: some tests compile this file as a user would, with only -std=c11 */
#endif

#include <rchan/rchan.h>

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Writes each line in pieces, and leaves the last one without a newline. */
static rchan_status chatter(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    for (int line = 0; line < 200; line++) {
        printf("line %d", line);
        fflush(stdout);
        printf(" of %d\n", rchan_myid());
    }
    fprintf(stderr, "grumble\n");
    printf("unfinished");
    return rchan_fail("out of words");
}

static rchan_status spin(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    static atomic_bool never;
    puts("busy");
    while (!never)
        continue;
    return RCHAN_OK;
}

static rchan_status end_with(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    int how = 0;
    if (!rchan_unpack(args, &how) && how < 0)
        raise(-how);
    exit(how);
}

static rchan_status repeat(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    while (puts("again") >= 0)
        continue;
    return RCHAN_OK;
}

static rchan_status take_from(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *channel = NULL;
    return rchan_unpack(args, &channel) ? RCHAN_FAILED : rchan_take(channel);
}

static rchan_status fail_oddly(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)result, (void)context;
    return rchan_fail("first\033[2J\xff\nsecond");
}

/* Makes a failure and leaks an object, both with control characters in their text. */
static int odd_names(void) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    return rchan_remote_do(2, "fail_oddly") ||
           rchan_remotecall_fetch(NULL, 2, "fail_oddly") != RCHAN_FAILED ||
           rchan_channel_new(&channel, 2, 1, NULL) ||
           rchan_set_label(channel, "label\033[2J\xc2\x9b\n") || rchan_put(channel, channel);
}

static int crowd(void) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    char label[202] = {[199] = '\xc3', '\xa9'};
    memset(label, 'a', 199);
    bool failed = rchan_channel_new(&channel, 1, 1, NULL) || rchan_set_label(channel, label);
    for (int i = 0; i < 30 && !failed; i++)
        failed = rchan_remote_do(2, "take_from", channel);
    return failed || rchan_take(channel);
}

static void exit_on_signal(int signal_number) { exit(signal_number); } /* NOLINT: as users do */

/* Any call on this process leaves a thread idle, which keeps the program's first signal mask. */
static void leave_interrupts_to_an_idle_thread(void) {
    sigset_t interrupts;
    rchan_remotecall_fetch(NULL, 1, "nonesuch");
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupts, NULL);
}

static int linger(void) { return rchan_remote_do(2, "spin") || getchar() != EOF; }

/* Pipelines items to a full channel, and then takes them. */
static int stream(int count) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    rchan_status status = rchan_channel_new(&channel, 2, 1, NULL);
    if (!status)
        status = rchan_put(channel, 0);
    for (int n = 1; !status && n != count; n++)
        status = rchan_put_pipelined(channel, n);
    for (int n = 0; !status && n != count; n++)
        status = rchan_take(channel, &(int){0});
    return status;
}

static int play(const char *scene) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    if (!strcmp(scene, "chatter"))
        return rchan_remote_do(2, "chatter") ||
               rchan_remotecall_fetch(NULL, 3, "chatter") != RCHAN_FAILED ||
               rchan_remotecall_fetch(NULL, 2, "nonesuch") != RCHAN_NOT_FOUND;
    if (!strcmp(scene, "crash"))
        return rchan_remotecall_fetch(NULL, 2, "end_with", -SIGTERM) != RCHAN_DIED;
    if (!strcmp(scene, "exit in a call"))
        return rchan_remotecall_fetch(NULL, 1, "end_with", 42) != RCHAN_OK;
    if (!strcmp(scene, "repeat"))
        return rchan_remotecall_fetch(NULL, 2, "repeat");
    if (!strcmp(scene, "eight bytes")) /* which an eventfd would take for a count */
        return printf("1234567\n") < 0 || fflush(stdout) ||
               rchan_remotecall_fetch(NULL, 2, "chatter") != RCHAN_FAILED;
    if (!strcmp(scene, "cycle"))
        return rchan_channel_new(&channel, 2, 1, NULL) || rchan_set_label(channel, "ouroboros") ||
               rchan_put(channel, channel);
    if (!strcmp(scene, "rally") && !rchan_channel_new(&channel, 2, 1, NULL))
        for (int ball = 0; !rchan_put(channel, ball) && !rchan_take(channel, &ball);)
            continue;
    if (!strcmp(scene, "endless stream"))
        return stream(-1);
    if (!strcmp(scene, "short stream"))
        return stream(4);
    if (!strcmp(scene, "crowd"))
        return crowd();
    if (!strcmp(scene, "odd_names"))
        return odd_names();
    while (!strcmp(scene, "flood") && !rchan_remote_do(2, "spin"))
        continue;
    if (!strcmp(scene, "fork") && !fork())
        _exit(getchar() != EOF);
    if (!strcmp(scene, "exit on a signal to an idle thread"))
        leave_interrupts_to_an_idle_thread();
    else if (strcmp(scene, "exit on a signal") != 0)
        return linger();
    signal(SIGINT, exit_on_signal);
    return rchan_channel_new(&channel, 1, 1, NULL) || rchan_remote_do(2, "spin") ||
           rchan_take(channel);
}

int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[1], "slow start") && rchan_myid() == 2)
        spin(NULL, NULL, NULL);
    if (rchan_register("chatter", chatter, NULL) || rchan_register("spin", spin, NULL) ||
        rchan_register("end_with", end_with, NULL) || rchan_register("repeat", repeat, NULL) ||
        rchan_register("take_from", take_from, NULL) ||
        rchan_register("fail_oddly", fail_oddly, NULL) || rchan_init(argc, argv) || argc != 2 ||
        rchan_addprocs(2, NULL))
        return 1;
    return play(argv[1]);
}
