/* Writes the output for workers on other hosts, which cannot open a file that has no name yet. */
#pragma once

#include "loaders/base/file.h"

#include <rchan/object.h>

/* On the caller. It borrows the file until it is closed, after which it writes nothing. */
rchan_status output_writer_new(rchan_object **out, const struct file *file);

/* Also releases the writer, which may be NULL. */
void output_writer_close(rchan_object *writer);

/* Anywhere. */
rchan_status output_writer_write(rchan_object *writer, const void *from, size_t size,
                                 size_t offset);
