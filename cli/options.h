/* The flags that several commands share: those of formats and of I/O. They come first in each. */
#pragma once

#include "cli/command.h"

enum { FORMAT, DATASET, COLUMNS, RAW_DTYPE, ROW_SHAPE, OFFSET, AFTER_FORMAT_FLAGS };
enum { AFTER_IO_FLAGS = AFTER_FORMAT_FLAGS + 7 };

/* clang-format off */
#define FORMAT_FLAGS                                                                          \
    {"format", "NAME", "such as raw (default: by content, and then by suffix)"},              \
    {"dataset", "NAME", "the array in each file, or a pattern such as 'shard_*'"},            \
    {"columns", "A,B", "of a Parquet or Arrow table (default all)"},                          \
    {"dtype", "TYPE", "of raw files, such as float32 or '>i2' (default: their sidecar's)"},   \
    {"row-shape", "D,D", "of raw files (default: one element)"},                              \
    {"offset", "BYTES", "to skip at the start of each raw file"}

/* Each is named as its field of rchan_io_options is. */
#define IO_FLAGS                                                                              \
    {"compat-mode", "auto|on|off", "on never uses cuFile, and off insists on it"},            \
    {"gds-threshold", "SIZE", "a smaller read does not use cuFile (default 16K)"},            \
    {"task-size", "SIZE", "what a thread reads at a time (default 4M)"},                      \
    {"read-threads", "N", "in each worker (default: its share of the cores)"},                \
    {"bounce-buffer-size", "SIZE", "the most that a pinned buffer holds (default 16M)"},      \
    {"direct-io", "auto|on|off", "O_DIRECT (default off); auto for what the cache cannot keep"},  \
    {"cufile-stats", "on|off", "ask cuFile which path it took (default off)"}

#define DEVICE_FLAG {"device", "auto|cpu|gpu", "auto takes a GPU if there is one (default)"}
#define NAMES_FLAG {"names", "GLOB,GLOB", "only these of all the arrays, such as 'encoder.*'", .is_given_once = true}
/* clang-format on */

/* The options point into `row_shape`. */
rchan_source_options source_options(const struct arguments *arguments,
                                    int64_t row_shape[static RCHAN_MAX_NDIM]);
rchan_status open_source(rchan_source **out, const struct arguments *arguments);

/* Opens all the arrays, or those that the flag names. */
rchan_status open_all_arrays(rchan_source **out, const struct arguments *arguments, int names_flag);

/* Prints it on stderr, if the source has one. It may be NULL. */
void print_warning(const rchan_source *source);

rchan_io_options io_options(const struct arguments *arguments);
rchan_device device_option(const struct arguments *arguments, int flag);
