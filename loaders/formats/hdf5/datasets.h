/* The datasets of an HDF5 file, by name. Call these during a turn. */
#pragma once

#include "loaders/formats/hdf5/library.h"

#include <rchan/format.h>

/* Names those that have rows, or all of them if the shard asks for that, through links of every
 * kind. RCHAN_NOT_FOUND for a broken link that the shard's --dataset leads through. */
rchan_status datasets_list(hid_t file, const rchan_shard_file *shard, rchan_name_taker *take,
                           void *names);

/* Negative, with the error set, if there is none of that name. */
hid_t dataset_open(hid_t file, const char *name, hid_t access);
