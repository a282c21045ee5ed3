#include "tests/support/cluster.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SLOTS = 8 };

/* Numbered slots that hold one item each. With no key, it gives the highest that is full. */
struct slots {
    rchan_value *items[SLOTS];
    rchan_channel *obituary;
};

static rchan_status create(const rchan_value *args, void **state) {
    rchan_channel *obituary = NULL;
    TRY(rchan_unpack(args, &obituary));
    struct slots *slots = *state = calloc(1, sizeof *slots);
    slots->obituary = obituary;
    return RCHAN_OK;
}

static void destroy(void *state) {
    struct slots *slots = state;
    for (int i = 0; i < SLOTS; i++)
        rchan_release(slots->items[i]);
    rchan_put_within(slots->obituary, 0);
    rchan_release(slots->obituary);
    free(slots);
}

static rchan_status put(const rchan_value *args, rchan_value **result, void *state) {
    (void)result;
    struct slots *slots = state;
    size_t slot = 0;
    TRY(rchan_value_at(args, 0, &slot));
    if (slot >= SLOTS)
        return rchan_fail_with(RCHAN_LIMIT, "no slot %zu", slot);
    return slots->items[slot] ? RCHAN_TIMEOUT : rchan_value_at(args, 1, &slots->items[slot]);
}

static rchan_status find(rchan_value ***place, const rchan_value *key, struct slots *slots) {
    size_t slot = SLOTS - 1;
    if (rchan_value_kind(key) != RCHAN_KIND_NIL)
        TRY(rchan_unpack(key, &slot));
    while (rchan_value_kind(key) == RCHAN_KIND_NIL && slot && !slots->items[slot])
        slot--;
    *place = &slots->items[slot % SLOTS];
    return **place ? RCHAN_OK : RCHAN_TIMEOUT;
}

static rchan_status fetch(const rchan_value *key, rchan_value **result, void *state) {
    rchan_value **place = NULL;
    TRY(find(&place, key, state));
    return rchan_pack(result, *place);
}

static rchan_status take(const rchan_value *key, rchan_value **result, void *state) {
    rchan_value **place = NULL;
    TRY(find(&place, key, state));
    *result = *place;
    *place = NULL;
    return RCHAN_OK;
}

static rchan_status never(const rchan_value *key, rchan_value **result, void *state) {
    (void)key, (void)result, (void)state;
    return RCHAN_TIMEOUT;
}

__attribute__((constructor)) static void register_types(void) {
    static const rchan_channel_type slots = {"slots", create, destroy, put, take, fetch};
    static const rchan_channel_type unready = {"unready", create, destroy,         put,
                                               take,      fetch,  .isready = never};
    static const rchan_channel_type unwaited = {"unwaited", create, destroy,      put,
                                                take,       fetch,  .wait = never};
    rchan_register_channel_type(&slots);
    rchan_register_channel_type(&unready);
    rchan_register_channel_type(&unwaited);
}

static rchan_channel *custom_on(int owner, const char *type) {
    RCHAN_AUTO rchan_channel *obituary = channel_on(1, 1);
    rchan_channel *channel = NULL;
    OK(rchan_custom_channel_new(&channel, owner, type, obituary));
    return channel;
}

REMOTE(take_slot) {
    RCHAN_AUTO rchan_channel *slots = NULL;
    int slot = 0;
    TRY(rchan_unpack(args, &slots, &slot));
    return rchan_take_key(slots, slot, RCHAN_FOREVER, result);
}

static rchan_future *blocked_on_slot(int id, rchan_channel *slots, int slot) {
    rchan_future *call = NULL;
    OK(rchan_remotecall(&call, id, "take_slot", slots, slot));
    await_blocked(id, slots);
    return call;
}

OWNER_TEST(keys_choose_the_item) {
    RCHAN_AUTO rchan_channel *slots = custom_on(owner, "slots");
    RCHAN_AUTO rchan_future *first = blocked_on_slot(3, slots, 1);
    RCHAN_AUTO rchan_future *second = blocked_on_slot(4, slots, 1);
    bool ready = true;
    int item = 0;
    OK(rchan_isready_key(slots, 2, &ready));
    ck_assert(!ready && !is_ready(slots));
    OK(rchan_put(slots, 2, 20));
    OK(rchan_put(slots, 3, 30));
    OK(rchan_wait_key(slots, 2, 0));
    OK(rchan_fetch_key(slots, 2, 0, &item));
    ck_assert(item == 20 && !is_ready(first) && take_int(slots) == 30);
    OK(rchan_put(slots, 1, 10));
    OK(rchan_put(slots, 1, 11));
    ck_assert(fetch_int(first) == 10 && fetch_int(second) == 11);
}

