/* Structs and C arrays as items and as outs. */
#include "tests/support/cluster.h"

struct job {
    int64_t id;
    double from, to;
};

OWNER_TEST(a_take_of_the_wrong_size_or_type_leaves_the_item_and_the_outs) {
    RCHAN_AUTO rchan_channel *channel = channel_on(owner, 2);
    const float sent[] = {0.5F, 1.5F, 2.5F};
    struct job job = {0};
    struct {
        int id;
    } small = {0};
    float floats[4] = {0};
    int ints[3] = {0};
    int number = 0;
    OK(rchan_put(channel, RCHAN_STRUCT(&(struct job){7, 0.25, 0.75})));
    OK(rchan_put(channel, RCHAN_ARRAY(sent, 3), 9));
    EXPECT(RCHAN_TYPE, rchan_take(channel, RCHAN_STRUCT(&small)),
           "the value is 24 bytes, not a struct of 4 bytes; the item stays in the channel");
    EXPECT(RCHAN_TYPE, rchan_take(channel, RCHAN_ARRAY(ints, 3)), "not an array of 3 int32");
    OK(rchan_take(channel, RCHAN_STRUCT(&job)));
    ck_assert(job.id == 7 && job.from == 0.25 && job.to == 0.75);

    EXPECT(RCHAN_TYPE, rchan_take(channel, RCHAN_ARRAY(floats, 4), &number),
           "item 0 of the value is an array of 3 float32, not an array of 4 float32");
    EXPECT(RCHAN_TYPE, rchan_take(channel, RCHAN_ARRAY(ints, 3), &number), "3 int32");
    EXPECT(RCHAN_TYPE, rchan_fetch(channel, RCHAN_ARRAY(floats, 3), RCHAN_STRUCT(&small)),
           "item 1 of the value is an integer, not a struct of 4 bytes");
    ck_assert(floats[0] == 0 && !ints[0] && !number && !small.id);
    OK(rchan_take(channel, RCHAN_ARRAY(floats, 3), &number));
    ck_assert(floats[0] == 0.5F && floats[2] == 2.5F && floats[3] == 0 && number == 9);
}

REMOTE(widen) {
    struct job job;
    TRY(rchan_unpack(args, RCHAN_STRUCT(&job)));
    return rchan_pack(result, RCHAN_ARRAY(((double[]){job.from - 1, job.to + 1}), 2));
}

TEST(they_pass_through_calls_maps_and_lease_replies) {
    struct job jobs[3] = {{0, 0, 1}, {1, 1, 2}, {2, 2, 3}};
    double ends[2];
    start(1);
    OK(rchan_remotecall_fetch(RCHAN_ARRAY(ends, 2), 2, "widen", RCHAN_STRUCT(&jobs[1])));
    ck_assert(ends[0] == 0 && ends[1] == 3);

    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    rchan_item items[3];
    for (int i = 0; i < 3; i++)
        items[i] = RCHAN_ITEM(RCHAN_STRUCT(&jobs[i]));
    OK(rchan_list_new(&list, items, 3));
    OK(rchan_pmap(&results, "widen", list, NULL));
    for (int i = 0; i < 3; i++) {
        OK(rchan_value_at(results, i, RCHAN_ARRAY(ends, 2)));
        ck_assert(ends[0] == i - 1 && ends[1] == i + 2);
    }

    RCHAN_AUTO rchan_channel *waiting = channel_on(2, 1);
    RCHAN_AUTO rchan_channel *done = channel_on(2, 1);
    RCHAN_AUTO rchan_lease *lease = NULL;
    struct job copies[3];
    OK(rchan_put(waiting, 0));
    OK(rchan_lease_take(waiting, PATIENCE_MS, &lease));
    OK(rchan_lease_reply(lease, done, RCHAN_STRUCT(&jobs), RCHAN_ARRAY(ends, 2)));
    OK(rchan_take(done, RCHAN_STRUCT(&copies), RCHAN_ARRAY(ends, 2)));
    ck_assert_mem_eq(copies, jobs, sizeof jobs);
}

