/* Lesson 5: why a sender pins. Process 2 passes a channel that process 1 owns to process 3, and
 * releases its own handle at once. This file is built twice: as lesson5, and as
 * lesson5_without_pin with a copy of the protocol that never pins.
 *
 * Usage: lesson5 [2|3]    The link from that process to the owner is slow. The default is 3. */
#include "../example.h"
#include "simulated.h"

enum { OWNER = 1, SENDER = 2, RECEIVER = 3 };

static rchan_channel *received;

/* Runs on the receiver. */
static void greet(const rchan_value *args) {
    check(rchan_unpack(args, &received));
    sim_put(RECEIVER, received, "hello");
}

int main(int argc, char **argv) {
    int slow = argc > 1 ? atoi(argv[1]) : RECEIVER;
    if (argc > 2 || (slow != SENDER && slow != RECEIVER))
        check(rchan_fail("Usage: lesson5 [2|3]"));
    sim_start(slow, OWNER);

    rchan_channel *channel = sim_channel_new(SENDER, OWNER);
    sim_deliver_all();

    sim_remote_do(SENDER, RECEIVER, "greet", greet, channel);
    rchan_release(channel);
    sim_deliver_all();

    printf("process 3 holds the channel, which is %s\n", sim_owned(OWNER) ? "alive" : "freed");
    if (sim_put_error())
        printf("its put fails: %s\n", sim_put_error());
    else
        printf("its put succeeds\n");

    rchan_release(received);
    sim_stop();
}
