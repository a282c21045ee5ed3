#include "cli/channels/work_failure.h"

#include "cli/channels/script.h"
#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* An entry of the log is these texts, each ended by a NUL. */
enum { JOBS, RESULTS, ERROR, FIELDS };

bool work_failure_log_path(char path[static PATH_MAX], const char *script) {
    return snprintf(path, PATH_MAX, "%s.log", script) < PATH_MAX;
}

void work_failure_log(const char *jobs, const char *results) {
    const char *script = getenv(SCRIPT_VARIABLE);
    const char *cluster_file = getenv("RCHAN_SERVING");
    char path[PATH_MAX];
    /* Once the cluster has ended, nothing would remove the log. */
    if (!script || !cluster_file || access(cluster_file, F_OK) || is_for_another_cluster() ||
        !work_failure_log_path(path, script))
        return;
    const char *fields[FIELDS] = {jobs, results, rchan_error()};
    struct iovec parts[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        parts[i] = (struct iovec){(void *)fields[i], strlen(fields[i]) + 1};
    int file =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0 || writev(file, parts, FIELDS) < 0)
        print_message("rchan: cannot tell `rchan serve` of this failure: %s", strerror(errno));
    if (file >= 0)
        close(file);
}

/* With no RESULTS, the command line was too wrong to trust, and any channel may have been meant.
 * But its first word is probably JOBS, on which another work may be waiting for a slow `put`. */
static bool was_to_serve(char *const *entry, const char *channel, const char *wait) {
    bool is_jobs = !strcmp(entry[JOBS], channel);
    if (!strcmp(wait, "put") || !strcmp(wait, "reply") || !strcmp(wait, "join"))
        return is_jobs || !*entry[JOBS] || !*entry[RESULTS];
    if (*entry[RESULTS])
        return !strcmp(entry[RESULTS], channel);
    return !is_jobs || strcmp(wait, "lease") != 0;
}

bool work_failure_explains(const char *script, const char *channel, const char *wait) {
    char path[PATH_MAX];
    FILE *log = work_failure_log_path(path, script) ? fopen(path, "re") : NULL;
    if (!log)
        return false;
    char *entry[FIELDS] = {0};
    size_t capacities[FIELDS] = {0};
    bool is_found = false;
    for (int i = 0; !is_found && getdelim(&entry[i], &capacities[i], '\0', log) > 0;
         i = (i + 1) % FIELDS)
        is_found = i == ERROR && was_to_serve(entry, channel, wait);
    if (is_found)
        rchan_fail("a `rchan work` of this script has failed: %s", entry[ERROR]);
    for (int i = 0; i < FIELDS; i++)
        free(entry[i]);
    fclose(log);
    return is_found;
}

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
