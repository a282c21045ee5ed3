/* Each limit, and running out of memory and descriptors. The answer is a status. */
#include "tests/support/cluster.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

enum { DESCRIPTORS = 256 };

static int opened[DESCRIPTORS], opened_count;

REMOTE(use_up_descriptors) {
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}))
        return rchan_fail("cannot set the limit");
    while ((opened[opened_count] = open("/dev/null", O_RDONLY)) >= 0)
        opened_count++;
    return RCHAN_OK;
}

REMOTE(free_descriptors) {
    while (opened_count)
        close(opened[--opened_count]);
    return RCHAN_OK;
}

REMOTE(call_on) {
    int id = 0;
    TRY(rchan_unpack(args, &id));
    return rchan_remotecall_fetch(result, id, "myid");
}

REMOTE(make_segment) { return rchan_segment_new(&(rchan_segment *){NULL}, 1); }

/* The worker connects to a few more peers with the descriptors that it had reserved. Then it exits
 * and says why. */
TEST_EACH(a_worker_with_no_descriptors_is_not_aborted, calls_out, 2, _i) {
    start(20);
    OK(rchan_remotecall_fetch(NULL, 2, "use_up_descriptors"));
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 2, "make_segment"), "Too many open files");
    int id = 3;
    while (id <= 21 &&
           !rchan_remotecall_fetch(NULL, calls_out ? 2 : id, "call_on", calls_out ? id : 2))
        id++;
    ck_assert_int_ge(id, 6);
    EXPECT(RCHAN_DIED, rchan_remotecall_fetch(NULL, 2, "spin"), "exited with status 1");
}

TEST(a_worker_can_run_out_of_descriptors_again_and_again) {
    start(9);
    for (int id = 3; id <= 10; id++) {
        OK(rchan_remotecall_fetch(NULL, 2, "use_up_descriptors"));
        OK(rchan_remotecall_fetch(NULL, id, "call_on", 2));
        OK(rchan_remotecall_fetch(NULL, 2, "free_descriptors"));
    }
}

static void await_thread_on(int id) {
    rchan_status status = RCHAN_LIMIT;
    for (double end = now_ms() + PATIENCE_MS; status == RCHAN_LIMIT && now_ms() < end;)
        status = rchan_remotecall_fetch(NULL, id, "myid");
    OK(status);
}

REMOTE(deny_threads) {
    pthread_attr_t impossible;
    return pthread_attr_init(&impossible) || pthread_attr_setstacksize(&impossible, GIB << 20) ||
                   pthread_setattr_default_np(&impossible)
               ? rchan_fail("cannot set the stack")
               : RCHAN_OK;
}

TEST(with_no_thread_a_map_is_refused_and_its_pool_keeps_the_worker) {
    enum { CALLS = 20 };
    RCHAN_AUTO rchan_pool *pool = NULL;
    RCHAN_AUTO rchan_value *items = list_to(4);
    start(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 0);
    OK(rchan_pool_new(&pool, NULL));
    OK(rchan_remotecall_fetch(NULL, 2, "deny_threads"));
    for (int i = 0; i < CALLS; i++)
        OK(rchan_remote_do(2, "put", channel, i));
    EXPECT(RCHAN_LIMIT, rchan_pmap(NULL, "echo", items, &(rchan_pmap_options){.pool = pool}),
           "no thread");
    EXPECT(RCHAN_LIMIT, rchan_pool_remotecall_fetch(NULL, pool, "myid"), "no thread");
    for (int i = 0; i < CALLS; i++)
        take_int(channel);
    await_thread_on(2);
    OK(rchan_pmap(NULL, "echo", items, &(rchan_pmap_options){.pool = pool}));
}

TEST(a_value_of_any_depth_travels_but_prints_only_to_256) {
    RCHAN_AUTO rchan_value *value = list_to(0);
    RCHAN_AUTO rchan_value *echoed = NULL;
    RCHAN_AUTO const char *json = NULL;
    start(1);
    for (int depth = 1; depth < 20000; depth++) {
        RCHAN_AUTO rchan_value *inner = value;
        if (depth == 256)
            OK(rchan_value_json(inner, &json));
        OK(rchan_list_new(&value, (rchan_item[]){RCHAN_ITEM(inner)}, 1));
    }
    OK(rchan_remotecall_fetch(&echoed, 2, "echo", value));
    EXPECT(RCHAN_LIMIT, rchan_value_json(echoed, &(const char *){NULL}), "256 deep");
}

/* The remaining tests would count a sanitizer's own memory, or are too large to run under one. */
#ifndef RCHAN_SANITIZED

/* Limits the address space to what the process has mapped now, plus the given bytes. */
REMOTE(cap_memory) {
    size_t room = 0;
    TRY(rchan_unpack(args, &room));
    mallopt(M_ARENA_MAX, 1); /* or each thread's first allocation would take 64 MiB of the room */
    rlim_t most = memory_of_self().mapped + room;
    return setrlimit(RLIMIT_AS, &(struct rlimit){most, most}) ? rchan_fail("no cap") : RCHAN_OK;
}

