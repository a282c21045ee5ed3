#include "cli/channels/gather.h"

#include "common/clock.h"

#include <poll.h>
#include <sys/param.h>

enum { PAUSE_MS = 5, PLAIN_ROUNDS = 32, PAUSED_ROUNDS = 8, MOST_SETBACKS = 16 };

/* A faster stream makes batches by itself, and a slower one would not fill a pause. */
enum { LEAST_ITEM_NS = 100000, MOST_ITEM_NS = 2500000 };

static void end_window(struct gather *gather) {
    int64_t now = clock_ns();
    int64_t item_ns = (now - gather->start_ns) / gather->items;
    if (gather->is_pausing) {
        gather->is_pausing = item_ns <= gather->plain_item_ns + gather->plain_item_ns / 8;
        gather->setbacks = gather->is_pausing ? 0 : MIN(gather->setbacks + 1, MOST_SETBACKS);
    } else {
        gather->is_pausing = item_ns >= LEAST_ITEM_NS && item_ns <= MOST_ITEM_NS;
        gather->plain_item_ns = item_ns;
    }
    gather->start_ns = now;
    gather->rounds = gather->items = 0;
}

void gather_between_rounds(struct gather *gather, size_t items) {
    if (!gather->start_ns) {
        gather->start_ns = clock_ns();
        return;
    }
    gather->items += (int64_t)items;
    if (++gather->rounds == (gather->is_pausing ? PAUSED_ROUNDS : PLAIN_ROUNDS << gather->setbacks))
        end_window(gather);
    if (gather->is_pausing)
        poll(NULL, 0, PAUSE_MS);
}
