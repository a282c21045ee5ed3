/* Reads the fields of a JSON object, such as a snapshot or an event of a trace. A field that is
 * missing or has another type reads as 0, "" or false, and so does every field of a NULL object. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

static inline long long number_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool flag_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

/* Returns the length of the array at `key`. */
static inline size_t count_at(const json_t *object, const char *key) {
    return json_array_size(json_object_get(object, key));
}

static inline bool text_is(const json_t *object, const char *key, const char *text) {
    return !strcmp(text_at(object, key), text);
}

/* A loop in which `name` is each element of the array at `key`, and name_index is its index. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name. */
#define EACH_AT(name, object, key)                                                        \
    for (const json_t *name##_list = json_object_get(object, key), *name = NULL;          \
         !name && name##_list; name##_list = NULL)                                        \
        for (size_t name##_index = 0; (name = json_array_get(name##_list, name##_index)); \
             name##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */
