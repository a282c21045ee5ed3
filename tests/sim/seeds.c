/* Usage: simulate [FIRST-SEED [COUNT]], and the same for simulate_journal
 *
 * Runs COUNT seeds, and stops at the first that fails. If only FIRST-SEED is given, its run is
 * printed. `simulate` also records that run if RCHAN_TRACE is set. */
#include "tests/sim/world.h"

#include <inttypes.h>
#include <signal.h>

/* The rules for retries read the monotonic clock, so the linker gives the library the simulated
 * one. It does not start at 0, which the real one never shows. */
/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock == CLOCK_REALTIME)
        return __real_clock_gettime(clock, time);
    int64_t now_ms = 1000 + world.now_ms + world.paused_ms;
    *time = (struct timespec){now_ms / 1000, now_ms % 1000 * MILLISECOND_NS};
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* A failed ASSERT in the library has printed itself, and has called abort. */
static void on_abort(int signal) {
    (void)signal;
    fail_run("the library aborted");
}

int main(int argc, char **argv) {
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
    uint64_t first = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : argc > 1 ? 1 : 20000;
    uint64_t digest = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        memset(&world, 0, offsetof(struct world, records));
        world.last_id = 0;
        world.seed = world.random = seed;
        world.traced = argc == 2;
        run_seed();
        digest += world.digest;
    }
    printf("%" PRIu64 " seeds passed: ", count);
    print_totals();
    printf("; digest %016" PRIx64 "\n", digest);
}
