/* Values: the data that rchan sends. A value is immutable MessagePack that can also hold arrays and
 * handles. No call here blocks. */
#ifndef RCHAN_VALUE_H
#define RCHAN_VALUE_H

#include <rchan/items.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a value is. A tuple is a list. */
typedef enum rchan_kind {
    RCHAN_KIND_NIL,
    RCHAN_KIND_BOOL,
    RCHAN_KIND_INT,
    RCHAN_KIND_FLOAT,
    RCHAN_KIND_TEXT,
    RCHAN_KIND_BYTES,
    RCHAN_KIND_LIST,
    RCHAN_KIND_MAP,
    RCHAN_KIND_ARRAY,
    RCHAN_KIND_SEGMENT,
    RCHAN_KIND_CHANNEL,
    RCHAN_KIND_FUTURE,
    RCHAN_KIND_OBJECT,
    RCHAN_KIND_POOL,
    RCHAN_KIND_SHARED_ARRAY,
} rchan_kind;

/* One key and its item, for rchan_map_new. */
typedef struct rchan_entry {
    const char *key;
    rchan_item item;
} rchan_entry;

/* rchan_pack(rchan_value **out, ITEMS) makes a value from C values. It copies text, retains
 * handles, and makes arrays read-only. Gives RCHAN_LIMIT if the value would take 4 GiB or more. The
 * data of arrays and segments does not count towards that limit. */
#define rchan_pack(...) rchan_pack_items(RCHAN_ITEMS_(__VA_ARGS__))
rchan_status rchan_pack_items(rchan_value **out, const rchan_item *items, size_t count);

/* rchan_unpack(const rchan_value *value, OUTS) reads a value into C variables. The caller releases
 * each text and handle that it gets. Gives RCHAN_TYPE if the value does not match OUTS. */
#define rchan_unpack(...) rchan_unpack_outs(RCHAN_OUTS_(__VA_ARGS__))
rchan_status rchan_unpack_outs(const rchan_value *value, const rchan_out *outs, size_t count);

/* These make a list of any length, a map that keeps its entries in order, and a value that holds a
 * copy of some bytes. Write a list's item as RCHAN_ITEM(x), and a map's entry as {"key",
 * RCHAN_ITEM(x)}. They treat items as rchan_pack does, and have the same RCHAN_LIMIT. */
rchan_status rchan_list_new(rchan_value **out, const rchan_item *items, size_t count);
rchan_status rchan_map_new(rchan_value **out, const rchan_entry *entries, size_t count);
rchan_status rchan_bytes_new(rchan_value **out, const void *data, size_t size);

/* Makes a text value from a copy of `size` bytes, which need no terminator and may contain NULs.
 * Use rchan_value_bytes to read such text in full. Gives RCHAN_LIMIT as rchan_pack does. */
rchan_status rchan_text_new(rchan_value **out, const char *text, size_t size);

/* Returns the kind of a value. For NULL it returns RCHAN_KIND_NIL. */
rchan_kind rchan_value_kind(const rchan_value *value);

/* Returns the number of items in a list, of entries in a map, or of bytes in text or bytes. Returns
 * 0 for any other kind. */
size_t rchan_value_length(const rchan_value *value);

/* Returns the content of a bytes or text value, and NULL for any other kind. The content is
 * borrowed from the value and has no terminator: rchan_value_length gives its size. */
const void *rchan_value_bytes(const rchan_value *value);

/* rchan_value_at(const rchan_value *value, size_t index, OUTS) unpacks the item at an index of a
 * list or a map. The first call indexes the value, and later calls find any item in constant time.
 *
 * rchan_value_get(const rchan_value *map, const char *key, OUTS) unpacks the first item of a map
 * that has this key. It searches from the start.
 *
 * rchan_value_key gives the key at an index of a map, as text that the caller releases.
 *
 * They give RCHAN_NOT_FOUND if there is no such item, and RCHAN_TYPE if the value is of another
 * kind or the item does not match OUTS. */
#define rchan_value_at(value, ...) rchan_value_at_outs(value, RCHAN_OUTS_(__VA_ARGS__))
#define rchan_value_get(map, ...) rchan_value_get_outs(map, RCHAN_OUTS_(__VA_ARGS__))
rchan_status rchan_value_at_outs(const rchan_value *value, size_t index, const rchan_out *outs,
                                 size_t count);
rchan_status rchan_value_get_outs(const rchan_value *map, const char *key, const rchan_out *outs,
                                  size_t count);
rchan_status rchan_value_key(const rchan_value *map, size_t index, const char **out);

/* Prints a value as one line of JSON, which the caller releases. Bytes and handles, which JSON
 * lacks, print as text such as "<3 bytes>" or "<channel>". A number that is not finite prints as
 * null, and invalid UTF-8 as U+FFFD. Gives RCHAN_LIMIT if the value is nested more than 256 levels
 * deep. */
rchan_status rchan_value_json(const rchan_value *value, const char **out);

#ifdef __cplusplus
}
#endif
#endif
