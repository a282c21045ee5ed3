/* Recognises sources that people often try but rchan does not read. Each function fails with
 * RCHAN_UNSUPPORTED, and says what the source is and what to do, or else returns RCHAN_OK. Files
 * that are known by their content are in formats.c. */
#pragma once

#include <rchan/status.h>

rchan_status check_not_url(const char *source);

/* Checks that a folder is not a Zarr array or group. */
rchan_status check_not_zarr(const char *folder);

/* Checks that a file is neither the metadata nor a chunk of a Zarr store. */
rchan_status check_not_in_zarr(const char *path);
