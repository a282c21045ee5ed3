#include "channels/queue_items.h"

#include "channels/reserve.h"
#include "channels/support.h"

/* Items. */

/* Takes ownership of the value. */
static void wrap(struct queue *queue, struct item *item, rchan_value *value) {
    *item = (struct item){.value = value};
    queue->record_bytes += item_bytes(value);
}

/* Frees the item, and gives its value to the caller. */
static rchan_value *unwrap(struct queue *queue, struct item *item) {
    rchan_value *value = item->value;
    queue->record_bytes -= item_bytes(value);
    free(item);
    return value;
}

static void free_list(struct queue *queue, struct item *item) {
    for (struct item *next = NULL; item; item = next) {
        next = item->next;
        rchan_release(unwrap(queue, item));
    }
}

bool queue_push(struct queue *queue, const rchan_value *value, bool is_view) {
    bool is_stored = item_buffer_push(&queue->buffer, value, is_view);
    queue->length += is_stored;
    return is_stored;
}

void queue_roll_back(struct queue *queue) {
    queue->length -= queue->buffer.count - queue->marked_count;
    item_buffer_truncate(&queue->buffer, queue->marked_count);
}

static struct item *pop_returned(struct queue *queue) {
    struct item *item = queue->returned;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(queue->returned, item);
    queue->length--;
    return item;
}

rchan_value *queue_pop(struct queue *queue) {
    if (queue->returned)
        return unwrap(queue, pop_returned(queue));
    rchan_value *value = item_buffer_pop(&queue->buffer);
    queue->length -= value != NULL;
    return value;
}

/* Works as queue_pop does, but gives the item a `struct item`. */
static struct item *pop_item(struct queue *queue) {
    if (queue->returned)
        return pop_returned(queue);
    struct item *item = malloc(sizeof *item);
    rchan_value *value = item ? queue_pop(queue) : NULL;
    if (!value) {
        free(item);
        return NULL;
    }
    wrap(queue, item, value);
    return item;
}

bool queue_put_back(struct queue *queue, rchan_value *const *values, size_t count) {
    struct item *items = NULL;
    for (size_t i = 0; i < count; i++) {
        struct item *item = malloc(sizeof *item);
        if (!item) {
            free_list(queue, items);
            return false;
        }
        wrap(queue, item, retained(values[i]));
        DL_APPEND(items, item);
    }
    DL_CONCAT(items, queue->returned);
    queue->returned = items;
    queue->length += count;
    return true;
}

void queue_update_reserve(struct queue *queue) {
    size_t bytes = queue->record_bytes + queue->buffer.bytes;
    reserve_change(queue->bytes, bytes);
    queue->bytes = bytes;
}

void queue_free_items(struct queue *queue) {
    while (queue->lessees)
        queue_remove_lessee(queue, queue->lessees->process);
    ASSERT(!queue->leases);
    ASSERT(count_items(queue->returned) + queue->buffer.count == queue->length);
    free_list(queue, queue->returned);
    free_list(queue, queue->set_aside);
    item_buffer_clear(&queue->buffer);
}

/* Leases. */

struct item *queue_find_lease(const struct queue *queue, int64_t number, int process) {
    struct item *first = NULL;
    HASH_FIND(hh, queue->leases, &number, sizeof number, first);
    return first && first->taker->process == process ? first : NULL;
}

static struct lessee *find_lessee(const struct queue *queue, int process) {
    struct lessee *lessee = NULL;
    HASH_FIND(hh, queue->lessees, &process, sizeof process, lessee);
    return lessee;
}

/* Like find_lessee, but adds the process if it is missing. Returns NULL when out of memory. */
static struct lessee *get_lessee(struct queue *queue, int process) {
    struct lessee *lessee = find_lessee(queue, process);
    if (lessee)
        return lessee;
    lessee = calloc(1, sizeof *lessee);
    if (!lessee)
        return NULL;
    lessee->process = process;
    HASH_ADD(hh, queue->lessees, process, sizeof process, lessee);
    if (lessee->hh.tbl) /* uthash leaves it NULL when it runs out of memory */
        return lessee;
    free(lessee);
    return NULL;
}

bool queue_has_lease(const struct queue *queue, int process) {
    const struct lessee *lessee = find_lessee(queue, process);
    return lessee && lessee->leases;
}

struct item *queue_begin_lease(struct queue *queue, int process) {
    struct lessee *lessee = get_lessee(queue, process);
    struct item *first = lessee ? pop_item(queue) : NULL;
    if (!first)
        return NULL;
    ASSERT(!first->taker && !first->followers);
    first->lease_number = ++queue->last_lease_number;
    HASH_ADD(hh, queue->leases, lease_number, sizeof first->lease_number, first);
    if (!first->hh.tbl) {
        DL_PREPEND(queue->returned, first);
        queue->length++;
        return NULL;
    }
    first->taker = lessee;
    first->attempts++;
    queue->lessee_may_wait |= !lessee->leases;
    lessee->leases++;
    return first;
}

struct item *queue_extend_lease(struct queue *queue, struct item *first) {
    struct item *item = pop_item(queue);
    if (!item)
        return NULL;
    item->attempts++;
    DL_APPEND(first->followers, item);
    return item;
}

void queue_end_lease(struct queue *queue, struct item *first, size_t finished,
                     struct item *successor, enum attempt attempt) {
    ASSERT(queue->leases && first->taker);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the table's shape. */
    HASH_DELETE(hh, queue->leases, first);
    first->taker->leases--;
    first->taker = NULL;
    first->next = first->followers;
    first->followers = NULL;
    size_t index = 0;
    for (struct item *item = first, *next = NULL; item; item = next, index++) {
        next = item->next;
        ASSERT(item->attempts > 0);
        if (attempt == NO_ATTEMPT)
            item->attempts--;
        if (index < finished) {
            rchan_release(unwrap(queue, item));
        } else if (attempt == LAST_ATTEMPT || item->attempts >= queue->lease_limit) {
            DL_APPEND(queue->set_aside, item);
        } else {
            DL_PREPEND_ELEM(queue->returned, successor, item);
            queue->length++;
        }
    }
}

/* The leases are visited oldest first, and each returns just ahead of the same item. So a dead
 * process's items return in the order in which it leased them. */
void queue_remove_lessee(struct queue *queue, int process) {
    struct lessee *lessee = find_lessee(queue, process);
    if (!lessee)
        return;
    struct item *head = queue->returned;
    for (struct item *first = queue->leases, *next = NULL; lessee->leases; first = next) {
        ASSERT(first);
        next = first->hh.next;
        if (first->taker == lessee)
            queue_return_lease(queue, first, head);
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the table's shape. */
    HASH_DELETE(hh, queue->lessees, lessee);
    free(lessee);
}
