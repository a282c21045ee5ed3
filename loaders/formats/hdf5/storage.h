/* Checks that all the bytes of an HDF5 dataset can be read. Where a source of a virtual dataset or
 * a file of external storage is missing or too short, libhdf5 silently returns fill values, so
 * these functions fail instead. The caller must hold the library's lock. */
#pragma once

#include "loaders/formats/attribute.h"
#include "loaders/formats/hdf5/library.h"

/* libhdf5 works out the shape of a virtual dataset with unlimited mappings only when it is asked
 * for that shape, and never for a source of another virtual dataset. It would read such a source at
 * the length that it was created with. The check asks for each one's shape, and keeps it open here
 * so that the answer lasts. A zeroed struct is an empty list. */
struct open_sources {
    hid_t *at;
    size_t count;
};

void open_sources_close(struct open_sources *sources);

/* Checks the dataset's filters and external files and, if it is virtual, its sources and theirs in
 * turn. The shape of a virtual dataset may change as a result. Close `kept` after the last read,
 * even if this fails. */
rchan_status storage_check(hid_t dataset, struct open_sources *kept);

/* Repeats the check of a virtual dataset, and gives the taker each source that it meets. */
rchan_status storage_list_sources(hid_t dataset, struct open_sources *kept,
                                  const struct attribute_taker *taker);

/* libhdf5 keeps each source of a virtual dataset open, and takes one that it cannot open for
 * missing. So clear errno before reading a virtual dataset, and call this directly afterwards.
 * `descriptor` is any that is open. */
rchan_status storage_check_descriptors(int descriptor);
