/* The memory of a large array, which can be lent to the processes of this host by descriptor.
 *
 * A store starts as private memory, which is the cheapest, and moves into a memfd when it is first
 * lent. Once an array that has travelled is released, its store is a spare, and when no borrower
 * has it any more, a new array is made in it. So a stream of arrays is neither copied nor given
 * fresh pages.
 *
 * The kernel counts the borrowers. A loan is a read-only open file with a shared lock on it, which
 * lasts while any process has that file open, mapped or in flight, and ends with a crash.
 * Any thread may call these, unless it says otherwise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct store {
    char *data;
    size_t size;
    int loan;           /* once it is shared, or else -1 */
    bool was_transferred; /* only such a one becomes a spare, as others may be barely touched */

    /* The rest is store.c's. */
    int memory;     /* the memfd, in the process that made it; or -1 */
    char *memfd_mapping; /* its mapping, while the data is moving there */
    size_t moved;
    bool is_borrowed, is_unshareable, is_writable;
    unsigned forks;
    int64_t spare_until;
    struct store *prev, *next;
};

/* Zeroed, unless it is for an array that is arriving. NULL when out of memory. */
struct store *store_new(size_t size, bool is_arriving);

/* Takes a loan's descriptor, which may be -1, and maps it. NULL if that cannot be done. */
struct store *store_borrow(int loan);

void store_freeze(struct store *store);
void store_free(struct store *store);

/* Does a few milliseconds' work towards having a `loan`, for a store that is write-protected. False
 * until that is settled for good, with or without one. One thread at a time may call it. */
bool store_share(struct store *store);

/* Frees the spares that nobody has wanted for a second. */
void stores_expire_spares(void);

/* Frees them all, for what has found no memory. False if there were none. */
bool stores_free_spares(void);

/* There are spares only while this is set, as somebody must expire them. */
void stores_keep_spares(bool keep);
