/* A decoder for h5py's compression="lzf". h5py has that filter built in, so such files are common,
 * but no package gives it to other programs reliably: pip's hdf5plugin lacks it, and the plugin in
 * Debian 12's hdf5-plugin-lzf is linked to neither libhdf5 nor liblzf, and cannot be loaded. */
#pragma once

#include "loaders/formats/hdf5/library.h"

enum { LZF_FILTER = 32000 };

/* Gives libhdf5 the decoder, unless the program has registered an LZF filter of its own. The caller
 * must hold the library's lock. */
rchan_status lzf_register(void);
