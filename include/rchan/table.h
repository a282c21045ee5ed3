/* Tables: named arrays that have the same number of rows, and are read from their files on demand.
 * A table can join sources, such as features and their labels. These calls wait only for files, and
 * do not need rchan_init. Several threads may read one table at once, and so may a forked child. */
#ifndef RCHAN_TABLE_H
#define RCHAN_TABLE_H

#include <rchan/array.h>
#include <rchan/source.h>
#include <rchan/value.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A table. It is a handle, which the caller releases. */
typedef struct rchan_table rchan_table;

/* Makes a table of the arrays of some sources, and reads no file. A source from
 * rchan_source_open_all gives all its arrays, under their own names. Any other source gives one
 * array, whose name is the one at the same index of `names`, or "" if `names` is NULL.
 *
 * Gives RCHAN_TYPE if an array is a scalar or the arrays differ in their number of rows, and
 * RCHAN_INVALID if two have the same name. */
rchan_status rchan_table_new(rchan_table **out, const rchan_source *const *sources,
                             const char *const *names, size_t count);

/* Makes a table of `count` arrays that are chosen from other tables, and reads no file. Its array i
 * is array `indices[i]` of `tables[i]`, under the name `names[i]`. The statuses are those of
 * rchan_table_new. */
rchan_status rchan_table_select(rchan_table **out, const rchan_table *const *tables,
                                const size_t *indices, const char *const *names, size_t count);

/* These return the number of arrays, and the name and layout of each. The name and the layout are
 * borrowed from the table, and are NULL if `index` is past the last array. */
size_t rchan_table_arrays(const rchan_table *table);
const char *rchan_table_array_name(const rchan_table *table, size_t index);
const rchan_layout *rchan_table_array_layout(const rchan_table *table, size_t index);

/* These read a range of rows, or a list of rows in any order, into host memory. `buffers` has one
 * buffer for each array, with room for that many of its rows. They give RCHAN_INVALID if a row is
 * not in the table, RCHAN_IO if a file has changed or cannot be read, and RCHAN_TYPE if a value
 * cannot be converted. A long read uses several threads, and heeds rchan_check_interrupt.
 *
 * The table keeps a few files open between calls, and up to 128 MiB of the chunks that short reads
 * have decoded. */
rchan_status rchan_table_read(const rchan_table *table, rchan_range rows, void *const *buffers);
rchan_status rchan_table_take(const rchan_table *table, const int64_t *rows, size_t count,
                              void *const *buffers);

/* These convert a table to and from a value, so that another process can read it without finding
 * the files or reading their headers again. The value may be stored. Unpacking gives
 * RCHAN_UNSUPPORTED if it is in a form that this version of rchan does not know. */
rchan_status rchan_table_pack(rchan_value **out, const rchan_table *table);
rchan_status rchan_table_unpack(rchan_table **out, const rchan_value *value);

#ifdef __cplusplus
}
#endif
#endif
