/* How a channel stores its items. A small item in a long queue is only its bytes, and the others
 * are held as values, so each test mixes both in a long queue. */
#include "tests/support/cluster.h"

#include <stdio.h>

/* Item i is a text of i % SIZES letters, so the sizes pass through 255 bytes. Every seventh is a
 * tuple with a handle in it. */
enum { SIZES = 300, COUNT = 3 * SIZES, LONG_QUEUE = 100 };

static rchan_value *make_item(int i, rchan_channel *handle) {
    char text[SIZES] = "";
    rchan_value *item = NULL;
    memset(text, 'a' + i % 26, i % SIZES);
    OK(i % 7 == 6 ? rchan_pack(&item, text, handle) : rchan_pack(&item, text));
    return item;
}

static void expect_item(const rchan_value *item, int i, rchan_channel *handle) {
    RCHAN_AUTO rchan_value *wanted = make_item(i, handle);
    RCHAN_AUTO const char *json = NULL;
    OK(rchan_value_json(wanted, &json));
    expect_json(item, json);
}

static void put_items(rchan_channel *channel, int first, int end, rchan_channel *handle,
                      bool is_pipelined) {
    for (int i = first; i < end; i++) {
        RCHAN_AUTO rchan_value *item = make_item(i, handle);
        OK(is_pipelined ? rchan_put_pipelined(channel, item) : rchan_put(channel, item));
    }
}

static void take_items(rchan_channel *channel, int first, int end, rchan_channel *handle) {
    for (int i = first; i < end; i++) {
        RCHAN_AUTO rchan_value *fetched = NULL;
        RCHAN_AUTO rchan_value *taken = NULL;
        OK(rchan_fetch_within(channel, 0, &fetched));
        OK(rchan_take_within(channel, 0, &taken));
        expect_item(fetched, i, handle);
        expect_item(taken, i, handle);
    }
}

OWNER_TEST(items_of_each_size_come_out_as_they_went_in) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, RCHAN_UNBOUNDED);
    RCHAN_AUTO rchan_channel *handle = channel_on(3, 1);
    for (int is_pipelined = 0; is_pipelined < 2; is_pipelined++) {
        put_items(channel, 0, COUNT / 2, handle, is_pipelined);
        take_items(channel, 0, LONG_QUEUE, handle);
        put_items(channel, COUNT / 2, COUNT, handle, is_pipelined);
        take_items(channel, LONG_QUEUE, COUNT, handle);
        ck_assert(!is_ready(channel));
    }
    expect_holders(handle, "1");
}

OWNER_TEST(a_channel_that_keeps_emptying_takes_ever_larger_items) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, RCHAN_UNBOUNDED);
    for (int i = 0; i < SIZES; i += 3) {
        put_items(channel, i, i + 3, channel, true);
        take_items(channel, i, i + 3, channel);
    }
}

OWNER_TEST(freeing_a_channel_releases_the_handles_among_its_items) {
    rchan_channel *channel = channel_on(owner, RCHAN_UNBOUNDED);
    rchan_channel *handle = channel_on(3, 1);
    put_items(channel, 0, SIZES, handle, true);
    take_items(channel, 0, LONG_QUEUE, handle);
    rchan_release(handle);
    ck_assert_uint_eq(owned_by(3), 1);
    rchan_release(channel);
    ck_assert_uint_eq(owned_by(3), 0);
}

