#include "runtime/values/store.h"

#include "runtime/base/descriptor.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread.h"

#include <rchan/segment.h>

#include <fcntl.h>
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

enum { SPARE_MS = 1000, MOST_SPARES = 64, MAX_SPARE_BYTES = 512 << 20 };
enum { MAX_DESCRIPTORS = 512, DESCRIPTOR_FRACTION = 8, STEP_BYTES = 2 * HUGE_PAGE_BYTES };

static pthread_mutex_t spares_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct store *spares; /* the oldest first */
static size_t spare_count, spare_bytes;
static bool keeps_spares;

static atomic_size_t descriptors_held;

/* A forked child sees what is written to a shared store, so one that it knows is not reused. */
static atomic_uint forks;

/* Shared spares that are being filled again. The spares' mutex guards them. */
static struct store *writable;

/* The descriptor, if it is within the budget. If not, it is closed. */
static int hold(int descriptor) {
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

/* An array that has not been sent must fork as private memory does. Nobody else has its memfd, and
 * nothing writes that again. */
static void before_fork(void) {
    pthread_mutex_lock(&spares_mutex);
    forks++;
    for (; writable; remove_writable(writable))
        if (mmap(writable->data, writable->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
                 writable->memory, 0) != MAP_FAILED)
            close_counted(&writable->memory);
}

static void after_fork(void) { pthread_mutex_unlock(&spares_mutex); }

__attribute__((constructor)) static void watch_forks(void) {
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

static struct store *map_store(size_t size, int descriptor) {
    struct store *store = malloc(sizeof *store);
    char *data = NULL;
    while (store && !(data = memory_map(size, descriptor, 0, descriptor < 0)) && stores_free_spares())
        continue;
    if (!data) {
        free(store);
        return NULL;
    }
    *store = (struct store){data, size, .loan = -1, .memory = -1, .forks = forks};
    return store;
}

static void stop_sharing(struct store *store) {
    if (store->memfd_mapping)
        munmap(store->memfd_mapping, store->size);
    store->memfd_mapping = NULL;
    store->is_unshareable = true;
    close_counted(&store->memory);
    close_counted(&store->loan);
}

static void destroy(struct store *store) {
    stop_sharing(store);
    munmap(store->data, store->size);
    free(store);
}

static struct store *unlist(struct store *spare) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(spares, spare);
    spare_count--;
    spare_bytes -= spare->size;
    return spare;
}

static bool trim_spares(bool all) {
    for (bool any = false;; any = true) {
        pthread_mutex_lock(&spares_mutex);
        bool is_due = spares && (all || !keeps_spares || spare_count > MOST_SPARES ||
                                 spare_bytes > MAX_SPARE_BYTES ||
                                 !deadline_remaining_ms(spares->spare_until));
        struct store *oldest = is_due ? unlist(spares) : NULL;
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

static bool can_reuse(const struct store *spare, size_t size) {
    return spare->size >= size && spare->size - size <= size / 4 && spare->forks == forks &&
           (spare->memory < 0 ||
            (!flock(spare->memory, LOCK_EX | LOCK_NB) && !flock(spare->memory, LOCK_UN)));
}

static struct store *reuse_spare(size_t size) {
    pthread_mutex_lock(&spares_mutex);
    struct store *spare = spares;
    while (spare && !can_reuse(spare, size))
        spare = spare->next;
    bool is_ready = spare && !mprotect(unlist(spare)->data, spare->size, PROT_READ | PROT_WRITE);
    if (is_ready) {
        spare->is_unshareable = false;
        spare->is_writable = spare->memory >= 0;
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
    struct stat facts;
    struct store *store = fstat(loan, &facts) ? NULL : map_store(facts.st_size, loan);
    if (!store) {
        descriptor_close(loan);
        return NULL;
    }
    store->loan = hold(loan);
    store->is_borrowed = true;
    return store;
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

/* Shared memory is not reserved when it is sized, so too much would be a kill later on. */
static bool begin_move(struct store *store) {
    if (store->size >= STEP_BYTES && store->size > rchan_memory_available())
        return false;
    store->memory = hold(memory_create(store->size));
    store->memfd_mapping = store->memory < 0 ? NULL : memory_map(store->size, store->memory, 0, false);
    store->moved = 0;
    store->forks = forks;
    return store->memfd_mapping;
}

/* The last step puts the new mapping in the place of the old, under any thread that reads it. */
static bool move_on(struct store *store) {
    size_t first = store->moved;
    size_t size = MIN(STEP_BYTES, store->size - first);
    for (size_t at = first; at + HUGE_PAGE_BYTES <= first + size; at += HUGE_PAGE_BYTES)
        memory_collapse(store->memory, store->memfd_mapping, at, at);
    if (pwrite(store->memory, store->data + first, size, (off_t)first) != (ssize_t)size)
        return false;
    if ((store->moved += size) < store->size)
        return true;
    if (mremap(store->memfd_mapping, store->size, store->size, MREMAP_MAYMOVE | MREMAP_FIXED,
               store->data) == MAP_FAILED)
        return false;
    store->memfd_mapping = NULL;
    return true;
}

static bool open_loan(struct store *store) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", store->memory);
    store->loan = hold(open(path, O_RDONLY | O_CLOEXEC));
    return store->loan >= 0 && !flock(store->loan, LOCK_SH | LOCK_NB);
}

bool store_share(struct store *store) {
    if (store->loan >= 0 || store->is_unshareable)
        return true;
    if ((store->memory < 0 && !begin_move(store)) || (store->memfd_mapping && !move_on(store)) ||
        (!store->memfd_mapping && !open_loan(store)))
        stop_sharing(store);
    return !store->memfd_mapping;
}
