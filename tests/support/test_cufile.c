/* A fake libcufile, on the memory of test_gpu.c. Its reads are always short.
 *
 * It appends each call, and each misuse, to the file TEST_CUFILE_LOG. TEST_CUFILE names a way for
 * it to go wrong. Like the real one it heeds CUFILE_FORCE_COMPAT_MODE. */
#include <cufile.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_READ = 300001 };

static atomic_bool is_open, counts;
static atomic_int handles, reads;
static atomic_uint_fast64_t direct_reads, posix_reads;
static char *(*content_of)(const void *memory);
static int (*current_gpu)(void);

static const CUfileError_t ok = {CU_FILE_SUCCESS, CUDA_SUCCESS};

static void note(const char *event) {
    const char *path = getenv("TEST_CUFILE_LOG");
    int log = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (log >= 0) {
        dprintf(log, "%d %s\n", getpid(), event);
        close(log);
    }
}

static bool is_told(const char *fault) {
    const char *told = getenv("TEST_CUFILE");
    return told && !strcmp(told, fault);
}

__attribute__((constructor)) static void note_loading(void) { note("load"); }

CUfileError_t cuFileGetVersion(int *version) {
    *version = CUFILE_HEADER_VERSION + (is_told("other release") ? 10 : 1);
    return ok;
}

CUfileError_t cuFileDriverOpen(void) {
    void *gpu = dlopen(getenv("RCHAN_GPU_PLUGIN"), RTLD_NOW);
    *(void **)&content_of = dlsym(gpu, "test_gpu_content");
    *(void **)&current_gpu = dlsym(gpu, "test_gpu_current");
    note(is_open || current_gpu() < 0 ? "misuse" : "open");
    is_open = !is_told("no driver");
    return is_open ? ok : (CUfileError_t){CU_FILE_DRIVER_NOT_INITIALIZED};
}

CUfileError_t cuFileDriverGetProperties(CUfileDrvProps_t *props) {
    props->nvfs.dstatusflags = is_told("no storage") ? 0 : ~0U;
    return ok;
}

/* A handle is a second, buffered descriptor, and the one that was given. */
CUfileError_t cuFileHandleRegister(CUfileHandle_t *fh, CUfileDescr_t *descr) {
    char alias[32];
    char path[512] = "";
    snprintf(alias, sizeof alias, "/proc/self/fd/%d", descr->handle.fd);
    if (is_told("no shard 1") && readlink(alias, path, sizeof path - 1) > 0 &&
        strstr(path, "_0001."))
        return (CUfileError_t){CU_FILE_HANDLE_NOT_REGISTERED};
    int *descriptors = *fh = malloc(2 * sizeof(int));
    descriptors[0] = open(alias, O_RDONLY | O_CLOEXEC);
    descriptors[1] = descr->handle.fd;
    handles++;
    note(is_open && current_gpu() >= 0 ? "register" : "misuse");
    return ok;
}

void cuFileHandleDeregister(CUfileHandle_t fh) {
    int *descriptors = fh;
    note(is_open && fcntl(descriptors[1], F_GETFD) >= 0 ? "deregister" : "misuse");
    close(descriptors[0]);
    free(descriptors);
    handles--;
}

ssize_t cuFileRead(CUfileHandle_t fh, void *bufPtr_base, size_t size, off_t file_offset,
                   off_t bufPtr_offset) {
    int turn = reads++;
    if (!is_open || current_gpu() < 0)
        note("misuse");
    if (turn == 1 || (turn > 2 && is_told("errno"))) {
        errno = turn == 1 ? EINTR : EIO;
        return -1;
    }
    if (turn > 2 && is_told("code"))
        return -CU_FILE_INTERNAL_ERROR;
    bool compat = getenv("CUFILE_FORCE_COMPAT_MODE");
    direct_reads += counts && !compat;
    posix_reads += counts && (compat || is_told("both paths"));
    return pread(*(int *)fh, content_of(bufPtr_base) + bufPtr_offset,
                 size < LONGEST_READ ? size : LONGEST_READ, file_offset);
}

CUfileError_t cuFileSetStatsLevel(int level) {
    note(level == 3 ? "stats" : "misuse");
    return ok;
}

CUfileError_t cuFileStatsStart(void) {
    counts = is_open;
    return ok;
}

CUfileError_t cuFileGetStatsL3(CUfileStatsLevel3_t *stats) {
    stats->num_gpus = 2;
    stats->per_gpu_stats[0].n_posix_reads = posix_reads;
    stats->per_gpu_stats[1].n_nvfs_reads = direct_reads;
    return ok;
}

CUfileError_t cuFileDriverClose_v2(void) {
    note(is_open && !handles ? "close" : "misuse");
    is_open = false;
    return ok;
}

#undef cuFileDriverClose
CUfileError_t cuFileDriverClose(void) {
    note("misuse");
    return ok;
}
