/* Two fake GPUs, for testing the loader's pipeline where there is no real one.
 *
 * They are as awkward as the interface allows. A copy happens only when it is waited for, so a
 * buffer that is reused early, or a tile that is reported early, gives wrong rows. Their memory
 * faults when the host touches it: the content is in a second mapping, ARENA_BYTES further on.
 *
 * These variables change them:
 *   TEST_GPU_BYTES      the size of each, of which one allocation may take half; default 128 MiB
 *   TEST_GPU_ROOM_0     the bytes that each process may hold on GPU 0, and TEST_GPU_ROOM_1 on GPU 1
 *   TEST_GPU_FAILS      "wait" or "allocate" makes that step fail, and any other value each upload
 *   TEST_GPU_EXCLUSIVE  a file to lock, so that only one process at a time can use them
 *   TEST_GPU_KILLS      a file: the process that manages to delete it dies with a copy in flight */
#include "loaders/devices/gpu_driver.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define ARENA_BYTES ((size_t)2 << 30)

enum { GPUS = 2, PAGE = 4096, USUAL_BYTES = 128 << 20, MOST_PINNED = 64, MOST_KERNELS = 4096 };

/* The page before an allocation's content. It is also its ticket. */
struct allocation {
    int pid, descriptor, device;
    size_t size;
};

/* A stream is the one copy that may be under way on it. */
struct stream {
    void *to;
    const void *from;
    size_t size;
};

/* What this process has done, for the tests to read. A drain is a time that the last copy in flight
 * ended, which would leave a real bus idle. */
struct {
    atomic_size_t allocations, pins, pinned_bytes, copies, in_flight, drains, events;
} test_gpu_counts;

static pthread_mutex_t pinned_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *start;
    size_t size;
} pinned[MOST_PINNED];

static char *arena;
static atomic_size_t arena_used, allocated;
static int8_t page_devices[ARENA_BYTES / PAGE];

/* The LeakSanitizer of GCC 12 can crash on a plugin's dynamic thread-local storage. */
static _Thread_local int current __attribute__((tls_model("initial-exec"))) = -1;

__attribute__((constructor)) static void reserve_arena(void) {
    arena =
        mmap(NULL, 2 * ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static char *content_of(const void *memory) { return (char *)memory + ARENA_BYTES; }

static struct allocation *allocation_of(void *memory) {
    return (void *)(content_of(memory) - PAGE);
}

static const char *count(int *out) {
    *out = GPUS;
    return NULL;
}

static size_t bytes_from(const char *variable, size_t usual) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : usual;
}

static bool fails_at(const char *step) {
    const char *chosen = getenv("TEST_GPU_FAILS");
    return chosen && !strcmp(chosen, step);
}

static const char *capacity(size_t *out, int device) {
    *out = bytes_from("TEST_GPU_BYTES", USUAL_BYTES);
    return device < GPUS ? NULL : "no such device";
}

static const char *pci_address(char *out, int size, int device) {
    snprintf(out, size, "0000:%02X:00.0", 0xa0 + device);
    return NULL;
}

static const char *name(char *out, int size, int device) {
    snprintf(out, size, "Test GPU %d", device);
    return NULL;
}

static int cuda_version(void) { return 13000; }

static int locate(const void *memory) {
    size_t at = (uintptr_t)memory - (uintptr_t)arena;
    return at < ARENA_BYTES ? page_devices[at / PAGE] : -1;
}

/* These functions are for the tests, and for the fake cuFile. */
char *test_gpu_content(const void *memory) { return content_of(memory); }
size_t test_gpu_allocated(void) { return allocated; }
int test_gpu_current(void) { return current; }

static char contexts[1 + GPUS];

static void *save(void) { return contexts + 1 + current; }
static void restore(void *saved) { current = (int)((char *)saved - contexts) - 1; }

static bool is_shut_out;

static void claim_exclusive_use(void) {
    const char *path = getenv("TEST_GPU_EXCLUSIVE");
    is_shut_out = path && flock(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600), LOCK_EX | LOCK_NB);
}

static const char *use(int device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, claim_exclusive_use);
    if (is_shut_out)
        return "it is busy or unavailable";
    current = device;
    return device < GPUS ? NULL : "no such device";
}

static const char *map(void **out, int descriptor, size_t size) {
    size_t room = (size / PAGE + 3) * PAGE;
    size_t at = atomic_fetch_add(&arena_used, room);
    if (current < 0 || at + room > ARENA_BYTES ||
        mmap(content_of(arena + at), PAGE + size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             descriptor, 0) == MAP_FAILED)
        return "no device was chosen, or it is full";
    memset(page_devices + at / PAGE, current, room / PAGE);
    *out = arena + at + PAGE;
    return NULL;
}

