/* Channels under many threads. */
#include "tests/support/cluster.h"

#include <stdatomic.h>

enum { SIDES = 4, ITEMS_EACH = 250 };

struct race {
    rchan_channel *channel;
    atomic_int seen[SIDES * ITEMS_EACH];
    atomic_int putters_done, wins;
};

static void put_all(struct race *race, int side) {
    for (int item = side * ITEMS_EACH; item < (side + 1) * ITEMS_EACH;) {
        rchan_status status = rchan_put_within(race->channel, item % 2, item);
        if (status != RCHAN_TIMEOUT) {
            OK(status);
            item++;
        }
    }
    if (++race->putters_done == SIDES)
        OK(rchan_close(race->channel, NULL));
}

static void put_or_take(int index, void *context) {
    struct race *race = context;
    if (index < SIDES) {
        put_all(race, index);
        return;
    }
    rchan_status status = RCHAN_OK;
    for (int item = 0; !status || status == RCHAN_TIMEOUT;)
        if (!(status = rchan_take_within(race->channel, index % 2, &item)))
            race->seen[item]++;
    EXPECT(RCHAN_CLOSED, status, "");
}

OWNER_TEST(timeouts_neither_lose_nor_duplicate) {
    for (size_t capacity = 0; capacity <= 1; capacity++) {
        RCHAN_AUTO rchan_channel *channel = channel_on(owner, capacity);
        struct race race = {channel};
        in_threads(2 * SIDES, put_or_take, &race);
        for (int item = 0; item < SIDES * ITEMS_EACH; item++)
            ck_assert_int_eq(race.seen[item], 1);
    }
}

static void try_once(int index, void *context) {
    struct race *race = context;
    rchan_status status = rchan_take_within(race->channel, 0, &index);
    race->wins += !status;
    ck_assert(!status || status == RCHAN_TIMEOUT);
}

OWNER_TEST(one_of_eight_tries_wins) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    struct race race = {channel};
    for (int round = 1; round <= 20; round++) {
        OK(rchan_put(channel, round));
        in_threads(8, try_once, &race);
        ck_assert_int_eq(race.wins, round);
    }
}

static void wait_a_second(int index, void *channel) {
    double begun = now_ms();
    EXPECT(RCHAN_TIMEOUT, rchan_take_within(channel, 1000, &index), "timed out");
    ck_assert_double_ge(now_ms() - begun, 1000);
}

/* If the timeouts ran one after another, they would take 200 s. */
OWNER_TEST(two_hundred_timeouts_run_side_by_side) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    double begun = now_ms();
    in_threads(200, wait_a_second, channel);
    ck_assert_double_lt(now_ms() - begun, 10000);
}

REMOTE(answer_requests) {
    RCHAN_AUTO rchan_channel *requests = NULL;
    TRY(rchan_unpack(args, &requests));
    for (;;) {
        RCHAN_AUTO rchan_channel *reply = NULL;
        int number = 0;
        rchan_status status = rchan_take(requests, &number, &reply);
        if (status)
            return status == RCHAN_CLOSED ? RCHAN_OK : status;
        TRY(rchan_put(reply, -number));
    }
}

static void ask_often(int index, void *requests) {
    for (int number = index * 100; number < (index + 1) * 100; number++) {
        RCHAN_AUTO rchan_channel *reply = channel_on(1 + number % 4, 1);
        OK(rchan_put(requests, number, reply));
        ck_assert_int_eq(take_int(reply), -number);
    }
}

OWNER_TEST(fresh_reply_channels_match_and_are_freed) {
    RCHAN_AUTO rchan_channel *requests = channel_on(owner, 4);
    rchan_future *servers[2];
    for (int i = 0; i < 2; i++)
        OK(rchan_remotecall(&servers[i], 3 + i, "answer_requests", requests));
    in_threads(6, ask_often, requests);
    OK(rchan_close(requests, NULL));
    for (int i = 0; i < 2; i++) {
        OK(rchan_fetch_within(servers[i], PATIENCE_MS));
        rchan_release(servers[i]);
    }
    for (int id = 1; id <= 4; id++)
        ck_assert_uint_eq(owned_by(id), id == owner);
}
