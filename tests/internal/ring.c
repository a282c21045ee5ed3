#include "runtime/links/ring.h"
#include "runtime/base/memory.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static struct ring_memory memory;

static enum ring_result look(const struct ring *ring) {
    return ring_peek(ring, &(const char *){NULL}, &(size_t){0});
}

enum { RECORDS = 100 * RING_LINES }; /* so at least that many laps */

/* No byte is 0, so whatever an earlier lap left would pass for a mark. */
static char filling(int record) { return (char)(1 + record % 255); }

static void write_records(double end) {
    struct ring ring = {&memory};
    uint64_t random = 1;
    for (int record = 0; record < RECORDS && now_ms() < end; sched_yield()) {
        size_t capacity = 0;
        for (char *room; record < RECORDS && (room = ring_reserve(&ring, &capacity)); record++) {
            size_t wanted = random_next(&random) % (record % 50 ? 130 : 40000);
            size_t size = MIN(wanted, capacity);
            memset(room, filling(record), size);
            ring_commit(&ring, size);
        }
    }
}

static void read_records(double end) {
    struct ring ring = {&memory};
    int record = 0;
    size_t wrong = 0;
    for (; record < RECORDS && now_ms() < end; sched_yield()) {
        const char *bytes = NULL;
        for (size_t size = 0; ring_peek(&ring, &bytes, &size) == RING_RECORD; record++) {
            for (size_t i = 0; i < size; i++)
                wrong += bytes[i] != filling(record);
            ring_consume(&ring, size);
        }
    }
    ck_assert(record == RECORDS && !wrong && look(&ring) == RING_EMPTY);
}

static void take_an_end(int index, void *context) {
    (void)context;
    (index ? read_records : write_records)(now_ms() + PATIENCE_MS);
}

TEST(records_of_any_size_arrive_in_order_lap_after_lap) { in_threads(2, take_an_end, NULL); }

TEST(a_full_ring_asks_once_for_its_writer_to_be_woken) {
    struct ring writer = {&memory};
    struct ring reader = {&memory};
    int records = 0;
    for (; ring_reserve(&writer, &(size_t){0}); records++)
        ring_commit(&writer, 1);
    ck_assert_int_eq(records, RING_LINES - 1);
    ck_assert(ring_consume(&reader, 1));
    ck_assert(!ring_consume(&reader, 1));
    ck_assert_ptr_nonnull(ring_reserve(&writer, &(size_t){0}));
}

static size_t pages_of(int descriptor) {
    struct stat facts;
    ck_assert(!fstat(descriptor, &facts));
    return facts.st_blocks * 512 / getpagesize();
}

TEST(pages_are_given_back_only_once_all_is_read) {
    int file = memory_create(sizeof memory);
    struct ring writer = {mmap(NULL, sizeof memory, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)};
    struct ring reader = writer;
    for (int lap = 0; lap < 3; lap++) {
        int records = 0;
        for (; ring_reserve(&writer, &(size_t){0}); records++)
            ring_commit(&writer, 1);
        for (; records; records--) {
            ring_release_pages(&writer);
            ck_assert_int_eq(look(&reader), RING_RECORD);
            ring_consume(&reader, 1);
        }
        ring_release_pages(&writer);
        ck_assert_uint_eq(pages_of(file), 1);
        ck_assert_int_eq(look(&reader), RING_EMPTY);
    }
}

TEST(a_record_that_its_writer_did_not_finish_is_not_seen) {
    struct ring ring = {&memory};
    size_t capacity = 0;
    char *room = ring_reserve(&ring, &capacity);
    memset(room, 0xff, capacity);
    ck_assert_int_eq(look(&ring), RING_EMPTY);
}

TEST(a_record_that_would_pass_the_end_is_damage) {
    struct ring ring = {&memory, .at = RING_LINES - 1};
    memory.lines[ring.at].mark = 1 + sizeof memory.lines->bytes;
    ck_assert_int_eq(look(&ring), RING_RECORD);
    memory.lines[ring.at].mark++;
    ck_assert_int_eq(look(&ring), RING_DAMAGED);
    memory.lines[ring.at].mark = UINT32_MAX;
    ck_assert_int_eq(look(&ring), RING_DAMAGED);
}
