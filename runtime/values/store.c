#include "runtime/values/store.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread.h"

#include <rchan/segment.h>

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

enum { SPARE_MS = 1000, MAX_SPARES = 64, MAX_SPARE_BYTES = 512 << 20 };
enum { MAX_DESCRIPTORS = 512, DESCRIPTOR_FRACTION = 8, STEP_BYTES = 2 * HUGE_PAGE_BYTES };

static pthread_mutex_t spares_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct store *spares; /* the oldest first */
static size_t spare_count, spare_bytes;
static bool keeps_spares;

static atomic_size_t descriptors_held;

/* How often this process has forked. A child keeps its mapping of a shared store and would see
 * later writes to it, so a store that is older than the last fork is never reused. */
static atomic_uint forks;

/* The stores that are in a memfd and are writable, because they were reused and are being filled
 * again. spares_mutex guards the list. */
static struct store *writable;

/* Counts a descriptor against the stores' budget, and returns it. If the budget is spent, it closes
 * the descriptor and returns -1. */
static int count_descriptor(int descriptor) {
    if (descriptor < 0 || descriptor_is_reserved(descriptor) ||
        descriptors_held >= MIN(MAX_DESCRIPTORS, descriptor_limit() / DESCRIPTOR_FRACTION)) {
        descriptor_close(descriptor);
        return -1;
    }
    descriptors_held++;
    return descriptor;
}

static void close_counted(int *descriptor) {
    descriptors_held -= *descriptor >= 0;
    descriptor_close(*descriptor);
    *descriptor = -1;
}

static void remove_writable(struct store *store) {
    if (store->is_writable)
        DL_DELETE(writable, store);
    store->is_writable = false;
}

/* A parent and its child must not see each other's writes to an array that is still being filled.
 * So each writable store is mapped again as copy-on-write. No other process has its memfd, and
 * closing that ensures that nothing writes to it again. */
static void before_fork(void) {
    pthread_mutex_lock(&spares_mutex);
    forks++;
    for (; writable; remove_writable(writable))
        if (mmap(writable->data, writable->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
                 writable->memfd, 0) != MAP_FAILED)
            close_counted(&writable->memfd);
}

static void after_fork(void) { pthread_mutex_unlock(&spares_mutex); }

__attribute__((constructor)) static void register_fork_handlers(void) {
    pthread_atfork(before_fork, after_fork, after_fork);
}

static void end_writing(struct store *store) {
    pthread_mutex_lock(&spares_mutex);
    remove_writable(store);
    pthread_mutex_unlock(&spares_mutex);
}

void store_freeze(struct store *store) {
    end_writing(store);
    mprotect(store->data, store->size, PROT_READ);
}

/* Maps a descriptor read-only or, if `descriptor` is -1, fresh private memory. */
static struct store *map_store(size_t size, int descriptor) {
    struct store *store = malloc(sizeof *store);
    char *data = NULL;
    while (store && !(data = memory_map(size, descriptor, 0, descriptor < 0)) &&
           stores_free_spares())
        continue;
    if (!data) {
        free(store);
        return NULL;
    }
    *store = (struct store){data, size, .loan = -1, .memfd = -1, .forks = forks};
    return store;
}

static void stop_sharing(struct store *store) {
    if (store->memfd_mapping)
        munmap(store->memfd_mapping, store->size);
    store->memfd_mapping = NULL;
    store->is_unshareable = true;
    close_counted(&store->memfd);
    close_counted(&store->loan);
}

static void destroy(struct store *store) {
    stop_sharing(store);
    munmap(store->data, store->size);
    free(store);
}

static struct store *remove_spare(struct store *spare) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(spares, spare);
    spare_count--;
    spare_bytes -= spare->size;
    return spare;
}

/* Frees the spares that have expired or exceed the limits, or all of them. Returns whether it freed
 * any. Unmapping is slow, so it happens outside the mutex. */
static bool trim_spares(bool all) {
    for (bool any = false;; any = true) {
        pthread_mutex_lock(&spares_mutex);
        bool is_due = spares && (all || !keeps_spares || spare_count > MAX_SPARES ||
                                 spare_bytes > MAX_SPARE_BYTES ||
                                 !deadline_remaining_ms(spares->spare_until));
        struct store *oldest = is_due ? remove_spare(spares) : NULL;
        pthread_mutex_unlock(&spares_mutex);
        if (!oldest)
            return any;
        destroy(oldest);
    }
}

void stores_expire_spares(void) { trim_spares(false); }

bool stores_free_spares(void) { return trim_spares(true); }

void stores_keep_spares(bool keep) {
    pthread_mutex_lock(&spares_mutex);
    keeps_spares = keep;
    pthread_mutex_unlock(&spares_mutex);
    trim_spares(false);
}

/* A spare may be up to a quarter too large. The exclusive lock proves that no borrower is left. */
static bool can_reuse(const struct store *spare, size_t size) {
    return spare->size >= size && spare->size - size <= size / 4 && spare->forks == forks &&
           (spare->memfd < 0 ||
            (!flock(spare->memfd, LOCK_EX | LOCK_NB) && !flock(spare->memfd, LOCK_UN)));
}

