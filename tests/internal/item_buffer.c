/* Truncating an item buffer, which undoes a lease's puts when the owner runs out of memory. */
#include "channels/item_buffer.h"

#include "tests/support/harness.h"

static void push_numbers(struct item_buffer *buffer, int first, int end) {
    for (int number = first; number < end; number++) {
        RCHAN_AUTO rchan_value *value = NULL;
        OK(rchan_pack(&value, number));
        ck_assert(item_buffer_push(buffer, value, false));
    }
}

static void pop_numbers(struct item_buffer *buffer, int first, int end) {
    for (int wanted = first; wanted < end; wanted++) {
        RCHAN_AUTO rchan_value *value = item_buffer_pop(buffer);
        int number = -1;
        OK(rchan_unpack(value, &number));
        ck_assert_int_eq(number, wanted);
    }
}

TEST(a_truncated_buffer_is_as_it_was_before_the_last_pushes) {
    for (int end = 0; end < 100; end++) {
        for (int first = 0; first <= end; first += 7) {
            struct item_buffer buffer = {0};
            push_numbers(&buffer, 0, end);
            pop_numbers(&buffer, 0, first);
            size_t bytes = buffer.bytes;
            push_numbers(&buffer, 1000, 1100);
            item_buffer_truncate(&buffer, end - first);
            ck_assert(buffer.bytes == bytes || !end);
            push_numbers(&buffer, end, end + 20);
            pop_numbers(&buffer, first, end + 20);
            ck_assert_int_eq(buffer.count, 0);
            item_buffer_clear(&buffer);
        }
    }
}
