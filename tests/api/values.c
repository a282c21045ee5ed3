/* Values and arrays, which need no rchan_init. */
#include "tests/support/cluster.h"

#include <math.h>
#include <stdlib.h>

TEST(items_come_back_as_they_went_in) {
    RCHAN_AUTO rchan_value *value = NULL;
    RCHAN_AUTO const char *text = NULL;
    bool truth = false;
    int64_t lowest = 0;
    uint64_t highest = 0;
    float single = 0;
    double real = 0;
    OK(rchan_pack(&value, (bool)true, INT64_MIN, UINT64_MAX, 0.1F, 0.1, "naïve"));
    OK(rchan_unpack(value, &truth, &lowest, &highest, &single, &real, &text));
    ck_assert(truth && lowest == INT64_MIN && highest == UINT64_MAX && single == 0.1F &&
              real == 0.1);
    ck_assert_str_eq(text, "naïve");
    expect_json(value, "[true, -9223372036854775808, 18446744073709551615, 0.1, 0.1, \"naïve\"]");
}

TEST(none_is_nil_one_is_alone_and_sixteen_are_a_tuple) {
    RCHAN_AUTO rchan_value *none = NULL;
    RCHAN_AUTO rchan_value *one = NULL;
    RCHAN_AUTO rchan_value *most = NULL;
    OK(rchan_pack(&none));
    OK(rchan_pack(&one, 1));
    OK(rchan_pack(&most, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16));
    expect_json(none, "null");
    expect_json(one, "1");
    ck_assert_uint_eq(rchan_value_length(most), 16);
    OK(rchan_unpack(none));
    EXPECT(RCHAN_TYPE, rchan_unpack(one), "an integer, not nil");
}

TEST(outs_are_filled_together_or_not_at_all) {
    RCHAN_AUTO rchan_value *value = NULL;
    int first = -1;
    uint8_t small = 9;
    double real = 0;
    OK(rchan_pack(&value, 1, 256));
    EXPECT(RCHAN_TYPE, rchan_unpack(value, &first, &small),
           "item 1 of the value is outside the range 0 to 255");
    EXPECT(RCHAN_TYPE, rchan_unpack(value, &first, &first, &first), "a tuple of 2, not of 3");
    ck_assert(first == -1 && small == 9);
    OK(rchan_unpack(value, &first, &real));
    ck_assert(first == 1 && real == 256);
}

/* The integers are on each side of every change in MessagePack's width or in a C type's range. */
TEST(integers_of_every_width_fit_only_the_outs_that_hold_them) {
    for (int bits = 0; bits < 63; bits++) {
        for (int side = 0; side < 4; side++) {
            int64_t magnitude = (INT64_C(1) << bits) - side % 2;
            int64_t number = side < 2 ? magnitude : -magnitude - 1;
            RCHAN_AUTO rchan_value *alone = NULL;
            RCHAN_AUTO rchan_value *list = NULL;
            int64_t wide = 0;
            int16_t narrow = 0;
            uint32_t natural = 0;
            double real = 0;
            bool truth = false;
            OK(rchan_pack(&alone, number));
            OK(rchan_pack(&list, "first", number, "last"));
            OK(rchan_value_at(list, 1, &wide));
            OK(rchan_unpack(alone, &real));
            ck_assert(wide == number && real == (double)number);
            ck_assert(rchan_value_at(list, 1, &narrow) ? number != (int16_t)number
                                                       : narrow == number);
            ck_assert(rchan_unpack(alone, &natural) ? number != (uint32_t)number
                                                    : natural == number);
            ck_assert(rchan_unpack(alone, &truth) ? (uint64_t)number > 1 : truth == number);
        }
    }
}

