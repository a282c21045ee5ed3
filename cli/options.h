/* The flags that inspect, load and doctor share. A command's table starts with FORMAT_FLAGS, and
 * then IO_FLAGS if it has them, so that their indexes are the same in every command. */
#pragma once

#include "cli/command.h"

enum { FORMAT, DATASET, COLUMNS, RAW_DTYPE, ROW_SHAPE, OFFSET, ASTYPE, FILL, AFTER_FORMAT_FLAGS };
enum { AFTER_IO_FLAGS = AFTER_FORMAT_FLAGS + 7 };

/* clang-format off */
#define FORMAT_FLAGS                                                                               \
    {"format", "NAME", "the files' format, such as raw (default: by content, then suffix)"},       \
    {"dataset", "NAME", "the array in each file, or a pattern such as 'shard_*'"},                 \
    {"columns", "A,B", "the columns of a Parquet or Arrow table (default all)"},                   \
    {"dtype", "TYPE", "raw files' type, such as float32 or '>i2' (default: their sidecar's)"},     \
    {"row-shape", "D,D", "the shape of a row of raw files (default: one element)"},                \
    {"offset", "BYTES", "the bytes to skip at the start of each raw file"},                        \
    {"astype", "[NAME=]TYPE", "convert all arrays or columns, or those named; may be repeated"},   \
    {"fill", "[NAME=]VALUE", "what a table's nulls become; may be repeated"}

/* Each has the name of a field of rchan_io_options, with dashes for underscores. */
#define IO_FLAGS                                                                                   \
    {"compat-mode", "auto|on|off", "on never uses cuFile, and off insists on it"},                 \
    {"gds-threshold", "SIZE", "a smaller read does not use cuFile (default 16K)"},                 \
    {"task-size", "SIZE", "how much a thread reads at a time (default 4M)"},                       \
    {"read-threads", "N", "reading threads in each worker (default: its share of the cores)"},     \
    {"bounce-buffer-size", "SIZE", "the most that a pinned buffer holds (default 16M)"},           \
    {"direct-io", "auto|on|off", "O_DIRECT (default off); auto: for data too large to cache"},     \
    {"cufile-stats", "on|off", "ask cuFile which path it took (default off)"}

#define DEVICE_FLAG {"device", "auto|cpu|gpu", "auto takes a GPU if there is one (default)"}
#define NAMES_FLAG {"names", "GLOB,GLOB", "only the arrays that match, such as 'encoder.*'",       \
                    .is_given_once = true}
/* clang-format on */

/* Reads FORMAT_FLAGS. The result points into `row_shape`, which must outlive it. */
rchan_source_options source_options(const struct arguments *arguments,
                                    int64_t row_shape[static RCHAN_MAX_NDIM]);

/* Opens the files that the words name, as the shards of one array. */
rchan_status open_source(rchan_source **out, const struct arguments *arguments);

/* Opens the same files as a set of named arrays: those that match --names, or else all of them. */
rchan_status open_all_arrays(rchan_source **out, const struct arguments *arguments, int names_flag);

/* Prints the source's warning on stderr, if it has one. */
void print_warning(const rchan_source *source);

/* These read IO_FLAGS and DEVICE_FLAG. A wrong value is a usage error. */
rchan_io_options io_options(const struct arguments *arguments);
rchan_device device_option(const struct arguments *arguments, int flag);
