/* A wrapper for NVIDIA's cuFile library, which is loaded with dlopen so that rchan runs without it.
 * In a build without cufile.h, the stubs at the end of this file are used instead.
 *
 * Life cycle. Each of the first three steps happens once, when it is first needed:
 * 1. open_library loads the library and looks up its functions.
 * 2. open_driver opens cuFile's driver, which is slow. Files can then be registered and read.
 * 3. start_stats turns on cuFile's statistics, if a read asks which path it took.
 * 4. At exit, close_driver deregisters the remaining files and closes the driver. Other threads may
 *    still be running, and their later calls fail.
 *
 * The driver belongs to the process that opened it. In a forked child it counts as closed already,
 * so the child's exit leaves the parent's driver and files alone.
 *
 * Locks: `lock` is a read-write lock that guards `closed`. Registering, deregistering and reading
 * hold it shared, and close_driver holds it exclusively. It prefers the writer, so that a stream of
 * reads cannot delay the exit. `handles_lock` guards the list of registered files, and is taken
 * inside `lock`. The fields of `api` and `found` are written under pthread_once, and need no
 * lock. */
#include "loaders/io/cufile.h"

#include "loaders/base/file.h"
#include "loaders/base/support.h"

#include <stdio.h>

struct nvidia_fs cufile_module(void) {
    struct nvidia_fs module = {""};
    FILE *file = fopen("/proc/driver/nvidia-fs/version", "re");
    if (file && fscanf(file, "%31s", module.version) != 1)
        stpcpy(module.version, "unknown");
    if (file)
        fclose(file);
    return module;
}

#ifdef CUFILE_HEADER_VERSION

#include <cufile.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>
#include <utlist.h>

struct cufile_handle {
    CUfileHandle_t handle;
    struct cufile_handle *prev, *next;
};

/* The library's functions. Older releases lack the last four, which are then NULL. */
static struct {
    __typeof__(cuFileDriverOpen) *open;
    __typeof__(cuFileDriverGetProperties) *get_properties;
    __typeof__(cuFileHandleRegister) *register_file;
    __typeof__(cuFileHandleDeregister) *deregister_file;
    __typeof__(cuFileRead) *read;
    __typeof__(cuFileDriverClose) *close;
    __typeof__(cuFileGetVersion) *get_version;
    __typeof__(cuFileSetStatsLevel) *set_stats_level;
    __typeof__(cuFileStatsStart) *start_stats;
    __typeof__(cuFileGetStatsL3) *get_stats;
} api;

static struct {
    char library_problem[256];
    const char *driver_problem, *stats_problem;
    int version;
    unsigned storage; /* one bit for each kind of storage that the driver reads directly */
} found;

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static const char *closed; /* NULL, or why the driver can no longer be used */

static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;
static struct cufile_handle *handles;

static const char *problem_of(CUfileError_t error) {
    return error.err ? cufileop_status_error(error.err) : NULL;
}

#define FIND(field, symbol) (*(void **)&api.field = dlsym(library, symbol))

static void open_library(void) {
    const char *chosen = secure_getenv("RCHAN_CUFILE_LIBRARY");
    void *library = dlopen(chosen ? chosen : "libcufile.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!library && !chosen)
        library = dlopen("/usr/local/cuda/lib64/libcufile.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!library || !FIND(open, "cuFileDriverOpen") || !FIND(read, "cuFileRead") ||
        !FIND(get_properties, "cuFileDriverGetProperties") ||
        !FIND(register_file, "cuFileHandleRegister") ||
        !FIND(deregister_file, "cuFileHandleDeregister") ||
        !(FIND(close, "cuFileDriverClose_v2") || FIND(close, "cuFileDriverClose"))) {
        const char *error = dlerror();
        snprintf(found.library_problem, sizeof found.library_problem, "%s",
                 library || chosen ? error
                                   : "libcufile.so.0 was not found; install it, or set "
                                     "RCHAN_CUFILE_LIBRARY to its path");
        return;
    }
    FIND(set_stats_level, "cuFileSetStatsLevel");
    FIND(start_stats, "cuFileStatsStart");
    FIND(get_stats, "cuFileGetStatsL3");
    if (FIND(get_version, "cuFileGetVersion"))
        api.get_version(&found.version);
}

const char *cufile_version(int *out) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    *out = found.version;
    return found.library_problem[0] ? found.library_problem : NULL;
}

