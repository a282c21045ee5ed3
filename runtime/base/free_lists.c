#include "runtime/base/free_lists.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

/* A sanitizer must see every allocation, so then no block is kept. */
#ifdef RCHAN_SANITIZED
enum { KEPT_BLOCKS = 0 };
#else
enum { KEPT_BLOCKS = 8 };
#endif

static _Thread_local struct free_lists {
    struct free_list {
        void *first; /* each block starts with the address of the next */
        int room; /* for more blocks; 0 until the thread has its destructor, and after that ran */
    } of[BLOCK_SIZES];
    bool is_started;
} own;

static pthread_key_t at_thread_end;
static bool has_key;

static void free_kept_blocks(void *argument) {
    struct free_lists *lists = argument;
    for (struct free_list *list = lists->of; list < lists->of + BLOCK_SIZES; list++) {
        for (void *block = list->first, *next = NULL; block; block = next) {
            next = *(void **)block;
            free(block);
        }
        *list = (struct free_list){0};
    }
}

__attribute__((constructor)) static void make_key(void) {
    has_key = !pthread_key_create(&at_thread_end, free_kept_blocks);
}

__attribute__((noinline)) static void *allocate(enum block_size size) {
    if (!own.is_started && has_key && !pthread_setspecific(at_thread_end, &own)) {
        own.is_started = true;
        own.of[SMALL_BLOCK].room = own.of[MESSAGE_BLOCK].room = KEPT_BLOCKS;
    }
    return malloc(size == SMALL_BLOCK ? SMALL_BLOCK_BYTES : MESSAGE_BLOCK_BYTES);
}

void *free_list_take(enum block_size size) {
    struct free_list *list = &own.of[size];
    void *block = list->first;
    if (!block)
        return allocate(size);
    list->first = *(void **)block;
    list->room++;
    return block;
}

void free_list_give(enum block_size size, void *block) {
    struct free_list *list = &own.of[size];
    if (!list->room) {
        free(block);
        return;
    }
    *(void **)block = list->first;
    list->first = block;
    list->room--;
}
