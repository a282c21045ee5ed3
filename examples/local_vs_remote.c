/* A channel of this process hands over the very same array, and one on a worker gives a copy.
 *
 * In Julia that makes one buffer, put three times, read 3, 3, 3 locally but 1, 2, 3 remotely. Here
 * an array is read-only once it is put, so it reads 1, 2, 3 either way. Only a shared array, whose
 * purpose is to be one memory, reads 3, 3, 3, and it does so wherever the channel is. */
#include "example.h"

static const int64_t ONE[] = {1};

static void pass_arrays(rchan_channel *channel, bool is_local) {
    rchan_array *sent[3];
    for (int i = 0; i < 3; i++) {
        check(rchan_array_new(&sent[i], "int32", 1, ONE));
        *(int32_t *)rchan_array_mutable(sent[i]) = i + 1;
        check(rchan_put(channel, sent[i]));
        expect(!rchan_array_mutable(sent[i])); /* so it cannot be used for the next number */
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
