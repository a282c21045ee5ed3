#include "bench/workloads/workloads.h"

#include <err.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { STREAM_CAPACITY = 1024, FARM_CAPACITY = 32 };

static int64_t sum_up_to(int64_t count) { return count * (count + 1) / 2; }

static int worker_count(void) {
    size_t count = rchan_workers(NULL, 0);
    if (count < 1 || count > MOST_WORKERS)
        errx(EXIT_FAILURE, "the workloads want from 1 to %d workers", MOST_WORKERS);
    return (int)count;
}

static rchan_channel *channel_of(size_t capacity, const char *type) {
    rchan_channel *channel = NULL;
    check(rchan_channel_new(&channel, rchan_myid(), capacity, type));
    return channel;
}

static rchan_status increment(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    int64_t x = 0;
    TRY(rchan_unpack(args, &x));
    return rchan_pack(result, x + 1);
}

void call_once(int worker, int64_t x) {
    int64_t answer = 0;
    check(rchan_remotecall_fetch(&answer, worker, "increment", x));
    expect(answer == x + 1);
}

void call(int64_t count) {
    for (int64_t i = 0; i < count; i++)
        call_once(2, i);
}

struct caller {
    pthread_t thread;
    int worker;
    int64_t count;
};

static void *make_calls(void *argument) {
    const struct caller *caller = argument;
    for (int64_t i = 0; i < caller->count; i++)
        call_once(caller->worker, i);
    return NULL;
}

void concurrent_calls(int64_t count) {
    struct caller callers[MOST_WORKERS];
    int workers = worker_count();
    for (int i = 0; i < workers; i++) {
        callers[i] = (struct caller){.worker = 2 + i, .count = count};
        expect(!pthread_create(&callers[i].thread, NULL, make_calls, &callers[i]));
    }
    for (int i = 0; i < workers; i++)
        pthread_join(callers[i].thread, NULL);
}

static rchan_status produce(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *channel = NULL;
    int64_t first = 0, end = 0;
    TRY(rchan_unpack(args, &channel, &first, &end));
    for (int64_t i = first; i < end; i++)
        TRY(rchan_put(channel, i));
    return RCHAN_OK;
}

static rchan_status produce_pipelined(const rchan_value *args, rchan_value **result,
                                      void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *channel = NULL;
    int64_t first = 0, end = 0;
    TRY(rchan_unpack(args, &channel, &first, &end));
    for (int64_t i = first; i < end; i++)
        TRY(rchan_put_pipelined(channel, i));
    return rchan_flush(channel, RCHAN_FOREVER);
}

static void take_from_one(const char *producer, int64_t count) {
    RCHAN_AUTO rchan_channel *channel = channel_of(STREAM_CAPACITY, "int");
    check(rchan_remote_do(2, producer, channel, 0, count));
    for (int64_t i = 0, item = 0; i < count; i++) {
        check(rchan_take(channel, &item));
        expect(item == i);
    }
}

void stream(int64_t count) { take_from_one("produce", count); }
void pipelined(int64_t count) { take_from_one("produce_pipelined", count); }

/* Each worker puts one share of the range, so an item tells which worker it is from. */
static void take_from_all(const char *producer, int64_t count) {
    RCHAN_AUTO rchan_channel *channel = channel_of(STREAM_CAPACITY, "int");
    int workers = worker_count();
    int64_t share = (count + workers - 1) / workers, next[MOST_WORKERS] = {0};
    for (int i = 0; i < workers; i++) {
        next[i] = i * share;
        check(rchan_remote_do(2 + i, producer, channel, next[i], MIN(next[i] + share, count)));
    }
    for (int64_t i = 0, item = 0; i < count; i++) {
        check(rchan_take(channel, &item));
        expect(item >= 0 && item < count && item == next[item / share]);
        next[item / share]++;
    }
}

void fan_in(int64_t count) { take_from_all("produce", count); }
void fan_in_pipelined(int64_t count) { take_from_all("produce_pipelined", count); }

static rchan_status produce_batches(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *channel = NULL;
    rchan_value *items[STREAM_CAPACITY];
    int64_t count = 0;
    TRY(rchan_unpack(args, &channel, &count));
    for (int64_t next = 1; next <= count;) {
        size_t size = MIN(STREAM_CAPACITY, count + 1 - next);
        for (size_t i = 0; i < size; i++)
            check(rchan_pack(&items[i], next++));
        for (size_t put = 0, moved = 0; put < size; put += moved)
            check(rchan_put_many(channel, items + put, size - put, RCHAN_FOREVER, &moved));
        for (size_t i = 0; i < size; i++)
            rchan_release(items[i]);
    }
    return RCHAN_OK;
}

void batches(int64_t count) {
    RCHAN_AUTO rchan_channel *channel = channel_of(STREAM_CAPACITY, "int");
    rchan_value *items[STREAM_CAPACITY];
    check(rchan_remote_do(2, "produce_batches", channel, count));
    for (int64_t next = 1, item = 0; next <= count;) {
        size_t moved = 0;
        check(rchan_take_many(channel, items, STREAM_CAPACITY, RCHAN_FOREVER, &moved));
        for (size_t i = 0; i < moved; i++, next++) {
            check(rchan_unpack(items[i], &item));
            expect(item == next);
            rchan_release(items[i]);
        }
    }
}

