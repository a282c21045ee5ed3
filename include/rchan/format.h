/* Formats of your own. A format answers two questions: "what is in this file?" and "give me these
 * rows". One that stores plain bytes answers only the first, by saying where they start, and is
 * then read as fast as any other.
 *
 * Each thread that reads a file opens it for itself, so its state needs no lock. A failure is
 * reported with the file's name before its sentence. */
#ifndef RCHAN_FORMAT_H
#define RCHAN_FORMAT_H

#include <rchan/array.h>
#include <rchan/source.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An open file, as each operation of a format sees it. */
typedef struct rchan_shard_file {
    const char *path;
    int descriptor; /* for pread */
    size_t size;
    const uint8_t *start; /* its first 64 bytes, with zeros past its end */
    const rchan_source_options *options;
    void *context;  /* as registered */
    void *state;    /* the format's own; NULL at first */
    bool lists_all; /* every array is wanted, so `list` should give those with no axes too */
} rchan_shard_file;

/* It starts zeroed. What it points to must last until the next `describe` or `close`. */
typedef struct rchan_stored_array {
    /* As for rchan_source_options, with the byte order that it is stored in: ">f4". */
    const char *dtype;
    int ndim;
    int64_t shape[RCHAN_MAX_NDIM];
    const char *columns; /* their names, if they have any; all shards must then agree */

    /* Plain bytes. */
    size_t offset;
    bool fortran_order;

    /* Or rows that come from `read`. Tiles are cut between the chunks that are decoded whole. */
    bool encoded;
    int64_t chunk_rows;        /* if they are all alike */
    const int64_t *chunk_ends; /* or else the row after each, ascending */
    size_t chunk_count;
} rchan_stored_array;

/* What a format's `list` calls for each name. Pass on `names` as it was given. */
typedef rchan_status rchan_name_taker(const char *name, void *names);

/* Only `name` and `describe` are required. */
typedef struct rchan_format {
    const char *name;
    const char *suffixes; /* of the files to take from a folder, with spaces between: ".h5 .nc" */

    /* Whether the content is of this format. If no format says so, the suffix decides. */
    bool (*recognise)(const rchan_shard_file *file);

    /* `close` follows whatever `open` returns. */
    rchan_status (*open)(rchan_shard_file *file);
    void (*close)(rchan_shard_file *file);

    /* If a file's arrays have names: calls `take` for each, and passes on its failure. */
    rchan_status (*list)(rchan_shard_file *file, rchan_name_taker *take, void *names);

    /* `name` is NULL if there is no `list`. RCHAN_NOT_FOUND if there is no such array. */
    rchan_status (*describe)(rchan_shard_file *file, const char *name, rchan_stored_array *out);

    /* Rows of the array last described, in C order, into host memory. A chunk may be asked for in
     * several parts, most often in order. */
    rchan_status (*read)(rchan_shard_file *file, rchan_range rows, void *to);
} rchan_format;

/* Adds a format to this process, under the rules of rchan_register. It is asked before the
 * library's own. The table must outlive its use: make it static. */
rchan_status rchan_register_format(const rchan_format *format, void *context);

#ifdef __cplusplus
}
#endif
#endif
