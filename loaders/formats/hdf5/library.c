/* The lock around libhdf5, and its error messages; see library.h. */
#include "loaders/formats/hdf5/library.h"

#include <pthread.h>
#include <string.h>

/* libhdf5 is thread-safe only in some builds, so every call is made under this lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_before_fork(void) { pthread_mutex_lock(&lock); }
static void unlock_after_fork(void) { pthread_mutex_unlock(&lock); }

/* A fork waits for the call in progress, so that the child can use libhdf5 too. */
__attribute__((constructor)) static void guard_fork(void) {
    pthread_atfork(lock_before_fork, unlock_after_fork, unlock_after_fork);
}

struct saved_printer library_lock(void) {
    struct saved_printer saved = {0};
    pthread_mutex_lock(&lock);
    H5Eget_auto2(H5E_DEFAULT, &saved.printer, &saved.printer_context);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return saved;
}

void library_unlock(const struct saved_printer *saved) {
    H5Eclear2(H5E_DEFAULT);
    H5Eset_auto2(H5E_DEFAULT, saved->printer, saved->printer_context);
    pthread_mutex_unlock(&lock);
}

/* The innermost error is the cause. In HDF5 1.14, only an outer one names a link's missing file. */
static herr_t keep_cause(unsigned depth, const H5E_error2_t *error, void *action) {
    if (!depth)
        rchan_fail("HDF5 cannot %s: %s", (const char *)action, error->desc);
    else if (error->desc && strstr(error->desc, "file name = ") &&
             !strstr(rchan_error(), "file name = "))
        rchan_fail("%s (%s)", rchan_error(), error->desc);
    return 0;
}

rchan_status fail_library(const char *action) {
    rchan_fail("HDF5 cannot %s", action);
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_cause, (void *)action);
    if (strstr(rchan_error(), "filter returned failure")) /* HDF5 1.14 hides the filter's reason */
        rchan_fail("%s; a chunk fails its checksum, or cannot be decompressed", rchan_error());
    if (strstr(rchan_error(), "version"))
        rchan_fail("%s; if it is not damaged, it needs an HDF5 newer than this %d.%d: write it "
                   "with libver='earliest', or build rchan on a newer one",
                   rchan_error(), H5_VERS_MAJOR, H5_VERS_MINOR);
    return RCHAN_IO;
}
