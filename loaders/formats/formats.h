/* The registry of file formats, and the detection of a file's format. Any thread may call these
 * functions. */
#pragma once

#include <rchan/format.h>

extern const rchan_format npy_format, npz_format, safetensors_format, raw_format;

/* The files that mark a Zarr store, in versions 2 and 3, and the error message for one. */
#define ZARR_METADATA ".zarray .zgroup .zmetadata zarr.json"
#define ZARR_STORE \
    "a Zarr store, which is not supported; read it with zarr, and save it as .npy or HDF5"

struct format {
    const rchan_format *table; /* for a plugin, only the name, the suffixes and `recognise` */
    void *context;
    const char *plugin, *symbol; /* where a plugin's plugin_format is; otherwise NULL */
    const char *needs;           /* what to install if the plugin was not built */
    const struct format *next;
};

/* Returns the head of the list of formats. The user's formats come first, newest first, and raw is
 * last. */
const struct format *formats_first(void);

rchan_status format_named(const struct format **out, const char *name);

/* Returns the format that claims the path's suffix, or NULL. */
const struct format *format_by_suffix(const char *path);

/* Gives the format that the options name, or else detects it from the file's content and then from
 * its suffix. For a well-known kind of file that rchan does not read, the error says what it is. */
rchan_status format_of(const struct format **out, const rchan_shard_file *file);

/* Gives the format's full table of functions, loading its plugin if it has one. A plugin's table is
 * the start of a plugin_format. Fails with RCHAN_UNSUPPORTED, and says what to install, if the
 * plugin was not built. */
rchan_status format_load(const rchan_format **out, const struct format *format);

/* Whether the format's named arrays are the columns of a table. Such a format also describes a NULL
 * name, as one matrix of several columns. */
bool format_is_table(const struct format *format);

/* Returns the suffix including its dot, or "" if there is none. */
const char *path_suffix(const char *path);

/* Returns how many bytes follow the array in the member of an .npz that was described last. */
size_t npz_trailing_bytes(const rchan_shard_file *file);

/* Returns the path of the JSON file that describes a raw file, or NULL if there is none. The caller
 * frees it. */
char *raw_sidecar(const char *path);
