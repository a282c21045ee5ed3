/* Whole programs whose workers are killed or stopped at random moments. With a worker left the
 * result is exact, and with none it is RCHAN_DIED.
 *
 * A victim's moment is a number of steps into the work, whoever takes them, and a little more. The
 * work holds still at its last steps until every victim has been struck, so no fault comes late. */
#include "tests/support/cluster.h"
#include "tests/support/random.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 4, JOBS = 300, ROUNDS = 3 };

/* An item is still run after two of its workers have died, so with two victims the result is always
 * exact. */
enum { SOME = 2 };

/* This struct lies in a file, so that workers on made-up hosts can map it too. */
struct progress {
    atomic_int steps, hold_from;
};

static struct progress *progress;

REMOTE(follow) {
    RCHAN_AUTO const char *path = NULL;
    TRY(rchan_unpack(args, &path));
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool is_sized = !ftruncate(file, sizeof *progress);
    progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return is_sized && !close(file) && progress != MAP_FAILED ? RCHAN_OK
                                                              : rchan_fail("no progress");
}

static void step(void) {
    int own = ++progress->steps;
    for (double end = now_ms() + PATIENCE_MS; own >= progress->hold_from && now_ms() < end;)
        usleep(200);
}

struct chaos {
    uint64_t random;
    int signal, victims;
    pid_t pids[WORKERS];
    pthread_t thread;
};

static void *strike(void *argument) {
    struct chaos *chaos = argument;
    for (int i = 0; i < chaos->victims; i++) {
        int moment = 1 + random_below(&chaos->random, progress->hold_from);
        for (double end = now_ms() + PATIENCE_MS; progress->steps < moment && now_ms() < end;)
            usleep(50);
        usleep(random_below(&chaos->random, 300));
        ck_assert(!kill(chaos->pids[i], chaos->signal));
    }
    /* A signal takes a moment, in which the last victims could finish the work if it were let go.
     */
    if (chaos->victims < WORKERS)
        progress->hold_from = INT32_MAX;
    return NULL;
}

/* The first two variants stop their victims, and the rest kill them. In odd variants every worker
 * is a victim. */
enum { VARIANTS = 2 + 2 * ROUNDS };

static void begin(struct chaos *chaos, int variant, int steps) {
    char path[64];
    const char *given = getenv("TEST_SEED");
    uint64_t seed = given ? strtoull(given, NULL, 10) : (uint64_t)time(NULL);
    printf("variant %d has TEST_SEED=%llu\n", variant, (unsigned long long)seed);
    *chaos = (struct chaos){seed + variant, variant < 2 ? SIGSTOP : SIGKILL,
                            variant & 1 ? WORKERS : SOME};
    start_impatient(WORKERS);
    snprintf(path, sizeof path, "%s/.progress", scratch_folder());
    OK(rchan_everywhere("follow", path));
    progress->hold_from = steps - 10 * WORKERS;
    for (int i = 0, first = random_below(&chaos->random, WORKERS); i < WORKERS; i++)
        chaos->pids[i] = pid_of(2 + (first + i) % WORKERS);
    ck_assert(!pthread_create(&chaos->thread, NULL, strike, chaos));
}

/* Checks the status and shuts down. Returns true if the run succeeded, so its result must be
 * exact. */
static bool end(struct chaos *chaos, rchan_status status) {
    EXPECT(chaos->victims == WORKERS ? RCHAN_DIED : RCHAN_OK, status, "");
    pthread_join(chaos->thread, NULL);
    OK(rchan_shutdown());
    for (int i = 0; i < WORKERS; i++)
        ck_assert_int_eq(kill(chaos->pids[i], 0), -1);
    return !status;
}

REMOTE(stage) {
    RCHAN_AUTO rchan_channel *from = NULL;
    RCHAN_AUTO rchan_channel *to = NULL;
    rchan_status status = rchan_unpack(args, &from, &to);
    while (!status) {
        RCHAN_AUTO rchan_lease *lease = NULL;
        int job = 0;
        int stages = 0;
        if ((status = rchan_lease_take(from, RCHAN_FOREVER, &lease)) ||
            (status = rchan_unpack(rchan_lease_value(lease), &job, &stages)))
            break;
        step();
        status = rchan_lease_reply(lease, to, job, stages + 1);
    }
    return status == RCHAN_CLOSED ? RCHAN_OK : status;
}

/* Ends the last channel once every call has ended, so that no take waits for ever. */
REMOTE(close_after) {
    RCHAN_AUTO rchan_channel *results = NULL;
    RCHAN_AUTO rchan_value *calls = NULL;
    TRY(rchan_unpack(args, &results, &calls));
    rchan_future *call = NULL;
    for (size_t i = 0; i < rchan_value_length(calls); i++) {
        rchan_release(call);
        TRY(rchan_value_at(calls, i, &call));
        rchan_wait(call, RCHAN_FOREVER);
    }
    rchan_status status = rchan_bind(results, &call, 1);
    rchan_release(call);
    return status;
}

