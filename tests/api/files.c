/* File I/O, into host memory and into the test GPU's. */
#include "loaders/devices/gpu_driver.h"
#include "tests/support/harness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 3000017, PAGE = 4096 };

static char path[256];
static char content[SIZE];
static _Alignas(PAGE) char host[SIZE + 2 * PAGE];
static const struct gpu_driver *gpu;

static rchan_file *open_new(rchan_io_options options) {
    for (uint32_t i = 0; i < SIZE; i++)
        content[i] = (char)(i * 2654435761U >> 24);
    snprintf(path, sizeof path, "%s/file", scratch_folder());
    FILE *written = fopen(path, "wb");
    ck_assert(written && fwrite(content, SIZE, 1, written) && !fclose(written));
    rchan_file *file = NULL;
    OK(rchan_file_open(&file, path, &options));
    return file;
}

static char *on_gpu(int device) {
    void *memory = NULL;
    setenv("RCHAN_GPU_PLUGIN", TEST_GPU_PLUGIN, 1);
    gpu = dlsym(dlopen(TEST_GPU_PLUGIN, RTLD_NOW), "rchan_gpu_driver");
    ck_assert(!gpu->use(device) && !gpu->allocate(&memory, sizeof host));
    return memory;
}

/* Also checks that the bytes on either side of the destination are unchanged. */
static void expect_read(rchan_file *file, char *memory, size_t place, size_t size, size_t offset) {
    if (memory != host)
        gpu->download(host, memory, sizeof host);
    char before = host[place - 1];
    char after = host[place + size];
    OK(rchan_file_read(file, memory + place, size, offset));
    if (memory != host)
        gpu->download(host, memory, sizeof host);
    ck_assert(!memcmp(host + place, content + offset, size));
    ck_assert(host[place - 1] == before && host[place + size] == after);
}

TEST_EACH(any_range_arrives_by_any_path, variant, 4, _i) {
    char *memory = variant & 1 ? on_gpu(1) : host;
    rchan_io_mode direct = variant & 2 ? RCHAN_MODE_ON : RCHAN_MODE_OFF;
    RCHAN_AUTO rchan_file *file =
        open_new((rchan_io_options){RCHAN_MODE_ON, .task_size = 1 << 18, .read_threads = 3,
                                    .bounce_buffer_size = 100001, .direct_io = direct});
    static const size_t ranges[][3] = {{PAGE, SIZE, 0},    {PAGE + 128, SIZE - 128, 128},
                                       {1, 700000, 4095},  {7, 1, SIZE - 1},
                                       {PAGE, PAGE, PAGE}, {5, 0, SIZE}};
    uint64_t bytes = 0;
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
        expect_read(file, memory, ranges[i][0], ranges[i][1], ranges[i][2]);
        bytes += ranges[i][1];
    }
    int trial = open(path, O_RDONLY | O_DIRECT);
    bool is_direct = variant & 2 && trial >= 0;
    rchan_io_counters counters = rchan_file_counters(file);
    ck_assert_uint_eq(
        counters.bytes[is_direct ? RCHAN_PATH_POSIX_DIRECT : RCHAN_PATH_POSIX_BUFFERED], bytes);
    ck_assert_int_eq(!*rchan_file_fallback(file), is_direct || !(variant & 2));
    ck_assert_uint_eq(rchan_file_size(file), SIZE);
}

/* Every part of the destination is the same few pages. */
TEST(a_gibibyte_is_256_tasks) {
    const size_t size = 1 << 30;
    const size_t window = 4 << 20;
    rchan_release(open_new((rchan_io_options){0}));
    RCHAN_AUTO rchan_file *file = NULL;
    int pages = memfd_create("window", 0);
    char *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(!truncate(path, size) && !ftruncate(pages, window));
    for (size_t at = 0; at < size; at += window)
        ck_assert(mmap(memory + at, window, PROT_WRITE, MAP_SHARED | MAP_FIXED, pages, 0) !=
                  MAP_FAILED);
    OK(rchan_file_open(&file, path, NULL));
    OK(rchan_file_read(file, memory, size, 0));
    ck_assert_uint_eq(rchan_file_counters(file).operations[RCHAN_PATH_POSIX_BUFFERED], 256);
    ck_assert_uint_eq(rchan_file_counters(file).bytes[RCHAN_PATH_POSIX_BUFFERED], size);
}

TEST(futures_outlive_their_file_and_a_release_waits) {
    enum { READS = 30, EACH = SIZE / READS };
    rchan_file *file = open_new((rchan_io_options){.task_size = 10000, .read_threads = 2});
    rchan_io_future *reads[READS];
    for (size_t i = 0; i < READS; i++)
        OK(rchan_file_read_start(&reads[i], file, host + i * EACH, EACH, i * EACH));
    rchan_release(file);
    rchan_status polled = rchan_io_wait(reads[READS - 1], 0);
    ck_assert(polled == RCHAN_OK || polled == RCHAN_TIMEOUT);
    OK(rchan_io_wait(reads[0], PATIENCE_MS));
    OK(rchan_io_wait(reads[0], 0));
    for (int i = READS - 1; i >= 0; i--)
        rchan_release(reads[i]);
    ck_assert(!memcmp(host, content, (size_t)READS * EACH));
}

