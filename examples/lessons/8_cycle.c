/* Lesson 8: reference counting frees a chain of objects, but it cannot free a cycle. */
#include "../example.h"

enum { TIMEOUT_MS = 10000 };

/* Makes a channel whose items are handles to channels. */
static rchan_channel *new_channel(int owner, const char *label) {
    rchan_channel *channel = NULL;
    check(rchan_channel_new(&channel, owner, 1, "channel"));
    check(rchan_set_label(channel, label));
    return channel;
}

static void show(const char *moment) {
    size_t on_2 = 0;
    size_t on_3 = 0;
    check(rchan_gc_settle(TIMEOUT_MS));
    check(rchan_gc_owned(2, &on_2));
    check(rchan_gc_owned(3, &on_3));
    printf("%s: the workers store %zu objects\n", moment, on_2 + on_3);
}

int main(int argc, char **argv) {
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));

    rchan_channel *head = new_channel(2, "head");
    rchan_channel *tail = new_channel(3, "tail");
    check(rchan_put(head, tail));
    show("a chain is made");
    rchan_release(tail);
    rchan_release(head);
    show("the chain is released");

    rchan_channel *left = new_channel(2, "left");
    rchan_channel *right = new_channel(3, "right");
    check(rchan_put(left, right));
    check(rchan_put(right, left));
    show("a cycle is made");
    rchan_release(left);
    rchan_release(right);
    show("the cycle is released");
}