OWNER_TEST(timeouts_and_failures_move_nothing) {
    RCHAN_AUTO rchan_channel *slots = custom_on(owner, "slots");
    RCHAN_AUTO rchan_channel *ordinary = channel_on(owner, 1);
    int item = 0;
    EXPECT(RCHAN_TIMEOUT, rchan_take_key(slots, 1, 0, &item), "timed out");
    EXPECT(RCHAN_TIMEOUT, rchan_wait_key(slots, 1, 10), "timed out");
    OK(rchan_put_within(slots, 0, 1, 300));
    EXPECT(RCHAN_TIMEOUT, rchan_put_within(slots, 10, 1, 2), "timed out");
    EXPECT(RCHAN_LIMIT, rchan_put(slots, 9, 0), "no slot 9");
    EXPECT(RCHAN_TYPE, rchan_take_key(slots, 1, 0, &(int8_t){0}), "stays in the channel");
    OK(rchan_take_key(slots, 1, 0, &item));
    ck_assert(item == 300 && !is_ready(slots));
    EXPECT(RCHAN_UNSUPPORTED, rchan_join(slots, 0), "custom channel");
    EXPECT(RCHAN_INVALID, rchan_wait_key(ordinary, 1, 0), "only a custom channel");
    EXPECT(RCHAN_NOT_FOUND, rchan_custom_channel_new(&slots, owner, "nonesuch"),
           "no channel type \"nonesuch\"");
    EXPECT(RCHAN_FAILED, rchan_custom_channel_new(&slots, owner, "slots", 1), "not a channel");
}

OWNER_TEST(wait_and_isready_can_be_the_type_s_own) {
    RCHAN_AUTO rchan_channel *unready = custom_on(owner, "unready");
    RCHAN_AUTO rchan_channel *unwaited = custom_on(owner, "unwaited");
    OK(rchan_put(unready, 0, 1));
    OK(rchan_put(unwaited, 0, 1));
    OK(rchan_wait(unready, 0));
    EXPECT(RCHAN_TIMEOUT, rchan_wait(unwaited, 0), "");
    ck_assert(!is_ready(unready) && fetch_int(unwaited) == 1);
}

OWNER_TEST(select_close_and_bind_work_while_the_owner_computes) {
    RCHAN_AUTO rchan_channel *slots = custom_on(owner, "slots");
    RCHAN_AUTO rchan_value *item = NULL;
    RCHAN_AUTO rchan_future *bound = NULL;
    RCHAN_AUTO rchan_future *dead = blocked_on_slot(3, slots, 1);
    kill_worker(3);
    ck_assert_int_eq(rchan_wait(dead, 0), RCHAN_DIED);
    RCHAN_AUTO rchan_future *waiting = blocked_on_slot(4, slots, 5);
    OK(rchan_remote_do(owner, "spin"));
    OK(rchan_put(slots, 1, 10));
    OK(rchan_put(slots, 2, 20));
    OK(rchan_select(&slots, 1, PATIENCE_MS, NULL, &item));
    expect_json(item, "20");
    OK(rchan_remotecall(&bound, 4, "fail", "no luck"));
    OK(rchan_bind(slots, &bound, 1));
    EXPECT(RCHAN_FAILED, rchan_wait(waiting, PATIENCE_MS), "no luck");
    EXPECT(RCHAN_FAILED, rchan_put(slots, 3, 30), "no luck");
    ck_assert_int_eq(take_int(slots), 10);
    EXPECT(RCHAN_FAILED, rchan_take(slots), "no luck");
}

OWNER_TEST(it_lives_until_its_last_holder_lets_go) {
    RCHAN_AUTO rchan_channel *obituary = channel_on(1, 1);
    rchan_channel *slots = NULL;
    OK(rchan_custom_channel_new(&slots, owner, "slots", obituary));
    OK(rchan_remotecall_fetch(NULL, 3, "hold", slots));
    expect_holders(slots, "1,3");
    rchan_release(slots);
    ck_assert(owned_by(4) == 0 && !is_ready(obituary));
    OK(rchan_remotecall_fetch(NULL, 3, "drop"));
    OK(rchan_take_within(obituary, PATIENCE_MS));
}

enum { ITEMS_EACH = 150 };
static atomic_int seen[3 * ITEMS_EACH];

static void put_or_take(int index, void *slots) {
    for (int done = 0, item = 0; done < ITEMS_EACH;) {
        rchan_status status = index < 3
                                  ? rchan_put_within(slots, done % 2, 0, index * ITEMS_EACH + done)
                                  : rchan_take_key(slots, 0, index % 2, &item);
        ck_assert(!status || status == RCHAN_TIMEOUT);
        seen[item] += !status && index >= 3;
        done += !status;
    }
}

OWNER_TEST(racing_timeouts_neither_lose_nor_duplicate) {
    RCHAN_AUTO rchan_channel *slots = custom_on(owner, "slots");
    in_threads(6, put_or_take, slots);
    for (int item = 0; item < 3 * ITEMS_EACH; item++)
        ck_assert_int_eq(seen[item], 1);
}

OWNER_TEST(a_custom_channel_tells_its_close_but_has_no_length_and_takes_no_leases_put) {
    RCHAN_AUTO rchan_channel *slots = custom_on(owner, "slots");
    RCHAN_AUTO rchan_channel *jobs = channel_on(owner, 1);
    RCHAN_AUTO rchan_lease *lease = NULL;
    bool is_closed = true;
    OK(rchan_put(jobs, 1));
    OK(rchan_lease_take(jobs, 0, &lease));
    OK(rchan_lease_put(lease, slots, 0, 0));
    EXPECT(RCHAN_UNSUPPORTED, rchan_lease_done(lease), "custom");
    EXPECT(RCHAN_UNSUPPORTED, rchan_channel_length(slots, &(size_t){0}), "no length");
    OK(rchan_channel_is_closed(slots, &is_closed));
    ck_assert(!is_closed);
    OK(rchan_close(slots, NULL));
    OK(rchan_channel_is_closed(slots, &is_closed));
    ck_assert(is_closed);
}
