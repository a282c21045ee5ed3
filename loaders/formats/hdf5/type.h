/* Converts HDF5 types to NumPy's, following h5py's conventions. The caller must hold the library's
 * lock. */
#pragma once

#include "loaders/formats/hdf5/library.h"

/* Gives the NumPy descr for the type. It frees the old `*out`, and the caller frees the new one
 * even on failure. Fails with RCHAN_TYPE if NumPy has no number with the same layout, and with
 * RCHAN_UNSUPPORTED for a type of variable size. */
rchan_status type_descr(char **out, hid_t type);

/* Whether the type is h5py's bool: an enum of one byte, with FALSE as 0 and then TRUE as 1. */
bool type_is_bool(hid_t type);

/* If the type is an array type, appends its axes to `shape`. Returns the type of the items, which
 * the caller closes, or a negative id if the shape would have too many axes. */
hid_t type_unwrap(hid_t type, int *ndim, int64_t *shape);
