/* An attribute is something that a file says about the meaning of an array's numbers, such as their
 * units. The plugins report attributes, and source/findings.c warns about them. They never change
 * the bytes that are loaded. */
#pragma once

#include <rchan/format.h>

/* The name of the attribute that gives the stored dtype of a time that is read as a count. */
#define COUNTED_TIME "the unit of time"

enum attribute_comparison {
    COMPARE_ALWAYS,   /* a shard that lacks the attribute differs from one that has it */
    COMPARE_IF_GIVEN, /* a shard that lacks it agrees with any value */
    COMPARE_STRICTLY, /* the same, but shards that differ are an error, and not a warning */
    COMPARE_NEVER,    /* it is a fact about one shard, which is only reported as unapplied */
};

/* A format leaves out an attribute that has its default value, such as a scale_factor of 1, and
 * writes equal values as equal text. Shards can then be compared by their attributes' text. */
struct attribute {
    const char *name;
    const char *value;
    const char *field; /* the column, record's field or axis that it describes, or NULL */
    bool is_unapplied; /* the format's own library would apply it when it reads the array */
    enum attribute_comparison comparison;
};

struct attribute_taker;

/* Gives the taker the attributes of `array`. */
typedef rchan_status attribute_lister(void *array, const struct attribute_taker *taker);

struct attribute_taker {
    /* Receives one attribute, which is valid only during the call. */
    rchan_status (*take)(const struct attribute *attribute, void *context);

    /* Receives one of the arrays that a virtual array joins, and calls `list` on it once. */
    rchan_status (*take_source)(const char *title, attribute_lister *list, void *source,
                                void *context);
    void *context;
};

/* What a plugin exports for each of its formats. */
struct plugin_format {
    rchan_format table;

    /* Gives the taker each attribute of the array that was described last. */
    rchan_status (*list_attributes)(rchan_shard_file *file, const struct attribute_taker *taker);

    /* Returns about how much memory the open file holds between two chunks. It may be NULL. */
    size_t (*bytes_held)(const rchan_shard_file *file);

    /* Whether the column that was described last has only nulls, and so has no dtype or no row
     * shape of its own. That describe may have failed. It may be NULL. */
    bool (*is_all_null)(const rchan_shard_file *file);
};
