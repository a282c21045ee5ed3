#include "cli/channels/work_failure.h"

#include "cli/channels/script.h"
#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *failure_path(void) {
    const char *path = getenv(SCRIPT_VARIABLE);
    return path && is_in_served_script() ? path : "";
}

void work_failure_record(void) {
    /* Once the cluster has ended, nothing would remove the file. */
    const char *cluster_file = getenv("RCHAN_CLUSTER");
    if (!cluster_file || access(cluster_file, F_OK))
        return;
    /* Unlike open, mknod works in a process that has no descriptors left. */
    if (mknod(failure_path(), S_IFREG | S_IRUSR | S_IWUSR, 0) && errno == EEXIST)
        return;
    int file = open(failure_path(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file >= 0) {
        dprintf(file, "%s", rchan_error());
        close(file);
    }
}

bool work_failure_exists(void) { return *failure_path() && !access(failure_path(), F_OK); }

rchan_status work_failure_read(void) {
    char error[ERROR_CAPACITY];
    int file = open(failure_path(), O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, error, sizeof error);
    if (file >= 0)
        close(file);
    return rchan_fail("no item came, and a `rchan work` of this script has failed%s%.*s",
                      size > 0 ? ": " : "", size > 0 ? (int)size : 0, error);
}
