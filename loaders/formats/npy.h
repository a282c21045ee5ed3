/* Reads and writes the header of NumPy's .npy format, versions 1 to 3. */
#pragma once

#include "loaders/formats/stored.h"

/* Supplies bytes of a .npy to npy_parse, which asks for them in ascending order. */
typedef rchan_status npy_reader(void *context, void *to, size_t size, size_t offset);

/* Parses the header of a .npy that is `size` bytes long. It frees the old `*text` and stores the
 * header's text there, and `out` points into that text. The caller frees it even on failure. */
rchan_status npy_parse(rchan_stored_array *out, char **text, size_t size, npy_reader *read,
                       void *context);

/* Makes the header for an array in C order; the caller frees it. Unless it is very long, the header
 * is padded to a multiple of 4 KiB, so that the data is aligned for direct I/O. */
rchan_status npy_header_new(char **out, size_t *size, const char *descr, int ndim,
                            const int64_t *shape);
