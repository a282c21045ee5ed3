/* Workers that run calls on their main thread. */
#include "tests/support/cluster.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t has_signal;
static rchan_channel *heard; /* only the main thread uses it */

static void on_signal(int signal_number) { has_signal = signal_number; }

static void on_idle(void *context) {
    (void)context;
    int signal_number = has_signal;
    has_signal = 0;
    if (signal_number && heard)
        rchan_put(heard, signal_number);
}

__attribute__((constructor)) static void choose_main_thread(void) {
    if (!getenv("TEST_PLAIN_WORKER"))
        rchan_use_main_thread(on_idle, NULL);
}

static bool is_main_thread(void) { return gettid() == getpid(); }

REMOTE(on_main) { return rchan_pack(result, (int)is_main_thread()); }
REMOTE(require_main) { return is_main_thread() ? RCHAN_OK : rchan_fail("on another thread"); }

REMOTE(report_signals) {
    TRY(rchan_unpack(args, &heard));
    return signal(SIGUSR1, on_signal) == SIG_ERR ? rchan_fail("no handler") : RCHAN_OK;
}

static int on_main(int id) {
    int answer = -1;
    OK(rchan_remotecall_fetch(&answer, id, "on_main"));
    return answer;
}

TEST(every_kind_of_call_runs_there_but_only_in_a_worker_that_asks) {
    RCHAN_AUTO rchan_value *items = list_to(5000);
    RCHAN_AUTO rchan_value *results = NULL;
    RCHAN_AUTO rchan_pool *pool = NULL;
    start(1);
    OK(rchan_pmap(&results, "require_main", items, &(rchan_pmap_options){.batch_size = 5}));
    OK(rchan_pool_new(&pool, NULL));
    for (int i = 0; i < 200; i++)
        OK(rchan_pool_remotecall_fetch(NULL, pool, "require_main"));
    OK(rchan_addprocs(1, &(rchan_launch){.threads = 3}));
    OK(rchan_addprocs(1, &(rchan_launch){.variables = (const char *[]){"TEST_PLAIN_WORKER=1", 0}}));
    ck_assert(!on_main(1) && on_main(2) && on_main(3) && !on_main(4));
}

static atomic_int replayed_on_main;
REMOTE(note_thread) { return rchan_pack(result, replayed_on_main = is_main_thread()); }
REMOTE(noted) { return rchan_pack(result, replayed_on_main + is_main_thread()); }

TEST(so_do_a_replay_and_the_call_that_waited_for_it) {
    int both = 0;
    start(0);
    OK(rchan_everywhere_with("note_thread", NULL, &(rchan_everywhere_options){.replay = true}));
    OK(rchan_addprocs(1, &(rchan_launch){.replace_dead = true}));
    OK(rchan_kill(2, "was tested"));
    OK(rchan_remotecall_fetch(&both, 3, "noted"));
    ck_assert_int_eq(both, 2);
}

TEST(other_threads_run_calls_only_while_the_main_thread_is_blocked) {
    start(1);
    RCHAN_AUTO rchan_channel *first = channel_on(1, 1);
    RCHAN_AUTO rchan_channel *second = channel_on(1, 1);
    for (int i = 0; i < 50; i++) {
        RCHAN_AUTO rchan_future *main_call = blocked_take(2, first);
        RCHAN_AUTO rchan_future *other_call = blocked_take(2, second);
        ck_assert(!on_main(2));
        OK(rchan_put(first, i));
        ck_assert(fetch_int(main_call) == i && on_main(2));
        OK(rchan_put(second, i));
        ck_assert(on_main(2) && fetch_int(other_call) == i && on_main(2));
    }
}

TEST_EACH(a_worker_leaves_whatever_its_main_thread_is_doing, variant, 3, _i) {
    RCHAN_AUTO rchan_future *call = NULL;
    start(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 1);
    if (variant == 1)
        call = blocked_take(2, channel);
    else
        OK(rchan_remotecall(&call, 2, variant ? "spin" : "myid"));
    OK(rchan_rmprocs((int[]){2}, 1, PATIENCE_MS));
    EXPECT(RCHAN_DIED, rchan_wait(call, 0), "was removed");
}

/* A signal that comes just before the thread sleeps is heard with the next one. */
TEST(a_signal_wakes_an_idle_main_thread) {
    start(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, RCHAN_UNBOUNDED);
    OK(rchan_remotecall_fetch(NULL, 2, "report_signals", channel));
    for (int round = 0; round < 3; round++) {
        int signal_number = 0;
        for (double end = now_ms() + PATIENCE_MS; !signal_number && now_ms() < end;) {
            ck_assert(!kill(pid_of(2), SIGUSR1));
            rchan_take_within(channel, 500, &signal_number);
        }
        ck_assert_int_eq(signal_number, SIGUSR1);
    }
    ck_assert(on_main(2));
}
