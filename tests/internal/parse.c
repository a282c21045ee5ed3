#include "common/parse.h"
#include "tests/support/harness.h"

#include <stdio.h>

TEST(digits_are_read_up_to_a_limit) {
    uint64_t number = 0;
    ck_assert_str_eq(parse_digits("007:9", 7, &number), ":9");
    ck_assert_uint_eq(number, 7);
    ck_assert_str_eq(parse_digits("18446744073709551615", UINT64_MAX, &number), "");
    ck_assert_uint_eq(number, UINT64_MAX);
    ck_assert_ptr_null(parse_digits("18446744073709551616", UINT64_MAX, &number));
    ck_assert_ptr_null(parse_digits("8", 7, &number));
    ck_assert_ptr_null(parse_digits("257", 256, &number));
    ck_assert_ptr_null(parse_digits("", 7, &number));
    ck_assert_ptr_null(parse_digits("+1", 7, &number));
    ck_assert_uint_eq(number, UINT64_MAX);
}

TEST(sizes_have_binary_units) {
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"0", 0},
                {"0K", 0},
                {"010", 10},
                {"4096B", 4096},
                {"64K", 65536},
                {"64k", 65536},
                {"64KIB", 65536},
                {"8MiB", 8388608},
                {"5G", 5368709120},
                {"9223372036854775807", INT64_MAX},
                {"17179869183gib", 18446744072635809792U}};
    static const char *const bad[] = {
        "",    "K",   "-1",  "+1", " 1",   "1 K",          "1.5M",
        "1KB", "1Ki", "1KK", "1T", "0x10", "17179869184G", "9223372036854775808"};
    uint64_t bytes = 1;
    for (size_t i = 0; i < sizeof good / sizeof *good; i++) {
        ck_assert_msg(parse_size(good[i].text, &bytes), "'%s' was refused", good[i].text);
        ck_assert_uint_eq(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        ck_assert_msg(!parse_size(bad[i], &bytes), "'%s' was accepted", bad[i]);
}

TEST(seconds_become_milliseconds) {
    static const struct {
        const char *text;
        double ms;
    } good[] = {{"0", 0},     {"10", 10000}, {"2.5", 2500},    {".5", 500},
                {"5.", 5000}, {"1e-3", 1},   {"0.0625", 62.5}, {"2000000", 2e9}};
    static const char *const bad[] = {"", ".", "-1", "ten", "10s", "1,5", "nan", "inf", "2147484"};
    double ms = -1;
    for (size_t i = 0; i < sizeof good / sizeof *good; i++) {
        ck_assert_msg(parse_seconds(good[i].text, &ms), "'%s' was refused", good[i].text);
        ck_assert_double_eq(ms, good[i].ms);
    }
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        ck_assert_msg(!parse_seconds(bad[i], &ms), "'%s' was accepted", bad[i]);
}

TEST(whole_milliseconds_are_exact) {
    for (int wanted = 0; wanted < 2000000000; wanted += 1 + wanted / 2000) {
        char text[32];
        double ms = -1;
        snprintf(text, sizeof text, "%d.%03d", wanted / 1000, wanted % 1000);
        ck_assert_msg(parse_seconds(text, &ms) && ms == wanted, "'%s' gave %.17g", text, ms);
    }
}