/* Exit handlers run in reverse order, and this one is registered after CUDA has started. It
 * therefore runs while CUDA is still usable. */
static void close_driver(void) {
    pthread_rwlock_wrlock(&lock);
    if (!closed) {
        for (const struct cufile_handle *handle = handles; handle; handle = handle->next)
            api.deregister_file(handle->handle);
        api.close();
        closed = "the process is exiting";
    }
    pthread_rwlock_unlock(&lock);
}

/* Runs in the child of a fork. The threads that held the locks do not exist there. */
static void forget_driver(void) {
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    handles_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    closed = "this process was forked from the one that opened cuFile";
}

/* Opens the driver without letting it create a log file in the working folder, which only an
 * environment variable can prevent. setenv could free the environment while another thread is in
 * getenv. So `environ` points to an extended copy during the call, and that copy is never freed. */
static CUfileError_t open_without_log(void) {
    static char **longer;
    char **before = environ;
    size_t count = 0;
    while (before && before[count])
        count++;
    if (!before || getenv("CUFILE_LOGFILE_PATH"))
        return api.open();
    longer = calloc(count + 2, sizeof *longer);
    if (!longer)
        return api.open();
    memcpy(longer, before, count * sizeof *longer);
    longer[count] = "CUFILE_LOGFILE_PATH=/dev/null";
    environ = longer;
    CUfileError_t error = api.open();
    if (environ == longer)
        environ = before;
    return error;
}

static void open_driver(void) {
    found.driver_problem = problem_of(open_without_log());
    if (found.driver_problem)
        return;
    pthread_atfork(NULL, NULL, forget_driver);
    atexit(close_driver);
    /* oversized, in case a later release's struct is larger */
    CUfileDrvProps_t properties[4] = {0};
    if (!api.get_properties(properties).err)
        found.storage = properties->nvfs.dstatusflags;
}

static const char *start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *problem = cufile_version(&(int){0});
    if (!problem)
        pthread_once(&once, open_driver);
    return problem ? problem : found.driver_problem;
}

/* Returns the bits of `found.storage` that could serve a file system of this kind, or 0 if none
 * could. */
static unsigned storage_under(const char *filesystem) {
    if (in_word_list(filesystem, "ext4 xfs"))
        return 1U << CU_FILE_NVME_SUPPORTED | 1U << CU_FILE_NVMEOF_SUPPORTED |
               1U << CU_FILE_SCSI_SUPPORTED | 1U << CU_FILE_SCALEFLUX_CSD_SUPPORTED |
               1U << CU_FILE_NVMESH_SUPPORTED | 1U << CU_FILE_NVME_P2P_SUPPORTED;
    static const char *const networked[] = {
        [CU_FILE_LUSTRE_SUPPORTED] = "lustre", [CU_FILE_WEKAFS_SUPPORTED] = "wekafs",
        [CU_FILE_NFS_SUPPORTED] = "nfs",       [CU_FILE_GPFS_SUPPORTED] = "gpfs",
        [CU_FILE_BEEGFS_SUPPORTED] = "beegfs",
    };
    for (size_t bit = 0; bit < sizeof networked / sizeof *networked; bit++)
        if (in_word_list(filesystem, networked[bit]))
            return 1U << bit;
    return 0;
}

/* Opening the driver is slow, so the checks that do not need it come first. */
const char *cufile_check_direct(int descriptor) {
    if (!secure_getenv("RCHAN_CUFILE_LIBRARY") && !cufile_module().version[0])
        return "the nvidia-fs module is not loaded";
    unsigned storage = storage_under(filesystem_of(descriptor).name);
    if (!storage)
        return "its file system has no GPUDirect Storage";
    const char *problem = start();
    if (problem)
        return problem;
    return storage & found.storage ? NULL : "cuFile has no direct path to its kind of storage";
}

const char *cufile_register(struct cufile_handle **out, int descriptor) {
    const char *problem = start();
    struct cufile_handle *handle = problem ? NULL : calloc(1, sizeof *handle);
    if (!handle)
        return problem ? problem : "out of memory";
    CUfileDescr_t file = {CU_FILE_HANDLE_TYPE_OPAQUE_FD, {descriptor}, NULL};
    pthread_rwlock_rdlock(&lock);
    pthread_mutex_lock(&handles_lock);
    problem = closed ? closed : problem_of(api.register_file(&handle->handle, &file));
    if (!problem)
        DL_APPEND(handles, handle);
    pthread_mutex_unlock(&handles_lock);
    pthread_rwlock_unlock(&lock);
    if (problem)
        free(handle);
    else
        *out = handle;
    return problem;
}