OWNER_TEST(items_that_return_go_ahead_of_the_stored_ones) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, RCHAN_UNBOUNDED);
    RCHAN_AUTO rchan_channel *handle = channel_on(3, 1);
    RCHAN_AUTO rchan_lease *kept = NULL;
    rchan_lease *returned = NULL;
    rchan_value *taken[LONG_QUEUE];
    size_t count = 0;
    put_items(channel, 0, COUNT, handle, true);
    OK(rchan_take_many(channel, taken, LONG_QUEUE, 0, &count));
    ck_assert_uint_eq(count, LONG_QUEUE);
    OK(rchan_lease_take_many(channel, SIZES, 0, &returned));
    rchan_release(returned);
    OK(rchan_put_back(channel, taken, count));
    while (count)
        rchan_release(taken[--count]);

    OK(rchan_lease_take_many(channel, 2 * (size_t)SIZES, 0, &kept));
    ck_assert_uint_eq(rchan_value_length(rchan_lease_value(kept)), 2 * (size_t)SIZES);
    for (int i = 0; i < 2 * SIZES; i++) {
        RCHAN_AUTO rchan_value *item = NULL;
        OK(rchan_value_at(rchan_lease_value(kept), i, &item));
        expect_item(item, i, handle);
    }
    OK(rchan_lease_keep(kept, 10));
    take_items(channel, 10, COUNT, handle);
    OK(rchan_join(channel, 0));
}

OWNER_TEST(a_batch_ends_at_its_count_and_a_lease_also_at_a_mebibyte) {
    enum { ITEM_BYTES = 128, PER_LEASE = (1 << 20) / ITEM_BYTES };
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, RCHAN_UNBOUNDED);
    RCHAN_AUTO rchan_lease *lease = NULL;
    rchan_value *taken[7];
    char text[ITEM_BYTES];
    for (int i = 0; i < PER_LEASE + 10; i++) {
        snprintf(text, sizeof text, "%0*d", ITEM_BYTES - 2, i);
        OK(rchan_put_pipelined(channel, text));
    }
    OK(rchan_lease_take_many(channel, 2 * (size_t)PER_LEASE, 0, &lease));
    ck_assert_uint_eq(rchan_value_length(rchan_lease_value(lease)), PER_LEASE);
    for (int next = PER_LEASE; next < PER_LEASE + 10;) {
        size_t count = 0;
        OK(rchan_take_many(channel, taken, 7, 0, &count));
        ck_assert_uint_eq(count, next == PER_LEASE ? 7 : 3);
        for (size_t i = 0; i < count; i++) {
            snprintf(text, sizeof text, "%0*d", ITEM_BYTES - 2, next++);
            ck_assert_mem_eq(rchan_value_bytes(taken[i]), text, ITEM_BYTES - 2);
            rchan_release(taken[i]);
        }
    }
}

OWNER_TEST(a_stored_item_of_the_wrong_type_stays) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, RCHAN_UNBOUNDED);
    int number = 0;
    put_items(channel, 0, 2 * LONG_QUEUE, channel, true);
    take_items(channel, 0, LONG_QUEUE, channel);
    EXPECT(RCHAN_TYPE, rchan_take(channel, &number), "stays in the channel");
    take_items(channel, LONG_QUEUE, 2 * LONG_QUEUE, channel);
}

#ifndef RCHAN_SANITIZED

enum { MILLION = 1000000 };

REMOTE(put_a_million) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    TRY(rchan_unpack(args, &channel));
    for (int i = 0; i < MILLION; i++)
        TRY(rchan_myid() == 1 ? rchan_put(channel, i, 0.5, "a few words")
                              : rchan_put_pipelined(channel, i, 0.5, "a few words"));
    return RCHAN_OK;
}

TEST_EACH(a_million_small_items_take_at_most_64_mb, putter, 2, _i + 1) {
    start(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, RCHAN_UNBOUNDED);
    size_t before = memory_of_self().resident;
    OK(rchan_remotecall_fetch(NULL, putter, "put_a_million", channel));
    ck_assert_uint_le(memory_of_self().resident, before + 64 * (size_t)MILLION);
    for (int i = 0, item = 0; i < MILLION; i++) {
        RCHAN_AUTO const char *words = NULL;
        if (rchan_take_within(channel, 0, &item, &(double){0}, &words) || item != i)
            ck_abort_msg("wanted item %d, got %d: %s", i, item, rchan_error());
    }
}

#endif
