/* Lesson 2: one process owns a channel, and the other processes use it through proxies. */
#include "../example.h"

enum { OWNER = 2, CAPACITY = 4 };

static rchan_status take_one(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_channel *letters = NULL;
    RCHAN_AUTO const char *letter = NULL;
    TRY(rchan_unpack(args, &letters));
    TRY(rchan_take(letters, &letter));
    return rchan_pack(result, letter);
}

int main(int argc, char **argv) {
    check(rchan_register("take_one", take_one, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));

    RCHAN_AUTO rchan_channel *letters = NULL;
    check(rchan_channel_new(&letters, OWNER, CAPACITY, "text"));
    check(rchan_set_label(letters, "letters")); /* Traces show the channel by this name. */
    check(rchan_put(letters, "a"));
    check(rchan_put(letters, "b"));

    for (int worker = 2; worker <= 3; worker++) {
        RCHAN_AUTO const char *letter = NULL;
        check(rchan_remotecall_fetch(&letter, worker, "take_one", letters));
        printf("worker %d took %s, %s\n", worker, letter,
               worker == rchan_owner(letters) ? "as the owner" : "through a proxy");
    }
}
