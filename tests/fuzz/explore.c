#include "tests/fuzz/fuzz.h"

#include "runtime/values/value.h"

static void explore_children(const rchan_value *value, int depth) {
    for (size_t i = 0; i < rchan_value_length(value); i++) {
        RCHAN_AUTO rchan_value *child = NULL;
        RCHAN_AUTO const char *key = NULL;
        REQUIRE(!rchan_value_at(value, i, &child) && value_is_valid(child));
        explore(child, depth + 1);
        if (i < 8 && !rchan_value_key(value, i, &key))
            rchan_value_get(value, key, &(double){0});
    }
}

void explore(const rchan_value *value, int depth) {
    RCHAN_AUTO const char *json = NULL;
    RCHAN_AUTO const char *text = NULL;
    RCHAN_AUTO rchan_future *future = NULL;
    RCHAN_AUTO rchan_value *repacked = NULL;
    char name[40];
    rchan_unpack(value, &text);
    rchan_unpack(value, &(int8_t){0});
    rchan_unpack(value, &(bool){false}, &(float){0});
    if (!rchan_unpack(value, &future))
        REQUIRE(!rchan_pack(&repacked, future) && value_is_valid(repacked));
    value_describe(value, name, sizeof name);
    rchan_status printed = depth ? RCHAN_OK : rchan_value_json(value, &json);
    REQUIRE(!printed || printed == RCHAN_LIMIT);
    rchan_kind kind = rchan_value_kind(value);
    if (depth < 8 && (kind == RCHAN_KIND_LIST || kind == RCHAN_KIND_MAP))
        explore_children(value, depth);
}