static size_t room_left(size_t usual_room) {
    size_t room = bytes_from(current ? "TEST_GPU_ROOM_1" : "TEST_GPU_ROOM_0", usual_room);
    return room - MIN(room, allocated);
}

static const char *available(size_t *out) {
    *out = room_left(bytes_from("TEST_GPU_BYTES", USUAL_BYTES));
    return current < 0 ? "no device was chosen" : NULL;
}

static bool has_room(size_t size) {
    return size <= bytes_from("TEST_GPU_BYTES", USUAL_BYTES) / 2 && size <= room_left(SIZE_MAX);
}

static const char *allocate(void **out, size_t size) {
    if (fails_at("allocate"))
        return "an illegal memory access was encountered";
    int descriptor = !has_room(size) ? -1 : memfd_create("test-gpu", MFD_CLOEXEC);
    if (descriptor < 0 || ftruncate(descriptor, (off_t)(PAGE + size)) || map(out, descriptor, size))
        return "out of memory";
    *allocation_of(*out) = (struct allocation){getpid(), descriptor, current, size};
    allocated += size;
    test_gpu_counts.allocations++;
    return NULL;
}

static void detach(void *memory) {
    mprotect(allocation_of(memory), PAGE + allocation_of(memory)->size, PROT_NONE);
}

static void release(void *memory) {
    allocated -= allocation_of(memory)->size;
    close(allocation_of(memory)->descriptor);
    detach(memory);
}

static const char *share(struct gpu_ipc_handle *out, void *memory) {
    memcpy(out, allocation_of(memory), sizeof(struct allocation));
    return NULL;
}

static const char *attach(void **out, const struct gpu_ipc_handle *ticket) {
    struct allocation allocation;
    memcpy(&allocation, ticket, sizeof allocation);
    if (allocation.pid == getpid() || allocation.device != current)
        return "the memory is this process's own, or another device's";
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", allocation.pid, allocation.descriptor);
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return "the memory has been freed";
    const char *problem = map(out, descriptor, allocation.size);
    close(descriptor);
    return problem;
}

/* The entry of `pinned` that holds this range, or -1. A free entry holds the empty one at NULL. */
static int find_pinned(const char *start, size_t size) {
    int found = -1;
    for (int i = 0; i < MOST_PINNED; i++)
        if ((uintptr_t)start >= (uintptr_t)pinned[i].start &&
            (uintptr_t)start + size <= (uintptr_t)pinned[i].start + pinned[i].size)
            found = i;
    return found;
}

static bool is_range_pinned(const void *start, size_t size) {
    pthread_mutex_lock(&pinned_lock);
    bool found = find_pinned(start, size) >= 0;
    pthread_mutex_unlock(&pinned_lock);
    return found;
}

static int is_pinned(const void *memory) { return is_range_pinned(memory, 1); }

static const char *pin(void *memory, size_t size) {
    if (current < 0 || (uintptr_t)memory % PAGE)
        return "no device was chosen, or the memory does not start on a page";
    pthread_mutex_lock(&pinned_lock);
    int entry = find_pinned(NULL, 0);
    if (entry >= 0) {
        pinned[entry].start = memory;
        pinned[entry].size = size;
        test_gpu_counts.pins++;
        test_gpu_counts.pinned_bytes += size;
    }
    pthread_mutex_unlock(&pinned_lock);
    return entry < 0 ? "out of memory" : NULL;
}

static void unpin(void *memory) {
    pthread_mutex_lock(&pinned_lock);
    int entry = find_pinned(memory, 1);
    if (entry < 0)
        abort();
    test_gpu_counts.pinned_bytes -= pinned[entry].size;
    memset(&pinned[entry], 0, sizeof pinned[entry]);
    pthread_mutex_unlock(&pinned_lock);
}

/* Does to pinned memory what cudaDeviceReset does. */
void test_gpu_reset(void) {
    memset(pinned, 0, sizeof pinned);
    test_gpu_counts.pinned_bytes = 0;
}

static const char *stream_open(void **out) {
    if (current < 0)
        return "no device was chosen";
    *out = calloc(1, sizeof(struct stream));
    return NULL;
}

static void die_if_chosen(void) {
    const char *path = getenv("TEST_GPU_KILLS");
    if (path && !unlink(path))
        raise(SIGKILL);
}

