/* Registers and runs tile functions, and lends them their tiles; see tile_function.h. */
#include "loaders/load/tile_function.h"

#include "loaders/base/support.h"
#include "loaders/load/outcome.h"
#include "loaders/load/tensor.h"
#include "loaders/source/source.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

struct entry {
    const struct entry *next;
    rchan_tile_function *function;
    void *context;
    char name[];
};

/* Entries are only ever added, at the head, so readers of the list need no lock. */
static _Atomic(const struct entry *) entries;

static const struct entry *find(const char *name) {
    const struct entry *entry = entries;
    while (entry && strcmp(entry->name, name) != 0)
        entry = entry->next;
    return entry;
}

static rchan_status add(const char *name, rchan_tile_function *function, void *context) {
    if (find(name))
        return rchan_fail_with(RCHAN_INVALID, "a tile function named \"%s\" is registered already",
                               name);
    struct entry *entry = malloc(sizeof *entry + strlen(name) + 1);
    if (!entry)
        return fail_memory();
    *entry = (struct entry){entries, function, context};
    stpcpy(entry->name, name);
    entries = entry;
    return RCHAN_OK;
}

rchan_status rchan_register_tile_function(const char *name, rchan_tile_function *function,
                                          void *context) {
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    if (!name || !function)
        return rchan_fail_with(RCHAN_INVALID, "the tile function or its name is NULL");
    pthread_mutex_lock(&adding);
    rchan_status status = add(name, function, context);
    pthread_mutex_unlock(&adding);
    return status;
}

rchan_status tile_function_check(const char *name) {
    if (!find(name))
        return rchan_fail_with(RCHAN_NOT_FOUND,
                               "process %d has no tile function \"%s\"; name it with "
                               "rchan_register_tile_function before rchan_init",
                               rchan_myid(), name);
    return RCHAN_OK;
}

/* What rchan_tile's `memory` points to while the function runs, unless it is NULL. */
struct tile_memory {
    const struct block *block;
    const rchan_source *source;
};

/* A loan is a block over the bytes of another, which it keeps alive. A session does not reuse a
 * block while its `loans` are above zero. On a GPU they never fall, because a kernel can outlast
 * the loan, and only freeing the memory waits for every kernel. */
struct tile_loan {
    struct block view; /* first, so that a pointer to it is also the handle */
    struct block *lender;
};

static void tile_loan_destroy(void *handle) {
    struct block *lender = ((struct tile_loan *)handle)->lender;
    if (!lender->device.gpu)
        lender->loans--;
    rchan_release(lender);
}

rchan_status rchan_tile_tensor(const rchan_tensor **out, const rchan_tile *tile) {
    if (!out || !tile)
        return rchan_fail_with(RCHAN_INVALID, "rchan_tile_tensor needs an out and a tile");
    const struct tile_memory *memory = tile->memory;
    if (!memory)
        return rchan_fail_with(RCHAN_INVALID, "this tile's memory is only lent to its worker; load "
                                              "into RCHAN_INTO_TILES to export tiles");
    struct block *lender = (struct block *)memory->block;
    RCHAN_AUTO struct tile_loan *loan = NULL;
    TRY(rchan_handle_new((void **)&loan, sizeof *loan, tile_loan_destroy));
    rchan_retain(lender);
    lender->loans++;
    *loan = (struct tile_loan){{lender->device, lender->data, lender->size}, lender};
    return tensor_new(out, (rchan_tensor){"", tile->layout}, memory->source, &loan->view,
                      (char *)tile->data - lender->data);
}

rchan_status tile_function_run(rchan_value **out, const char *name, const rchan_value *args,
                               const struct load_spec *spec, struct region region, bool is_held) {
    PRESERVE_CURRENT_GPU(region.block->device);
    TRY(tile_function_check(name));
    TRY(device_select(region.block->device));
    const struct entry *entry = find(name);
    int64_t shape[RCHAN_MAX_NDIM];
    rchan_range rows = tiling_rows_of(&spec->tiling, region.tile);
    struct tile_memory memory = {region.block, spec->source};
    rchan_tile tile = {region.tile,
                       rows.first,
                       source_layout_of(spec->source, rows_count(rows), shape),
                       spec->gpus ? RCHAN_DEVICE_GPU : RCHAN_DEVICE_CPU,
                       region.block->data + region.in_block,
                       is_held ? &memory : NULL};
    rchan_fail("%s", ""); /* so that an old message is not taken for the function's own */
    pid_t pid = getpid();
    rchan_status status = entry->function(&tile, args, out, entry->context);
    if (getpid() != pid) { /* The function forked, and its child must not go on with the load. */
        fflush(stdout);
        _exit(status ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    PRESERVE_FAILURE_VALUE();
    if (status)
        return rchan_fail("%s failed on tile %zu, on process %d: %s", name, region.tile,
                          rchan_myid(), *rchan_error() ? rchan_error() : rchan_status_name(status));
    return *out ? RCHAN_OK : rchan_pack(out);
}
