/* Describes objects and messages as JSON, for `rchan status` and for traces. The keys are part of
 * the trace format, so they must not change. When memory runs out, a result is NULL or lacks a key.
 * Only describe_object needs the core's lock. */
#pragma once

#include "runtime/core/objects.h"

#include <jansson.h>

/* A brief description shows at most this many entries of a list. */
enum { SHOWN_ENTRIES = 8 };

/* Gives names to a kind's operations. `names` is indexed by the operation's code, and has NULL for
 * the codes of other kinds. Call it from a constructor. */
void operations_register_names(const char *const names[static MAX_OPERATION_CODES]);

/* Returns what a request asks for, such as "take" or "call". */
const char *request_name(enum message_type type, int code);

/* Bytes that are not UTF-8 are replaced, and NULL becomes JSON's null. */
json_t *describe_text(const char *text);

json_t *describe_id(struct object_id id);

/* Returns a short preview of the value. */
json_t *describe_value(const rchan_value *value);

/* Returns the size of a value in bytes, including the arrays that it holds. */
size_t value_footprint(const rchan_value *value);

json_t *describe_object(const struct object *object, bool is_brief);
json_t *describe_message(const struct message *message);
