/* Users' counted objects, and shared segments. */
#include "tests/support/cluster.h"

#include <stdlib.h>
#include <sys/resource.h>

struct counter {
    int total;
    rchan_channel *obituary;
};

static rchan_status add(const rchan_value *args, rchan_value **result, void *state) {
    struct counter *counter = state;
    int amount = 0;
    TRY(rchan_unpack(args, &amount));
    counter->total += amount;
    return rchan_pack(result, counter->total);
}

static void destroy(void *state) {
    struct counter *counter = state;
    rchan_put(counter->obituary, counter->total);
    rchan_release(counter->obituary);
    free(counter);
}

static const rchan_object_type counter_type = {
    "counter", (const rchan_method[]){{"add", add}, {NULL, NULL}}, destroy};

REMOTE(new_counter) {
    RCHAN_AUTO rchan_object *object = NULL;
    rchan_channel *obituary = NULL;
    TRY(rchan_unpack(args, &obituary));
    struct counter *counter = malloc(sizeof *counter);
    *counter = (struct counter){0, obituary};
    TRY(rchan_object_new(&object, &counter_type, counter));
    return rchan_pack(result, object);
}

OWNER_TEST(an_object_runs_methods_and_is_destroyed_with_its_last_holder) {
    RCHAN_AUTO rchan_channel *obituary = channel_on(4, 1);
    rchan_object *counter = NULL;
    int total = 0;
    OK(rchan_remotecall_fetch(&counter, owner, "new_counter", obituary));
    OK(rchan_object_call(NULL, counter, "add", 2));
    OK(rchan_object_call(&total, counter, "add", 3));
    ck_assert_int_eq(total, 5);
    EXPECT(RCHAN_NOT_FOUND, rchan_object_call(NULL, counter, "sub"),
           "counter has no method \"sub\"");

    void *state = NULL;
    EXPECT(owner == 1 ? RCHAN_OK : RCHAN_INVALID,
           rchan_object_state(counter, &counter_type, &state), "");
    ck_assert(owner != 1 || ((struct counter *)state)->total == 5);

    OK(rchan_remotecall_fetch(NULL, 3, "hold", counter));
    rchan_release(counter);
    ck_assert(owned_by(owner) == 1 && !is_ready(obituary));
    kill_worker(3);
    ck_assert_int_eq(take_int(obituary), 5);
}

REMOTE(sign) {
    RCHAN_AUTO rchan_segment *segment = NULL;
    char *bytes = NULL;
    TRY(rchan_unpack(args, &segment));
    TRY(rchan_segment_populate(segment, 0, rchan_segment_size(segment)));
    TRY(rchan_segment_map(segment, (void **)&bytes));
    bytes[rchan_myid()] = (char)(bytes[0] + rchan_myid());
    return RCHAN_OK;
}

OWNER_TEST(a_segment_is_one_memory_wherever_it_goes) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 1);
    RCHAN_AUTO rchan_segment *segment = NULL;
    RCHAN_AUTO rchan_segment *back = NULL;
    char *bytes = NULL;
    OK(rchan_segment_new(&segment, 5 << 20));
    OK(rchan_segment_map(segment, (void **)&bytes));
    bytes[0] = 10;
    OK(rchan_put(channel, segment));
    OK(rchan_remotecall_fetch(&back, 3, "take", channel));
    OK(rchan_remotecall_fetch(NULL, 4, "sign", back));
    ck_assert(bytes[4] == 14 && bytes[(5 << 20) - 1] == 0);
    EXPECT(RCHAN_NO_MEMORY, rchan_segment_new(&back, (size_t)1 << 50), "do not fit");
}

/* One value here has more segments than a socket's queue can hold. */
TEST(many_segments_keep_their_order_and_leave_no_descriptor) {
    enum { COUNT = 300 };
    rchan_item items[COUNT];
    rchan_value *sent = NULL;
    RCHAN_AUTO rchan_value *back = NULL;
    start(1);
    int before = entries_in(2, "/proc/self/fd");
    for (int i = 0; i < COUNT; i++) {
        rchan_segment *segment = NULL;
        int *number = NULL;
        OK(rchan_segment_new(&segment, sizeof *number));
        OK(rchan_segment_map(segment, (void **)&number));
        *number = i;
        items[i] = RCHAN_ITEM(segment);
    }
    OK(rchan_list_new(&sent, items, COUNT));
    OK(rchan_remotecall_fetch(&back, 2, "echo", sent));
    rchan_release(sent);
    for (int i = 0; i < COUNT; i++) {
        RCHAN_AUTO rchan_segment *segment = NULL;
        int *number = NULL;
        rchan_release(items[i].as.pointer);
        OK(rchan_value_at(back, i, &segment));
        OK(rchan_segment_map(segment, (void **)&number));
        ck_assert_int_eq(*number, i);
    }
    ck_assert_int_eq(entries_in(2, "/proc/self/fd"), before);
}

TEST(segments_leave_descriptors_for_the_links) {
    rchan_segment *segments[256];
    int count = 0;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 256}), 0);
    start(3);
    while (!rchan_segment_new(&segments[count], 1))
        count++;
    ck_assert(count > 100 && count < 192 && strstr(rchan_error(), "open files"));
    while (count)
        rchan_release(segments[--count]);
}
