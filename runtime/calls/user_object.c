#include "runtime/calls/user_object.h"

#include "runtime/base/error.h"
#include "runtime/core/describe.h"
#include "runtime/core/references.h"
#include "runtime/driver/driver.h"

struct user_object {
    const rchan_object_type *type;
    void *state;
    size_t size;
};

static void user_object_destroy(void *state) {
    struct user_object *object = state;
    process_destroy_later(object->type->destroy, object->state);
    free(object);
}

static void user_object_describe(const struct object *object, json_t *facts, bool is_brief) {
    const struct user_object *own = object->state;
    json_object_set_new(facts, "type_name", describe_text(own->type->name));
    if (own->type->size && !is_brief)
        json_object_set_new(facts, "bytes", json_integer((json_int_t)own->size));
}

static const struct object_kind user_kind = {"object", .destroy = user_object_destroy,
                                             .describe = user_object_describe};

rchan_status rchan_object_new(rchan_object **out, const rchan_object_type *type, void *state) {
    if (!out || !type || !type->name)
        return fail_null(!out ? "out" : type ? "the type's name" : "the type");
    size_t size = type->size ? type->size(state) : 0;
    rchan_status status = process_lock();
    if (status)
        return status;
    struct core *core = &process.core;
    struct user_object *object = malloc(sizeof *object);
    if (object)
        *object = (struct user_object){type, state, size};
    struct reference *reference =
        object ? reference_to_new(core, RCHAN_KIND_OBJECT, &user_kind, object) : NULL;
    if (reference) {
        *out = (rchan_object *)reference;
    } else {
        free(object);
        status = fail_memory();
    }
    core_unlock(core);
    return status;
}

rchan_status rchan_object_state(const rchan_object *object, const rchan_object_type *type,
                                void **out) {
    if (handle_type(object) != RCHAN_KIND_OBJECT || !type || !out)
        return rchan_fail_with(RCHAN_INVALID,
                               "rchan_object_state needs an object, a type and an out");
    rchan_status status = process_lock();
    if (status)
        return status;
    struct object_id id = ((const struct reference *)object)->id;
    const struct object *found = object_find_created(&process.core, id);
    const struct user_object *own = found && found->kind == &user_kind ? found->state : NULL;
    if (!own)
        status = rchan_fail_with(
            RCHAN_INVALID, "the object's state is on process %d; reach it with rchan_object_call",
            id.owner);
    else if (own->type != type)
        status = rchan_fail_with(RCHAN_TYPE, "the object's type is %s, not %s", own->type->name,
                                 type->name);
    else
        *out = own->state;
    core_unlock(&process.core);
    return status;
}

rchan_status user_object_find_method(struct callable *out, const struct object *object,
                                     const char *name) {
    if (object->kind != &user_kind)
        return rchan_fail_with(RCHAN_INVALID, "a %s has no methods", object->kind->name);
    const struct user_object *own = object->state;
    for (const rchan_method *method = own->type->methods; method && method->name; method++) {
        if (method->function && !strcmp(method->name, name)) {
            *out = (struct callable){method->function, own->state, method->name};
            return RCHAN_OK;
        }
    }
    return rchan_fail_with(RCHAN_NOT_FOUND, "the type %s has no method \"%s\"", own->type->name,
                           name);
}