static struct store *reuse_spare(size_t size) {
    pthread_mutex_lock(&spares_mutex);
    struct store *spare = spares;
    while (spare && !can_reuse(spare, size))
        spare = spare->next;
    bool is_ready =
        spare && !mprotect(remove_spare(spare)->data, spare->size, PROT_READ | PROT_WRITE);
    if (is_ready) {
        spare->is_unshareable = false;
        spare->is_writable = spare->memfd >= 0;
        if (spare->is_writable)
            DL_APPEND(writable, spare);
    }
    pthread_mutex_unlock(&spares_mutex);
    if (spare && !is_ready)
        destroy(spare);
    return is_ready ? spare : NULL;
}

struct store *store_new(size_t size, bool is_arriving) {
    struct store *store = reuse_spare(size);
    if (store && !is_arriving)
        memset(store->data, 0, size);
    if (!store)
        store = map_store(size, -1);
    if (store)
        store->was_transferred |= is_arriving;
    return store;
}

struct store *store_borrow(int loan) {
    struct stat file;
    struct store *store = fstat(loan, &file) ? NULL : map_store(file.st_size, loan);
    if (!store) {
        descriptor_close(loan);
        return NULL;
    }
    store->loan = count_descriptor(loan);
    store->is_borrowed = true;
    return store;
}

/* Only a thread that is sharing a store changes its loan, and nothing closes one that it has left
 * open until the store is freed. */
static int finished_loan(struct store *store) {
    if (atomic_flag_test_and_set(&store->is_being_shared))
        return -1;
    int loan = store->loan;
    atomic_flag_clear(&store->is_being_shared);
    return loan;
}

struct store *store_copy_on_write(struct store *original) {
    int loan = finished_loan(original);
    struct store *copy = loan < 0 ? NULL : map_store(original->size, -1);
    if (!copy)
        return NULL;
    if (mmap(copy->data, copy->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, loan, 0) ==
        MAP_FAILED) {
        destroy(copy);
        return NULL;
    }
    madvise(copy->data, copy->size, MADV_HUGEPAGE);
    copy->is_borrowed = true;
    return copy;
}

void store_free(struct store *store) {
    if (!store)
        return;
    end_writing(store);
    if (!store->was_transferred || store->is_borrowed || store->memfd_mapping ||
        store->size > MAX_SPARE_BYTES || store->forks != forks) {
        destroy(store);
        return;
    }
    close_counted(&store->loan);
    store->spare_until = deadline_after(SPARE_MS);
    pthread_mutex_lock(&spares_mutex);
    DL_APPEND(spares, store);
    spare_count++;
    spare_bytes += store->size;
    pthread_mutex_unlock(&spares_mutex);
    trim_spares(false);
}

/* The kernel does not reserve shared memory when it is sized, and kills a process that touches too
 * much of it. So a large store is shared only if a second copy of it fits. */
static bool begin_copy(struct store *store) {
    if (store->size >= STEP_BYTES && store->size > rchan_memory_available())
        return false;
    store->memfd = count_descriptor(memory_create(store->size));
    store->memfd_mapping =
        store->memfd < 0 ? NULL : memory_map(store->size, store->memfd, 0, false);
    store->copied = 0;
    store->forks = forks;
    return store->memfd_mapping;
}

/* Copies the next part into the memfd. After the last part, mremap atomically replaces the private
 * mapping with the shared one, so other threads can go on reading the array throughout. */
static bool copy_step(struct store *store) {
    size_t first = store->copied;
    size_t size = MIN(STEP_BYTES, store->size - first);
    for (size_t at = first; at + HUGE_PAGE_BYTES <= first + size; at += HUGE_PAGE_BYTES)
        memory_collapse(store->memfd, store->memfd_mapping, at, at);
    if (pwrite(store->memfd, store->data + first, size, (off_t)first) != (ssize_t)size)
        return false;
    store->copied += size;
    if (store->copied < store->size)
        return true;
    if (mremap(store->memfd_mapping, store->size, store->size, MREMAP_MAYMOVE | MREMAP_FIXED,
               store->data) == MAP_FAILED)
        return false;
    store->memfd_mapping = NULL;
    return true;
}

/* An flock belongs to an open file, which dup would share. Opening the memfd again through /proc
 * gives the loan a lock of its own, and makes it read-only. */
static bool open_loan(struct store *store) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", store->memfd);
    store->loan = count_descriptor(open(path, O_RDONLY | O_CLOEXEC));
    return store->loan >= 0 && !flock(store->loan, LOCK_SH | LOCK_NB);
}

static bool share_step(struct store *store) {
    if (store->loan >= 0 || store->is_unshareable)
        return true;
    bool is_ok = store->memfd >= 0 || begin_copy(store);
    if (is_ok && store->memfd_mapping)
        is_ok = copy_step(store);
    if (is_ok && !store->memfd_mapping)
        is_ok = open_loan(store);
    if (!is_ok)
        stop_sharing(store);
    return !store->memfd_mapping;
}

/* One array may be on its way to several peers at once. */
bool store_share(struct store *store) {
    if (atomic_flag_test_and_set(&store->is_being_shared)) {
        sched_yield();
        return false;
    }
    bool is_done = share_step(store);
    atomic_flag_clear(&store->is_being_shared);
    return is_done;
}
