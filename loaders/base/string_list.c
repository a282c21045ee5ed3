/* A growing list of strings; see string_list.h. */
#include "loaders/base/string_list.h"

#include "loaders/base/support.h"

rchan_status string_list_add(struct string_list *list, const char *text) {
    TRY(grow(&list->at, list->count, sizeof *list->at));
    char *copy = strdup(text);
    if (!copy)
        return fail_memory();
    list->at[list->count++] = copy;
    return RCHAN_OK;
}

bool string_list_has(const struct string_list *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (!strcmp(list->at[i], text))
            return true;
    return false;
}

void string_list_clear(struct string_list *list) {
    while (list->count)
        free(list->at[--list->count]);
    free(list->at);
    list->at = NULL;
}
