/* Finding out whether what was written to a file has arrived. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

/* NFS may report a full disk or quota only when a descriptor is closed. This closes a copy of the
 * descriptor, and returns false with errno set if that reports a failed write. */
static inline bool writes_have_arrived(int descriptor) {
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    return copy < 0 || !close(copy) || errno == EINTR;
}
