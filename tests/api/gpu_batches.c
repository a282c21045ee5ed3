/* Batches on the fake GPU, which several threads use on their streams and release. */
#include "tests/support/cluster.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 3000, THREADS = 3 };

static void *gpu_function(const char *name) {
    return dlsym(dlopen(TEST_GPU_PLUGIN, RTLD_NOW), name);
}

/* Starts an epoch of one row to a batch. Each row is its own number. */
static rchan_batches *numbered_batches(rchan_device device) {
    char path[512];
    snprintf(path, sizeof path, "%s/rows.bin", scratch_folder());
    FILE *file = fopen(path, "wb");
    ck_assert(file);
    for (int64_t row = 0; row < ROWS; row++)
        fwrite(&row, sizeof row, 1, file);
    ck_assert(!fclose(file));
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_table *table = NULL;
    rchan_batches *batches = NULL;
    OK(rchan_source_open_with(&source, &(const char *){path}, 1,
                              &(rchan_source_options){.dtype = "int64"}));
    OK(rchan_table_new(&table, &(const rchan_source *){source}, NULL, 1));
    OK(rchan_batches_new(&batches, table, &(rchan_batches_options){1, .device = device}));
    return batches;
}

struct loop {
    pthread_mutex_t lock;
    rchan_batches *batches;
    void (*launch)(uintptr_t stream, void *to, const void *from, size_t size);
    int64_t next, copies[ROWS];
};

/* Queues a copy of each batch, on the legacy default stream or another, and never waits for one. */
static void *consume(void *argument) {
    static const char other_stream;
    struct loop *loop = argument;
    for (;;) {
        RCHAN_AUTO const rchan_tensor *batch = NULL;
        pthread_mutex_lock(&loop->lock);
        rchan_status status = rchan_batches_next(loop->batches, &batch);
        int64_t row = loop->next++;
        pthread_mutex_unlock(&loop->lock);
        if (status)
            return NULL;
        const void *stream = row % 2 ? (const void *)1 : &other_stream;
        if (!rchan_tensor_record_stream(batch, stream))
            loop->launch((uintptr_t)stream, &loop->copies[row], batch->data, sizeof row);
    }
}

TEST(batches_that_threads_release_are_kept_for_their_streams) {
    setenv("RCHAN_GPU_PLUGIN", TEST_GPU_PLUGIN, 1);
    start(0);
    static struct loop loop = {.lock = PTHREAD_MUTEX_INITIALIZER};
    size_t (*allocated)(void) = NULL;
    *(void **)&allocated = gpu_function("test_gpu_allocated");
    *(void **)&loop.launch = gpu_function("test_gpu_launch");
    loop.batches = numbered_batches(RCHAN_DEVICE_GPU);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert(!pthread_create(&threads[i], NULL, consume, &loop));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_lt(allocated(), ROWS * sizeof(int64_t));
    rchan_release(loop.batches);
    ck_assert_uint_eq(allocated(), 0);
    int wrong = 0;
    for (int64_t row = 0; row < ROWS; row++)
        wrong += loop.copies[row] != row;
    ck_assert_int_eq(wrong, 0);
}

TEST(recording_a_stream_accepts_a_batch_on_the_host_but_not_null) {
    start(0);
    RCHAN_AUTO rchan_batches *batches = numbered_batches(RCHAN_DEVICE_CPU);
    RCHAN_AUTO const rchan_tensor *batch = NULL;
    OK(rchan_batches_next(batches, &batch));
    OK(rchan_tensor_record_stream(batch, NULL));
    ck_assert_int_eq(rchan_tensor_record_stream(NULL, NULL), RCHAN_INVALID);
}
