/* A list of paths or names, which owns them. */
#pragma once

#include <rchan/status.h>

/* It starts zeroed. */
struct texts {
    char **at;
    size_t count;
};

/* Adds a copy. */
rchan_status string_list_add(struct texts *texts, const char *text);

void string_list_clear(struct texts *texts);
#define STRING_LIST_AUTO __attribute__((cleanup(string_list_clear)))
