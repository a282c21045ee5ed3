/* Workers whose heartbeats are held up, though they are not stopped. */
#include "runtime/driver/state.h"
#include "tests/support/cluster.h"

#include <unistd.h>

REMOTE(hold_the_link) {
    bool computes = false;
    TRY(rchan_unpack(args, &computes));
    pthread_mutex_lock(&driver.link_mutex);
    for (double end = now_ms() + (computes ? 2500 : PATIENCE_MS); now_ms() < end;)
        if (!computes)
            sleep(PATIENCE_MS / 1000);
    pthread_mutex_unlock(&driver.link_mutex);
    return RCHAN_OK;
}

TEST(one_that_is_computing_is_spared_and_one_that_is_stuck_is_not) {
    start_impatient(1);
    OK(rchan_remotecall_fetch(NULL, 2, "hold_the_link", true));
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 2, "hold_the_link", false), "was silent");
}
