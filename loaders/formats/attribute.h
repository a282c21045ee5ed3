/* An attribute is something that a file says about the meaning of an array's numbers, such as their
 * units. The plugins report attributes, and source/findings.c warns about them. They never change
 * the bytes that are loaded. */
#pragma once

#include <rchan/format.h>

/* A format leaves out an attribute that has its default value, such as a scale_factor of 1, and
 * writes equal values as equal text. Shards can then be compared by their attributes' text. */
struct attribute {
    const char *name;
    const char *value;
    const char *field; /* the column or the record's field that it describes, or NULL */
    bool is_unapplied; /* the format's own library would apply it when it reads the array */
};

/* Receives one attribute, which is valid only during the call. */
struct attribute_taker {
    rchan_status (*take)(const struct attribute *attribute, void *context);
    void *context;
};

/* What a plugin exports for each of its formats. */
struct plugin_format {
    rchan_format table;

    /* Gives the taker each attribute of the array that was described last. */
    rchan_status (*list_attributes)(rchan_shard_file *file, const struct attribute_taker *taker);
};
