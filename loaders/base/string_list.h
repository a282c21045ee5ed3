/* A list of paths or names, which owns them. */
#pragma once

#include <rchan/status.h>

/* It starts zeroed. */
struct texts {
    char **at;
    size_t count;
};

/* Adds a copy. */
rchan_status texts_add(struct texts *texts, const char *text);

void texts_clear(struct texts *texts);
#define TEXTS_AUTO __attribute__((cleanup(texts_clear)))
