/* A resident tile stays in the memory of the worker that read it, in a load into RCHAN_INTO_TILES.
 * It is a remote object, which is freed when its last holder releases it. Any process that holds
 * the object may call the last three functions. */
#pragma once

#include "loaders/load/digest.h"

/* Makes the object, on the worker. It retains the spec and the block. */
rchan_status resident_new(rchan_object **out, const struct load_spec *spec, size_t tile,
                          const struct block *block);

/* Copies bytes of the tile into this process's host memory. */
rchan_status resident_read(rchan_object *tile, size_t offset, size_t size, char *to);

/* Starts digesting the tile on its worker. The future gives an outcome (see outcome.h) that holds
 * the packed digest. */
rchan_status resident_start_digest(rchan_future **out, rchan_object *tile);

/* Starts a tile function on the tile's worker. The future gives an outcome that holds its
 * result. */
rchan_status resident_start_function(rchan_future **out, rchan_object *tile, const char *function,
                                     const rchan_value *args);
