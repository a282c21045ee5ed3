/* The kind of object behind rchan_object, whose state and methods are the user's. */
#include "runtime/calls/calls.h"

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
    driver_finalize_later(object->type->destroy, object->state);
    free(object);
}

static void user_object_describe(const struct object *object, json_t *json, bool is_brief) {
    const struct user_object *own = object->state;
    json_object_set_new(json, "type_name", describe_text(own->type->name));
    if (own->type->size && !is_brief)
        json_object_set_new(json, "bytes", json_integer((json_int_t)own->size));
}

static const struct object_kind user_kind = {"object", .destroy = user_object_destroy,
                                             .describe = user_object_describe};

rchan_status rchan_object_new(rchan_object **out, const rchan_object_type *type, void *state) {
    if (!out || !type || !type->name)
        return fail_null(!out ? "out" : type ? "the type's name" : "the type");
    size_t size = type->size ? type->size(state) : 0;
    struct core *core = NULL;
    TRY(driver_lock_running(&core));
    struct user_object *object = malloc(sizeof *object);
    if (object)
        *object = (struct user_object){type, state, size};
    struct reference *reference =
        object ? owner_create(core, RCHAN_KIND_OBJECT, &user_kind, object) : NULL;
    core_send_and_unlock(core);
    if (!reference) {
        free(object);
        return fail_memory();
    }
    *out = (rchan_object *)reference;
    return RCHAN_OK;
}

rchan_status rchan_object_state(const rchan_object *object, const rchan_object_type *type,
                                void **out) {
    if (handle_type(object) != RCHAN_KIND_OBJECT || !type || !out)
        return rchan_fail_with(RCHAN_INVALID,
                               "rchan_object_state needs an object, a type and an out");
    struct core *core = NULL;
    rchan_status status = RCHAN_OK;
    TRY(driver_lock_running(&core));
    struct object_id id = ((const struct reference *)object)->id;
    const struct object *found = object_find_created(core, id);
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
    core_unlock(core);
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