void cufile_deregister(struct cufile_handle *handle) {
    if (!handle)
        return;
    pthread_rwlock_rdlock(&lock);
    pthread_mutex_lock(&handles_lock);
    if (!closed)
        api.deregister_file(handle->handle);
    DL_DELETE(handles, handle); /* NOLINT: it is in the list */
    pthread_mutex_unlock(&handles_lock);
    pthread_rwlock_unlock(&lock);
    free(handle);
}

const char *cufile_check_stats(void) {
    const char *problem = cufile_version(&(int){0});
    if (!problem && (found.version / 10 != CUFILE_HEADER_VERSION / 10 || !api.get_stats ||
                     !api.set_stats_level || !api.start_stats))
        return "rchan was built for another release of cuFile, whose statistics may differ";
    return problem;
}

static void start_stats(void) {
    const char *problem = cufile_check_stats();
    if (!problem)
        problem = problem_of(api.set_stats_level(3));
    if (!problem)
        problem = problem_of(api.start_stats());
    found.stats_problem = problem;
}

struct reads {
    bool known;
    uint64_t direct, posix;
};

static struct reads reads_so_far(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CUfileStatsLevel3_t stats = {0};
    pthread_once(&once, start_stats);
    struct reads reads = {!found.stats_problem && !api.get_stats(&stats).err};
    for (size_t i = 0; i < sizeof stats.per_gpu_stats / sizeof *stats.per_gpu_stats; i++) {
        reads.direct += stats.per_gpu_stats[i].n_nvfs_reads + stats.per_gpu_stats[i].n_p2p_reads;
        reads.posix += stats.per_gpu_stats[i].n_posix_reads;
    }
    return reads;
}

/* Works out which path a read took from the change in cuFile's counts. The counts cover the whole
 * process, so the path is known only if exactly one kind of count went up. */
static rchan_io_path path_since(struct reads before) {
    struct reads after = before.known ? reads_so_far() : before;
    bool direct = after.direct > before.direct;
    if (!after.known || direct == (after.posix != before.posix))
        return RCHAN_PATH_CUFILE_UNKNOWN;
    return direct ? RCHAN_PATH_CUFILE_DIRECT : RCHAN_PATH_CUFILE_COMPAT;
}

static const char *read_all(CUfileHandle_t handle, char *to, size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t moved = api.read(handle, to, size - done, (off_t)(offset + done), (off_t)done);
        if (moved == 0)
            return "the file shrank while it was being read";
        if (moved < 0 && (moved != -1 || errno != EINTR))
            return moved == -1 ? strerror(errno) : CUFILE_ERRSTR((int)moved);
        done += MAX(moved, 0);
    }
    return NULL;
}

const char *cufile_read(struct cufile_handle *handle, char *to, size_t size, size_t offset,
                        bool ask_path, rchan_io_path *path) {
    pthread_rwlock_rdlock(&lock);
    struct reads before = ask_path && !closed ? reads_so_far() : (struct reads){0};
    const char *problem = closed ? closed : read_all(handle->handle, to, size, offset);
    *path = path_since(before);
    pthread_rwlock_unlock(&lock);
    return problem;
}

#else

#define ABSENT "rchan was built without cufile.h; ./dev build installs it"

const char *cufile_version(int *out) { return (void)out, ABSENT; }
const char *cufile_check_direct(int descriptor) { return (void)descriptor, ABSENT; }
const char *cufile_check_stats(void) { return ABSENT; }
void cufile_deregister(struct cufile_handle *handle) { (void)handle; }

const char *cufile_register(struct cufile_handle **out, int descriptor) {
    return (void)out, (void)descriptor, ABSENT;
}

const char *cufile_read(struct cufile_handle *handle, char *to, size_t size, size_t offset,
                        bool ask_path, rchan_io_path *path) {
    return (void)handle, (void)to, (void)size, (void)offset, (void)ask_path, (void)path, ABSENT;
}

#endif
