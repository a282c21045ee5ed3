/* Large arrays between the processes of one host, and the choice of link. */
#include "tests/support/cluster.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, SIZE = 5 * MIB + 3 };

static bool uses_zmq(void) {
    const char *link = getenv("RCHAN_LINK");
    return link && !strcmp(link, "zmq");
}

static bool is_all(const rchan_array *array, int byte) {
    const uint8_t *data = rchan_array_data(array);
    return *data == byte && !memcmp(data, data + 1, rchan_array_nbytes(array) - 1);
}

/* The inode of the shared memory that the array lies in, or 0 if its memory is private. */
static int64_t memory_of(const rchan_array *array) {
    char line[512];
    int64_t inode = -1;
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps && inode < 0 && fgets(line, sizeof line, maps)) {
        char *at = line;
        uintptr_t data = (uintptr_t)rchan_array_data(array);
        if (data >= strtoull(at, &at, 16) && data < strtoull(at + 1, &at, 16))
            inode = strtoll(strchr(strchr(at, ':'), ' '), NULL, 10);
    }
    return maps && !fclose(maps) ? inode : -1;
}

static rchan_array *filled(int byte, int64_t size) {
    rchan_array *array = NULL;
    if (rchan_array_new(&array, "uint8", 1, &size) || !is_all(array, 0))
        abort();
    memset(rchan_array_mutable(array), byte, size);
    return array;
}

REMOTE(make) {
    int byte = 0;
    int64_t size = 0;
    TRY(rchan_unpack(args, &byte, &size));
    RCHAN_AUTO rchan_array *array = filled(byte, size);
    return rchan_pack(result, array);
}

REMOTE(memory_of) {
    RCHAN_AUTO rchan_array *array = NULL;
    TRY(rchan_unpack(args, &array));
    return rchan_pack(result, memory_of(array));
}

static rchan_array *made_on(int id, int byte, int64_t size) {
    rchan_array *array = NULL;
    OK(rchan_remotecall_fetch(&array, id, "make", byte, size));
    ck_assert(is_all(array, byte));
    return array;
}

/* Fetches arrays from a process, and releases each before the next is made. Returns how many
 * different blocks of memory they lay in. */
static int stream_from(int id, int count) {
    int64_t seen[count];
    int memories = 0;
    for (int i = 0; i < count; i++) {
        RCHAN_AUTO rchan_array *array = made_on(id, 100 + i, SIZE);
        int same = 0;
        for (seen[memories] = memory_of(array); seen[same] != seen[memories];)
            same++;
        memories += same == memories;
    }
    return memories;
}

TEST(an_array_is_the_same_memory_wherever_it_goes) {
    int64_t there = -1;
    start(2);
    RCHAN_AUTO rchan_array *array = made_on(2, 7, SIZE);
    OK(rchan_remotecall_fetch(&there, 3, "memory_of", array));
    ck_assert(memory_of(array) == there && (uses_zmq() ? there == 0 : there > 0));
    ck_assert_ptr_null(rchan_array_mutable(array));
}

TEST(a_stream_of_arrays_reuses_memory_and_each_starts_zeroed) {
    start(1);
    ck_assert_int_le(stream_from(2, 40), 10);
}

TEST(memory_that_anybody_holds_is_not_reused) {
    RCHAN_AUTO rchan_array *returned = NULL;
    start(2);
    RCHAN_AUTO rchan_array *kept = made_on(2, 1, SIZE);
    rchan_array *passed_on = made_on(2, 2, SIZE);
    OK(rchan_remotecall_fetch(NULL, 3, "hold", passed_on));
    rchan_release(passed_on);
    stream_from(2, 10);
    OK(rchan_remotecall_fetch(&returned, 3, "held"));
    ck_assert(is_all(kept, 1) && is_all(returned, 2));
}

TEST(an_array_outlives_its_maker) {
    RCHAN_AUTO rchan_array *echoed = NULL;
    start(2);
    RCHAN_AUTO rchan_array *array = made_on(2, 7, SIZE);
    kill_worker(2);
    OK(rchan_remotecall_fetch(&echoed, 3, "echo", array));
    ck_assert(is_all(array, 7) && is_all(echoed, 7));
}

