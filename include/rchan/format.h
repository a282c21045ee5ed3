/* File formats of your own. A format does two things: it describes the arrays in a file, and it
 * reads rows of them. A format that stores its arrays as plain bytes only needs to say where those
 * start. rchan then reads them itself, as fast as it reads its own formats.
 *
 * Each thread that reads a file opens it separately, so the state of an open file needs no lock.
 * When an operation fails, rchan puts the file's name before the error message. */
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
    int descriptor; /* read it with pread */
    size_t size;
    const uint8_t *start; /* its first 64 bytes, with zeros past its end */
    const rchan_source_options *options;
    void *context;  /* the pointer that was registered with the format */
    void *state;    /* for the format to use; NULL at first */
    bool lists_all; /* all the arrays are wanted, so `list` should include scalars */
} rchan_shard_file;

/* What `describe` reports about one array. The struct is zeroed before the call. Whatever it points
 * to must stay valid until the file's next `describe` or `close`. */
typedef struct rchan_stored_array {
    /* The dtype, written as for rchan_source_options, in the byte order of the file: ">f4". */
    const char *dtype;
    int ndim;
    int64_t shape[RCHAN_MAX_NDIM];
    const char *columns; /* the names of the columns, if any; all shards must then agree */

    /* For an array that is stored as plain bytes: where it starts, and the order of its axes. */
    size_t offset;
    bool fortran_order;

    /* For any other array, set `encoded`, and rchan calls `read` for its rows. If rows are decoded
     * in chunks, describe the chunks, so that tiles are cut between them. */
    bool encoded;
    int64_t chunk_rows;        /* the rows in each chunk, if all chunks are equal */
    const int64_t *chunk_ends; /* otherwise the row after each chunk, in ascending order */
    size_t chunk_count;
} rchan_stored_array;

/* The callback that a format's `list` calls for each name. Pass it the `names` that `list`
 * received. */
typedef rchan_status rchan_name_taker(const char *name, void *names);

/* The operations of a format. Only `name` and `describe` are required. */
typedef struct rchan_format {
    const char *name;
    const char *suffixes; /* of the files to use in a folder, separated by spaces: ".h5 .nc" */

    /* Returns whether the file's content is in this format. If no format recognises a file, its
     * suffix decides. */
    bool (*recognise)(const rchan_shard_file *file);

    /* These set up and free the file's `state`. `close` is called even if `open` fails. */
    rchan_status (*open)(rchan_shard_file *file);
    void (*close)(rchan_shard_file *file);

    /* For formats whose arrays have names: calls `take` for each name, and returns any failure that
     * `take` returns. */
    rchan_status (*list)(rchan_shard_file *file, rchan_name_taker *take, void *names);

    /* Describes one array. `name` is NULL if the format has no `list`. Returns RCHAN_NOT_FOUND if
     * the file has no such array. */
    rchan_status (*describe)(rchan_shard_file *file, const char *name, rchan_stored_array *out);

    /* Reads rows of the array that was last described into host memory, in C order. One chunk may
     * be requested in several parts, usually in order. */
    rchan_status (*read)(rchan_shard_file *file, rchan_range rows, void *to);
} rchan_format;

/* Adds a format to this process. As with rchan_register, call it before rchan_init, and once for
 * each name. A registered format is tried before the library's own. rchan keeps the pointer, so
 * make the format static. */
rchan_status rchan_register_format(const rchan_format *format, void *context);

#ifdef __cplusplus
}
#endif
#endif
