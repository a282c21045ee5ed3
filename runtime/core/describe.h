/* Objects and messages as JSON, for `rchan status` and for traces. Its keys are a stored format.
 * Where memory runs out, a result is NULL or lacks a key. */
#pragma once

#include "runtime/core/objects.h"

#include <jansson.h>

/* How many entries a list has where it need not be whole. */
enum { SHOWN_ENTRIES = 8 };

/* From a constructor. `names` is indexed by the operation's code, and has gaps. */
void operations_register_names(const char *const names[static MAX_OPERATION_CODES]);

const char *message_type_name(enum message_type type);

/* "take", say; or "call". These two need no lock. */
const char *request_name(enum message_type type, int code);

/* These four need none either. Text that is not UTF-8 is mended, and NULL is null. */
json_t *describe_text(const char *text);
json_t *describe_id(struct object_id id);
json_t *describe_value(const rchan_value *value);

/* With the arrays that it holds. */
size_t value_footprint(const rchan_value *value);

json_t *describe_object(const struct object *object, bool is_brief);
json_t *describe_message(const struct message *message);

/* Adds those of one JSON object's keys to another, and takes it. */
void describe_more(json_t *facts, json_t *more);
