#include "loaders/base/string_list.h"

#include "loaders/base/support.h"

rchan_status texts_add(struct texts *texts, const char *text) {
    if (grow(&texts->at, texts->count, sizeof *texts->at) ||
        !(texts->at[texts->count] = strdup(text)))
        return fail_allocation();
    texts->count++;
    return RCHAN_OK;
}

void texts_clear(struct texts *texts) {
    while (texts->count)
        free(texts->at[--texts->count]);
    free(texts->at);
    texts->at = NULL;
}
