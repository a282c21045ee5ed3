/* A network link with a fixed delay each way, which needs no netem in the kernel.
 * Usage: delay_line MICROSECONDS DEVICE DEVICE
 *
 * It makes two tun devices, prints an empty line, and from then on passes each packet from either
 * device to the other. A device may be moved to another namespace. It exits when stdin ends. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

enum { NS_PER_SECOND = 1000000000 };

struct packet {
    STAILQ_ENTRY(packet) link;
    int64_t due_ns;
    int destination;
    size_t size;
    char bytes[];
};

/* Every packet has the same delay, so one queue in order of arrival serves both directions. */
static STAILQ_HEAD(, packet) queue = STAILQ_HEAD_INITIALIZER(queue);

static int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static int make_device(const char *name) {
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int device = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (device < 0 || ioctl(device, TUNSETIFF, &request))
        err(EXIT_FAILURE, "cannot make the tun device %s", name);
    return device;
}

static void receive(int source, int destination, int64_t delay_ns) {
    static char bytes[1 << 16];
    ssize_t size = read(source, bytes, sizeof bytes);
    if (size <= 0)
        return;
    struct packet *packet = malloc(sizeof *packet + size);
    if (!packet)
        err(EXIT_FAILURE, "cannot hold a packet");
    *packet =
        (struct packet){.due_ns = now_ns() + delay_ns, .destination = destination, .size = size};
    memcpy(packet->bytes, bytes, size);
    STAILQ_INSERT_TAIL(&queue, packet, link);
}

/* Returns the time until the next packet is due, or a second if none is waiting. */
static int64_t send_due_packets(void) {
    for (struct packet *packet; (packet = STAILQ_FIRST(&queue));) {
        int64_t left_ns = packet->due_ns - now_ns();
        if (left_ns > 0)
            return left_ns;
        if (write(packet->destination, packet->bytes, packet->size) < 0 && errno != EIO)
            warn("a packet is lost"); /* EIO only means that the device is not up yet */
        STAILQ_REMOVE_HEAD(&queue, link);
        free(packet);
    }
    return NS_PER_SECOND;
}

int main(int argc, char **argv) {
    int64_t delay_ns = argc == 4 ? strtoll(argv[1], NULL, 10) * 1000 : 0;
    if (delay_ns <= 0)
        errx(2, "give a delay in microseconds, and names for two devices");
    struct pollfd inputs[] = {{.fd = make_device(argv[2]), .events = POLLIN},
                              {.fd = make_device(argv[3]), .events = POLLIN},
                              {.fd = STDIN_FILENO, .events = POLLIN}};
    /* These keep the delay exact while the cores are busy, if they are allowed. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    puts("");
    fflush(stdout);
    while (!inputs[2].revents) {
        int64_t wait_ns = send_due_packets();
        struct timespec wait = {wait_ns / NS_PER_SECOND, wait_ns % NS_PER_SECOND};
        if (ppoll(inputs, 3, &wait, NULL) < 0)
            err(EXIT_FAILURE, "cannot wait for packets");
        for (int i = 0; i < 2; i++)
            if (inputs[i].revents & POLLIN)
                receive(inputs[i].fd, inputs[1 - i].fd, delay_ns);
    }
}