static const char *upload(void *opaque, void *to, const void *from, size_t size) {
    struct stream *stream = opaque;
    if (stream->to || (getenv("TEST_GPU_FAILS") && !fails_at("wait")))
        return "the copy failed";
    if (!is_range_pinned(from, size) || locate(to) != current)
        return "the copy is not from pinned memory to the current device";
    *stream = (struct stream){to, from, size};
    test_gpu_counts.copies++;
    test_gpu_counts.in_flight++;
    return NULL;
}

static const char *stream_wait(void *opaque) {
    struct stream *stream = opaque;
    if (!stream->to)
        return NULL;
    die_if_chosen();
    if (!fails_at("wait"))
        memcpy(content_of(stream->to), stream->from, stream->size);
    stream->to = NULL;
    test_gpu_counts.drains += !--test_gpu_counts.in_flight;
    return fails_at("wait") ? "the copy failed" : NULL;
}

static void stream_close(void *stream) { free(stream); }

/* A kernel is a copy to the host that a test has queued on a stream of its own. It runs as late as
 * it can: when an event that was recorded after it is waited for, or in test_gpu_synchronize. */
static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel {
    int device;
    bool is_on_default_stream;
    struct stream copy; /* `to` is NULL once it has run */
} kernels[MOST_KERNELS];
static size_t kernel_count;

struct event {
    int device;
    bool is_on_all_streams;
    size_t kernel_count; /* when it was recorded */
};

void test_gpu_launch(uintptr_t stream, void *to, const void *from, size_t size) {
    pthread_mutex_lock(&kernels_lock);
    if (kernel_count == MOST_KERNELS)
        abort();
    kernels[kernel_count++] = (struct kernel){locate(from), stream == 1, {to, from, size}};
    pthread_mutex_unlock(&kernels_lock);
}

/* Counts the event's kernels that have not run, and runs them if `run` is set. */
static size_t unfinished_kernels(const struct event *event, bool run) {
    size_t found = 0;
    pthread_mutex_lock(&kernels_lock);
    for (struct kernel *at = kernels; at < kernels + MIN(event->kernel_count, kernel_count); at++) {
        if (!at->copy.to || at->device != event->device ||
            !(event->is_on_all_streams || at->is_on_default_stream))
            continue;
        found++;
        if (run) {
            memcpy(at->copy.to, content_of(at->copy.from), at->copy.size);
            at->copy.to = NULL;
        }
    }
    pthread_mutex_unlock(&kernels_lock);
    return found;
}

/* Runs the device's kernels, and returns how many were left to run. */
size_t test_gpu_synchronize(int device) {
    return unfinished_kernels(&(struct event){device, true, MOST_KERNELS}, true);
}

static const char *event_open(void **out) {
    struct event *event = current < 0 ? NULL : malloc(sizeof *event);
    if (!event)
        return "no device was chosen";
    *event = (struct event){.device = current};
    *out = event;
    test_gpu_counts.events++;
    return NULL;
}

static const char *event_record(void *opaque, int on_all_streams) {
    struct event *event = opaque;
    if (event->device != current)
        abort();
    pthread_mutex_lock(&kernels_lock);
    *event = (struct event){current, on_all_streams, kernel_count};
    pthread_mutex_unlock(&kernels_lock);
    return NULL;
}

static int event_is_complete(void *event) { return !unfinished_kernels(event, false); }

static const char *event_wait(void *event) {
    unfinished_kernels(event, true);
    return NULL;
}

static void event_close(void *event) {
    free(event);
    test_gpu_counts.events--;
}

static const char *copy(void *to, const void *from, size_t size) {
    memcpy(content_of(to), content_of(from), size);
    return current < 0 ? "no device was chosen" : NULL;
}

static const char *download(void *to, const void *from, size_t size) {
    memcpy(to, content_of(from), size);
    return current < 0 ? "no device was chosen" : NULL;
}

static const char *add(struct sums *sums, const void *data, size_t length, char kind, size_t size) {
    sums_add(sums, content_of(data), length, kind, size);
    return current < 0 || size > 8 ? "no device was chosen, or the dtype is too wide" : NULL;
}

const struct gpu_driver rchan_gpu_driver = {
    GPU_DRIVER_VERSION,
    count,
    capacity,
    pci_address,
    name,
    cuda_version,
    locate,
    save,
    restore,
    use,
    available,
    allocate,
    release,
    share,
    attach,
    detach,
    pin,
    is_pinned,
    unpin,
    stream_open,
    upload,
    stream_wait,
    stream_close,
    event_open,
    event_record,
    event_is_complete,
    event_wait,
    event_close,
    copy,
    download,
    add,
};