TEST(many_more_arrays_than_descriptors_can_be_held_and_passed_on) {
    enum { DESCRIPTORS = 128, ARRAYS = 200 };
    rchan_array *arrays[ARRAYS];
    ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}));
    start(2);
    for (int i = 0; i < ARRAYS; i++)
        arrays[i] = i % 2 ? made_on(2, i, MIB) : filled(i, MIB);
    for (int i = 0; i < ARRAYS; i++) {
        RCHAN_AUTO rchan_array *echoed = NULL;
        OK(rchan_remotecall_fetch(&echoed, 3, "echo", arrays[i]));
        ck_assert(is_all(echoed, i));
    }
    for (int id = 1; id <= 3; id++)
        ck_assert_int_lt(entries_in(id, "/proc/self/fd"), DESCRIPTORS / 2);
    for (int i = 0; i < ARRAYS; i++)
        rchan_release(arrays[i]);
}

TEST(a_process_with_no_descriptor_left_still_sends_and_receives_arrays) {
    int last = -1;
    ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128}));
    start(1);
    int first = open("/dev/null", O_RDONLY);
    for (int next = first; next >= 0; next = dup(first))
        last = next;
    ck_assert_int_gt(last, first);
    for (int i = 1; i < 30; i++) {
        RCHAN_AUTO rchan_array *own = filled(i, SIZE);
        RCHAN_AUTO rchan_array *theirs = made_on(2, i, SIZE);
        ck_assert(is_all(theirs, i));
        OK(rchan_remotecall_fetch(NULL, 2, "hold", own));
    }
    ck_assert(!close(first) && !close(last)); /* for a sanitizer's report */
}

TEST(a_forked_child_keeps_the_array_that_it_knew) {
    int gate[2];
    int status = 0;
    start(1);
    rchan_array *array = filled(7, SIZE);
    OK(rchan_remotecall_fetch(NULL, 2, "memory_of", array));
    ck_assert(!pipe(gate));
    pid_t child = fork();
    if (!child)
        _exit(close(gate[1]) || read(gate[0], &status, 1) || !is_all(array, 7));
    rchan_release(array);
    for (int i = 0; i < 10; i++) {
        RCHAN_AUTO rchan_array *next = filled(9, SIZE);
        OK(rchan_remotecall_fetch(NULL, 2, "memory_of", next));
    }
    ck_assert(!close(gate[1]) && waitpid(child, &status, 0) == child && !status);
}

TEST(an_array_that_has_not_been_sent_forks_as_private_memory) {
    int gate[2];
    int status = 0;
    int64_t there = -1;
    start(1);
    rchan_array *sent = filled(1, SIZE);
    OK(rchan_remotecall_fetch(NULL, 2, "memory_of", sent));
    OK(rchan_gc_settle(PATIENCE_MS));
    rchan_release(sent);
    RCHAN_AUTO rchan_array *array = filled(7, SIZE);
    ck_assert(!pipe(gate));
    pid_t child = fork();
    if (!child)
        _exit(close(gate[1]) || read(gate[0], &status, 1) || !is_all(array, 7) ||
              !memset(rchan_array_mutable(array), 8, SIZE));
    memset(rchan_array_mutable(array), 9, SIZE);
    ck_assert(!close(gate[1]) && waitpid(child, &status, 0) == child && !status);
    OK(rchan_remotecall_fetch(&there, 2, "memory_of", array));
    ck_assert(is_all(array, 9) && memory_of(array) == there);
}

TEST(arrays_that_wait_for_stopped_workers_hold_up_no_other) {
    enum { STOPPED = 32 };
    RCHAN_AUTO rchan_future *call = NULL;
    RCHAN_AUTO rchan_array *array = filled(7, MIB);
    setenv("RCHAN_FAILURE_TIMEOUT", "0", 1);
    start(STOPPED + 1);
    for (int id = 3; id < 3 + STOPPED; id++) {
        ck_assert(!kill(pid_of(id), SIGSTOP));
        for (int i = 0; i < 12; i++)
            OK(rchan_remote_do(id, "hold", array));
    }
    OK(rchan_remotecall(&call, 2, "hold", array));
    OK(rchan_wait(call, PATIENCE_MS));
    for (int id = 3; id < 3 + STOPPED; id++)
        ck_assert(!kill(pid_of(id), SIGCONT));
}

REMOTE(mapped) { return rchan_pack(result, memory_of_self().mapped); }

