/* Reading JSON that may lack a key: a snapshot, or an event of a trace. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

static inline long long number_at(const json_t *facts, const char *key) {
    return json_integer_value(json_object_get(facts, key));
}

static inline const char *text_at(const json_t *facts, const char *key) {
    const char *text = json_string_value(json_object_get(facts, key));
    return text ? text : "";
}

static inline bool flag_at(const json_t *facts, const char *key) {
    return json_is_true(json_object_get(facts, key));
}

static inline size_t count_at(const json_t *facts, const char *key) {
    return json_array_size(json_object_get(facts, key));
}

static inline bool text_is(const json_t *facts, const char *key, const char *text) {
    return !strcmp(text_at(facts, key), text);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name. */
#define EACH_AT(name, facts, key)                                                         \
    for (const json_t *name##_list = json_object_get(facts, key), *name = NULL;           \
         !name && name##_list; name##_list = NULL)                                        \
        for (size_t name##_index = 0; (name = json_array_get(name##_list, name##_index)); \
             name##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */
