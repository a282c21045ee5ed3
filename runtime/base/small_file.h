/* Reads a whole file of settings, which may be a pipe. Any thread may call it. */
#pragma once

#include <rchan/status.h>

/* *out is reference-counted text of *size bytes, which may include NULs. `what` names the file in
 * errors, as in "the host file". */
rchan_status small_file_read(const char **out, size_t *size, const char *path, const char *what);