/* Each worker serves every stage, and the channels between them are short. */
static void run_stages(int variant, int stages) {
    struct chaos chaos;
    rchan_channel *channels[4];
    rchan_item calls[3 * WORKERS];
    RCHAN_AUTO rchan_value *list = NULL;
    begin(&chaos, variant, JOBS * stages);
    for (int i = 0; i <= stages; i++)
        channels[i] = channel_on(1, i ? 3 : RCHAN_UNBOUNDED);
    for (int i = 0; i < stages * WORKERS; i++) {
        rchan_future *call = NULL;
        OK(rchan_remotecall(&call, 2 + i % WORKERS, "stage", channels[i / WORKERS],
                            channels[i / WORKERS + 1]));
        calls[i] = RCHAN_ITEM(call);
    }
    OK(rchan_list_new(&list, calls, (size_t)stages * WORKERS));
    OK(rchan_remote_do(1, "close_after", channels[stages], list));
    for (int job = 0; job < JOBS; job++)
        OK(rchan_put(channels[0], job, 0));

    bool seen[JOBS] = {false};
    rchan_status status = RCHAN_OK;
    for (int i = 0, job = 0, passed = 0;
         i < JOBS && !(status = rchan_take_within(channels[stages], PATIENCE_MS, &job, &passed));
         i++) {
        ck_assert(!seen[job] && passed == stages);
        seen[job] = true;
    }
    for (int i = 0; !status && i <= stages; i++)
        OK(rchan_join(channels[i], PATIENCE_MS)); /* nothing more is on its way */
    end(&chaos, status);
    for (int i = 0; i <= stages; i++)
        rchan_release(channels[i]);
    for (int i = 0; i < stages * WORKERS; i++)
        rchan_release(calls[i].as.pointer);
}

TEST_EACH(a_farm, variant, VARIANTS, _i) { run_stages(variant, 1); }

TEST_EACH(a_pipeline, variant, VARIANTS, _i) { run_stages(variant, 3); }

REMOTE(negate) {
    int number = 0;
    TRY(rchan_unpack(args, &number));
    step();
    return rchan_pack(result, -number);
}

TEST_EACH(a_pmap, variant, VARIANTS, _i) {
    struct chaos chaos;
    RCHAN_AUTO rchan_value *numbers = list_to(JOBS);
    RCHAN_AUTO rchan_value *results = NULL;
    begin(&chaos, variant, JOBS);
    if (!end(&chaos, rchan_pmap(&results, "negate", numbers, NULL)))
        return;
    ck_assert_uint_eq(rchan_value_length(results), JOBS);
    for (int i = 0, result = 0; i < JOBS; i++) {
        OK(rchan_value_at(results, i, &result));
        ck_assert_int_eq(result, -i);
    }
}

static rchan_status count_tile(const rchan_tile *tile, const rchan_value *args,
                               rchan_value **result, void *context) {
    (void)tile, (void)args, (void)result, (void)context;
    step();
    return RCHAN_OK;
}

__attribute__((constructor)) static void register_count_tile(void) {
    rchan_register_tile_function("step", count_tile, NULL);
}

static uint32_t crc32_of(const void *data, size_t size) {
    uint32_t crc = ~0U;
    for (size_t bit = 0; bit < 8 * size; bit++)
        crc = crc >> 1 ^ ((crc ^ ((const uint8_t *)data)[bit / 8] >> bit % 8) & 1 ? 0xedb88320 : 0);
    return ~crc;
}

TEST_EACH(a_load, variant, 3 * VARIANTS, _i) {
    enum { TILE_ROWS = 1000, HEADER_BYTES = 4096 };
    static char file[HEADER_BYTES + sizeof(float) * JOBS * TILE_ROWS];
    struct chaos chaos;
    char path[64];
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    OK(rchan_write_shards(scratch_folder(),
                          &(rchan_write_options){1, 1, &(int64_t){(int64_t)JOBS * TILE_ROWS}}));
    OK(rchan_source_open(&source, &(const char *){scratch_folder()}, 1));
    snprintf(path, sizeof path, "%s/shard_0000.npy", scratch_folder());
    FILE *shard = fopen(path, "rb");
    ck_assert(shard && fread(file, sizeof file, 1, shard) && !fclose(shard));

    rchan_load_options options = {RCHAN_DEVICE_CPU, variant / VARIANTS, .tile_rows = TILE_ROWS,
                                  .checksum = true, .function = "step"};
    begin(&chaos, variant % VARIANTS, JOBS);
    if (!end(&chaos, rchan_load(&dataset, source, &options)))
        return;
    const rchan_load_report *report = rchan_dataset_report(dataset);
    ck_assert_uint_eq(report->crc32, crc32_of(file + HEADER_BYTES, sizeof file - HEADER_BYTES));
    ck_assert_uint_ge(SOME * report->retried_tiles, progress->steps - JOBS);
}
