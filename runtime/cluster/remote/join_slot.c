#include "runtime/cluster/remote/join_slot.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"
#include "runtime/driver/request.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The holders of all the slots may have been stopped. So a guest may use one more slot for each
 * MS_PER_EXTRA_SLOT that it has waited. */
enum { SLOTS = 8, MS_PER_EXTRA_SLOT = 1000, LONGEST_PAUSE_MS = 128 };

static bool is_taken(int holder, const struct cluster_file *file, int slot) {
    struct sockaddr_un name = {AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "rchan-join-%.64s-%d-%d",
                          file->host, file->port, slot);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    return bind(holder, (struct sockaddr *)&name, size) && errno == EADDRINUSE;
}

rchan_status join_slot_take(int *out, const struct cluster_file *file) {
    int holder = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int waited_ms = 0;
    for (int turn = getpid();
         is_taken(holder, file, turn % (SLOTS + waited_ms / MS_PER_EXTRA_SLOT)); turn++) {
        int pause_ms = MIN(1 + waited_ms / 2, LONGEST_PAUSE_MS);
        poll(NULL, 0, pause_ms);
        waited_ms += pause_ms;
        cancel_poll();
        if (cancel_check()) {
            descriptor_close(holder);
            return RCHAN_CANCELLED;
        }
    }
    *out = holder;
    return RCHAN_OK;
}