static void cap_memory(int id, size_t room) {
    OK(rchan_remotecall_fetch(NULL, id, "cap_memory", room));
}

TEST(an_owner_that_is_out_of_memory_stores_none_of_a_leases_puts) {
    static char zeros[32 << 10];
    RCHAN_AUTO rchan_value *bytes = NULL;
    start(1);
    RCHAN_AUTO rchan_channel *jobs = channel_on(2, RCHAN_UNBOUNDED);
    OK(rchan_bytes_new(&bytes, zeros, sizeof zeros));
    OK(rchan_put(jobs, bytes));
    cap_memory(2, 64 * MIB);
    rchan_status status = RCHAN_OK;
    size_t finished = 0;
    for (; !status && finished < 100; finished += !status) {
        RCHAN_AUTO rchan_lease *lease = NULL;
        OK(rchan_lease_take(jobs, 0, &lease));
        for (int i = 0; i < 101; i++)
            OK(rchan_lease_put(lease, jobs, bytes));
        status = rchan_lease_done(lease);
    }
    EXPECT(RCHAN_NO_MEMORY, status, "memory");
    size_t length = 0;
    OK(rchan_channel_length(jobs, &length));
    ck_assert_uint_eq(length, 1 + 100 * finished);
}

TEST(a_value_past_a_limit_is_refused_before_it_is_made) {
    static rchan_item items[4096];
    RCHAN_AUTO rchan_value *bytes = NULL;
    RCHAN_AUTO rchan_value *arrays = NULL;
    RCHAN_AUTO rchan_value *many = NULL;
    RCHAN_AUTO rchan_array *array = NULL;
    rchan_value *none = NULL;
    void *zeros = mmap(NULL, 4 * GIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start(1);
    cap_memory(1, 128 * MIB);
    EXPECT(RCHAN_LIMIT, rchan_bytes_new(&none, zeros, 4 * GIB), "4 GiB");
    OK(rchan_bytes_new(&bytes, zeros, MIB));
    for (int i = 0; i < 4096; i++)
        items[i] = RCHAN_ITEM(bytes);
    EXPECT(RCHAN_LIMIT, rchan_list_new(&none, items, 4096), "4 GiB");
    EXPECT(RCHAN_NO_MEMORY, rchan_list_new(&none, items, 1024), "");

    OK(rchan_array_new(&array, "uint8", RCHAN_MAX_NDIM, (int64_t[RCHAN_MAX_NDIM]){0}));
    for (int i = 0; i < 4096; i++)
        items[i] = RCHAN_ITEM(array);
    OK(rchan_list_new(&arrays, items, 4096));
    for (int i = 0; i < 4096; i++)
        items[i] = RCHAN_ITEM(arrays);
    EXPECT(RCHAN_LIMIT, rchan_list_new(&none, items, 256), "512 MiB");
    OK(rchan_list_new(&many, items, 150));
    RCHAN_AUTO rchan_channel *channel = channel_on(1, RCHAN_UNBOUNDED);
    rchan_value *batch[] = {many, many, many};
    size_t moved = 0;
    EXPECT(RCHAN_LIMIT, rchan_put_many(channel, batch, 3, 0, &moved), "1 GiB");
    OK(rchan_put_many(channel, batch, 2, 0, &moved));
    OK(rchan_take_many(channel, batch, 3, 0, &moved)); /* only what one reply can carry */
    ck_assert_uint_eq(moved, 1);
    rchan_release(batch[0]);
}

TEST(a_million_calls_can_be_queued) {
    start(1);
    OK(rchan_remote_do(2, "spin"));
    cap_memory(1, GIB / 2);
    int calls = 0;
    rchan_status status = RCHAN_OK;
    for (rchan_future *call = NULL; !(status = rchan_remotecall(&call, 2, "myid")); calls++)
        rchan_release(call);
    EXPECT(RCHAN_LIMIT, status, "a million calls");
    ck_assert_int_ge(calls, 1000000);
}

/* A packed item takes many times as much memory once it has been taken. */
TEST_EACH(a_huge_take_from_an_owner_that_is_full_gets_a_part, leases, 2, _i) {
    enum { WANTED = 1000000, ROOM = 16 << 20 };
    static rchan_value *items[WANTED];
    RCHAN_AUTO rchan_lease *lease = NULL;
    size_t moved = 0;
    start(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(2, RCHAN_UNBOUNDED);
    for (int i = 0; i < WANTED; i++)
        if (rchan_put_pipelined(channel, i % 100))
            break;
    OK(rchan_flush(channel, PATIENCE_MS));
    cap_memory(2, ROOM);
    OK(leases ? rchan_lease_take_many(channel, WANTED, 0, &lease)
              : rchan_take_many(channel, items, WANTED, 0, &moved));
    size_t count = leases ? rchan_value_length(rchan_lease_value(lease)) : moved;
    ck_assert(count > 1 && count < WANTED);
    ck_assert_int_eq(take_int(channel), count % 100);
    while (moved)
        rchan_release(items[--moved]);
}

/* Without a memory cap, the limit is rchan's own. With one, the limit is the room for threads'
 * stacks. */
TEST_EACH(past_the_blocked_calls_one_is_refused_and_remote_do_waits, is_capped, 2, _i) {
    enum { CALLS = 10100 };
    start(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 0);
    if (is_capped)
        cap_memory(2, GIB);
    for (int i = 0; i < CALLS; i++)
        OK(rchan_remote_do(2, "put", channel, i));
    EXPECT(RCHAN_LIMIT, rchan_remotecall_fetch(NULL, 2, "myid"), "10000 blocked calls");
    for (int i = 0; i < CALLS; i++)
        take_int(channel);
    await_thread_on(2);
}

static rchan_array *array_of(size_t bytes) {
    rchan_array *array = NULL;
    OK(rchan_array_new(&array, "uint8", 1, &(int64_t){(int64_t)bytes}));
    return array;
}

REMOTE(lease) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    RCHAN_AUTO rchan_lease *lease = NULL;
    TRY(rchan_unpack(args, &channel));
    return rchan_lease_take(channel, 0, &lease);
}

TEST(what_a_process_has_no_memory_for_fails_alone) {
    RCHAN_AUTO rchan_array *large = array_of(512 * MIB);
    RCHAN_AUTO rchan_lease *lease = NULL;
    start(1);
    RCHAN_AUTO rchan_channel *here = channel_on(1, 1);
    RCHAN_AUTO rchan_channel *there = channel_on(2, 1);
    cap_memory(2, 256 * MIB);
    EXPECT(RCHAN_NO_MEMORY, rchan_put(there, here, large), "process 2 has no memory for 536870912");
    EXPECT(RCHAN_NO_MEMORY, rchan_remotecall_fetch(NULL, 2, "echo", here, large), "no memory");
    OK(rchan_put(here, large));
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 2, "fetch", here), "no memory");
    EXPECT(RCHAN_FAILED, rchan_remotecall_fetch(NULL, 2, "lease", here), "no memory");
    OK(rchan_lease_take(here, PATIENCE_MS, &lease));
    /* The lease that never arrived is not counted. */
    ck_assert_int_eq(rchan_lease_attempt(lease), 1);
    ck_assert(!is_ready(there));
    expect_holders(here, "1");
}

