/* The .npy file that a load also writes. Whoever holds a tile writes it, through the
 * draft's alias. */
#pragma once

#include "loaders/base/file.h"

#include <rchan/source.h>

/* Writes the header, and says where the rows start. Close the draft whatever this returns. */
rchan_status output_open(struct draft *draft, size_t *offset, const char *path,
                         const rchan_source *source, int64_t rows);

/* Waits for the disk, and gives the file its name. */
rchan_status output_finish(struct draft *draft);
