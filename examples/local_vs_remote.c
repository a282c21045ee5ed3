/* A take from a channel that this process owns gives the very array that was put. A take from a
 * channel that a worker owns gives a copy.
 *
 * In Julia this difference shows. If one buffer is set to 1, 2 and 3, and is put each time, the
 * takes give 3, 3, 3 from a local channel but 1, 2, 3 from a remote one. In rchan an array becomes
 * read-only when it is put, so each number needs a new array, and both channels give 1, 2, 3. A
 * shared array is one block of memory by design, so it gives 3, 3, 3 from both channels. */
#include "example.h"

static const int64_t ONE[] = {1};

static void pass_arrays(rchan_channel *channel, bool is_local) {
    rchan_array *sent[3];
    for (int i = 0; i < 3; i++) {
        check(rchan_array_new(&sent[i], "int32", 1, ONE));
        *(int32_t *)rchan_array_mutable(sent[i]) = i + 1;
        check(rchan_put(channel, sent[i]));
        expect(!rchan_array_mutable(sent[i])); /* The put has made the array read-only. */
    }
    printf("  arrays:");
    for (int i = 0; i < 3; i++) {
        RCHAN_AUTO rchan_array *taken = NULL;
        check(rchan_take(channel, &taken));
        int32_t number = *(const int32_t *)rchan_array_data(taken);
        printf(" %d (%s)", number, taken == sent[i] ? "the same" : "a copy");
        expect(number == i + 1 && (taken == sent[i]) == is_local);
        rchan_release(sent[i]);
    }
}

static void pass_one_shared_array(rchan_channel *channel) {
    RCHAN_AUTO rchan_shared_array *buffer = NULL;
    check(rchan_shared_array_new(&buffer, "int32", 1, ONE, NULL));
    for (int i = 0; i < 3; i++) {
        *(int32_t *)rchan_sdata(buffer) = i + 1;
        check(rchan_put(channel, buffer));
    }
    printf("\n  one shared array:");
    for (int i = 0; i < 3; i++) {
        RCHAN_AUTO rchan_shared_array *taken = NULL;
        check(rchan_take(channel, &taken));
        printf(" %d", *(int32_t *)rchan_sdata(taken));
        expect(*(int32_t *)rchan_sdata(taken) == 3);
    }
    printf("\n");
}

int main(int argc, char **argv) {
    check(rchan_init(argc, argv));
    check(rchan_addprocs(1, NULL));
    for (int owner = 1; owner <= 2; owner++) {
        RCHAN_AUTO rchan_channel *channel = NULL;
        check(rchan_channel_new(&channel, owner, 3, NULL));
        printf("a %s channel\n", owner == rchan_myid() ? "local" : "remote");
        pass_arrays(channel, owner == rchan_myid());
        pass_one_shared_array(channel);
    }
}
