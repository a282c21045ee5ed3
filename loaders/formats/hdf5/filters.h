/* Checks that libhdf5 has the filters that a dataset needs. The caller must hold the library's
 * lock. */
#pragma once

#include "loaders/formats/hdf5/library.h"

/* `creation` is the dataset's creation property list. Fails with RCHAN_UNSUPPORTED if a filter is
 * missing, and names the packages that have it. */
rchan_status filters_check(hid_t creation);
