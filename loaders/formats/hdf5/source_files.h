/* Finds and opens the sources of a virtual dataset, as libhdf5 would. The caller must hold the
 * library's lock. */
#pragma once

#include "loaders/formats/hdf5/library.h"

/* Whether a source's file or dataset name has a %b, which stands for the number of a block. */
bool source_name_is_pattern(const char *name);

/* Replaces %b by the block's number, and %% by %. The caller frees `*out` even on failure. */
rchan_status source_name_expand(char **out, const char *name, hsize_t block);

/* Opens the dataset `name` in the file `path`, which are a source of the virtual dataset `parent`.
 * Fails with RCHAN_NOT_FOUND if either does not exist. The error gives only the reason. */
rchan_status source_dataset_open(hid_t *out, hid_t parent, const char *path, const char *name);
