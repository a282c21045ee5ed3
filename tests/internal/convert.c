/* The parts of conversion that only tables use: fills, and results that lie apart. */
#include "loaders/formats/convert.h"

#include "tests/support/harness.h"

#include <math.h>

static rchan_status fill_as(void *out, const char *dtype, const char *fill) {
    struct converter converter;
    OK(converter_init(&converter, dtype, NULL));
    return fill_parse(out, &converter.to, fill);
}

#define EXPECT_FILL(dtype, fill, type, wanted) \
    do {                                       \
        type value = 1;                        \
        OK(fill_as(&value, dtype, fill));      \
        ck_assert(value == (wanted));          \
    } while (0)

TEST(a_fill_is_exact) {
    EXPECT_FILL("bool", "False", uint8_t, 0);
    EXPECT_FILL("int8", "-128", int8_t, -128);
    EXPECT_FILL("int32", "1e3", int32_t, 1000);
    EXPECT_FILL("int64", "-9007199254740993", int64_t, -9007199254740993);
    EXPECT_FILL("uint64", "18446744073709551615", uint64_t, UINT64_MAX);
    EXPECT_FILL("float32", "0.1", float, 0.1F);
    EXPECT_FILL("float64", "-inf", double, -INFINITY);
    EXPECT_FILL("float16", "nan", uint16_t, 0x7e00);
    EXPECT_FILL("float16", "1e-7", uint16_t, 2);
    EXPECT_FILL("bfloat16", "-1", uint16_t, 0xbf80);
    EXPECT_FILL("datetime64[s]", "0", int64_t, 0);
}

TEST(a_fill_that_a_type_cannot_hold_is_refused) {
    static const char *const pairs[][2] = {
        {"bool", "2"},         {"uint8", "-1"},          {"int8", "128"},
        {"int32", "0.5"},      {"int64", "nan"},         {"int64", "9223372036854775808"},
        {"float16", "1e6"},    {"float16", "1e-30"},     {"float32", "16777217"},
        {"bfloat16", "-9999"}, {"float8_e4m3fn", "inf"}, {"U3", "0"}};
    char value[NUMBER_MAX_BYTES];
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        EXPECT(RCHAN_TYPE, fill_as(value, pairs[i][0], pairs[i][1]), "cannot hold");
    static const char *const malformed[] = {"", "1x", "1e999", "-9223372036854775809"};
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++)
        EXPECT(RCHAN_INVALID, fill_as(value, "int64", malformed[i]), "must be a number");
}

TEST(results_can_lie_apart) {
    enum { COUNT = 1500, BAD = 1100 };
    static int32_t from[COUNT];
    static int16_t matrix[COUNT][3];
    for (int i = 0; i < COUNT; i++)
        from[i] = i == BAD ? 40000 : i + 1;
    struct converter converter;
    OK(converter_init(&converter, "int32", "int16"));
    ck_assert_uint_eq(convert_run(&converter, &matrix[0][1], sizeof *matrix, from, COUNT), BAD);
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += matrix[i][0] || matrix[i][2] || matrix[i][1] != (i < BAD ? i + 1 : 0);
    ck_assert_int_eq(wrong, 0);
}
