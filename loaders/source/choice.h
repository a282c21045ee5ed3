/* Which of the files in one place are the shards, judged by their names. */
#pragma once

#include "loaders/base/string_list.h"
#include "loaders/formats/formats.h"

/* The shards are the files of the highest rank. UNWANTED is for a format that was not asked for. */
enum rank { NOTE, UNWANTED, UNKNOWN, RAW, KNOWN, NPY, WANTED };

/* It starts zeroed, but for the first two fields. */
struct choice {
    const struct format *wanted;           /* the format that the options point to, or NULL */
    bool wants_names;                      /* named arrays are to be loaded, and a .npy has none */
    struct texts shards;                   /* in order */
    struct texts others;                   /* passed over, though they are not notes */
    struct texts indexes, indexed_tensors; /* of checkpoints that have an index */
    bool is_model; /* the shards are a model's weights, with no index, and are not numbered parts */
};

void choice_clear(struct choice *choice);
#define SELECTION_AUTO __attribute__((cleanup(choice_clear)))

enum rank selection_best_rank(const struct choice *choice, const struct texts *files);

/* Sorts the files, and adds those of the best rank. With `alike`, they must be of one kind. */
rchan_status choice_add(struct choice *choice, struct texts *files, bool alike);

/* Says so, in text to be freed, if what was passed over outweighs the shards. Otherwise NULL. */
char *choice_warning(const struct choice *choice);
