/* A store is the memory of an array of 1 MiB or more. It can be lent to the other processes of this
 * host by descriptor, and it is reused, so that a stream of arrays needs neither copies nor fresh
 * pages.
 *
 * The life of a store:
 *   1. store_new maps private memory, which is the cheapest to fill.
 *   2. When the array is first lent, store_share copies the data into a memfd, maps that at the
 *      same address, and opens a loan. A loan is a read-only descriptor of the memfd that holds a
 *      shared flock.
 *   3. Each borrower receives the loan, and maps it with store_borrow.
 *   4. store_free keeps the store as a spare for one second, if its array was sent or received.
 *   5. store_new reuses a spare of about the right size once an exclusive flock on it succeeds.
 *
 * The kernel thus counts the borrowers. The loan's lock lasts while any process has the loan open,
 * mapped or queued on a socket, and a borrower that crashes releases it. A copy-on-write mapping
 * counts too, so the lender never writes to the pages that such a copy still shares.
 *
 * Any thread may call these functions. One mutex in store.c guards the spares. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct store {
    char *data;
    size_t size;
    int loan;                    /* the descriptor to send to a borrower, or -1 */
    atomic_bool was_transferred; /* only then is it worth keeping: others may have few pages */

    /* The remaining fields are private to store.c. */
    int memfd;           /* -1 for private memory, and in a borrower */
    char *memfd_mapping; /* a second mapping, which exists while the data is copied to the memfd */
    size_t copied;       /* how far that copy has come */
    atomic_flag is_being_shared;
    bool is_borrowed;    /* it maps another store's memfd, and so is never a spare */
    bool is_unshareable; /* sharing failed, so the array is sent by copying */
    bool is_writable;    /* it is in the `writable` list */
    unsigned forks;      /* the process's count of forks when this memory was made */
    int64_t spare_until;
    struct store *prev, *next;
};

/* Returns a store of at least `size` bytes, or NULL when out of memory. The bytes are zeroed unless
 * `is_arriving`, which promises that other data is about to overwrite them. */
struct store *store_new(size_t size, bool is_arriving);

/* Maps a loan read-only, and takes ownership of its descriptor. Returns NULL if the descriptor is
 * -1 or cannot be mapped. */
struct store *store_borrow(int loan);

/* Returns a writable store that maps this one's loan privately. It has no descriptor, so lending it
 * copies it into a memfd of its own. Returns NULL if there is no loan, or it cannot be mapped. */
struct store *store_copy_on_write(struct store *original);

/* Write-protects the store. */
void store_freeze(struct store *store);

/* Frees the store, or keeps it as a spare. `store` may be NULL. */
void store_free(struct store *store);

/* Does one step, of a few milliseconds, of moving a frozen store into shared memory. Returns false
 * if more steps are needed. Once it returns true, `loan` is the descriptor to send, or -1 if the
 * store cannot be shared. It also returns false while another thread is doing a step. */
bool store_share(struct store *store);

/* Frees the spares that have gone unused for a second. */
void stores_expire_spares(void);

/* Frees all the spares, and returns whether there were any. Call it when an allocation has failed,
 * and try again if it returns true. */
bool stores_free_spares(void);

/* Turns the keeping of spares on or off. It may be on only while some thread regularly calls
 * stores_expire_spares. */
void stores_keep_spares(bool keep);