TEST(an_item_of_a_list_unpacks_as_a_value_of_its_own_does) {
    RCHAN_AUTO rchan_array *first = NULL;
    RCHAN_AUTO rchan_array *second = NULL;
    RCHAN_AUTO rchan_value *inner = NULL;
    RCHAN_AUTO rchan_value *tuple = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *head = NULL;
    RCHAN_AUTO rchan_value *tail = NULL;
    RCHAN_AUTO rchan_array *found = NULL;
    RCHAN_AUTO rchan_array *nested = NULL;
    int number = 0;
    OK(rchan_array_new(&first, "u1", 0, NULL));
    OK(rchan_array_new(&second, "u1", 0, NULL));
    OK(rchan_pack(&inner, 7, first));
    OK(rchan_pack(&tuple, inner, second, inner));
    OK(rchan_pack(&list, second, tuple, second));
    OK(rchan_value_at(list, 1, &head, &found, &tail));
    OK(rchan_unpack(tail, &number, &nested));
    ck_assert(found == second && nested == first && number == 7);
    ck_assert_uint_eq(rchan_value_length(head), 2);
    EXPECT(RCHAN_TYPE, rchan_value_at(list, 1, &head, &number, &tail),
           "item 1 of the value is an array, not an integer");
    EXPECT(RCHAN_TYPE, rchan_value_at(list, 1, &number), "the value is a list, not an integer");
    EXPECT(RCHAN_INVALID, rchan_value_at(inner, 0, (int *)NULL), "out 0 is NULL");
}