static void expect_array(rchan_item item, const char *dtype, size_t nbytes) {
    RCHAN_AUTO rchan_value *value = NULL;
    RCHAN_AUTO rchan_array *array = NULL;
    OK(rchan_pack_items(&value, &item, 1));
    OK(rchan_unpack(value, &array));
    ck_assert_str_eq(rchan_array_dtype(array), dtype);
    ck_assert(rchan_array_ndim(array) == 1 && rchan_array_shape(array)[0] == 2);
    ck_assert_uint_eq(rchan_array_nbytes(array), nbytes);
    ck_assert_mem_eq(rchan_array_data(array), item.as.pointer, nbytes);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define EXPECT_ARRAY(type, dtype) \
    expect_array(RCHAN_ITEM(RCHAN_ARRAY(((type[]){0, 1}), 2)), dtype, 2 * sizeof(type))
/* NOLINTEND(bugprone-macro-parentheses) */

TEST(each_type_of_number_has_its_dtype) {
    EXPECT_ARRAY(bool, "bool");
    EXPECT_ARRAY(int8_t, "int8");
    EXPECT_ARRAY(int16_t, "int16");
    EXPECT_ARRAY(int32_t, "int32");
    EXPECT_ARRAY(int64_t, "int64");
    EXPECT_ARRAY(uint8_t, "uint8");
    EXPECT_ARRAY(uint16_t, "uint16");
    EXPECT_ARRAY(uint32_t, "uint32");
    EXPECT_ARRAY(uint64_t, "uint64");
    EXPECT_ARRAY(float, "float32");
    EXPECT_ARRAY(const double, "float64");
}

TEST(an_array_out_accepts_any_shape_or_a_list_that_fits) {
    RCHAN_AUTO rchan_array *matrix = NULL;
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    int16_t shorts[4] = {0};
    uint8_t bytes[4] = {0};
    double reals[4] = {0};
    OK(rchan_array_new(&matrix, "int16", 2, (int64_t[]){2, 2}));
    ((int16_t *)rchan_array_mutable(matrix))[3] = 5;
    OK(rchan_pack(&packed, matrix));
    OK(rchan_unpack(packed, RCHAN_ARRAY(shorts, 4)));
    ck_assert_int_eq(shorts[3], 5);

    OK(rchan_pack(&list, 1, 2, -300, 4));
    OK(rchan_unpack(list, RCHAN_ARRAY(shorts, 4)));
    OK(rchan_unpack(list, RCHAN_ARRAY(reals, 4)));
    ck_assert(shorts[2] == -300 && shorts[3] == 4 && reals[2] == -300 && reals[3] == 4);
    EXPECT(RCHAN_TYPE, rchan_unpack(list, RCHAN_ARRAY(bytes, 4)), "item 2 does not fit uint8");
    EXPECT(RCHAN_TYPE, rchan_unpack(list, RCHAN_ARRAY(bytes, 2)), "a list of 4, not an array of 2");
    ck_assert_int_eq(bytes[0], 0);
}

TEST(empty_null_and_oversized_memory) {
    RCHAN_AUTO rchan_value *value = NULL;
    int *none = NULL;
    int one = 0;
    EXPECT(RCHAN_INVALID, rchan_pack(&value, 1, RCHAN_ARRAY(none, 1)), "item 1 is NULL");
    EXPECT(RCHAN_LIMIT, rchan_pack(&value, RCHAN_ARRAY(&one, (size_t)-1)), "use an rchan_array");
    OK(rchan_pack(&value, RCHAN_ARRAY(none, 0)));
    OK(rchan_unpack(value, RCHAN_ARRAY(none, 0)));
    EXPECT(RCHAN_INVALID, rchan_unpack(value, RCHAN_STRUCT(none)), "out 0 is NULL");
    EXPECT(RCHAN_TYPE, rchan_unpack(value, RCHAN_ARRAY(&one, RCHAN_MAX_ELEMENTS)), "67108862");
    EXPECT(RCHAN_LIMIT, rchan_unpack(value, RCHAN_ARRAY(&one, RCHAN_MAX_ELEMENTS + 1)), "limit");
}
