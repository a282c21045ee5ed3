/* The numbers in file names: putting shards in order, and noticing one that is missing. */
#pragma once

#include <rchan/status.h>

/* As text, but with each run of digits taken as a number: part-9 comes before part-10. */
void names_sort(char **names, size_t count);

/* Whether these differ only in their numbers and are in order as text, as a shell expands them. */
bool names_look_globbed(char *const *names, size_t count);

/* RCHAN_NOT_FOUND if the paths of a folder's shards hold a plain sequence with a hole. */
rchan_status names_check_sequences(char *const *names, size_t count, const char *folder);
