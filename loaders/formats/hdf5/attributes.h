/* Reads what an HDF5 dataset says about its numbers: the attributes of netCDF's CF conventions, and
 * the labels of enums. The caller must hold the library's lock. */
#pragma once

#include "loaders/formats/attribute.h"
#include "loaders/formats/hdf5/library.h"

rchan_status dataset_list_attributes(hid_t dataset, const struct attribute_taker *taker);

/* Lists the attributes of a source of the virtual dataset `parent`, with its dimensions' names. */
rchan_status source_list_attributes(hid_t source, hid_t parent,
                                    const struct attribute_taker *taker);
