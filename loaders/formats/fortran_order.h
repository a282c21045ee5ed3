/* Reads rows from an array that is stored in Fortran (column-major) order. */
#pragma once

#include "loaders/formats/stored.h"

/* Writes the rows to `to` in C order. Their bytes stay in the file's byte order. */
rchan_status fortran_order_read(const struct stored_array *array, const struct file *file,
                                rchan_range rows, char *to);
