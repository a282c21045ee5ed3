/* Lists and opens the datasets of an HDF5 file. The caller must hold the library's lock. */
#pragma once

#include "loaders/formats/hdf5/library.h"

#include <rchan/format.h>

/* Calls `take` with the name of each dataset that has at least one axis, or of every dataset if
 * `shard->lists_all` is set. It follows links of every kind. Fails with RCHAN_NOT_FOUND if the
 * --dataset pattern passes through a broken link. */
rchan_status datasets_list(hid_t file, const rchan_shard_file *shard, rchan_name_taker *take,
                           void *names);

/* Opens a dataset by name. On failure it returns a negative id and sets the error message. */
hid_t dataset_open(hid_t file, const char *name, hid_t access);
