/* Calls as a program compiled for release 0.1.0 makes them: by the plain symbols, and with options
 * of that release's size. Each struct ends where memory does, so reading past it is a crash. */
#include "tests/support/cluster.h"

#include <sys/mman.h>
#include <unistd.h>

static const void *before_guard_page(const void *options, size_t size) {
    size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(pages != MAP_FAILED && !mprotect(pages + page, page, PROT_NONE));
    return memcpy(pages + page - size, options, size);
}

/* Options with these fields, cut after `last`, which was the last field in that release. */
#define OLD(type, last, ...)                \
    before_guard_page(&(type){__VA_ARGS__}, \
                      (offsetof(type, last) + sizeof(__typeof__((type){0}.last)) + 7) / 8 * 8)

TEST(the_runtime_reads_only_the_options_of_the_release) {
    start(0);
    OK((rchan_addprocs)(2, OLD(rchan_launch, unencrypted, .threads = 1)));
    EXPECT(RCHAN_NOT_FOUND, (rchan_addprocs)(1, OLD(rchan_launch, unencrypted, .launcher = "none")),
           "'none'");

    int id = 3;
    EXPECT(RCHAN_INVALID,
           (rchan_everywhere_with)("myid", NULL,
                                   OLD(rchan_everywhere_options, context, &id, 1, .replay = true)),
           "replay");

    RCHAN_AUTO rchan_pool *pool = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    OK((rchan_pool_new)(&pool, OLD(rchan_pool_options, state, &id, 1)));
    OK(rchan_pack(&list, 0, 0));
    OK((rchan_pmap)(&results, "myid", list, OLD(rchan_pmap_options, partial, pool)));
    expect_json(results, "[3, 3]");

    RCHAN_AUTO rchan_shared_array *array = NULL;
    OK((rchan_shared_array_new)(&array, "int8", 1, &(int64_t){4},
                                OLD(rchan_shared_array_options, node, &id, 1)));
    ck_assert_uint_eq(rchan_shared_array_procs(array, NULL, 0), 1);
}

TEST(the_loader_reads_only_the_options_of_the_release) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    RCHAN_AUTO rchan_value *report = NULL;
    const char *folder = scratch_folder();
    const rchan_load_options *options =
        OLD(rchan_load_options, io, RCHAN_DEVICE_CPU, .rows = &(rchan_range){2, 7});
    const rchan_source_options *npy = OLD(rchan_source_options, offset, "npy");
    start(1);
    OK((rchan_write_shards)(folder, OLD(rchan_write_options, seed, 2, 1, &(int64_t){10})));
    OK((rchan_source_open_with)(&source, &folder, 1, npy));
    OK((rchan_load_check)(&(rchan_load_plan){0}, source, options, 1));
    OK((rchan_load)(&dataset, source, options));
    ck_assert_int_eq(rchan_dataset_report(dataset)->layout.shape[0], 5);
    OK((rchan_doctor)(&report, folder, npy, options));
    EXPECT(RCHAN_INVALID, (rchan_source_open_all)(&source, &folder, 1, npy, NULL, 0), "no name");
    EXPECT(RCHAN_INVALID,
           (rchan_source_open_list)(&source, &folder, 1, npy, NULL, 0, RCHAN_LIST_ALL_ARRAYS),
           "no name");
}

TEST(fields_past_the_size_that_is_given_are_zero) {
    RCHAN_AUTO rchan_pool *pool = NULL;
    size_t size = offsetof(rchan_pool_options, state);
    size_t workers = 0;
    start(2);
    OK(rchan_pool_new_sized(&pool, before_guard_page(&(rchan_pool_options){&(int){3}, 1}, size),
                            size));
    OK(rchan_pool_workers(pool, NULL, 0, &workers));
    ck_assert_uint_eq(workers, 1);
}

TEST(options_of_a_later_release_are_refused) {
    rchan_launch larger[2] = {0};
    start(0);
    ck_assert_str_eq(rchan_version(), RCHAN_VERSION);
    EXPECT(RCHAN_UNSUPPORTED, rchan_addprocs_sized(1, larger, sizeof larger), rchan_version());
    ck_assert_uint_eq(rchan_procs(NULL, 0), 1);
}
