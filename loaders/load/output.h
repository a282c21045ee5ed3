/* The .npy file that a load writes if it has the `out` option. It is a temporary file until the
 * load has succeeded. Each process writes the tiles that it holds. On the caller's host it opens
 * the file by its alias. A worker on another host cannot, so it sends its bytes to the output
 * writer, which is a remote object owned by the caller. */
#pragma once

#include "loaders/base/file.h"

#include <rchan/object.h>
#include <rchan/source.h>

/* Creates the temporary file and writes its header. `*offset` is set to where the rows start. Call
 * temp_file_close even if this fails. */
rchan_status output_open(struct temp_file *temp, size_t *offset, const char *path,
                         const rchan_source *source, int64_t rows);

/* Flushes the file to disk, and gives it its final name. */
rchan_status output_finish(struct temp_file *temp);

/* Makes the output writer, on the caller. It borrows the file until output_writer_close. */
rchan_status output_writer_new(rchan_object **out, const struct file *file);

/* Makes later writes fail, and releases the writer, which may be NULL. */
void output_writer_close(rchan_object *writer);

/* Writes bytes to the output from any process, and waits for the result. */
rchan_status output_writer_write(rchan_object *writer, const void *from, size_t size,
                                 size_t offset);