TEST(spare_memory_goes_back) {
    enum { LARGE = 200 * MIB };
    size_t with_spare = 0;
    size_t later = SIZE_MAX;
    start(1);
    OK(rchan_remotecall_fetch(NULL, 2, "myid"));
    rchan_array *array = made_on(2, 7, LARGE);
    OK(rchan_remotecall_fetch(NULL, 2, "hold", array));
    OK(rchan_remotecall_fetch(&with_spare, 2, "mapped"));
    OK(rchan_remotecall_fetch(NULL, 2, "drop"));
    rchan_release(array);
    for (double end = now_ms() + PATIENCE_MS; later > with_spare - LARGE && now_ms() < end;)
        OK(rchan_remotecall_fetch(&later, 2, "mapped"));
    ck_assert_uint_le(later, with_spare - LARGE);
}

TEST(an_unknown_link_is_refused_by_name) {
    setenv("RCHAN_LINK", "tcp", 1);
    EXPECT(RCHAN_INVALID, rchan_init(0, NULL), "RCHAN_LINK wants auto or zmq, not 'tcp'");
    setenv("RCHAN_LINK", "auto", 1);
    start(1);
}

/* The first limit leaves no room for a ring, and the second leaves none for the array. */
TEST_EACH(a_limit_on_file_sizes_stops_nothing, limit, 2, _i ? MIB : 100000) {
    ck_assert(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}));
    start(1);
    RCHAN_AUTO rchan_array *array = made_on(2, 7, SIZE);
    ck_assert_int_eq(memory_of(array), 0);
}

static rchan_array *copy_of(const rchan_array *array) {
    rchan_array *copy = NULL;
    OK(rchan_array_copy(&copy, array));
    ck_assert_str_eq(rchan_array_dtype(copy), rchan_array_dtype(array));
    ck_assert_uint_eq(rchan_array_nbytes(copy), rchan_array_nbytes(array));
    return copy;
}

TEST_EACH(a_copy_is_written_and_sent_apart_from_its_original, size, 2, _i ? SIZE : 100) {
    RCHAN_AUTO rchan_array *echoed = NULL;
    start(1);
    RCHAN_AUTO rchan_array *array = made_on(2, 7, size);
    RCHAN_AUTO rchan_array *copy = copy_of(array);
    ck_assert(is_all(copy, 7) && memory_of(copy) == memory_of(array));
    memset(rchan_array_mutable(copy), 8, size);
    RCHAN_AUTO rchan_array *second = copy_of(copy);
    memset(rchan_array_mutable(copy), 9, size);
    OK(rchan_remotecall_fetch(&echoed, 2, "echo", copy));
    ck_assert(is_all(array, 7) && is_all(second, 8) && is_all(copy, 9) && is_all(echoed, 9));
    EXPECT(RCHAN_INVALID, rchan_array_copy(&copy, NULL), "array");
}

TEST(the_memory_under_a_copy_is_not_reused) {
    start(1);
    rchan_array *array = made_on(2, 1, SIZE);
    rchan_array *own = filled(2, SIZE);
    OK(rchan_remotecall_fetch(NULL, 2, "memory_of", own));
    RCHAN_AUTO rchan_array *copy = copy_of(array);
    RCHAN_AUTO rchan_array *own_copy = copy_of(own);
    rchan_release(array);
    rchan_release(own);
    stream_from(2, 10);
    for (int i = 0; i < 3; i++)
        rchan_release(filled(3, SIZE));
    kill_worker(2);
    ck_assert(is_all(copy, 1) && is_all(own_copy, 2));
}

TEST(a_forked_child_has_its_own_copy) {
    int status = -1;
    start(1);
    RCHAN_AUTO rchan_array *array = made_on(2, 1, SIZE);
    RCHAN_AUTO rchan_array *copy = copy_of(array);
    pid_t child = fork();
    if (!child) {
        memset(rchan_array_mutable(copy), 2, SIZE);
        _exit(!is_all(copy, 2));
    }
    ck_assert(waitpid(child, &status, 0) == child && !status && is_all(copy, 1));
}

TEST(many_more_copies_than_descriptors_can_be_held) {
    enum { DESCRIPTORS = 128, ARRAYS = 130 };
    rchan_array *copies[ARRAYS];
    ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}));
    start(1);
    for (int i = 0; i < ARRAYS; i++) {
        RCHAN_AUTO rchan_array *array = NULL;
        OK(rchan_remotecall_fetch(&array, 2, "make", i, MIB));
        copies[i] = copy_of(array);
    }
    for (int i = 0; i < ARRAYS; i++) {
        const uint8_t *data = rchan_array_mutable(copies[i]);
        ck_assert(data[0] == i && data[MIB - 1] == i);
        rchan_release(copies[i]);
    }
}
