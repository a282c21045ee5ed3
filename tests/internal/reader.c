/* The MessagePack reader, checked against msgpack-c's unpacker. */
#include "runtime/values/value.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

static bool is_container(int first) {
    return (first >= 0x80 && first <= 0x9f) || (first >= 0xdc && first <= 0xdf);
}

static void expect_same(const struct token *token, const msgpack_object *object) {
    const msgpack_object_union *via = &object->via;
    ck_assert(token->is_negative == (object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER));
    ck_assert(token->is_float32 == (object->type == MSGPACK_OBJECT_FLOAT32));
    ck_assert(token->is_handle == (object->type == MSGPACK_OBJECT_EXT));
    if (object->type == MSGPACK_OBJECT_NIL)
        ck_assert(token->kind == RCHAN_KIND_NIL);
    else if (object->type == MSGPACK_OBJECT_BOOLEAN)
        ck_assert(token->kind == RCHAN_KIND_BOOL && token->uint64 == via->boolean);
    else if (object->type == MSGPACK_OBJECT_STR)
        ck_assert(token->kind == RCHAN_KIND_TEXT && token->size == via->str.size &&
                  (!token->size || token->bytes == via->str.ptr));
    else if (object->type == MSGPACK_OBJECT_BIN)
        ck_assert(token->kind == RCHAN_KIND_BYTES && token->size == via->bin.size &&
                  (!token->size || token->bytes == via->bin.ptr));
    else if (object->type == MSGPACK_OBJECT_EXT)
        ck_assert_int_eq(token->kind, via->ext.type);
    else if (object->type == MSGPACK_OBJECT_FLOAT32 || object->type == MSGPACK_OBJECT_FLOAT64)
        ck_assert(token->kind == RCHAN_KIND_FLOAT && token->uint64 == via->u64);
    else
        ck_assert(token->kind == RCHAN_KIND_INT && token->uint64 == via->u64);
}

/* Returns whether the bytes were accepted. */
static bool read_both_ways(const char *bytes, size_t size) {
    static msgpack_zone unused; /* only a list or a map would allocate from it */
    msgpack_object object;
    size_t length = 0;
    bool is_valid = msgpack_unpack(bytes, size, &length, &unused, &object) > 0;
    if (is_valid && object.type == MSGPACK_OBJECT_EXT)
        is_valid = object.via.ext.type >= RCHAN_KIND_ARRAY && object.via.ext.type <= LAST_KIND;
    struct cursor cursor = {bytes, bytes + size, 0};
    struct token token;
    ck_assert_int_eq(cursor_next(&cursor, &token), is_valid);
    if (is_valid) {
        ck_assert_ptr_eq(cursor.at, bytes + length);
        expect_same(&token, &object);
    }
    return is_valid;
}

/* Most bytes are zero or small, so that lengths fit the input and extensions have known types. */
TEST(every_scalar_format_is_read_as_msgpack_c_reads_it) {
    uint64_t state = 1;
    for (int first = 0; first < 256; first++) {
        int accepted = 0;
        for (int round = 0; !is_container(first) && round < (first < 0xa0 ? 10 : 2000); round++) {
            char bytes[48] = {(char)first};
            for (size_t i = 1; i < sizeof bytes; i++)
                if (random_below(&state, 2))
                    bytes[i] = (char)random_below(&state, random_below(&state, 3) ? 16 : 256);
            accepted += read_both_ways(bytes, 1 + random_below(&state, sizeof bytes));
        }
        ck_assert_msg(accepted || is_container(first) || first == 0xc1, "%#x was not read", first);
    }
}

TEST(a_container_is_refused_unless_its_children_could_fit) {
    static const struct {
        const char *bytes;
        size_t size, children;
    } containers[] = {
        {"\x92..", 3, 2},        {"\x81..", 3, 2},       {"\xdc\0\3...", 6, 3},
        {"\xdd\0\0\0\1.", 6, 1}, {"\xde\0\2....", 7, 4}, {"\xdf\0\0\0\1..", 7, 2},
    };
    for (size_t i = 0; i < sizeof containers / sizeof *containers; i++) {
        for (size_t size = 0; size <= containers[i].size; size++) {
            struct cursor cursor = {containers[i].bytes, containers[i].bytes + size, 0};
            struct token token;
            bool is_whole = size == containers[i].size;
            ck_assert(cursor_next(&cursor, &token) == is_whole);
            ck_assert(!is_whole || token.children == containers[i].children);
        }
    }
}
