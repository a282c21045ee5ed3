/* The headers, read as C++. */
#include "tests/support/harness.h"

#include <string>
#include <vector>

REMOTE(describe) {
    RCHAN_AUTO const char *name = nullptr;
    long count = 0;
    bool loud = false;
    TRY(rchan_unpack(args, &name, &count, &loud));
    return rchan_pack(result, (std::to_string(count) + " " + name + (loud ? "!" : ".")).c_str());
}

TEST(the_macros_work_in_cxx) {
    RCHAN_AUTO rchan_channel *channel = nullptr;
    RCHAN_AUTO const char *text = nullptr;
    double real = 0;
    start(1);
    OK(rchan_remotecall_fetch(&text, 2, "describe", "tiles", 3U, true));
    ck_assert_str_eq(text, "3 tiles!");
    OK(rchan_remotecall_fetch(nullptr, 2, "describe", text, 'a', false));
    OK(rchan_remotecall_fetch(NULL, 2, "describe", text, 1, false));
    OK(rchan_channel_new(&channel, 2, RCHAN_UNBOUNDED, nullptr));
    OK(rchan_put(channel));
    OK(rchan_put_within(channel, 0, 0.5F));
    OK(rchan_take(channel));
    OK(rchan_take(channel, &real));
    ck_assert(real == 0.5);
    OK(rchan_distributed_for(0, 3, "echo"));
    OK(rchan_everywhere("echo", channel));
    EXPECT(RCHAN_INVALID, rchan_take_key(channel, "key", 0, &real), "custom");
}

TEST(structs_and_arrays_work_in_cxx) {
    struct point {
        int x, y;
    };
    const point sent = {1, 2};
    const std::vector<double> weights = {0.5, 1.5};
    point got = {};
    std::vector<double> copy(2);
    RCHAN_AUTO rchan_value *value = nullptr;
    start(1);
    OK(rchan_pack(&value, RCHAN_STRUCT(&sent), RCHAN_ARRAY(weights.data(), weights.size())));
    OK(rchan_unpack(value, RCHAN_STRUCT(&got), RCHAN_ARRAY(copy.data(), copy.size())));
    ck_assert(got.x == 1 && got.y == 2 && copy == weights);
    point other = {3, 4};
    OK(rchan_remotecall_fetch(RCHAN_STRUCT(&got), 2, "echo", RCHAN_STRUCT(&other)));
    ck_assert_int_eq(got.y, 4);
    EXPECT(RCHAN_TYPE, rchan_remotecall_fetch(RCHAN_ARRAY(copy.data(), 1), 2, "echo", 1), "array");
}
