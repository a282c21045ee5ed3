/* Collects what the shards of a source say about their numbers, and warns about three things:
 * attributes that differ between shards that are joined, attributes that the load does not apply,
 * and bytes past the end of an array. Each gets one warning, however many shards it concerns.
 *
 * Only one thread may use these structs, which start zeroed. */
#pragma once

#include "loaders/source/source.h"

/* The name under which keys that are not loaded are recorded as unapplied. */
#define HIVE_COLUMNS "Hive partition columns"

/* The attributes of one shard, with strings that the list owns. */
struct attribute_list {
    struct kept_attribute *at;
    size_t count;
    char *title; /* the shard's file and array */
};

void attribute_list_clear(struct attribute_list *list);

struct finding_list {
    struct finding *at;
    size_t count;
};

struct findings {
    bool compares_names;  /* the user named no array, so the shards should agree on its name */
    bool has_many_arrays; /* the warnings must say which arrays they concern */
    char *first_name, *first_named_file; /* of the first shard whose array has a name */
    struct finding_list differences, unapplied, trailing;
};

/* Examines the array that the container has selected. `first` has the attributes of the first shard
 * of the same array, and is filled in if this is that shard. */
rchan_status findings_add_shard(struct findings *findings, struct attribute_list *first,
                                struct container *container);

/* Records something that the load leaves out. `subject` is the array or column that it concerns.
 * It and `value` may be NULL. */
rchan_status findings_add_unapplied(struct findings *findings, const char *name, const char *value,
                                    const char *subject);

/* Adds the warnings to the source, and sets its `unapplied` text. */
rchan_status findings_report(const struct findings *findings, rchan_source *source);

void findings_clear(struct findings *findings);
