/* Reading rows from an array that is stored in Fortran order. */
#pragma once

#include "loaders/formats/stored.h"

/* They come in C order, and in the byte order of the file. */
rchan_status fortran_order_read(const struct stored_array *array, const struct file *file,
                          rchan_range rows, char *to);
