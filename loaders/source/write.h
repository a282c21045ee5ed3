/* The check that a load makes on a folder that rchan_write_shards has written to. */
#pragma once

#include <rchan/status.h>

/* Fails with RCHAN_IO if the folder's manifest shows that a write was interrupted, so that only
 * some of the shards are there. */
rchan_status manifest_check_whole(const char *folder);
