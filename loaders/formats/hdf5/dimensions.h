/* Reads what an HDF5 dataset's dimensions say about it: their names, and the lengths that netCDF
 * gives them. The caller must hold the library's lock. */
#pragma once

#include "loaders/formats/attribute.h"
#include "loaders/formats/hdf5/library.h"

/* The dimension scales that have been looked up. Many datasets of a file share each one, so this
 * lasts while the file is open. A zeroed struct is an empty list. */
struct scales {
    struct scale *at;
    size_t count;
};

void scales_clear(struct scales *scales);

/* Gives the taker the name of each dimension of a row that has one. */
rchan_status dimensions_list_names(hid_t dataset, struct scales *scales,
                                   const struct attribute_taker *taker);

/* Tells the taker if a netCDF variable is shorter than one of its unlimited dimensions. */
rchan_status dimensions_list_padding(hid_t dataset, struct scales *scales,
                                     const struct attribute_taker *taker);
