/* NumPy's .npy format, versions 1 to 3. */
#pragma once

#include "loaders/formats/stored.h"

/* Reads the header of a file of `size` bytes, and checks that the data is all there.
 * `out` starts zeroed; clear it whatever this returns. */
rchan_status npy_describe(struct stored_array *out, const struct file *file, size_t size);

/* A header for an array in C order, to be freed. It is padded to 4 KiB, as direct I/O wants. */
rchan_status npy_header_new(char **out, size_t *size, const char *descr, int ndim,
                            const int64_t *shape);
