/* The headers, read as C++. */
#include "tests/support/harness.h"

#include <string>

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