REMOTE(make_bytes) {
    RCHAN_AUTO rchan_array *zeros = array_of(300 * MIB);
    return rchan_bytes_new(result, rchan_array_data(zeros), 300 * MIB);
}

REMOTE(make_array) {
    RCHAN_AUTO rchan_array *array = array_of(300 * MIB);
    return rchan_pack(result, array);
}

TEST_EACH(memory_that_is_kept_for_reuse_gives_way, is_array, 2, _i) {
    RCHAN_AUTO rchan_future *call = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    start(1);
    OK(rchan_remotecall_wait(&call, 2, is_array ? "make_array" : "make_bytes"));
    rchan_array *sent = array_of(400 * MIB);
    OK(rchan_remotecall_fetch(NULL, 2, "hold", sent));
    cap_memory(1, 200 * MIB);
    rchan_release(sent);
    OK(rchan_fetch(call, &value));
}

REMOTE(mark_ends) {
    RCHAN_AUTO rchan_channel *channel = NULL;
    RCHAN_AUTO rchan_array *array = NULL;
    int64_t size = 0;
    TRY(rchan_unpack(args, &channel, &size));
    TRY(rchan_array_new(&array, "uint8", 1, &size));
    for (int64_t at = size - 1; at >= 0; at -= GIB / 2)
        ((uint8_t *)rchan_array_mutable(array))[at] = 1 + at / (GIB / 2);
    return rchan_put(channel, array);
}

TEST(an_array_of_over_4_gib_goes_through_a_channel) {
    const int64_t size = 4 * GIB + 5;
    RCHAN_AUTO rchan_array *array = NULL;
    if (rchan_memory_available() < 6 * GIB) {
        puts("skipped: an array of over 4 GiB needs 6 GiB of memory");
        return;
    }
    start_impatient(1);
    RCHAN_AUTO rchan_channel *channel = channel_on(1, 1);
    OK(rchan_remotecall_fetch(NULL, 2, "mark_ends", channel, size));
    OK(rchan_take(channel, &array));
    ck_assert_uint_eq(rchan_array_nbytes(array), size);
    const uint8_t *data = rchan_array_data(array);
    for (int64_t at = size - 1; at >= 0; at -= GIB / 2)
        ck_assert(data[at] == 1 + at / (GIB / 2) && !data[at - 1]);
}

#endif