TEST(mistakes_and_failures_are_named) {
    RCHAN_AUTO rchan_file *file = open_new((rchan_io_options){.task_size = 1 << 16});
    RCHAN_AUTO rchan_io_future *read = NULL;
    rchan_file *other = NULL;
    EXPECT(RCHAN_INVALID, rchan_file_read(file, host, 2, SIZE - 1), "3000017 bytes");
    EXPECT(RCHAN_INVALID, rchan_file_read(file, host, SIZE_MAX, 2), "3000017 bytes");
    EXPECT(RCHAN_INVALID, rchan_file_read(file, NULL, 1, 0), "NULL");
    EXPECT(RCHAN_NOT_FOUND, rchan_file_open(&other, "/no/such", NULL), "/no/such");
    EXPECT(RCHAN_INVALID, rchan_file_open(&other, path, &(rchan_io_options){.read_threads = -1}),
           "read_threads");
    EXPECT(RCHAN_INVALID,
           rchan_file_open(&other, path, &(rchan_io_options){.cufile_stats = RCHAN_MODE_AUTO}),
           "cufile_stats");
    EXPECT(RCHAN_NOT_FOUND, rchan_io_option_parse(&(rchan_io_options){0}, "speed", "9"), "speed");
    ck_assert(!truncate(path, SIZE / 2));
    OK(rchan_file_read_start(&read, file, host, SIZE, 0));
    EXPECT(RCHAN_IO, rchan_io_wait(read, PATIENCE_MS), "shrank");
    rchan_fail("other");
    EXPECT(RCHAN_IO, rchan_io_wait(read, 0), "shrank");
}

TEST(gpu_memory_with_no_plugin_is_an_error) {
    char *memory = on_gpu(0);
    setenv("RCHAN_GPU_PLUGIN", "/no/such/plugin", 1);
    RCHAN_AUTO rchan_file *file = open_new((rchan_io_options){.direct_io = RCHAN_MODE_ON});
    EXPECT(RCHAN_UNSUPPORTED, rchan_file_read(file, memory, 100, 1), "/no/such/plugin");
    expect_read(file, host, 1, 100, 1);
}

/* Under ThreadSanitizer, the forked child of a process with threads cannot start a thread. */
#ifndef __SANITIZE_THREAD__
TEST(a_forked_child_has_its_own_threads) {
    RCHAN_AUTO rchan_file *file = open_new((rchan_io_options){.task_size = 1 << 16});
    int ending = 0;
    OK(rchan_file_read(file, host, SIZE, 0));
    if (!fork()) {
        rchan_io_future *read = NULL;
        memset(host, 0, SIZE);
        _exit(rchan_file_read_start(&read, file, host, SIZE, 0) ||
              rchan_io_wait(read, PATIENCE_MS) || memcmp(host, content, SIZE) != 0);
    }
    ck_assert(wait(&ending) > 0 && !ending);
}
#endif

#ifdef TEST_CUFILE_LIBRARY

TEST(cufile_serves_only_gpu_reads_from_the_threshold_up) {
    setenv("RCHAN_CUFILE_LIBRARY", TEST_CUFILE_LIBRARY, 1);
    char *memory = on_gpu(0);
    RCHAN_AUTO rchan_file *file = open_new(
        (rchan_io_options){RCHAN_MODE_OFF, .task_size = 1 << 20, .cufile_stats = RCHAN_MODE_ON});
    expect_read(file, memory, 1, 16383, 0);
    expect_read(file, memory, 1, 16384, 0);
    expect_read(file, memory, 9, (2 << 20) + 1, 3);
    expect_read(file, host, 1, 20000, 0);
    rchan_io_counters counters = rchan_file_counters(file);
    ck_assert_uint_eq(counters.operations[RCHAN_PATH_CUFILE_DIRECT], 4);
    ck_assert_uint_eq(counters.bytes[RCHAN_PATH_CUFILE_DIRECT], 16384 + (2 << 20) + 1);
    ck_assert_uint_eq(counters.bytes[RCHAN_PATH_POSIX_BUFFERED], 16383 + 20000);
}

/* The log is kept in memory, because a child's exit removes the scratch folder. */
static void use_cufile_with_log(void) {
    char log[64];
    snprintf(log, sizeof log, "/proc/self/fd/%d", memfd_create("log", 0));
    setenv("TEST_CUFILE_LOG", log, 1);
    setenv("RCHAN_CUFILE_LIBRARY", TEST_CUFILE_LIBRARY, 1);
}

static void expect_cufile_calls(const char *expected) {
    char events[256] = "";
    FILE *lines = fopen(getenv("TEST_CUFILE_LOG"), "r");
    for (char *end = events; fscanf(lines, "%*d %20s", end) == 1;)
        end = stpcpy(strchr(end, '\0'), " ");
    fclose(lines);
    ck_assert_str_eq(events, expected);
}

TEST(an_exit_deregisters_what_is_open_and_then_closes_the_driver) {
    use_cufile_with_log();
    static rchan_file *file;
    file = open_new((rchan_io_options){RCHAN_MODE_OFF});
    int ending = 0;
    if (!fork())
        exit(rchan_file_read(file, on_gpu(0), SIZE, 0));
    ck_assert(wait(&ending) > 0 && !ending);
    expect_cufile_calls("load open register deregister close ");
}

/* A leak check in the child would miss what the parent's other threads hold. */
#ifndef RCHAN_SANITIZED
TEST(a_forked_child_neither_deregisters_nor_closes) {
    use_cufile_with_log();
    char *memory = on_gpu(0);
    RCHAN_AUTO rchan_file *released = open_new((rchan_io_options){RCHAN_MODE_OFF});
    RCHAN_AUTO rchan_file *kept = open_new((rchan_io_options){RCHAN_MODE_OFF});
    int ending = 0;
    expect_read(released, memory, 0, SIZE, 0);
    expect_read(kept, memory, 0, SIZE, 0);
    if (!fork()) {
        rchan_release(released);
        exit(0);
    }
    ck_assert(wait(&ending) > 0 && !ending);
    expect_cufile_calls("load open register register ");
    expect_read(released, memory, 0, SIZE, 0);
}
#endif

#endif
