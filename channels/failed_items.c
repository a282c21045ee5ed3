#include "channels/failed_items.h"

void history_add(struct item_history **history, struct item *item, struct taker *taker,
                 bool is_first_item) {
    ASSERT(taker);
    size_t count = *history ? (*history)->count : 0;
    bool is_new = !*history || !history_find(*history, taker);
    struct item_history *grown =
        realloc(*history, sizeof *grown + (count + is_new) * sizeof(struct item_failure));
    if (!grown)
        return;
    *grown = (struct item_history){.item = item, .count = count + is_new};
    *history = grown;
    size_t at = 0;
    while (at < count && (uintptr_t)grown->failures[at].taker < (uintptr_t)taker)
        at++;
    struct item_failure *failure = grown->failures + at;
    if (is_new)
        memmove(failure + 1, failure, (count - at) * sizeof *failure);
    *failure = (struct item_failure){taker, taker->successes, clock_ns(), is_first_item};
    taker->failed_items += is_new;
}

const struct item_failure *history_find(const struct item_history *history,
                                        const struct taker *taker) {
    for (size_t i = 0; i < history->count; i++)
        if (history->failures[i].taker == taker)
            return &history->failures[i];
    return NULL;
}

int64_t history_last_failure_ns(const struct item_history *history) {
    int64_t last_ns = INT64_MIN;
    for (size_t i = 0; i < history->count; i++)
        last_ns = MAX(last_ns, history->failures[i].time_ns);
    return last_ns;
}

void history_confirm_failures(const struct item_history *history, struct takers *takers) {
    for (size_t i = 0; i < history->count; i++) {
        struct item_failure failure = history->failures[i];
        if (failure.is_first_item && failure.successes == failure.taker->successes)
            takers_confirm_failure(takers, failure.taker);
    }
}

/* Finds or makes the group. Returns NULL when out of memory. */
static struct item_group *group_for(struct failed_items *failed, const struct item_history *history,
                                    bool is_last_attempt) {
    size_t key_size = (1 + history->count) * sizeof(uintptr_t);
    struct item_group *made = calloc(1, sizeof *made + key_size);
    struct item_group *found = NULL;
    if (!made)
        return NULL;
    made->key[0] = made->is_last_attempt = is_last_attempt;
    for (size_t i = 0; i < history->count; i++)
        made->key[1 + i] = (uintptr_t)history->failures[i].taker;
    HASH_FIND(hh, failed->groups, made->key, key_size, found);
    if (!found)
        HASH_ADD_KEYPTR(hh, failed->groups, made->key, key_size, made);
    if (made->hh.tbl) /* uthash leaves it NULL when it runs out of memory */
        return made;
    free(made);
    return found;
}

void failed_items_add(struct failed_items *failed, struct item_history *history,
                      bool is_last_attempt) {
    history->group = group_for(failed, history, is_last_attempt);
    if (!history->group)
        return;
    DL_APPEND(history->group->items, history);
    history->group->count++;
    failed->count++;
}

void failed_items_remove(struct failed_items *failed, struct item_history *history) {
    struct item_group *group = history->group;
    if (!group)
        return;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the list's shape. */
    DL_DELETE(group->items, history);
    history->group = NULL;
    failed->count--;
    if (--group->count)
        return;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see the table's shape. */
    HASH_DELETE(hh, failed->groups, group);
    free(group);
}

void failed_items_forget(struct failed_items *failed, struct item_history **history) {
    failed_items_remove(failed, *history);
    for (size_t i = 0; i < (*history)->count; i++)
        taker_unlist((*history)->failures[i].taker);
    free(*history);
    *history = NULL;
}