static rchan_status serve(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *jobs = NULL;
    RCHAN_AUTO rchan_channel *results = NULL;
    rchan_status status = rchan_unpack(args, &jobs, &results);
    while (!status) {
        int64_t job = 0;
        status = rchan_take(jobs, &job);
        if (!status)
            status = rchan_put(results, job, rchan_myid());
    }
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

struct feed {
    rchan_channel *jobs;
    int64_t count;
};

static void *feed_jobs(void *argument) {
    const struct feed *feed = argument;
    for (int64_t job = 1; job <= feed->count; job++)
        check(rchan_put(feed->jobs, job));
    check(rchan_close(feed->jobs, NULL));
    return NULL;
}

void farm(int64_t count) {
    RCHAN_AUTO rchan_channel *jobs = channel_of(FARM_CAPACITY, "int");
    RCHAN_AUTO rchan_channel *results = channel_of(FARM_CAPACITY, "int,int");
    for (int i = worker_count(); i-- > 0;)
        check(rchan_remote_do(2 + i, "serve", jobs, results));
    pthread_t feeder;
    struct feed feed = {jobs, count};
    expect(!pthread_create(&feeder, NULL, feed_jobs, &feed));
    int64_t sum = 0;
    for (int64_t i = 0, job = 0, worker = 0; i < count; i++, sum += job)
        check(rchan_take(results, &job, &worker));
    pthread_join(feeder, NULL);
    expect(sum == sum_up_to(count));
}

rchan_value *range_of(int64_t count) {
    rchan_value *list = NULL;
    rchan_item *items = calloc(count, sizeof *items);
    expect(items);
    for (int64_t i = 0; i < count; i++)
        items[i] = RCHAN_ITEM(i + 1);
    check(rchan_list_new(&list, items, count));
    free(items);
    return list;
}

static void map_range(const char *function, int64_t count) {
    RCHAN_AUTO rchan_value *range = range_of(count);
    RCHAN_AUTO rchan_value *results = NULL;
    check(rchan_pmap(&results, function, range, NULL));
    for (int64_t i = 0, result = 0; i < count; i++) {
        check(rchan_value_at(results, i, &result));
        expect(result == i + 2);
    }
}

static rchan_status increment_slowly(const rchan_value *args, rchan_value **result, void *context) {
    usleep(1000);
    return increment(args, result, context);
}

void pmap(int64_t count) { map_range("increment", count); }
void slow_pmap(int64_t count) { map_range("increment_slowly", count); }

static rchan_status produce_arrays(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *channel = NULL;
    int64_t count = 0;
    TRY(rchan_unpack(args, &channel, &count));
    for (int i = 1; i <= count; i++) {
        RCHAN_AUTO rchan_array *array = NULL;
        TRY(rchan_array_new(&array, "uint8", 1, &(int64_t){ARRAY_BYTES}));
        memset(rchan_array_mutable(array), i, ARRAY_BYTES);
        TRY(rchan_put(channel, array));
    }
    return RCHAN_OK;
}

void bulk(int64_t count) {
    RCHAN_AUTO rchan_channel *channel = channel_of(2, "array");
    check(rchan_remote_do(2, "produce_arrays", channel, count));
    for (int i = 1; i <= count; i++) {
        RCHAN_AUTO rchan_array *array = NULL;
        check(rchan_take(channel, &array));
        const uint8_t *bytes = rchan_array_data(array);
        for (size_t at = 0; at < ARRAY_BYTES; at += 4096)
            expect(bytes[at] == (uint8_t)i);
    }
}

static rchan_status poke(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_channel *channel = NULL;
    bool is_ready = true;
    TRY(rchan_unpack(args, &channel));
    TRY(rchan_isready(channel, &is_ready));
    return rchan_pack(result, is_ready);
}

void refs(int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        RCHAN_AUTO rchan_channel *channel = NULL;
        bool is_ready = true;
        check(rchan_channel_new(&channel, 2, 1, NULL));
        check(rchan_remotecall_fetch(&is_ready, 3, "poke", channel));
        expect(!is_ready);
    }
}

void workloads_register(void) {
    check(rchan_register("increment", increment, NULL));
    check(rchan_register("increment_slowly", increment_slowly, NULL));
    check(rchan_register("produce", produce, NULL));
    check(rchan_register("produce_pipelined", produce_pipelined, NULL));
    check(rchan_register("produce_batches", produce_batches, NULL));
    check(rchan_register("serve", serve, NULL));
    check(rchan_register("produce_arrays", produce_arrays, NULL));
    check(rchan_register("poke", poke, NULL));
}

double seconds_of(workload *run, int64_t count) {
    double start = now_ms();
    run(count);
    return (now_ms() - start) / 1e3;
}

double median_seconds(workload *run, int64_t count) {
    double seconds[3];
    for (int i = 0; i < 3; i++)
        seconds[i] = seconds_of(run, count);
    return fmax(fmin(seconds[0], seconds[1]), fmin(fmax(seconds[0], seconds[1]), seconds[2]));
}

void report(const char *name, double value, const char *unit) {
    printf("{\"system\": \"rchan\", \"workload\": \"%s\", \"value\": %g, \"unit\": \"%s\"}\n", name,
           value, unit);
}