TEST(lists_maps_and_bytes_can_be_walked) {
    enum { LENGTH = 70000 };
    static rchan_item items[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        items[i] = RCHAN_ITEM(i * 3);
    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *bytes = NULL;
    RCHAN_AUTO rchan_value *map = NULL;
    RCHAN_AUTO rchan_value *found = NULL;
    RCHAN_AUTO const char *key = NULL;
    OK(rchan_list_new(&list, items, LENGTH));
    OK(rchan_bytes_new(&bytes, "a\0b", 3));
    OK(rchan_map_new(&map,
                     (rchan_entry[]){{"bytes", RCHAN_ITEM(bytes)}, {"list", RCHAN_ITEM(list)}}, 2));

    int item = 0;
    OK(rchan_value_get(map, "list", &found));
    OK(rchan_value_at(found, LENGTH - 1, &item));
    ck_assert_int_eq(item, 209997);
    OK(rchan_value_key(map, 0, &key));
    ck_assert_str_eq(key, "bytes");
    ck_assert_mem_eq(rchan_value_bytes(bytes), "a\0b", 3);
    EXPECT(RCHAN_NOT_FOUND, rchan_value_at(list, LENGTH, &item), "no item 70000");
    EXPECT(RCHAN_NOT_FOUND, rchan_value_get(map, "lis", &item), "no key \"lis\"");
    EXPECT(RCHAN_TYPE, rchan_value_get(list, "list", &item), "a list, not a map");
}

TEST(empty_text_and_bytes_have_an_address) {
    RCHAN_AUTO rchan_value *text = NULL;
    RCHAN_AUTO rchan_value *bytes = NULL;
    OK(rchan_pack(&text, ""));
    OK(rchan_bytes_new(&bytes, NULL, 0));
    ck_assert(rchan_value_bytes(text) && rchan_value_bytes(bytes));
}

TEST(json_is_valid_whatever_the_value) {
    RCHAN_AUTO rchan_value *bytes = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    OK(rchan_bytes_new(&bytes, "abc", 3));
    OK(rchan_pack(&value, "\"\\\n\t\xff", NAN, 5.0, 1e300, bytes));
    expect_json(value, "[\"\\\"\\\\\\n\\u0009\\ufffd\", null, 5.0, 1e+300, \"<3 bytes>\"]");
    for (int depth = 0; depth < 300; depth++) {
        RCHAN_AUTO rchan_value *inner = value;
        OK(rchan_pack(&value, inner, depth));
    }
    EXPECT(RCHAN_LIMIT, rchan_value_json(value, &(const char *){NULL}), "nested");
}

TEST(an_array_is_zeroed_and_read_only_once_packed) {
    RCHAN_AUTO rchan_array *array = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    OK(rchan_array_new(&array, "<f8", 2, (int64_t[]){3, 4}));
    ck_assert_str_eq(rchan_array_dtype(array), "float64");
    ck_assert(rchan_array_ndim(array) == 2 && rchan_array_shape(array)[1] == 4);
    ck_assert_uint_eq(rchan_array_nbytes(array), 96);
    ck_assert(((double *)rchan_array_mutable(array))[11] == 0);
    OK(rchan_pack(&value, array));
    ck_assert_ptr_null(rchan_array_mutable(array));
}

TEST(mistakes_are_statuses) {
    rchan_array *array = NULL;
    rchan_value *value = NULL;
    EXPECT(RCHAN_INVALID, rchan_array_new(&array, "float", 0, NULL), "\"float\" is not a dtype");
    EXPECT(RCHAN_INVALID, rchan_array_new(&array, "float8", 0, NULL), "not a dtype");
    EXPECT(RCHAN_INVALID, rchan_array_new(&array, NULL, 0, NULL), "dtype is NULL");
    EXPECT(RCHAN_INVALID, rchan_array_new(&array, "u1", 1, (int64_t[]){-1}), "negative");
    EXPECT(RCHAN_LIMIT, rchan_array_new(&array, "f8", 2, (int64_t[]){INT64_MAX, 9}), "overflows");
    EXPECT(RCHAN_INVALID, rchan_pack(&value, (const char *)NULL), "item 0 is NULL");
    EXPECT(RCHAN_INVALID, rchan_unpack(value), "NULL");
    EXPECT(RCHAN_LIMIT, rchan_bytes_new(&value, "", (size_t)1 << 32), "4 GiB");
    EXPECT(RCHAN_INVALID, rchan_remote_do(1, "echo"), "call rchan_init first");
    ck_assert(!array && !value);
}

TEST(a_long_error_keeps_both_its_ends) {
    rchan_fail("the root cause");
    for (int depth = 0; depth < 500; depth++)
        rchan_fail("at level %d: %s", depth, rchan_error());
    ck_assert(!strncmp(rchan_error(), "at level 499", 12) &&
              strstr(rchan_error(), "at level 0: the root cause"));
}

TEST(an_error_outlasts_success_and_can_be_passed_back) {
    RCHAN_AUTO rchan_value *value = NULL;
    rchan_fail("inner %d", 1);
    EXPECT(RCHAN_FAILED, rchan_fail("outer: %s", rchan_error()), "outer: inner 1");
    EXPECT(RCHAN_OK, rchan_pack(&value, rchan_error()), "outer: inner 1");
}

TEST(tokens_make_a_value_and_read_it_back) {
    RCHAN_AUTO rchan_value *part = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    RCHAN_AUTO rchan_value *copy = NULL;
    OK(rchan_pack(&part, RCHAN_ARRAY((int[]){7}, 1), UINT64_MAX));
    const rchan_token tokens[] = {
        {RCHAN_TOKEN_MAP, 1},
        {RCHAN_TOKEN_TEXT, 1, .as.bytes = "ab"},
        {RCHAN_TOKEN_LIST, 6},
        {RCHAN_TOKEN_NIL},
        {RCHAN_TOKEN_BOOL, .as.integer = 1},
        {RCHAN_TOKEN_INT, .as.integer = -5},
        {RCHAN_TOKEN_FLOAT, .as.real = 0.5},
        {RCHAN_TOKEN_BYTES, 2, .as.bytes = "xy"},
        {RCHAN_TOKEN_VALUE, .as.value = part},
    };
    OK(rchan_tokens_pack(&value, tokens, 9));
    rchan_token read[11];
    rchan_position position = {0};
    for (size_t i = 0; i < 11; i++) {
        OK(rchan_token_read(value, &position, &read[i]));
        ck_assert(read[i].type == (i < 8 ? tokens[i].type : tokens[i == 8 ? 2 : 8].type));
    }
    EXPECT(RCHAN_NOT_FOUND, rchan_token_read(value, &position, &read[0]), "no token");
    OK(rchan_tokens_pack(&copy, read, 11));
    ck_assert(rchan_value_kind(read[9].as.value) == RCHAN_KIND_ARRAY);
    rchan_release(read[9].as.value);
    rchan_release(read[10].as.value);
    RCHAN_AUTO const char *json = NULL;
    OK(rchan_value_json(copy, &json));
    ck_assert(strstr(json, "{\"a\": [null, true, -5, 0.5, \"<2 bytes>\", [") &&
              strstr(json, ", 18446744073709551615]]}"));

    EXPECT(RCHAN_INVALID, rchan_tokens_pack(&copy, tokens, 8), "end before");
    EXPECT(RCHAN_INVALID, rchan_tokens_pack(&copy, tokens, 0), "end before");
    EXPECT(RCHAN_INVALID, rchan_tokens_pack(&copy, tokens + 3, 2), "before token 1");
    EXPECT(RCHAN_INVALID, rchan_tokens_pack(&copy, &(rchan_token){RCHAN_TOKEN_VALUE}, 1),
           "token 0");
    EXPECT(RCHAN_INVALID, rchan_tokens_pack(&copy, &(rchan_token){RCHAN_TOKEN_TEXT, 1}, 1),
           "token");
}
