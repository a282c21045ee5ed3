#include "loaders/base/string_list.h"

#include "loaders/base/support.h"

rchan_status string_list_add(struct texts *texts, const char *text) {
    if (grow(&texts->at, texts->count, sizeof *texts->at) ||
        !(texts->at[texts->count] = strdup(text)))
        return fail_allocation();
    texts->count++;
    return RCHAN_OK;
}

void string_list_clear(struct texts *texts) {
    while (texts->count)
        free(texts->at[--texts->count]);
    free(texts->at);
    texts->at = NULL;
}
