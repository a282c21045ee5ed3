/* A growing list of paths or names. The list owns its strings. */
#pragma once

#include <rchan/status.h>

/* A zeroed struct is an empty list. */
struct string_list {
    char **at;
    size_t count;
};

/* Appends a copy of the text. */
rchan_status string_list_add(struct string_list *list, const char *text);

bool string_list_has(const struct string_list *list, const char *text);

void string_list_clear(struct string_list *list);
#define STRING_LIST_AUTO __attribute__((cleanup(string_list_clear)))
