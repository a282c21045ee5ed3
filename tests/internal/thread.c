/* Moving a thread to an idle CPU. Whether it moves depends on the machine's load. */
#include "runtime/base/thread.h"
#include "tests/support/harness.h"

#include <sched.h>

TEST_EACH(a_move_leaves_the_affinity_as_it_was, is_pinned, 2, _i) {
    cpu_set_t before;
    cpu_set_t after;
    ck_assert(!sched_getaffinity(0, sizeof before, &before));
    if (is_pinned) {
        CPU_ZERO(&before);
        CPU_SET(sched_getcpu(), &before);
        ck_assert(!sched_setaffinity(0, sizeof before, &before));
    }
    for (int i = 0; i < 100; i++) {
        thread_move_if_cpu_is_idle();
        ck_assert(!sched_getaffinity(0, sizeof after, &after));
        ck_assert(CPU_EQUAL(&before, &after));
    }
}
